#include "record/inject.h"

#include <fcntl.h>

#include "base/file.h"
#include "cmd/cli/input.h"

#define NO_AUX "SPE becomes samples without it; use perf inject for other traces"
#define NO_GUESTS "sonde does not merge guests' recordings; record in the guest"

struct inject_args {
	struct input_args input;
	struct inject_options inject;
	bool sampled_build_ids, all_build_ids;
	struct string_vec known_build_ids;
};

#define FIELD(member) offsetof(struct inject_args, member)
static const struct option inject_options[] = {
	{ "input", 'i', &option_string, FIELD(input.path), "FILE",
	  "The recording to read (default: standard input)" },
	{ "output", 'o', &option_string, FIELD(inject.output), "FILE",
	  "The recording to write (default: standard output, in the pipe format)" },
	{ "build-ids", 'b', &option_flag, FIELD(sampled_build_ids), NULL,
	  "Add the build ids of the sampled binaries" },
	{ "buildid-all", 0, &option_flag, FIELD(all_build_ids), NULL,
	  "Add the build ids of all mapped binaries" },
	{ "known-build-ids", 0, &option_list, FIELD(known_build_ids), "'ID PATH,...'",
	  "Give these paths these build ids; file://PATH reads the output of buildid-list" },
	{ "jit", 'j', &option_flag, FIELD(inject.jit), NULL,
	  "Write jitted-PID-INDEX.so beside each jitdump, and add their mappings" },
	{ "unwind", 0, &option_flag, FIELD(inject.unwind), NULL,
	  "Replace the stack copies of --call-graph dwarf with call chains and their names",
	  .is_new = true },
	OPTION_GROUP(input_options, FIELD(input)),
	OPTION_GROUP(naming_options, FIELD(input)),
	REFUSED("sched-stat", 's',
		"'sonde record --wall' records where threads wait, and how long"),
	REFUSED("itrace", 0, NO_AUX),
	REFUSED("strip", 0, NO_AUX),
	REFUSED("vm-time-correlation", 0, NO_AUX),
	REFUSED("guest-data", 0, NO_GUESTS),
	REFUSED("guestmount", 0, NO_GUESTS),
	{},
};

static struct error *add_known_from(struct header *header, const char *path)
{
	SCOPED(text) struct text contents = {};

	TRY(file_read(AT_FDCWD, path, &contents));
	if (contents.length && memchr(contents.data, '\0', contents.length))
		return error_new(ERROR_BAD_DATA, "%s is not UTF-8 text", path);
	for (char *rest = first_line(&contents), *line; (line = next_line(&rest));) {
		bool has_id = !starts_with(line, "                "); // As buildid-list leaves it.
		line = trim(line);
		if (*line && has_id)
			TRY(inject_known_build_id(header, line));
	}
	return NULL;
}

static struct error *add_known(struct header *header, const struct string_vec *items)
{
	vec_for_each(item, items)
		TRY(list_file(*item) ? add_known_from(header, list_file(*item)) :
				       inject_known_build_id(header, *item));
	return NULL;
}

static struct error *check_ends(const char *input, const char *output)
{
	if (!strcmp(input, "-") && isatty(STDIN_FILENO))
		return error_hint(error_new(ERROR_USAGE, "no recording to read"),
				  "name one with -i, or pipe one in");
	if (!strcmp(output, "-") && isatty(STDOUT_FILENO))
		return error_hint(error_new(ERROR_USAGE, "not writing a recording to a terminal"),
				  "name a file with -o, or pipe it on");
	return NULL;
}

static struct error *run_inject(struct invocation *call)
{
	struct inject_args args = {
		.input.path = "-",
		.inject = { .output = "-", .notices = &call->terminal.notices },
	};
	SCOPED(replay) struct replay *replay = NULL;

	TRY(options_parse(call, &args));
	TRY(check_ends(args.input.path, args.inject.output));
	// A dump is whole only when its process has ended, so --jit takes in all of a pipe first.
	if (args.inject.jit && !strcmp(args.input.path, "-") &&
	    lseek(STDIN_FILENO, 0, SEEK_CUR) < 0)
		TRY(file_spool(STDIN_FILENO, NULL, 0));
	TRY(input_open(call, &args.input, &replay));
	TRY(error_wrap(add_known(replay->source.header, &args.known_build_ids),
		       "--known-build-ids"));
	if (args.all_build_ids || args.sampled_build_ids)
		args.inject.build_ids = args.all_build_ids ? BUILD_IDS_OF_ALL :
							     BUILD_IDS_OF_SAMPLED;
	return inject(replay, &args.inject);
}

const struct command cmd_inject = {
	.name = "inject",
	.summary = "Copy a recording, adding what other tools need",
	.usage = "[OPTIONS] [-i FILE] [-o FILE]",
	.description = "With no other option it converts between the file and the pipe format.\n"
		       "\n"
		       "  sonde inject -b -i perf.data -o ids.data\n"
		       "  sonde inject --jit -i perf.data -o jit.data\n"
		       "  sonde inject --unwind -i dwarf.data -o small.data\n",
	.options = inject_options,
	.run = run_inject,
};
