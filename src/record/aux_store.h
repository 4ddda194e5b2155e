// Puts a hardware trace into a recording, with all that a decoder must know of the hardware.
#pragma once

#include "perfdata/writer.h"
#include "source/live/live.h"

/** Starts zeroed. */
struct aux_store {
	struct text chunk; // Its pieces so far.
	uint64_t truncations, collisions;
};

void aux_store_deinit(struct aux_store *store);

/** At the start of each file. Does nothing if @live has no trace. */
MUST_CHECK struct error *aux_store_describe(struct live *live, struct writer *writer);

/** Add a side record to @writer as it is, unless it is a piece of a trace. */
MUST_CHECK struct error *aux_store_add(struct aux_store *store, const struct record *record,
				       const struct side_record *side, struct writer *writer);

/** Say what the hardware has dropped. */
void aux_store_explain(const struct aux_store *store, struct notices *notices);
