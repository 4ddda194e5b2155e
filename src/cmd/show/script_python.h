// The forms of `sonde script` that have to do with Python.
#pragma once

#include "cmd/cli/command.h"
#include "cmd/cli/input.h"

/** -s: @name is as typed, and the operands of @call are the script's arguments. */
MUST_CHECK struct error *script_run_python(struct invocation *call, const struct input_args *input,
					   const char *name, unsigned max_stack);

/** -g */
MUST_CHECK struct error *script_generate(struct invocation *call, const struct input_args *input,
					 const char *language);

/**
 * Sets *@is_done if the words of @call name a script of perf's for which sonde has a command, as
 * in `script report flamegraph`, and runs that command.
 */
MUST_CHECK struct error *script_run_builtin(struct invocation *call, bool *is_done);
