// The critical path of a wall-clock recording: for each moment, the one thread that the end of the
// run depended on.
//
// The walk goes back in time from the end of one thread. A wait that an observed thread ended is
// replaced by that thread, for the length of the wait. Before its start, a thread is replaced by
// the one that made it. A parent that waits for several children is woken by each, so the length
// of one wait says nothing of which held it up: a process whose exit ends a wait is followed back
// to its start.
#pragma once

#include "source/source.h"

struct path_span {
	uint64_t start, end;
};

struct path_thread {
	int32_t pid, tid;
	VEC(struct path_link) links; // Only until the walk.
	VEC(struct path_span) spans; // Those in which it is on the path, the latest first.
	uint64_t first_seen, last_seen;
};

/** Starts zeroed. */
struct critical_path {
	struct map threads; // By tid.
	uint64_t start, end;
};

/** Reads all of @source, past its stages and its filter. A @tid of 0 is the main thread's. */
MUST_CHECK struct error *critical_path_find(struct source *source, int32_t tid,
					    struct critical_path *path);
void critical_path_deinit(struct critical_path *path);

/** Have the next pass over @source give only what is on the path. */
MUST_CHECK struct error *critical_path_add_stage(struct source *source, int32_t tid);
/** After that pass: the path's length, and how much of it is lost or has no observed waker. */
void critical_path_measure(const struct source *source, uint64_t *length, uint64_t *unknown);
