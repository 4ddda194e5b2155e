// The part of the snapshot that is kernel code: the kernel itself, modules and BPF programs.
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/containers/map.h"
#include "base/file.h"
#include "binary/kernel/kallsyms.h"
#include "capture/snapshot/snapshot.h"
#include "system/bpf.h"
#include "system/modules.h"

// Stands in for the kernel's length where /proc/iomem hides it.
#define KERNEL_LENGTH_GUESS (UINT64_C(128) << 20)

static struct error *take_code(const struct snapshot_sink *sink, struct side_mmap mmap)
{
	struct side_record side = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_KERNEL };

	side.mmap = mmap;
	side.mmap.pid = -1;
	side.mmap.prot = PROT_READ | PROT_EXEC;
	side.mmap.flags = MAP_PRIVATE;
	return sink->take(sink->context, &side);
}

struct kernel_start {
	uint64_t address;
	const char *path; // Readers learn from its end which symbol the address is that of.
};

static struct error *find_start(void *context, const struct kallsyms_entry *entry)
{
	struct kernel_start *start = context;

	if (!strcmp(entry->name, "_text")) {
		*start = (struct kernel_start){ entry->address, "[kernel.kallsyms]_text" };
		return error_stop();
	}
	// The list is sorted, so _text is no longer to come.
	if (start->path && (entry->address > start->address || !start->address))
		return error_stop();
	if (!strcmp(entry->name, "_stext"))
		*start = (struct kernel_start){ entry->address, "[kernel.kallsyms]_stext" };
	return NULL;
}

// The symbol at the end of the code is far down kallsyms, which is slow to print.
static uint64_t kernel_length(void)
{
	SCOPED(text) struct text memory = {};
	SCOPED(error) struct error *unreadable = file_read(AT_FDCWD, "/proc/iomem", &memory);
	uint64_t start = 0;

	for (char *rest = first_line(&memory), *line; !unreadable && (line = next_line(&rest));) {
		char *dash;
		uint64_t first = strtoull(line, &dash, 16);
		if (ends_with(line, ": Kernel code"))
			start = first;
		else if (start && ends_with(line, ": Kernel data") && first > start && *dash == '-')
			return first - start;
	}
	return KERNEL_LENGTH_GUESS;
}

static int compare_modules(const void *left, const void *right)
{
	const struct loaded_module *a = left, *b = right;
	return compare(a->start, b->start);
}

static uint64_t name_key(const char *name)
{
	return hash_bytes(name, strlen(name), 0);
}

static struct error *take_modules(const struct loaded_modules *modules,
				  const struct snapshot_sink *sink)
{
	SCOPED(text) struct text directory = {}, contents = {};
	SCOPED(vec) struct string_vec files = {};
	SCOPED(map) struct map by_name = {};
	char name[MODULE_NAME_SIZE], path[PATH_MAX];

	TRY(modules_installed("", &directory, &contents, &files));
	vec_for_each(file, &files)
		TRY(map_set_pointer(&by_name, name_key(module_name_of(*file, name)),
				    (void *)*file));
	vec_for_each(module, modules) {
		const char *file = map_pointer(&by_name, name_key(module->name));
		if (file)
			snprintf(path, sizeof(path), "%s%s",
				 *file == '/' ? "" : text_string(&directory), file);
		else
			snprintf(path, sizeof(path), "[%s]", module->name);
		// The size includes data, which newer kernels put elsewhere.
		uint64_t room = module == vec_last(modules) ? UINT64_MAX :
							      module[1].start - module->start;
		TRY(take_code(sink,
			      (struct side_mmap){ .start = module->start,
						  .length = min(module->length, room),
						  .build_id = running_module_build_id(module->name),
						  .path = path }));
	}
	return NULL;
}

struct error *snapshot_kernel(const struct snapshot_sink *sink)
{
	SCOPED(text) struct text names = {};
	SCOPED(vec) struct loaded_modules modules = {};
	struct kernel_start start = {};

