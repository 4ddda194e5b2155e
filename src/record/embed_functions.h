// Puts the sampled functions of managed languages into a recording. Nothing else could name them.
#pragma once

#include "perfdata/writer.h"
#include "process/language.h"

/** Starts zeroed but for .table. */
struct function_embedder {
	const struct language_table *table;
	struct map noted; // By number: its binary, which is held so that no other function gets the
			  // number.
	struct u32_vec unwritten;
};

/** Also starts a new file, which needs its own names: the embedder stays usable. */
void function_embedder_deinit(struct function_embedder *embedder);
/** @address is that of a function in the table. */
MUST_CHECK struct error *function_embedder_note(struct function_embedder *embedder,
						uint64_t address);
MUST_CHECK struct error *function_embedder_flush(struct function_embedder *embedder,
						 struct writer *writer);
