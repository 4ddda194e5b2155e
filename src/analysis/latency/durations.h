// The spread of many durations.
#pragma once

#include "base/containers/map.h"
#include "base/containers/vec.h"

#define LATENCY_PRECISION_BITS 10 // Percentiles are right to one part in 1024.

/** Memory follows the spread of the durations, not their number. A zeroed one is empty. */
struct durations {
	uint64_t count, total, min, max;
	struct map counts; // By duration, rounded down to its leading bits.
};

MUST_CHECK struct error *durations_add(struct durations *durations, uint64_t ns);
/** The smallest duration that @percent of them do not exceed. There must be at least one. */
uint64_t durations_percentile(const struct durations *durations, unsigned percent);
/** counts[n] gets those from 2^(n-1) up to 2^n, and counts[0] those of 0. */
void durations_by_power(const struct durations *durations, uint64_t counts[65]);