	notice_error(sink->notices, NOTICE_VERBOSE, kallsyms_each(NULL, find_start, &start));
	if (!start.address) {
		notice(sink->notices,
		       "the kernel hides its addresses, so its functions will have no "
		       "names: run 'sudo sysctl kernel.kptr_restrict=0', or as root");
		return NULL;
	}
	TRY(modules_loaded(&names, &modules));
	vec_sort(&modules, compare_modules);
	uint64_t length = min(kernel_length(), UINT64_MAX - start.address);
	vec_for_each(module, &modules)
		if (module->start > start.address)
			length = min(length, module->start - start.address);
	TRY(take_code(sink, (struct side_mmap){ .start = start.address,
						.length = length,
						.offset = start.address,
						.build_id = running_kernel_build_id(),
						.path = start.path }));
	return modules.count ? take_modules(&modules, sink) : NULL;
}

#if HAVE_BPF
enum { BPF_FUNCTION_LIMIT = 257 }; // The kernel's, with the main one.

struct bpf_functions {
	struct bpf_prog_info program;
	uint64_t addresses[BPF_FUNCTION_LIMIT];
	uint32_t lengths[BPF_FUNCTION_LIMIT];
	uint8_t tags[BPF_FUNCTION_LIMIT][BPF_TAG_SIZE];
	struct bpf_func_info types[BPF_FUNCTION_LIMIT];
};

static bool read_program(uint32_t id, struct bpf_functions *functions)
{
	SCOPED(fd) int fd = bpf_prog_get_fd_by_id(id);
	memset(functions, 0, sizeof(*functions));
	functions->program.nr_jited_ksyms = functions->program.nr_jited_func_lens =
		functions->program.nr_prog_tags = functions->program.nr_func_info =
			BPF_FUNCTION_LIMIT;
	functions->program.jited_ksyms = (uintptr_t)functions->addresses;
	functions->program.jited_func_lens = (uintptr_t)functions->lengths;
	functions->program.prog_tags = (uintptr_t)functions->tags;
	functions->program.func_info = (uintptr_t)functions->types;
	functions->program.func_info_rec_size = sizeof(functions->types[0]);
	return fd >= 0 && !bpf_obj_get_info_by_fd(fd, &functions->program,
						  &(uint32_t){ sizeof(functions->program) });
}

// As kallsyms has it: bpf_prog_TAG_NAME, with the name from BTF if there is any.
static struct error *take_function(const struct bpf_functions *functions, size_t at,
				   const char *name, const struct snapshot_sink *sink)
{
	SCOPED(text) struct text symbol = {};

	text_add(&symbol, "bpf_prog_");
	for (size_t i = 0; i < BPF_TAG_SIZE; i++)
		text_printf(&symbol, "%02x", functions->tags[at][i]);
	if (*name)
		text_printf(&symbol, "_%s", name);
	struct side_record side = { .type = PERF_RECORD_KSYMBOL };
	side.ksymbol = (struct side_ksymbol){ functions->addresses[at], functions->lengths[at],
					      PERF_RECORD_KSYMBOL_TYPE_BPF, 0,
					      text_string(&symbol) };
	return sink->take(sink->context, &side);
}

static struct error *take_program(const struct bpf_functions *functions,
				  const struct snapshot_sink *sink)
{
	const struct bpf_prog_info *program = &functions->program;
	struct btf *btf = program->btf_id && program->nr_func_info ?
				  btf__load_from_kernel_by_id(program->btf_id) :
				  NULL;
	struct error *err = NULL;
	for (size_t at = 0; !err && at < BPF_FUNCTION_LIMIT && functions->addresses[at]; at++) {
		const struct btf_type *type =
			btf ? btf__type_by_id(btf, functions->types[at].type_id) : NULL;
		const char *name = type ? btf__name_by_offset(btf, type->name_off) : NULL;
		err = take_function(functions, at, name ?: at ? "F" : program->name, sink);
	}
	btf__free(btf);
	return err;
}

struct error *snapshot_bpf(const struct snapshot_sink *sink)
{
	struct bpf_functions functions;

	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);)
		if (read_program(id, &functions))
			TRY(take_program(&functions, sink));
	return NULL;
}
#else
struct error *snapshot_bpf(const struct snapshot_sink *sink)
{
	return NULL;
}
#endif
