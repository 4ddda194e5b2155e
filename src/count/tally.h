// What the counters of an event list have read, one by one and unscaled.
#pragma once

#include <sys/types.h>

#include "event/event.h"

struct reading {
	uint64_t value;
	uint64_t enabled, running; // Nanoseconds. They differ where events took turns on the PMU.
};

/** Where one counter counts. Both readings are totals since the start. */
struct site {
	int cpu;   // -1: on any CPU.
	pid_t tid; // -1: any task.
	struct reading now, at_last_interval;
};

struct tally {
	VEC_MEMBERS(struct site);
	bool unsupported;
};

/** A zeroed one is empty. */
struct tallies {
	VEC_MEMBERS(struct tally);	    // One for each event of the list.
	uint64_t since_start;		    // When they were read.
	uint64_t elapsed, at_last_interval; // For how long the events had been enabled.
};

/** Make the readings of now those of the last interval. */
void tallies_end_interval(struct tallies *tallies);
void tallies_deinit(struct tallies *tallies);
DEFINE_SCOPED_VALUE(tallies);
