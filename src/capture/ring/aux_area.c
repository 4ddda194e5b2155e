#include "capture/ring/aux_area.h"

#include <errno.h>
#include <sys/mman.h>

struct error *aux_area_add(struct aux_area *area, const struct ring *ring, uint32_t number,
			   const struct aux_options *options, struct aux_writer writer)
{
	TRY(vec_push(&area->writers, writer));
	if (area->data)
		return NULL;
	ring->control->aux_offset = getpagesize() + ring->size;
	ring->control->aux_size = options->size;
	// As with records, the kernel overwrites if it cannot be told how far the reader is.
	void *data = mmap(NULL, options->size, PROT_READ | (options->snapshots ? 0 : PROT_WRITE),
			  MAP_SHARED, writer.counter->fd, (off_t)ring->control->aux_offset);
	if (data == MAP_FAILED)
		return error_hint(error_os(errno, "cannot map an AUX area of %zu KB",
					   options->size >> 10),
				  "ask for a smaller one with -m ,PAGES, or raise 'ulimit -l'");
	area->options = *options;
	area->control = ring->control;
	area->data = data;
	area->number = number;
	return NULL;
}

void aux_area_deinit(struct aux_area *area)
{
	if (area->data)
		munmap(area->data, area->options.size);
	vec_deinit(&area->writers);
	*area = (struct aux_area){};
}

/** Intel PT's packets lack the top byte of the time, which a decoder takes from this. */
static uint64_t time_stamp_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

/** The @size bytes before the offset area->end. */
static struct error *append_pieces(const struct aux_area *area, uint64_t size,
				   union record_buffer *scratch, struct record_bytes *records)
{
	const struct counter *counter = area->writers.items->counter;
	struct aux_piece piece = { { size, area->end - size, time_stamp_counter(), area->number,
				     counter->task.tid, counter->cpu } };

	for (; piece.at < size; piece.at += piece.size) {
		size_t from = (piece.chunk.offset + piece.at) & (area->options.size - 1);
		uint8_t *bytes;

		piece.size = min(min(size - piece.at, AUX_PIECE_MAX), area->options.size - from);
		const struct record *record = aux_piece_encode(&piece, scratch, &bytes);
		memcpy(bytes, area->data + from, piece.size);
		TRY(vec_append(records, record, record->size));
	}
	return NULL;
}

static void switch_writers(const struct aux_area *area, bool on)
{
	vec_for_each(writer, &area->writers)
		if (writer->open->is_on)
			counter_enable(writer->counter, on);
}

static bool is_all_zero(const uint8_t *bytes, size_t size)
{
	return !size || (!*bytes && !memcmp(bytes, bytes + 1, size - 1));
}

// Some drivers give the head only as a place in the area, and do not count its turns. But an area
// starts as zeros, so anything behind the head is from an earlier turn.
static struct error *take_snapshot(struct aux_area *area, union record_buffer *scratch,
				   struct record_bytes *records)
{
	uint64_t head = __atomic_load_n(&area->control->aux_head, __ATOMIC_ACQUIRE);
	uint64_t size = area->options.size, place = head & (size - 1);

	area->has_wrapped = area->has_wrapped || head >= size ||
			    !is_all_zero(area->data + place, size - place);
	if (head == area->last_head && (area->end || !area->has_wrapped))
		return NULL;
	area->last_head = head;
	if (head >= size || !area->has_wrapped)
		area->end = head;
	else
		area->end = max(area->end + ((place - area->end) & (size - 1)), size + place);
	return append_pieces(area, min(area->end, (uint64_t)(area->options.snapshot_size ?: size)),
			     scratch, records);
}

struct error *aux_area_take(struct aux_area *area, bool with_snapshot, union record_buffer *scratch,
			    struct record_bytes *records)
{
	if (!area->data || (area->options.snapshots && !with_snapshot))
		return NULL;
	if (area->options.snapshots) {
		switch_writers(area, false); // Only then does the hardware say where it is.
		struct error *err = take_snapshot(area, scratch, records);
		switch_writers(area, true);
		return err;
	}
	uint64_t head = __atomic_load_n(&area->control->aux_head, __ATOMIC_ACQUIRE);
	uint64_t size = min(head - area->end, (uint64_t)area->options.size);
	if (!size)
		return NULL;
	area->end = head;
	area->may_have_stopped = true;
	TRY(append_pieces(area, size, scratch, records));
	__atomic_store_n(&area->control->aux_tail, head, __ATOMIC_RELEASE);
	return NULL;
}

void aux_area_resume(struct aux_area *area)
{
	if (area->may_have_stopped)
		switch_writers(area, true);
	area->may_have_stopped = false;
}
