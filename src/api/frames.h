// The public frames of a source, each made once. A zeroed set is empty.
#pragma once

#include <sonde/sonde.h>

#include "base/containers/intern.h"
#include "process/place.h"

DEFINE_VEC(frame_vec, const struct sonde_frame *);

struct frames {
	struct interner places;
	VEC(struct frame_run {
		const struct sonde_frame *first;
		size_t count;
	}) runs; // By place.
	struct arena arena;
};

/** place_frames(), in the public form. */
MUST_CHECK struct error *frames_at(struct frames *frames, const struct place *place,
				   unsigned details, struct frame_run *run);
void frames_deinit(struct frames *frames);
