// Ranges of addresses that do not overlap, and of which any part can be cut out, as by munmap().
#pragma once

#include <stdint.h>

#include "base/error.h"

struct region {
	uint64_t start, end;
	void *value; // Its parts keep it.
};

/** A zeroed set is empty. */
struct regions {
	void *tree;
};

/** Nothing may be there yet. An empty @region is not added. */
MUST_CHECK struct error *regions_add(struct regions *regions, struct region region);

/** Take out one part of what lies from @start to @end. If none is left, *@part is empty. */
MUST_CHECK struct error *regions_cut(struct regions *regions, uint64_t start, uint64_t end,
				     struct region *part);

void regions_deinit(struct regions *regions);

static inline uint64_t region_size(struct region region)
{
	return region.end - region.start;
}
