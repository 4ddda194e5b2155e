// The three profiles of a recording that was made with --heap, as events in bytes.
//
// An observation of heap-allocated or heap-live has the time of its allocation, so a span of time
// selects what was allocated in it. One of heap-peak has the time of the peak.
#pragma once

#include "analysis/heap/curve.h"
#include "source/source.h"

#define HEAP_LIVE_EVENT "heap-live"
#define HEAP_ALLOCATED_EVENT "heap-allocated"
#define HEAP_PEAK_EVENT "heap-peak"

bool source_has_heap(const struct source *source);

/** It makes all three. */
MUST_CHECK struct error *heap_add_stage(struct source *source);

/** After a pass: the heap's size, of all processes together. Borrowed; may be NULL. */
const struct heap_curve *heap_curve_of(const struct source *source);
