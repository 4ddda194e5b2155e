// Scripts in the form that perf-script-python(1) describes, run by the user's own python3.
//
// sonde reads and names the samples on one core, and sends the arguments of each call, ready made.
// On another, Python does nothing but unpack them and call the script.
#pragma once

#include "source/file/replay.h"
#include "tracefs/format/format.h"

struct DESIGNATED python_options {
	char *const *argv; // The script's path and its arguments, NULL-terminated.
	unsigned max_stack;
};

/** Make one pass over @replay. *@status is python3's, as waitpid() gives it. */
MUST_CHECK struct error *python_run(struct replay *replay, const struct python_options *options,
				    int *status);

/** Write a script that prints every sample of @source, to start one's own from. */
MUST_CHECK struct error *python_skeleton(struct text *out, const struct source *source);

/** Append "sched__sched_switch". */
void python_handler_name(struct text *out, const struct trace_format *format);
/** Append @name, with an underscore for whatever cannot be in an identifier. */
void python_identifier(struct text *out, const char *name);
