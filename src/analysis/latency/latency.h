// The table of `latency`: the consumer of call-time, with a row for each function, or for each
// value of an argument, and the slowest calls.
#pragma once

#include "analysis/latency/durations.h"
#include "analysis/latency/timer.h"
#include "base/containers/intern.h"
#include "process/place.h"

#define LATENCY_VALUES_MAX 100000
#define SLOW_CALLS_MAX 100000

struct slow_call {
	uint64_t start, duration;
	uint32_t row; // Before the rows are sorted.
	int32_t tid;
	const char *name;
	char comm[16];
	struct call_arguments arguments;
	struct place_vec stack; // Leaf first. It holds their binaries.
};

struct call_row {
	const char *name;
	uint32_t function;
	const struct trace_field *by; // NULL unless the row is for one value, which is in:
	struct trace_data by_data;
	uint64_t calls;
	uint64_t unreturned;
	uint64_t untimed;   // They began and ended at one instruction.
	uint64_t cut_short; // Timed only up to a tail call that could not be followed.
	struct durations times;
	VEC(const struct slow_call *) slow; // Slowest first.
};

/** Set the members before the gap, and zero the rest. The results stand when the run has ended. */
struct latency {
	const struct call_timer *timer;
	const char *by;	   // The name of an argument, or NULL.
	size_t slow_limit; // How many of the slowest calls to keep.

	VEC(struct call_row) rows;
	VEC(struct slow_call) slow; // Slowest first.
	uint64_t slow_count;	    // With those that were not kept.
	bool has_too_many_values;
	struct consumer consumer;
	struct interner values; // A function and its argument, for each row after the functions'.
	struct text scratch;
	struct arena arena;
};

struct consumer *latency_init(struct latency *latency);
void latency_deinit(struct latency *latency);
DEFINE_SCOPED_VALUE(latency);
