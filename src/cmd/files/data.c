#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/escape.h"
#include "cmd/cli/command.h"
#include "cmd/cli/input.h"
#include "view/export/perf_json.h"

struct convert_args {
	struct input_args input;
	const char *path;
};

#define FIELD(member) offsetof(struct convert_args, member)
#define NO_CTF "sonde writes no CTF; use --to-json, or 'sonde export'"

static const struct option convert_options[] = {
	{ "to-json", 0, &option_string, FIELD(path), "PATH",
	  "The JSON file to write, or - for standard output",
	  .differs = "copied stacks are unwound" },
	{ "force", 'f', &option_flag, FIELD(input.force), NULL,
	  "Replace that file, and read files that belong to another user" },
	OPTION_GROUP(input_options, FIELD(input)),
	OPTION_GROUP(naming_options, FIELD(input)),
	REFUSED("to-ctf", 0, NO_CTF),
	REFUSED("all", 0, "it is for CTF; 'sonde script --show-task-events' has the other records"),
	REFUSED("tod", 0, "it is for CTF; the JSON's headers have clock-time and real-time"),
	{},
};

static void announce(const struct invocation *call, const struct convert_args *args,
		     uint64_t samples)
{
	SCOPED(text) struct text line = text_to_fd(STDERR_FILENO, "standard error");

	text_printf(&line, "[ %s data convert: Converted '", call->persona->name);
	text_name(&line, input_path(&args->input));
	text_add(&line, "' into JSON data '");
	text_name(&line, args->path);
	text_printf(&line, "' (%" PRIu64 " samples) ]\n", samples);
	error_destroy(text_flush(&line));
}

static struct error *run_convert(struct invocation *call)
{
	SCOPED(replay) struct replay *replay = NULL;
	struct convert_args args = { .input.binaries.naming = NAMES_OF_SYMBOLS };
	struct stat status;
	uint64_t samples;

	TRY(options_parse(call, &args));
	if (!args.path)
		return error_new(ERROR_USAGE, "say where to write: --to-json PATH");
	TRY(input_open(call, &args.input, &replay));
	if (!args.input.force && strcmp(args.path, "-") != 0 && !stat(args.path, &status) &&
	    S_ISREG(status.st_mode))
		return error_hint(error_os(EEXIST, "cannot write %s", args.path),
				  "use --force to replace it");
	TRY(terminal_redirect(&call->terminal, args.path, OUTPUT_WHOLE));
	TRY(perf_json_write(&call->terminal.out, replay, &samples));
	if (notices_want(&call->terminal.notices, NOTICE_WARNING))
		announce(call, &args, samples);
	return NULL;
}

static const struct command cmd_data_convert = {
	.name = "data convert",
	.summary = "Write the samples of a recording as perf's JSON",
	.usage = "[OPTIONS] --to-json PATH",
	.options = convert_options,
	.run = run_convert,
};

static struct error *run_data(struct invocation *call)
{
	return command_run_subcommand(call, &(struct convert_args){});
}

const struct command cmd_data = {
	.name = "data",
	.summary = "Convert a recording to JSON",
	.usage = "convert [OPTIONS] --to-json PATH",
	.options = convert_options,
	.operands = OPERANDS_COMMAND,
	.subcommands = (const struct command *const[]){ &cmd_data_convert, NULL },
	.run = run_data,
};
