// Ranges with a value each, which may be added and looked up in any order.
#pragma once

#include "base/containers/vec.h"

struct span {
	uint64_t start, size;
	const void *value;
};

/**
 * Sorted runs, each under half the size of the one before, and then the spans added since the last
 * look-up. So neither operation grows costly when the two alternate. A zeroed one is empty.
 */
struct spans {
	VEC(struct span) all;
	size_t run_ends[64];
	unsigned run_count;
};

static inline MUST_CHECK struct error *spans_add(struct spans *spans, uint64_t start, uint64_t size,
						 const void *value)
{
	return vec_push(&spans->all, (struct span){ start, size, value });
}

/** Of the spans that hold @at, the one that starts last; or NULL. Valid until the next call. */
const struct span *spans_find(struct spans *spans, uint64_t at);

static inline void spans_deinit(struct spans *spans)
{
	vec_deinit(&spans->all);
	spans->run_count = 0;
}
