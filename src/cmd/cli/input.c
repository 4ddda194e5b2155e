#include "cmd/cli/input.h"

#include "cmd/cli/huge_pages.h"

#include <errno.h>
#include <sys/stat.h>

#define DEFAULT_PATH "perf.data"
#define FIELD(member) offsetof(struct input_args, member)

const struct option input_options[] = {
	{ "input", 'i', &option_string, FIELD(path), "FILE",
	  "The recording to read, or - for standard input (default: a pipe there, else " DEFAULT_PATH
	  ")" },
	{ "force", 'f', &option_flag, FIELD(force), NULL,
	  "Read files that belong to another user" },
	OPTION_GROUP(verbosity_options, 0),
	{ "no-itrace", 0, &option_flag, FIELD(skips_traces), NULL,
	  "Make no samples of an Arm SPE trace" },
	{},
};

const struct option naming_options[] = {
	{ "symfs", 0, &option_string, FIELD(binaries.symfs), "DIR",
	  "Look for binaries and JIT files under this directory" },
	{ "kallsyms", 0, &option_string, FIELD(binaries.kallsyms), "FILE",
	  "Take the kernel's names from this copy of /proc/kallsyms" },
	{ "vmlinux", 'k', &option_string, FIELD(binaries.vmlinux), "FILE",
	  "The kernel's ELF file" },
	{ "ignore-vmlinux", 0, &option_flag, FIELD(binaries.ignore_vmlinux), NULL,
	  "Do not use a vmlinux, even if one is found" },
	{ "no-demangle", 0, &option_flag, FIELD(binaries.no_demangle), NULL,
	  "Show C++, Rust and OCaml names as the symbol table has them" },
	{ "demangle-kernel", 0, &option_already_so, 0, NULL,
	  "Demangle the kernel's names too, as sonde always does" },
	{},
};

const struct option filter_options[] = {
	{ "comms", 'c', &option_list, FIELD(filter.comms), "NAME,...",
	  "Only samples of threads with these names; file://PATH reads a list" },
	{ "dsos", 'd', &option_list, FIELD(filter.dsos), "NAME,...",
	  "Only samples in these binaries, by name or path" },
	{ "symbols", 'S', &option_list, FIELD(filter.symbols), "NAME,...",
	  "Only samples in these functions, or at these addresses" },
	{ "through", 0, &option_list, FIELD(filter.through), "NAME,...",
	  "Only samples with one of these functions anywhere in their stack", .is_new = true },
	{ "pid", 0, &option_list, FIELD(filter.pids), "PID,...",
	  "Only samples of these processes" },
	{ "tid", 0, &option_list, FIELD(filter.tids), "TID,...", "Only samples of these threads" },
	{ "cpu", 'C', &option_string, FIELD(filter.cpus), "CPUS",
	  "Only samples on these CPUs: 0,2-4" },
	{ "time", 0, &option_string, FIELD(filter.time), "RANGES",
	  "Only samples within START,STOP (seconds), a slice (10%/2) or a span (0%-10%)" },
	{ "slower-than", 0, &option_milliseconds, FIELD(calls.slower_than), "TIME",
	  "Of a recording made with --inside, only the calls that took longer",
	  .given = GIVEN(FIELD(calls.has_slower)), .is_new = true },
	{ "faster-than", 0, &option_milliseconds, FIELD(calls.faster_than), "TIME",
	  "Of such a recording, only the calls that took less",
	  .given = GIVEN(FIELD(calls.has_faster)), .is_new = true },
	{},
};

const char *input_path(const struct input_args *args)
{
	struct stat status;

	if (args->path && *args->path)
		return args->path;
	return !fstat(STDIN_FILENO, &status) && S_ISFIFO(status.st_mode) ? "-" : DEFAULT_PATH;
}

/** A script that inherits a pipe can be surprised by what is read without -i. */
static struct error *explain_default(const struct input_args *args, const char *path,
				     struct error *err)
{
	if (!err || args->path)
		return err;
	if (err->code == ERROR_BAD_DATA && !strcmp(path, "-"))
		return error_hint(
			err,
			"standard input is a pipe, so it was read; for the file, give -i " DEFAULT_PATH);
	if (err->errnum == ENOENT && !err->hint && !strcmp(path, DEFAULT_PATH))
		return error_hint(err, "make one with 'sonde record', or name another with -i");
	return err;
}

struct error *input_open_path(struct invocation *call, const struct input_args *args,
			      const char *path, struct replay **ret)
{
	struct replay_options options = {
		.path = path,
		.force = args->force,
		.skips_traces = args->skips_traces,
		.joins_core_kinds = args->joins_core_kinds,
		.binaries = args->binaries,
		.filter = args->filter,
		.notices = &call->terminal.notices,
	};
	if (!call->recordings_opened++)
		malloc_use_huge_pages();
	options.binaries.cache_directory = call->buildid_dir;
	if (call->persona->keeps_perfs_names)
		options.binaries.naming = NAMES_AS_PERF;
	terminal_note_input(&call->terminal, path);
	SCOPED(replay) struct replay *replay = NULL;
	TRY(replay_open(&options, &replay));
	TRY(stored_calls_select(&replay->source, args->calls));
	*ret = TAKE(replay);
	return NULL;
}

struct error *input_open(struct invocation *call, const struct input_args *args,
			 struct replay **ret)
{
	const char *path = input_path(args);
	return explain_default(args, path, input_open_path(call, args, path, ret));
}

struct error *input_open_reader(struct invocation *call, const struct input_args *args,
				struct reader **ret)
{
	const char *path = input_path(args);
	struct reader_options options = { .notices = &call->terminal.notices,
					  .check_owner = !args->force };
	return explain_default(args, path, reader_open(path, &options, ret));
}
