// The memory through which the kernel hands over the records of one or more counters.
#pragma once

#include "base/containers/vec.h"
#include "perfdata/record.h"

/** Whole records, back to back; those of one ring are in its order. */
DEFINE_VEC(record_bytes, uint8_t);

/** A zeroed ring is unmapped. One thread at a time may read it. */
struct ring {
	struct perf_event_mmap_page *control;
	uint8_t *data;
	size_t size; // Of the data: a power of two.
	bool overwrites;
	uint64_t at, end; // What ring_begin() found is left between these.
	uint64_t began_at;
	uint64_t last_head; // Of a ring that overwrites: where the previous visit started.
	struct int_vec fds; // Of the counters that write here. Borrowed.
	size_t ended;	    // How many of them are known to have ended.
};

/** Map @size bytes for the counter @fd. With @overwrites, its attr must have write_backward. */
MUST_CHECK struct error *ring_init(struct ring *ring, int fd, size_t size, bool overwrites);
void ring_deinit(struct ring *ring);
DEFINE_SCOPED_VALUE(ring);

/** Send the records of another counter, of the same CPU or else the same thread, here too. */
MUST_CHECK struct error *ring_attach(struct ring *ring, int fd);

/** The descriptor to poll for input; -1 once every counter's tasks have exited. */
int ring_fd(const struct ring *ring);
/** ring_fd() gave POLLHUP: move on to another counter's. The ring stays readable. */
void ring_hang_up(struct ring *ring);

/*
 *	ring_begin(ring);
 *	while ((record = ring_next(ring, &wrapped)))
 *		...
 *	ring_end(ring);
 *
 * A ring that overwrites is paused in between, and gives its newest record first.
 */
void ring_begin(struct ring *ring);
/** Borrowed until ring_end(); one that wraps is put together in @wrapped. NULL after the last. */
const struct record *ring_next(struct ring *ring, union record_buffer *wrapped);
/** Give the room of the records that were taken back to the kernel. */
void ring_end(struct ring *ring);

/** In place of ring_next(): how many bytes of records are left, and a copy of them all. */
static inline size_t ring_left(const struct ring *ring)
{
	return ring->end - ring->at;
}
void ring_take_all(struct ring *ring, void *to);
/** After ring_end(): the least room that the kernel has had since the ring_end() before. */
size_t ring_least_room(const struct ring *ring);

/** How many bytes of rings this process may map in all, if its user has no others. */
uint64_t ring_allowance(void);
