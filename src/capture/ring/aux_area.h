// The AUX area of a ring, into which hardware writes a trace.
#pragma once

#include "capture/open/capture.h"
#include "capture/ring/ring.h"
#include "perfdata/aux_trace.h"

struct aux_options {
	size_t size;	      // Of each area: a power of two.
	bool snapshots;	      // The hardware overwrites, and only the latest bytes are taken,
	size_t snapshot_size; // at most so many; 0 for the whole area.
};

struct aux_writer {
	const struct open_event *open;
	const struct counter *counter;
};

/** A zeroed one is absent. One thread at a time may use it. */
struct aux_area {
	struct aux_options options;
	struct perf_event_mmap_page *control;
	uint8_t *data;
	VEC(struct aux_writer) writers;
	uint32_t number;
	uint64_t end;	    // The offset of all that has been taken.
	uint64_t last_head; // Under snapshots.
	bool has_wrapped, may_have_stopped;
};

/** @writer already sends its records to @ring. The first one maps the area. */
MUST_CHECK struct error *aux_area_add(struct aux_area *area, const struct ring *ring,
				      uint32_t number, const struct aux_options *options,
				      struct aux_writer writer);
void aux_area_deinit(struct aux_area *area);

/**
 * Append what is new to @records, as records of struct aux_piece. A snapshot is taken only
 * @with_snapshot, which only the thread that enables and disables the events may ask for.
 */
MUST_CHECK struct error *aux_area_take(struct aux_area *area, bool with_snapshot,
				       union record_buffer *scratch, struct record_bytes *records);

/** On that same thread: the kernel disables an event whose area is full, so enable it again. */
void aux_area_resume(struct aux_area *area);
