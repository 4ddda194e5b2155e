// Lets other commands record.
#pragma once

#include "cmd/cli/command.h"
#include "source/live/live.h"

extern const struct command cmd_record;

/**
 * Run `record` on the words of @fixed followed by those of @typed; both are NULL-terminated, and
 * @typed and @instrument may be NULL. The workload's status is left in call->exit_status and
 * call->exit_signal.
 */
MUST_CHECK struct error *record_run(struct invocation *call, const char *const *fixed,
				    char *const *typed, struct instrument *instrument);
/** The same with the options of @command, which are record's and more, in a struct record_args. */
MUST_CHECK struct error *record_run_as(struct invocation *call, const struct command *command,
				       const char *const *fixed, char *const *typed,
				       struct instrument *instrument);

struct record_args;
typedef struct error *record_preparation(struct invocation *call, struct record_args *args);

/** Run the command of @call, whose options are likewise. @prepare, if not NULL, sees them first. */
MUST_CHECK struct error *record_with(struct invocation *call, struct instrument *instrument,
				     record_preparation *prepare);
