// Draws the call graphs of many rows at once, on several threads.
#pragma once

#include "view/report/chains.h"

#define BATCH_SIZE 64

/** A zeroed one draws nothing. */
struct chain_batch {
	VEC(struct chain_printer) printers; // One for each worker, with a forest of its own.
	uint32_t event;

	// Set by the caller:
	struct table *table;
	const struct row *rows[BATCH_SIZE];
	size_t count;

	struct text drawings[BATCH_SIZE]; // For each of the rows.
	_Atomic size_t next;
};

/** Each printer is like @model, which needs no forest and no output. */
MUST_CHECK struct error *chain_batch_init(struct chain_batch *batch, const struct profile *profile,
					  uint32_t event, const struct chain_printer *model);
void chain_batch_deinit(struct chain_batch *batch);

/** Fill in the drawings. */
MUST_CHECK struct error *chain_batch_draw(struct chain_batch *batch);
