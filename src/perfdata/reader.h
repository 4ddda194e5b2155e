// Reads a recording: a file, a pipe or a directory; compressed or not; of either byte order.
//
// Damage is not an error. Reading ends there, with a notice that gives the offset.
#pragma once

#include "base/notice.h"
#include "base/text.h"
#include "perfdata/aux_trace.h"
#include "perfdata/header.h"

struct reader;

struct DESIGNATED reader_options {
	struct notices *notices; // Borrowed; may be NULL.
	bool check_owner;	 // Refuse a file that belongs neither to this user nor to root.
};

struct reader_info {
	const char *path;
	bool is_pipe_format, is_directory;
	uint64_t data_offset, data_size; // As the file's header has them.
	int64_t modified;		 // Seconds since 1970.
	// The rest grows as records are read for the first time.
	uint64_t counts[RECORD_TYPE_LIMIT]; // By type, with those that are not handed out.
	uint64_t unknown_records;
	bool has_private_records;
	bool is_incomplete; // Cut, damaged, or never closed.
};

/** @path "-" is standard input. @options may be NULL. The header is then complete. */
MUST_CHECK struct error *reader_open(const char *path, const struct reader_options *options,
				     struct reader **ret);
/** Accepts NULL. */
void reader_destroy(struct reader *reader);
DEFINE_SCOPED(reader);

/** Owned by @reader. In the pipe format, events and binaries can still be added while reading. */
struct header *reader_header(struct reader *reader);
const struct reader_info *reader_info(const struct reader *reader);

/**
 * The next record as stored, or NULL at the end; borrowed until the next call. Records that only
 * carry the header or other records (ATTR, FEATURE, TRACING_DATA, COMPRESSED...), AUX data and
 * unknown types are not handed out. BUILD_ID is, after it has been added to the header.
 */
MUST_CHECK struct error *reader_next(struct reader *reader, const struct record **record);
/** The same, but steps over samples, quickly. Not for a worker. */
MUST_CHECK struct error *reader_next_side(struct reader *reader, const struct record **record);
/** Where the bytes of a chunk are: at .offset of the file .fd, or else in .held. */
struct aux_bytes {
	int fd;
	uint64_t offset;
	struct text held;
};

struct aux_sink {
	/** It may take over bytes->held. */
	struct error *(*take)(struct aux_sink *sink, const struct aux_chunk *chunk,
			      struct aux_bytes *bytes);
};

/** From now on, AUX data goes to @sink as it is met, in every pass. NULL steps over it silently. */
void reader_set_aux_sink(struct reader *reader, struct aux_sink *sink);

/** For a dump: hand out the header's and unknown records too, from the start if it can seek. */
void reader_hand_out_all(struct reader *reader);
/** Where the last record was in its file; for a compressed one, where its container was. */
uint64_t reader_offset(const struct reader *reader);
/** Tell the user, once, that the record at @offset could not be decoded. Any thread may call it. */
void reader_note_malformed(struct reader *reader, uint64_t offset);

/*
 * More than one pass, for input that can seek. The first pass, taken to its end, divides the
 * recording into chunks. Workers then read those in any order, each on its own thread:
 *
 *	TRY(reader_create_worker(reader, &worker));
 *	while ((chunk = atomic_fetch_add(&next, 1)) < reader_chunk_count(reader)) {
 *		reader_seek_chunk(worker, chunk);
 *		... reader_next(worker, &record) until it gives NULL ...
 *	}
 */
bool reader_can_seek(const struct reader *reader);
/** Start again at the first record. */
void reader_rewind(struct reader *reader);
/** Chunks are numbered in the order of the file. A compressed file is a single one. */
size_t reader_chunk_count(const struct reader *reader);
/** A worker borrows @reader; end it first, with reader_destroy(). */
MUST_CHECK struct error *reader_create_worker(struct reader *reader, struct reader **ret);
void reader_seek_chunk(struct reader *worker, size_t index);
