// The total, extremes, mean and spread of a series of durations. A zeroed one is empty.
#pragma once

#include <math.h>

#include "base/compiler.h"

struct spread {
	uint64_t count, total, least, most;
	double mean, squared_deviations;
};

/** Welford's method, which does not lose precision over a long series. */
static inline void spread_add(struct spread *spread, uint64_t value)
{
	spread->least = spread->count++ ? min(spread->least, value) : value;
	spread->most = max(spread->most, value);
	spread->total += value;
	double before = (double)value - spread->mean;
	spread->mean += before / (double)spread->count;
	spread->squared_deviations += before * ((double)value - spread->mean);
}

/** What perf's tables call stddev: the standard error of the mean, in percent of the mean. */
static inline double spread_error_percent(const struct spread *spread)
{
	if (spread->count < 2 || !spread->total)
		return 0;
	double count = (double)spread->count;
	return 100 * sqrt(spread->squared_deviations / (count - 1) / count) / spread->mean;
}
