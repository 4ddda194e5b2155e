#include "perfdata/stream.h"

#include <errno.h>

// Several records of the largest size, yet small enough to stay in the cache.
#define WINDOW_SIZE ((size_t)256 * 1024)

// From this size on, a system call for each sample costs less than copying them all.
#define LEAP_SIZE 4096
#define LANDING_SIZE 256
#define MAX_LEAP ((uint64_t)1 << 48) // Keeps an offset from overflowing.

// simpleperf's own types, whose misc holds the upper half of their size.
#define IS_SIMPLEPERF_TYPE(type) ((type) >> 8 == 0x80)
// No other tool has a type above 16 bits, so one there shows that this is no record.
#define HIPERF_TYPE INT32_MAX

static bool window_init(struct window *window)
{
	window->buffer = window->at = window->end = malloc(WINDOW_SIZE);
	return window->buffer;
}

static size_t window_left(const struct window *window)
{
	return window->end - window->at;
}

/** Move what is left to the front, and return the room behind it. */
static size_t window_slide(struct window *window)
{
	size_t left = window_left(window);
	window->at = memmove(window->buffer, window->at, left);
	window->end = window->at + left;
	return WINDOW_SIZE - left;
}

struct error *stream_init(struct stream *stream)
{
	stream->aligned = malloc(sizeof(*stream->aligned));
	return stream->aligned && window_init(&stream->file) ? NULL : error_no_memory();
}

void stream_deinit(struct stream *stream)
{
	ZSTD_freeDCtx(stream->zstd);
	free(stream->file.buffer);
	free(stream->inflated.buffer);
	free(stream->aligned);
}

void stream_stop(struct stream *stream, enum stream_state state)
{
	if (stream->state == STREAM_READING)
		stream->state = state;
	stream->file.at = stream->file.end;
	stream->is_inflating = false;
}

static void fail(struct stream *stream, int errnum)
{
	stream->errnum = errnum;
	stream_stop(stream, STREAM_FAILED);
}

void stream_start(struct stream *stream, int fd, uint64_t begin, uint64_t limit)
{
	stream_stop(stream, STREAM_ENDED);
	stream->state = STREAM_READING;
	stream->fd = fd;
	stream->offset = stream->read_offset = begin;
	stream->limit = limit;
	stream->inflated.at = stream->inflated.end;
	if (stream->zstd)
		ZSTD_DCtx_reset(stream->zstd, ZSTD_reset_session_only);
}

/** False at the limit, at the end of the file, or on failure. */
static bool read_more(struct stream *stream)
{
	if (stream->read_offset >= stream->limit)
		return false;
	size_t room = min(window_slide(&stream->file), stream->limit - stream->read_offset);
	ssize_t got;
	do
		got = stream->can_seek ? pread(stream->fd, stream->file.end, room,
					       (off_t)stream->read_offset) :
					 read(stream->fd, stream->file.end, room);
	while (got < 0 && errno == EINTR);
	if (got < 0)
		fail(stream, errno);
	if (got <= 0)
		return false;
	stream->file.end += got;
	stream->read_offset += got;
	return true;
}

/** False once the container is used up, or on failure. */
static bool inflate_more(struct stream *stream)
{
	struct window *window = &stream->inflated;
	size_t room = window_slide(window);
	ZSTD_outBuffer out = { window->end, room, 0 };
	do {
		if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &stream->compressed))) {
			stream_stop(stream, STREAM_DAMAGED);
			return false;
		}
	} while (!out.pos && stream->compressed.pos < stream->compressed.size);
	window->end += out.pos;
	return out.pos;
}

void stream_inflate(struct stream *stream, const struct record *container)
{
	struct cursor body = record_body(container);
	body.swapped = stream->swapped;
	size_t size = container->type == RECORD_COMPRESSED2 ? cursor_u64(&body) :
							      cursor_left(&body);
	const uint8_t *bytes = cursor_bytes(&body, size);
	if (body.failed || stream->is_inflating) {
		stream_stop(stream, STREAM_DAMAGED);
		return;
	}
	if (!stream->zstd &&
	    !(window_init(&stream->inflated) && (stream->zstd = ZSTD_createDCtx()))) {
		fail(stream, ENOMEM);
		return;
	}
	// The container may be the aligned copy, which the records inside will need.
	const uint8_t *in_window = stream->file.at - container->size;
	stream->compressed = (ZSTD_inBuffer){ in_window + (bytes - (const uint8_t *)container),
					      size, 0 };
	stream->is_inflating = true;
}

