#include <inttypes.h>

#include "base/escape.h"
#include "base/parse.h"
#include "binary/binaries.h"
#include "binary/kernel/kallsyms.h"
#include "cmd/cli/command.h"
#include "cmd/cli/options.h"
#include "system/modules.h"

struct sought_symbol {
	const char *name;
	const char *module; // NULL in the kernel itself.
	uint64_t start, end;
	bool is_found;
};

struct symbol_hunt {
	VEC(struct sought_symbol) wanted;
	struct u64_vec addresses; // Of all symbols.
	struct arena *arena;
};

static void symbol_hunt_deinit(struct symbol_hunt *search)
{
	vec_deinit(&search->wanted);
	vec_deinit(&search->addresses);
}
DEFINE_SCOPED_VALUE(symbol_hunt);

static struct error *consider(void *context, const struct kallsyms_entry *entry)
{
	struct symbol_hunt *search = context;

	vec_for_each(symbol, &search->wanted) {
		if (symbol->is_found || strcmp(symbol->name, entry->name) != 0)
			continue;
		symbol->is_found = true;
		symbol->start = entry->address;
		symbol->module = entry->module ? arena_strdup(search->arena, entry->module) : NULL;
		TRY(check_memory(symbol->module || !entry->module));
	}
	return entry->address ? vec_push(&search->addresses, entry->address) : NULL;
}

/** A symbol ends where the next one starts, and the last of its kind with its page. */
static uint64_t end_of(const struct symbol_hunt *search, uint64_t start)
{
	enum { LARGEST_SYMBOL = 64 << 20 };
	uint64_t end = UINT64_MAX;

	vec_for_each(address, &search->addresses)
		if (*address > start)
			end = min(end, *address);
	return end - start < LARGEST_SYMBOL ? end : align_up(start + 1, getpagesize());
}

/** Say which file a module came from, and where it was loaded. */
static struct error *print_module(struct text *out, struct binaries *binaries,
				  struct sought_symbol *symbol, uint64_t *base)
{
	SCOPED(text) struct text contents = {};
	SCOPED(vec) struct loaded_modules modules = {};
	struct binary *binary = NULL;
	struct binary_file file;

	error_destroy(modules_loaded(&contents, &modules));
	vec_for_each(module, &modules) {
		if (strcmp(module->name, symbol->module) != 0)
			continue;
		*base = module->start;
		if (symbol->start - module->start < module->length)
			symbol->end = min(symbol->end, module->start + module->length);
		TRY(binaries_running_module(binaries, module->name, &binary));
	}
	SCOPED(error) struct error *no_file = binary ? binary_file(binary, &file) : NULL;
	text_char(out, '[');
	text_name(out, symbol->module);
	text_add(out, "] ");
	if (binary && !no_file) {
		text_name(out, file.path);
	} else {
		text_char(out, '[');
		text_name(out, symbol->module);
		text_char(out, ']');
	}
	return NULL;
}

static struct error *print_symbol(struct text *out, struct binaries *binaries,
				  struct sought_symbol *symbol)
{
	uint64_t base = 0;

	if (symbol->module)
		TRY(print_module(out, binaries, symbol, &base));
	else
		text_add(out, "[kernel] [kernel.kallsyms]");
	text_printf(out, " %#" PRIx64 "-%#" PRIx64 " (%#" PRIx64 "-%#" PRIx64 ")\n", symbol->start,
		    symbol->end, symbol->start - base, symbol->end - base);
	return NULL;
}

static struct error *run_kallsyms(struct invocation *call)
{
	SCOPED(symbol_hunt) struct symbol_hunt search = { .arena = &call->arena };
	SCOPED(vec) struct string_vec names = {};
	SCOPED(binaries) struct binaries *binaries = NULL;
	struct text *out = &call->terminal.out;

	TRY(options_parse(call, NULL));
	for (int i = 0; i < call->argc; i++)
		TRY(split(call->argv[i], ',', &call->arena, &names));
	if (!names.count)
		return error_new(ERROR_USAGE, "name the symbols to look for");
	vec_for_each(name, &names)
		TRY(vec_push(&search.wanted, (struct sought_symbol){ *name }));
	TRY(kallsyms_each(NULL, consider, &search));
	if (!search.addresses.count)
		return error_hint(error_new(ERROR_UNSUPPORTED,
					    "the kernel hides its addresses from this user"),
				  "run as root, with the sysctl kernel.kptr_restrict below 2");
	TRY(binaries_create(&(struct binaries_options){ .offline = true }, &binaries));
	vec_for_each(symbol, &search.wanted) {
		text_name(out, symbol->name);
		text_add(out, symbol->is_found ? ": " : ": not found\n");
		symbol->end = end_of(&search, symbol->start);
		if (symbol->is_found)
			TRY(print_symbol(out, binaries, symbol));
		else
			call->exit_status = EXIT_FAILURE;
	}
	return NULL;
}

const struct command cmd_kallsyms = {
	.name = "kallsyms",
	.summary = "Find symbols in the running kernel",
	.usage = "[OPTIONS] SYMBOL[,SYMBOL...]",
	.description =
		"Each line has a symbol's module, its file and its addresses; in brackets, those count\n"
		"from the start of the module. The exit status is 1 if a symbol is not found.",
	.options = (const struct option[]){ OPTION_GROUP(verbosity_options, 0), {} },
	.operands = OPERANDS_ANYWHERE,
	.run = run_kallsyms,
};
