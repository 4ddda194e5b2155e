// What the kernel's records say is not always what a process in a namespace sees.
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "base/clock.h"

/** A clock as it reads outside any time namespace, which is how records are timed. */
struct host_clock {
	clockid_t id;
	int64_t offset_ns; // How far this process's is ahead.
};

struct host_clock host_clock(clockid_t id);

#define OWN_TIME_OFFSETS "/proc/self/timens_offsets"
#define TIME_OFFSETS_SIZE 256

/** What they add to the clock @id. Each line is a clock's name, seconds and nanoseconds. */
static inline int64_t time_offset_in(const char *offsets, clockid_t id)
{
	const char *name = id == CLOCK_BOOTTIME ? "boottime" : "monotonic";
	char *at = strstr(offsets, name);

	if (!at || (id != CLOCK_BOOTTIME && id != CLOCK_MONOTONIC && id != CLOCK_MONOTONIC_RAW))
		return 0;
	int64_t seconds = strtoll(at + strlen(name), &at, 10);
	return seconds * (int64_t)NS_PER_SECOND + strtol(at, NULL, 10);
}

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