void stream_take_payload(struct stream *stream, uint64_t size, struct text *out)
{
	struct window *window = stream->is_inflating ? &stream->inflated : &stream->file;
	for (;;) {
		size_t part = min(size, window_left(window));
		if (out)
			text_bytes(out, window->at, part);
		window->at += part;
		size -= part;
		if (!size)
			return;
		if (!out && stream->can_seek && !stream->is_inflating && size < MAX_LEAP) {
			stream->read_offset += size - 1; // Its last byte must be there.
			size = 1;
		}
		if (!(stream->is_inflating ? inflate_more(stream) : read_more(stream))) {
			stream_stop(stream, STREAM_CUT);
			return;
		}
	}
}

/** The first 8 bytes of a record, which may lie at any address and in either byte order. */
struct head {
	uint32_t type;
	uint16_t misc, size;
};

static struct head peek(const struct stream *stream, const struct window *window)
{
	struct cursor cursor = cursor_over(window->at, window_left(window), stream->swapped);
	struct head head = { .type = cursor_u32(&cursor) };
	head.misc = cursor_u16(&cursor);
	head.size = cursor_u16(&cursor);
	return head;
}

bool stream_leap_to(struct stream *stream, uint64_t end)
{
	uint64_t start = stream_position(stream), from = end - sizeof(uint64_t);
	uint8_t landing[LANDING_SIZE];

	if (end <= stream->read_offset) {
		stream->file.at += end - start;
	} else {
		// Land on the last word, which proves that the file holds all before it.
		ssize_t got = pread(stream->fd, landing, min(sizeof(landing), stream->limit - from),
				    (off_t)from);
		if (got < (ssize_t)sizeof(uint64_t))
			return false;
		stream->file.at = stream->file.buffer + sizeof(uint64_t);
		stream->file.end = mempcpy(stream->file.buffer, landing, got);
		stream->read_offset = from + got;
	}
	stream->offset = start;
	return true;
}

bool stream_leap_over_sample(struct stream *stream)
{
	struct head head = peek(stream, &stream->file);
	uint64_t end = stream_position(stream) + head.size;

	return stream->can_seek && !stream->is_inflating && head.type == PERF_RECORD_SAMPLE &&
	       head.size >= LEAP_SIZE && end <= stream->limit && stream_leap_to(stream, end);
}

static bool is_plausible(struct head head)
{
	if (IS_SIMPLEPERF_TYPE(head.type) && head.misc)
		return true;
	return head.size >= sizeof(head) && head.type &&
	       (head.type <= UINT16_MAX || head.type == HIPERF_TYPE);
}

/** The next record if @window holds all of it. */
static struct record *take_whole(struct stream *stream, struct window *window)
{
	if (window_left(window) < sizeof(struct record))
		return NULL;
	struct head head = peek(stream, window);
	if (!is_plausible(head)) {
		stream_stop(stream, STREAM_DAMAGED);
		return NULL;
	}
	if (IS_SIMPLEPERF_TYPE(head.type) && head.misc) {
		stream_take_payload(stream, (uint32_t)head.misc << 16 | head.size, NULL);
		stream->aligned->record = (struct record){ head.type, 0, sizeof(head) };
		return &stream->aligned->record;
	}
	if (head.size > window_left(window))
		return NULL;
	void *bytes = window->at;
	window->at += head.size;
	if ((uintptr_t)bytes % 8)
		bytes = memcpy(stream->aligned, bytes, head.size);
	return memcpy(bytes, &head, sizeof(head));
}

/** Its size may have been raised already, for more data that the header does not yet count. */
static bool stands_at_last_commit(struct stream *stream)
{
	if (window_left(&stream->file) != PRIVATE_HEADER_SIZE)
		return false;
	struct record *record = memcpy(stream->aligned, stream->file.at, PRIVATE_HEADER_SIZE);
	struct private_data data;
	return private_decode(record, &data) && data.kind == PRIVATE_COMMIT;
}

static enum stream_state state_at_end(struct stream *stream)
{
	if (stream->limit != UINT64_MAX && stream->read_offset < stream->limit)
		return STREAM_CUT;
	if (stands_at_last_commit(stream))
		return STREAM_UNCLOSED;
	if (window_left(&stream->file) || window_left(&stream->inflated))
		return STREAM_CUT;
	return STREAM_ENDED;
}

struct record *stream_next(struct stream *stream)
{
	while (stream->state == STREAM_READING) {
		if (!stream->is_inflating)
			stream->offset = stream_position(stream);
		struct record *record = take_whole(
			stream, stream->is_inflating ? &stream->inflated : &stream->file);
		if (stream->state != STREAM_READING)
			break;
		if (record)
			return record;
		if (stream->is_inflating)
			stream->is_inflating = inflate_more(stream);
		else if (!read_more(stream))
			stream_stop(stream, state_at_end(stream));
	}
	return NULL;
}
