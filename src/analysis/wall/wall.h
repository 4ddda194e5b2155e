// Turns context switches into samples of the time that threads spend off the CPU.
//
// A thread that leaves the CPU yields a sample with its stack and then a SWITCH record; another
// SWITCH marks its return. The time between the two records becomes the period of one sample with
// that stack, so the samples of a clock event and these add up to the thread's lifetime. Its raw
// data says why it waited, and what woke it (source/wait.h).
//
// The clock's timer skips the time that a hypervisor takes away, and rounds the rest. So its
// samples get as their period the time on the CPU that the switches show since the sample before.
// Where the user may not sample the kernel, the time that no sample stands for was spent there.
#pragma once

#include "analysis/wall/evidence.h"
#include "analysis/wall/unseen.h"

/** It must outlive the live source. */
struct wall {
	struct instrument instrument;
	struct stage stage;
	struct live *live;
	const struct recorded_event *switches; // NULL if waits are not timed.
	const struct recorded_event *clock;    // NULL unless one sees all that the user may.
	int64_t user_period;		       // Of that clock, if it misses the kernel; else 0.
	bool follows_children;
	uint64_t started;
	uint64_t last_loss;
	struct map waiters; // By tid: the threads that are observed and alive.
	struct unseen_cycles unseen;
	struct wakes wakes;
	struct error *lack_of_wakes;
	struct evidence evidence;
	struct text raw;
	int peek_timer;
};

/** It adds a clock if there is none, and an event that samples switches. */
struct instrument *wall_init(struct wall *wall);
/** Only to account for the time in the kernel, where the user may not sample it. */
struct instrument *wall_init_without_waits(struct wall *wall);
/** For either, and for a zeroed one. */
void wall_deinit(struct wall *wall);
DEFINE_SCOPED_VALUE(wall);
