// Runs of two commands in turn, and what their times show.
#pragma once

#include "base/containers/vec.h"

#define TRIAL_CONFIDENCE 99 // Percent. It is high because a trial looks after every round.

enum run_clock { RUN_ELAPSED, RUN_CPU, RUN_CLOCKS };

struct run_times {
	uint64_t ns[RUN_CLOCKS];
	uint64_t queued; // How long its first thread waited for a CPU.
};

struct trial_round {
	struct run_times old, new;
};

struct estimate {
	double old, new;	  // Means, in nanoseconds.
	double change, low, high; // In percent, with the interval.
};

enum trial_verdict { TRIAL_UNCLEAR, TRIAL_SAME, TRIAL_SLOWER, TRIAL_FASTER };

/** Set .limit and .has_limit, and zero the rest. */
struct run_trial {
	double limit; // The slowdown that is allowed, in percent.
	bool has_limit;
	VEC(struct trial_round) rounds;

	// From the second round on:
	struct estimate estimates[RUN_CLOCKS];
	enum run_clock judged_by;
	enum trial_verdict verdict;
	bool fails;	 // The interval lies above the limit.
	bool is_settled; // More rounds would not change the answer.
};

MUST_CHECK struct error *trial_add(struct run_trial *trial, struct trial_round round);
