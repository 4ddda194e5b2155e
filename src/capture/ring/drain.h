// The rings of a capture, and a thread that empties them into memory whenever they fill.
//
// The thread waits for nothing but the rings. If its reader falls too far behind it stops, so that
// it is the kernel that drops records, counts them, and says where.
#pragma once

#include "capture/open/capture.h"
#include "capture/open/carrier.h"
#include "capture/ring/aux_area.h"
#include "perfdata/sample.h"
#include "perfdata/side.h"

struct drain;

/** Pointers are borrowed. */
struct DESIGNATED drain_options {
	size_t ring_size;
	struct aux_options aux;
	const struct header *header;   // Must describe the events by drain_start().
	const struct carrier *carrier; // It writes to the same rings. May be NULL, or closed.
	bool marks_gaps;	       // See struct gap_mark.
	// Both are optional, and called as a record leaves the ring, on any thread, one at a time.
	/** Sees an MMAP2, which it may change, a FORK, an EXIT or a COMM. */
	struct error *(*on_side)(void *context, struct side_record *side);
	/** May lower the user_stack_size of a sample with a copied stack. */
	void (*on_stack)(void *context, struct sample *sample);
	void *context;
};

/** Map a ring for each CPU of @capture, or for each thread if it has no CPUs. */
MUST_CHECK struct error *drain_create(const struct capture *capture,
				      const struct drain_options *options, struct drain **ret);
/** Accepts NULL. */
void drain_destroy(struct drain *drain);
DEFINE_SCOPED(drain);

/** Start the thread. Without it, only drain_collect() empties the rings. */
MUST_CHECK struct error *drain_start(struct drain *drain);
/** Readable when it is time for drain_collect(): much has come, or the last task has ended. */
int drain_fd(const struct drain *drain);
/** Make it readable now. Any thread may call this. */
void drain_wake_reader(struct drain *drain);
/** Whether every task that is observed has exited. Their last records are still to be collected. */
bool drain_tasks_ended(struct drain *drain);

/** The first page of a ring with an AUX area, which tells of the trace's clock; or NULL. */
const struct perf_event_mmap_page *drain_aux_control(const struct drain *drain);

/** Whether a ring has ever been so full that the kernel may have dropped a record. */
bool drain_was_full(struct drain *drain);
/** From any thread: have the callbacks see what the rings hold now. */
MUST_CHECK struct error *drain_visit(struct drain *drain);

/** Records are to name the counter that the kernel knows as @new_id by its @old_id. */
MUST_CHECK struct error *drain_rename(struct drain *drain, uint64_t new_id, uint64_t old_id);

/**
 * Visit every ring once more, and trade @records, whose contents are dropped, for all that has
 * come since the last call. Rings that overwrite are read only @with_overwritten.
 * A copied stack comes without the room that the kernel did not fill.
 */
MUST_CHECK struct error *drain_collect(struct drain *drain, bool with_overwritten,
				       struct record_bytes *records);
