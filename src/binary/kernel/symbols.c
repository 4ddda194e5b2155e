// The symbols of the kernel and its modules. kallsyms has run-time addresses, which differ from
// boot to boot, so they are moved by the distance between a known place then and now.

#include "base/file.h"
#include "binary/body.h"
#include "binary/find/cache.h"
#include "binary/find/files.h"
#include "system/modules.h"

// No function is this long. It keeps a symbol before a gap from claiming all of the gap.
enum { SYMBOL_SIZE_LIMIT = 1 << 20 };

void kallsyms_deinit(struct kallsyms *kallsyms)
{
	text_deinit(&kallsyms->contents);
	vec_deinit(&kallsyms->core);
	vec_deinit(&kallsyms->in_modules);
}

static struct symtab_entry symtab_entry_of(const struct kallsyms_entry *entry, uint64_t base)
{
	return (struct symtab_entry){ entry->address - base, entry->name, SYMBOL_SIZE_LIMIT,
				      .binding = entry->type == 'W' ? STB_WEAK :
						 entry->type < 'a'  ? STB_GLOBAL :
								      STB_LOCAL,
				      .open_ended = true };
}

static struct error *kallsyms_load(struct kallsyms *kallsyms, const char *path)
{
	if (kallsyms->tried)
		return NULL;
	kallsyms->tried = true;
	TRY(file_read(AT_FDCWD, path, &kallsyms->contents));
	for (char *rest = first_line(&kallsyms->contents), *line; (line = next_line(&rest));) {
		struct kallsyms_entry entry;
		if (!kallsyms_parse(line, &entry) || !entry.address || entry.name[0] == '$' ||
		    !strchr("TtWwDdBb", entry.type))
			continue;
		if (entry.module)
			TRY(vec_push(&kallsyms->in_modules, entry));
		else
			TRY(vec_push(&kallsyms->core, symtab_entry_of(&entry, 0)));
	}
	return NULL;
}

static uint64_t address_of(const struct symtab *symtab, const char *name)
{
	vec_for_each(entry, symtab)
		if (!strcmp(entry->name, name))
			return entry->start;
	return 0;
}

static struct error *add_core(struct body *body, struct kallsyms *kallsyms, const char *path)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&body->registry->kallsyms_lock);
	TRY(kallsyms_load(kallsyms, path));
	uint64_t slide = 0;
	if (kallsyms->core.count && body->reference && body->key.base) {
		uint64_t now = address_of(&kallsyms->core, body->reference);
		if (!now)
			return error_new(ERROR_BAD_DATA,
					 "%s lacks %s, which the recording is relative to", path,
					 body->reference);
		slide = body->key.base - now;
	}
	TRY(vec_append(&body->symtab, kallsyms->core.items, kallsyms->core.count));
	vec_for_each(entry, &body->symtab)
		entry->start += slide;
	return NULL;
}

static bool is_running(const struct body *body, struct build_id running)
{
	return body->binary.build_id.size ? build_id_equal(&body->binary.build_id, &running) :
					    recorded_here(body->registry);
}

static const char *cached_kallsyms_path(const struct binaries *binaries, const struct build_id *id,
					struct arena *arena)
{
	const char *link = cache_link(binaries->options.cache_directory, id, arena);
	return link ? arena_printf(arena, "%s/kallsyms", link) : NULL;
}

static void *read_ahead(void *argument)
{
	struct binaries *binaries = argument;
	SCOPED(arena) struct arena arena = {};
	struct build_id id = running_kernel_build_id();
	const char *path = cached_kallsyms_path(binaries, &id, &arena);
	SCOPED(lock) pthread_mutex_t *held = lock(&binaries->kallsyms_lock);

	// One that is absent may be put there during the run.
	if (path && !access(path, R_OK))
		error_destroy(kallsyms_load(&binaries->cached_kallsyms, path));
	return NULL;
}

void binaries_expect_running_kernel(struct binaries *binaries)
{
	SCOPED(error)
	struct error *refused = thread_start(read_ahead, binaries, &binaries->kallsyms_reader);
	binaries->has_kallsyms_reader = !refused;
}

// A copy reads ten times faster than the kernel prints its table. It may be from another boot,
// so it serves only where the recording says where the kernel was.
static void add_cached_core(struct body *body)
{
	if (!body->binary.build_id.size || !body->reference || !body->key.base)
		return;
	SCOPED(arena) struct arena arena = {};
	const char *path = cached_kallsyms_path(body->registry, &body->binary.build_id, &arena);
	if (path)
		error_destroy(add_core(body, &body->registry->cached_kallsyms, path));
}

struct error *load_kernel_symbols(struct body *body)
{
	struct binaries *binaries = body->registry;
	if (binaries->options.kallsyms)
		return add_core(body, &binaries->kallsyms, binaries->options.kallsyms);
	TRY(load_elf_symbols(body));
	if (binaries->options.vmlinux)
		body_complain(body);
	if (!body->symtab.count)
		add_cached_core(body);
	if (body->symtab.count || !is_running(body, running_kernel_build_id()))
		return NULL;
	TRY(add_core(body, &binaries->kallsyms, "/proc/kallsyms"));
	if (body->symtab.count)
		return NULL;
	return error_hint(
		error_new(ERROR_UNSUPPORTED, "/proc/kallsyms hides its addresses"),
		"run as root, or: sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1");
}

/** Where the module @name is loaded now, or 0. */
static uint64_t running_module_base(const char *name)
{
	SCOPED(text) struct text contents = {};
	SCOPED(vec) struct loaded_modules modules = {};
	error_destroy(modules_loaded(&contents, &modules));
	vec_for_each(module, &modules)
		if (!strcmp(module->name, name))
			return module->start;
	return 0;
}

static struct error *add_module(struct body *body, const char *path, const char *name,
				uint64_t base)
{
	struct kallsyms *kallsyms = &body->registry->kallsyms;
	SCOPED(lock) pthread_mutex_t *held = lock(&body->registry->kallsyms_lock);
	TRY(kallsyms_load(kallsyms, path));
	vec_for_each(entry, &kallsyms->in_modules)
		if (!strcmp(entry->module, name))
			TRY(vec_push(&body->symtab, symtab_entry_of(entry, base)));
	return NULL;
}

struct error *load_module_symbols(struct body *body)
{
	const char *name = body_module_name(body), *given = body->registry->options.kallsyms;
	if (given) {
		TRY(add_module(body, given, name, body->key.base));
	} else if (is_running(body, running_module_build_id(name))) {
		uint64_t base = running_module_base(name);
		// Without a build id, only its address says that it is the same module.
		if (base && (body->binary.build_id.size || base == body->key.base))
			TRY(add_module(body, "/proc/kallsyms", name, base));
	}
	return body->symtab.count ? NULL : load_elf_symbols(body);
}

const char *body_module_name(struct body *body)
{
	const char *name = body->binary.name + (body->binary.name[0] == '[');
	return arena_copy(&body->arena, name, strcspn(name, "]")) ?: "";
}

const char *installed_module_path(const char *name, const char *symfs, struct arena *arena)
{
	SCOPED(text) struct text directory = {}, contents = {};
	SCOPED(vec) struct string_vec files = {};
	error_destroy(modules_installed(symfs ?: "", &directory, &contents, &files));
	char wanted[MODULE_NAME_SIZE], own[MODULE_NAME_SIZE];
	module_name_of(name, wanted);
	vec_for_each(file, &files)
		if (!strcmp(module_name_of(*file, own), wanted))
			return arena_printf(arena, "%s%s", text_string(&directory), *file);
	return NULL;
}
