// Whether a task still exists.
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>

/** A zombie, or another user's task, is still there. */
static inline bool task_is_gone(pid_t tid)
{
	return kill(tid, 0) && errno == ESRCH;
}
