#include "source/file/spe_queue.h"

#include <errno.h>

#include "base/file.h"

enum { WINDOW_SIZE = 32 << 10, STORED_PADDING = 7 };

void spe_queue_deinit(struct spe_queue *queue)
{
	vec_for_each(chunk, &queue->chunks)
		text_deinit(&chunk->bytes.held);
	vec_deinit(&queue->chunks);
	vec_deinit(&queue->window);
}

struct error *spe_queue_add(struct spe_queue *queue, const struct aux_chunk *chunk,
			    struct aux_bytes *bytes)
{
	uint64_t size = bytes->fd < 0 ? bytes->held.length : chunk->size;

	TRY(vec_push(&queue->chunks, (struct queued_chunk){ chunk->offset, size, *bytes }));
	bytes->held = (struct text){};
	return NULL;
}

/** Put more of @chunk behind what is left in the window. */
static struct error *refill(struct spe_queue *queue, struct queued_chunk *chunk)
{
	size_t left = queue->window.count - queue->decoded;
	ssize_t size = (ssize_t)min(chunk->size - queue->taken, (uint64_t)WINDOW_SIZE);

	TRY(vec_reserve(&queue->window, left + size));
	uint8_t *window = queue->window.items;
	memmove(window, window + queue->decoded, left);
	if (chunk->bytes.fd < 0)
		memcpy(window + left, chunk->bytes.held.data + queue->taken, size);
	else if ((size = pread_full(chunk->bytes.fd, window + left, size,
				    (off_t)(chunk->bytes.offset + queue->taken))) < 0)
		return error_os(errno, "cannot read the SPE trace");
	if (!size) // The file is cut short, as the reader has said.
		chunk->size = queue->taken;
	queue->taken += size;
	queue->window.count = left + size;
	queue->decoded = 0;
	return NULL;
}

/** The hardware stops only between records, so what is left of one is no part of the next. */
static void end_chunk(struct spe_queue *queue, struct queued_chunk *chunk)
{
	text_deinit(&chunk->bytes.held);
	queue->record = (struct spe_record){};
	queue->taken = queue->decoded = queue->window.count = 0;
	queue->current++;
}

static bool is_repeated(struct spe_queue *queue)
{
	const struct queued_chunk *chunk = &queue->chunks.items[queue->current];
	bool overlaps = queue->current &&
			chunk->offset + STORED_PADDING < chunk[-1].offset + chunk[-1].size;
	uint64_t timestamp = queue->record.timestamp;

	if (overlaps && (timestamp ? timestamp <= queue->last_timestamp :
				     queue->record_end <= chunk[-1].offset + chunk[-1].size))
		return true;
	queue->last_timestamp = timestamp;
	return false;
}

struct error *spe_queue_advance(struct spe_queue *queue)
{
	queue->has_record = false;
	queue->record = (struct spe_record){};
	while (!queue->has_record && queue->current < queue->chunks.count) {
		struct queued_chunk *chunk = &queue->chunks.items[queue->current];
		struct cursor in = cursor_over(queue->window.items, queue->window.count, false);

		cursor_bytes(&in, queue->decoded);
		bool is_whole = spe_decode(&in, &queue->record);
		queue->decoded = cursor_offset(&in);
		if (is_whole) {
			queue->record_end = chunk->offset + queue->taken - cursor_left(&in);
			// A snapshot may start in the middle of a record.
			queue->has_record = queue->record.has_pc && !is_repeated(queue);
			if (!queue->has_record)
				queue->record = (struct spe_record){};
		} else if (queue->taken < chunk->size) {
			TRY(refill(queue, chunk));
		} else {
			end_chunk(queue, chunk);
		}
	}
	return NULL;
}
