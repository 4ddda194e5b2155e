// The mean of repeated measurements and how far it can be trusted, by Welford's method.
#pragma once

#include <math.h>

struct spread {
	unsigned count;
	double mean, squares;
};

static inline void spread_add(struct spread *spread, double value)
{
	double from_old_mean = value - spread->mean;
	spread->mean += from_old_mean / ++spread->count;
	spread->squares += from_old_mean * (value - spread->mean);
}

/** The standard error of the mean. */
static inline double spread_error(const struct spread *spread)
{
	return spread->count < 2 ? 0 : sqrt(spread->squares / (spread->count - 1) / spread->count);
}

/** The same as a percentage of the mean. */
static inline double spread_percent(const struct spread *spread)
{
	return spread->mean ? 100 * spread_error(spread) / spread->mean : 0;
}
