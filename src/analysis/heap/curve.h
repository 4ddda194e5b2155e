// The size of the heap over time, in a bounded number of steps.
#pragma once

#include "analysis/heap/holdings.h"

#define CURVE_STEPS 1024

/** Zeroed, it is empty. The steps grow longer as the recording does. */
struct heap_curve {
	uint64_t start, step_ns;
	size_t count;
	struct heap_level steps[CURVE_STEPS]; // The most within each.
	struct heap_level last;
};

/** From @time on, the heap is at @level. */
void heap_curve_add(struct heap_curve *curve, uint64_t time, struct heap_level level);
