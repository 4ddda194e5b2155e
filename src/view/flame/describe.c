#include "view/flame/describe.h"

#include "base/file.h"
#include "binary/binary.h"

/** The marks that collapsing tools put after a name. */
static const struct {
	const char *suffix;
	enum flame_kind kind;
} name_marks[] = {
	{ "_[k]", FLAME_KERNEL },
	{ "_[i]", FLAME_INLINED },
	{ "_[j]", FLAME_JIT },
};

static struct flame_function describe_label(struct flame *flame, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(name_marks); i++) {
		if (ends_with(name, name_marks[i].suffix)) {
			size_t length = strlen(name) - strlen(name_marks[i].suffix);
			return (struct flame_function){ arena_copy(&flame->arena, name, length), "",
							name_marks[i].kind };
		}
	}
	return (struct flame_function){ name, "", FLAME_USER };
}

/** What V8 puts before a function's name, ahead of the sign of its tier. */
static const char *const script_tags[] = {
	"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:",
};

/** "JS:~parse a.js:3:1" and "JS:*parse a.js:3:1" are one function. NULL for any other name. */
static const char *without_tier(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(script_tags); i++) {
		if (starts_with(name, script_tags[i])) {
			name += strlen(script_tags[i]);
			return name + strspn(name, "~^+*'?");
		}
	}
	return NULL;
}

static struct flame_function join_tiers(struct flame *flame, struct flame_function function)
{
	const char *name = without_tier(function.name);
	if (!name || !*name)
		return function;
	function.name = *name == ' ' ? arena_printf(&flame->arena, "(anonymous)%s", name) : name;
	function.kind = FLAME_LANGUAGE(LANGUAGE_JAVASCRIPT);
	return function;
}

static enum flame_kind kind_of(const struct profile_function *function, const struct binary *binary)
{
	if (binary && binary->language)
		return FLAME_LANGUAGE(binary->language);
	if (function->inlined)
		return FLAME_INLINED;
	if (function->level == LEVEL_KERNEL || function->level == LEVEL_GUEST_KERNEL)
		return FLAME_KERNEL;
	return binary && binary->kind == BINARY_GENERATED ? FLAME_JIT : FLAME_USER;
}

struct flame_function flame_describe(struct flame *flame, const struct profile *profile,
				     const struct profile_function *function)
{
	if (function->truncated)
		return (struct flame_function){ function->name, "", FLAME_TRUNCATED };
	if (flame->source.is_folded) {
		struct flame_function label = describe_label(flame, function->name);
		return label.name ? join_tiers(flame, label) : label;
	}

	const struct profile_module *module = &profile->modules.items[function->module];
	struct flame_function described = { function->name, module->name,
					    kind_of(function, module->binary) };
	const char *file;
	// A frame for each address would shred a stripped binary into slivers.
	if (!function->resolved)
		described.name = module->name[0] == '[' ?
					 module->name :
					 arena_printf(&flame->arena, "[%s]", module->name);
	else if (described.kind == FLAME_JIT)
		return join_tiers(flame, described);
	else if (!module->binary && !strcmp(module->name, UNKNOWN_NAME))
		described.module = ""; // A label, such as "[woken by make]".
	else if (module->binary && module->binary->language && !flame->source.old)
		binary_line(module->binary, function->start, &file, &described.first_line);
	return described;
}
