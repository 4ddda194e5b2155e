// Keeps only what lies within the calls that a timer sees, or within the slow ones.
//
// Whether a call is slow is known at its end. So a thread's observations are held while it has a
// call open, and are then passed on behind a record of the call (stored.h), or dropped.
#pragma once

#include "analysis/latency/timer.h"

#define DEFAULT_HELD_BYTES (UINT64_C(256) << 20)

/** Set .timer as it asks, and .held_limit, and zero the rest. It must outlive the live source. */
struct inside {
	struct call_timer timer;
	uint64_t held_limit; // In bytes.

	struct instrument instrument;
	struct stage stage;
	struct map threads; // Those that have a call open, and likewise goroutines.
	uint64_t held_bytes;
	uint64_t calls, kept_calls, unfinished_calls;
	uint64_t overflows, overflowed_samples;
	struct text arguments;
	union record_buffer *buffer;
};

/** It must come after the instruments whose stages make samples. */
struct instrument *inside_init(struct inside *inside);
/** Accepts a zeroed one. */
void inside_deinit(struct inside *inside);
/** After the run: tell how many calls were kept, and what was left out. */
void inside_explain(const struct inside *inside);
