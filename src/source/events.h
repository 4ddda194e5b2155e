// The events of a source: what its observations add up to.
//
// Most stand for one recorded event. The two of a wall-clock recording, one for running and one for
// waiting, are one here. Others are made by a stage, and no record names them.
#pragma once

#include "perfdata/header.h"
#include "source/labels.h"

struct trace_format;
struct trace_formats;

enum weight_unit {
	UNIT_EVENTS,
	UNIT_NANOSECONDS,
	UNIT_SAMPLES,
	UNIT_BYTES,
};

struct source_event {
	const char *name;
	enum weight_unit unit;
	uint32_t index, leader;		   // The leader is itself outside a group.
	const char *group_name;		   // NULL outside a group.
	const struct trace_format *format; // Of a tracepoint, or NULL.
	uint32_t labels;		   // The LABEL_BITs that its observations may have.
	bool has_stacks;
	bool counts_blocks; // Its samples are blocks of the heap,
	bool is_estimate;   // which were sampled, and not all counted.
	bool is_wall_clock; // It adds up time on the CPU and time off it.
	bool has_waits;
};

/** Where the samples of a recorded event go. */
struct event_route {
	struct source_event *event;
	bool off_cpu;
};

/** A zeroed list is empty. An event never moves. */
struct source_events {
	VEC_MEMBERS(struct source_event *);
	VEC(struct event_route) routes; // By the header's index.
	struct arena arena;
	/** Set before the first update: cpu_core/cycles/u and cpu_atom/cycles/u become cycles:u. */
	bool joins_core_kinds;
};

void source_events_deinit(struct source_events *events);

/** Take in the recorded events that are new in @header: a pipe can bring more as it goes. */
MUST_CHECK struct error *source_events_update(struct source_events *events,
					      const struct header *header,
					      const struct trace_formats *formats);
/** For a stage. Copies @event, but for its index and its leader. */
MUST_CHECK struct error *source_events_make(struct source_events *events,
					    const struct source_event *event,
					    const struct source_event **ret);

/** "events", "nanoseconds", "samples" or "bytes". */
const char *weight_unit_name(enum weight_unit unit);
