// A command that is forked at once but held, so that events can be opened on it before it runs.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

struct workload;

struct workload_options {
	bool stdout_to_stderr; // The recording goes to standard output, so the command's must not.
	const char *const *first_arguments; // To go before its own. NULL-terminated; or NULL.
	const char *const *environment;	    // Each NAME=VALUE to set. Likewise.
};

struct workload_exit {
	int wait_status; // As from waitpid().
	struct rusage usage;
};

/**
 * Fork a child that waits before it execs @argv, found on PATH. It runs with no signal blocked.
 * @argv is borrowed. @options may be NULL.
 */
MUST_CHECK struct error *workload_create(const char *const *argv,
					 const struct workload_options *options,
					 struct workload **ret);
/** A child that was never released is killed; a running one is left to run. Accepts NULL. */
void workload_destroy(struct workload *workload);
DEFINE_SCOPED(workload);

pid_t workload_pid(const struct workload *workload);
const char *workload_name(const struct workload *workload);
/** Readable once the child has ended. Borrowed. */
int workload_fd(const struct workload *workload);

/**
 * Let the child exec, and hold it again before its first instruction: /proc/PID/exe, maps and auxv
 * then describe the new program. Call it before capture_open(), from the thread that will call
 * workload_release(). A second call does nothing.
 */
MUST_CHECK struct error *workload_hold_at_exec(struct workload *workload);
bool workload_is_held_at_exec(const struct workload *workload);

/** Let the child run. If the exec fails, the error has its errnum. */
MUST_CHECK struct error *workload_release(struct workload *workload);
/** Whether workload_release() has succeeded. */
bool workload_is_released(const struct workload *workload);
/** Does nothing once the child has been waited for. */
void workload_signal(struct workload *workload, int signal);
/** Whether the child has ended, without waiting. */
bool workload_has_ended(struct workload *workload);
/** Wait for the end of a released child. May be repeated. The result is borrowed. */
const struct workload_exit *workload_wait(struct workload *workload);
/** As a shell gives it: the exit code, or 128 plus the signal. */
int workload_exit_status(const struct workload_exit *exit);
