// A hidden event through which a BPF program can put a sample of its own making into the rings, in
// place of one that it drops. Its samples keep their order among the others, and are overwritten
// and lost as those are.
//
// A run with one event has no ids in its records, and should not gain them for this. So the
// carrier's samples are told by a mark at the start of their raw data.
#pragma once

#include "capture/open/capture.h"
#include "capture/open/carrier_abi.h"
#include "event/event.h"
#include "perfdata/sample.h"

/** A zeroed one is closed, and has no samples. */
struct carrier {
	struct capture *capture;
	struct event_list list;
	struct recorded_event layout;
	size_t raw_at; // In its samples.
};

/** Its records are laid out, timed and written as those of @first. */
MUST_CHECK struct error *carrier_open(struct carrier *carrier, const struct perf_event_attr *first,
				      const struct target *target);
void carrier_close(struct carrier *carrier);

/** Whether its samples have all that those of an event with @attr have, but for the stack. */
bool carrier_can_stand_in(const struct carrier *carrier, const struct perf_event_attr *attr);

static inline bool carrier_has(const struct carrier *carrier, const struct record *record)
{
	const uint32_t *raw = (const uint32_t *)((const char *)record + carrier->raw_at);

	return carrier->raw_at && record->type == PERF_RECORD_SAMPLE &&
	       record->size > carrier->raw_at && raw[1] == CARRIED_MARK &&
	       raw[0] < record->size - carrier->raw_at;
}
