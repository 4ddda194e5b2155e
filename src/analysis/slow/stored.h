// The calls that a recording of `record --inside` holds, each in a record before its samples.
#pragma once

#include "source/source.h"

#define PARKED_BY_GO "Go's scheduler" // What a goroutine waits on while it has no thread.

/** In a recording, the detail of a call-time observation. */
struct stored_call {
	uint64_t since;	     // Its samples start here: at .start, unless it is stored in pieces.
	uint64_t start, end; // Of an unfinished call, .end is as far as it is known to have lasted.
	int32_t pid, tid;
	bool is_unfinished;
	// A goroutine shares its threads with others. So the record of its call stands for no
	// samples, and each of those follows a record of its own, which has only the times and the
	// thread.
	bool is_goroutine, is_of_one_sample;
	const char *name, *arguments; // "handle" and " id=7"
};

/** NULL if the strings are too long for a record. */
struct record *stored_call_encode(const struct stored_call *call, union record_buffer *buffer);
/** Whether @record is a call. The strings borrow from it. */
bool stored_call_decode(const struct record *record, struct stored_call *call);

/** Of durations. A zeroed one has them all. */
struct call_range {
	uint64_t slower_than, faster_than;
	bool has_slower, has_faster;
};

/** Have @source pass only what lies within calls of these durations. */
MUST_CHECK struct error *stored_calls_select(struct source *source, struct call_range range);
/** After a pass: how many outermost calls that was. */
uint64_t stored_calls_selected(const struct source *source);
/** Have @source make call-time of the calls, at the start of each. */
MUST_CHECK struct error *call_time_add_stage(struct source *source);
/** The same, but a recording without calls is no error and passes whole. */
MUST_CHECK struct error *call_time_offer(struct source *source);
