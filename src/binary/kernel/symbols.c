// The symbols of the kernel and its modules. kallsyms has run-time addresses, which differ from
// boot to boot, so they are moved by the distance between a known place then and now.

#include "base/file.h"
#include "binary/body.h"
#include "binary/find/cache.h"
#include "binary/find/files.h"
#include "system/modules.h"

void kallsyms_deinit(struct kallsyms *kallsyms)
{
	text_deinit(&kallsyms->contents);
	vec_deinit(&kallsyms->core);
	vec_deinit(&kallsyms->in_modules);
}

static struct error *kallsyms_load(struct kallsyms *kallsyms, const char *path)
{
	if (kallsyms->tried)
		return NULL;
	kallsyms->tried = true;
	TRY(file_read(AT_FDCWD, path, &kallsyms->contents));
	for (char *rest = first_line(&kallsyms->contents), *line; (line = next_line(&rest));) {
		struct kallsyms_entry entry;
		if (!kallsyms_parse(line, &entry) || !kallsyms_names_a_place(&entry))
			continue;
		if (entry.module)
			TRY(vec_push(&kallsyms->in_modules, entry));
		else
			TRY(vec_push(&kallsyms->core, kallsyms_symbol(&entry, 0)));
	}
	return NULL;
}

static struct error *add_core(struct body *body, const char *path)
{
	struct kallsyms *kallsyms = &body->registry->kallsyms;
	SCOPED(lock) pthread_mutex_t *held = lock(&body->registry->kallsyms_lock);
	TRY(kallsyms_load(kallsyms, path));
	uint64_t slide = 0;
	if (kallsyms->core.count && body->reference && body->key.base) {
		uint64_t now = symtab_start_of(&kallsyms->core, body->reference);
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

// The kernel takes long to print its table. A copy may be from another boot, so it serves only
// where the recording says where the kernel was.
static struct kallsyms_copy *open_cached_copy(const struct body *body)
{
	if (!body->binary.build_id.size || !body->reference || !body->key.base)
		return NULL;
	SCOPED(arena) struct arena arena = {};
	const char *link = cache_link(body->registry->options.cache_directory,
				      &body->binary.build_id, &arena);
	const char *path = link ? arena_printf(&arena, "%s/kallsyms", link) : NULL;
	return path ? kallsyms_copy_open(path, body->reference, body->key.base) : NULL;
}

struct error *load_kernel_symbols(struct body *body)
{
	struct binaries *binaries = body->registry;
	if (binaries->options.kallsyms)
		return add_core(body, binaries->options.kallsyms);
	TRY(load_elf_symbols(body));
	if (binaries->options.vmlinux)
		body_complain(body);
	if (body->symtab.count || (body->kallsyms_copy = open_cached_copy(body)) ||
	    !is_running(body, running_kernel_build_id()))
		return NULL;
	TRY(add_core(body, "/proc/kallsyms"));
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
			TRY(vec_push(&body->symtab, kallsyms_symbol(entry, base)));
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
