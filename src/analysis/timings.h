// The total, extremes, mean and spread of a series of durations. A zeroed one is empty.
#pragma once

#include "base/compiler.h"
#include "count/spread.h"

struct timings {
	uint64_t count, total, least, most;
	struct spread spread;
};

static inline void timings_add(struct timings *timings, uint64_t value)
{
	timings->least = timings->count++ ? min(timings->least, value) : value;
	timings->most = max(timings->most, value);
	timings->total += value;
	spread_add(&timings->spread, (double)value);
}
