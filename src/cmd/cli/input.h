// The options of every command that reads a recording, and opening one from them.
//
//	struct demo_args {
//		struct input_args input;
//	};
//	static const struct option demo_options[] = {
//		OPTION_GROUP(input_options, FIELD(input)),
//		OPTION_GROUP(naming_options, FIELD(input)),
//		OPTION_GROUP(filter_options, FIELD(input)),
//		{},
//	};
//
// A row before a group takes its letter or name away from the group.
#pragma once

#include "analysis/slow/stored.h"
#include "cmd/cli/command.h"
#include "source/file/replay.h"

/** Starts zeroed. */
struct input_args {
	const char *path;
	bool force, skips_traces;
	bool joins_core_kinds; // The command's choice, as in struct source_events.
	struct binaries_options binaries;
	struct filter_options filter;
	struct call_range calls;
};

/** -i, -f, -q, -v and --no-itrace. */
extern const struct option input_options[];
/** --symfs, --kallsyms, -k, --ignore-vmlinux, --no-demangle and --demangle-kernel. */
extern const struct option naming_options[];
/** -c, -d, -S, --through, --pid, --tid, -C, --time and the durations of calls. */
extern const struct option filter_options[];

/** What -i names; without it standard input if that is a pipe, or else perf.data. */
const char *input_path(const struct input_args *args);

/** @args is borrowed until the replay is destroyed. */
MUST_CHECK struct error *input_open(struct invocation *call, const struct input_args *args,
				    struct replay **ret);
/** The same for another recording than that of -i. */
MUST_CHECK struct error *input_open_path(struct invocation *call, const struct input_args *args,
					 const char *path, struct replay **ret);
/** For a command that needs only the header or the bare records. */
MUST_CHECK struct error *input_open_reader(struct invocation *call, const struct input_args *args,
					   struct reader **ret);
