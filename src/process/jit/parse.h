// Reads the two files in which runtimes describe their code. Either may still be growing: a call
// takes the whole lines or records at the start of what it is given, and tells how much that was.
#pragma once

#include "process/jit/table.h"

/** A zeroed one is at the start of its file. */
struct jit_parser {
	uint64_t position; // Bytes taken so far.
	uint64_t skipped;  // Lines or records that made no sense.
	bool is_stuck;	   // Nothing further can be read.

	// The rest is for jitdump.
	bool trusts_times;	 // Set by the caller if the recording's clock is CLOCK_MONOTONIC.
	int64_t clock_offset_ns; // Likewise: how far the file's times are ahead of it.
	bool swapped;
	bool is_v8;
	struct jit_details pending; // Lines and CFI come before the function that they belong to.
	uint64_t pending_address;
	struct map by_index;
};

void jit_parser_deinit(struct jit_parser *parser);
DEFINE_SCOPED_VALUE(jit_parser);

/** The lines "START SIZE NAME" of perf-PID.map. Changes @bytes. */
MUST_CHECK struct error *jit_parse_map(struct jit_parser *parser, char *bytes, size_t size,
				       struct jit_table *table);
/** The records of jit-PID.dump. */
MUST_CHECK struct error *jit_parse_dump(struct jit_parser *parser, char *bytes, size_t size,
					struct jit_table *table);
