// What the kernel's records say is not always what a process in a namespace sees.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/clock.h"

/** A clock as it reads outside any time namespace, which is how records are timed. */
struct host_clock {
	clockid_t id;
	int64_t offset_ns; // How far this process's is ahead.
};

struct host_clock host_clock(clockid_t id);

static inline uint64_t host_clock_now(struct host_clock clock)
{
	return clock_ns(clock.id) - clock.offset_ns;
}

/** CLOCK_MONOTONIC as the host has it, to set beside the time of a record or of a BPF program. */
uint64_t host_monotonic_ns(void);
/** How far the CLOCK_MONOTONIC of the process @pid is ahead of the host's; 0 if it is gone. */
int64_t monotonic_offset_of(pid_t pid);

/** Whether this process's ids of tasks differ from those in the fields of tracepoints. */
bool in_pid_namespace(void);
