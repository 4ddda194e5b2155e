// Writes a recording that is valid after every flush, for sonde and for perf alike.
// One thread at a time may use a writer. After a failure the file keeps what was last flushed,
// and every later call fails too.
#pragma once

#include "perfdata/aux_trace.h"
#include "perfdata/header.h"

struct writer;

struct DESIGNATED writer_options {
	bool pipe_format;      // Implied where the output cannot seek, and by "-".
	bool keep_old;	       // First rename a previous recording to PATH.old.
	bool only_whole;       // Leave no file unless writer_finish() succeeds.
	int compression_level; // Of zstd; 0 for none.
	bool has_aux;	       // Of writer_add_aux(). It does not go with compression.
	bool compressed2;      // The aligned record form, which perf reads from 6.16 on.
};

struct writer_totals {
	uint64_t file_bytes;   // Written so far, with what waits in the buffer unless compressing.
	uint64_t record_bytes; // Before compression.
	uint64_t samples, aux_bytes;
};

/**
 * Create @path with mode 0600 ("-" is standard output) and write @header, which must have all its
 * events and ids, and which is borrowed until the writer is destroyed. @options may be NULL.
 */
MUST_CHECK struct error *writer_create(const char *path, const struct header *header,
				       const struct writer_options *options, struct writer **ret);
/** Does not flush. Accepts NULL. */
void writer_destroy(struct writer *writer);
DEFINE_SCOPED(writer);

/** Copies @record. Flushes by itself when its buffer is full. */
MUST_CHECK struct error *writer_add(struct writer *writer, const struct record *record);
/** Fails with ERROR_LIMIT above PRIVATE_MAX_SIZE: the caller splits what is longer. */
MUST_CHECK struct error *writer_add_private(struct writer *writer, const struct private_data *data);
/** Add an AUXTRACE record with its chunk->size @bytes, and put it in the file's index. */
MUST_CHECK struct error *writer_add_aux(struct writer *writer, const struct aux_chunk *chunk,
					const void *bytes);

/** Add FINISHED_ROUND (see order.h), if there were records since the last one. */
MUST_CHECK struct error *writer_end_round(struct writer *writer);
/** Make all that was added survive the death of this process. */
MUST_CHECK struct error *writer_flush(struct writer *writer);
/**
 * Flush, and close the recording: store the header's binaries and features as they are now, and
 * the times of the first and last sample.
 */
MUST_CHECK struct error *writer_finish(struct writer *writer);

bool writer_has_pipe_format(const struct writer *writer);
struct writer_totals writer_totals(const struct writer *writer);
