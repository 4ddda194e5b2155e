// The records of one file, through a bounded buffer and out of their compression.
// For the reader's use. Files are read and not mapped, since a mapped file that shrinks kills.
#pragma once

#include <zstd.h>

#include "base/text.h"
#include "perfdata/record.h"

enum stream_state {
	STREAM_READING,
	STREAM_ENDED,
	STREAM_UNCLOSED, // At the last commit of a recorder that never finished.
	STREAM_CUT,
	STREAM_DAMAGED,
	STREAM_FAILED, // See .errnum.
};

/** Bytes that were read and not yet used. */
struct window {
	uint8_t *buffer, *at, *end;
};

struct stream {
	int fd; // Borrowed.
	bool can_seek, swapped;
	enum stream_state state;
	int errnum;
	uint64_t offset; // Of the last record, or of its container, or of the fault.

	struct window file;
	uint64_t read_offset; // Of file.end.
	uint64_t limit;	      // UINT64_MAX to read all there is.

	ZSTD_DCtx *zstd;
	ZSTD_inBuffer compressed; // Lies in the file's window.
	struct window inflated;
	bool is_inflating;

	union record_buffer *aligned;
};

MUST_CHECK struct error *stream_init(struct stream *stream);
void stream_deinit(struct stream *stream);

/** Read [@begin, @limit) of @fd from now on. Without .can_seek, @fd must stand at @begin. */
void stream_start(struct stream *stream, int fd, uint64_t begin, uint64_t limit);

/** Where the bytes after the last record are. */
static inline uint64_t stream_position(const struct stream *stream)
{
	return stream->read_offset - (stream->file.end - stream->file.at);
}

/** The next record, of which only the first 8 bytes are in our byte order. NULL sets .state. */
struct record *stream_next(struct stream *stream);

/** A short cut for the commonest case: the next record if it is a sample and ready for use. */
static inline struct record *stream_next_sample(struct stream *stream)
{
	struct window *window = stream->is_inflating ? &stream->inflated : &stream->file;
	size_t left = window->end - window->at;
	if (unlikely(left < sizeof(struct record) || (uintptr_t)window->at % 8 || stream->swapped))
		return NULL;
	struct record *record = (struct record *)window->at;
	if (record->type != PERF_RECORD_SAMPLE || record->size > left ||
	    record->size < sizeof(*record))
		return NULL;
	if (!stream->is_inflating)
		stream->offset = stream_position(stream);
	window->at += record->size;
	return record;
}

/** Go on at @end, which lies ahead in a file that can seek. False if that is not there. */
bool stream_leap_to(struct stream *stream, uint64_t end);
/** If the next record is a large sample, step over it without reading it. Returns whether. */
bool stream_leap_over_sample(struct stream *stream);

/** Go on inside the COMPRESSED or COMPRESSED2 record that was just returned. */
void stream_inflate(struct stream *stream, const struct record *container);
/** Take the @size bytes that follow a record, into @out unless that is NULL. Ends the record's
 * life. */
void stream_take_payload(struct stream *stream, uint64_t size, struct text *out);
/** Return nothing more. */
void stream_stop(struct stream *stream, enum stream_state state);
