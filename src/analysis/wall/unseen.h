// The kernel's share of a profile of cycles, for a user who may count them only in user space.
//
// Such samples tell nothing of time. So a private clock runs beside them, from which the stage of
// wall.h learns the time in the kernel. This stage follows that one, and turns the time into cycles
// at the rate that the clock and the cycles have shown in user space. The share is thus that of
// time.
#pragma once

#include "source/kept.h"
#include "source/live/live.h"

struct unseen_cycles {
	struct stage stage;
	struct live *live;
	const struct recorded_event *clock, *cycles; // The latter was sampled last.
	uint64_t user_cycles, user_ns;
	struct map owed; // By tid, until the rate is known.
};

/** Whether @event asks for the cycles of both user space and the kernel. */
bool wants_all_cycles(const struct event *event);
/** Add the stage. It drops the samples of @clock. */
MUST_CHECK struct error *unseen_cycles_attach(struct unseen_cycles *unseen, struct live *live,
					      const struct recorded_event *clock);
