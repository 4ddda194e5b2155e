// The events that an analysis can make of a recording, so that every view can show them.
#pragma once

#include "source/source.h"

struct analysis {
	const char *event;
	/** Fails, with the way to record it, if @source lacks what the event is made of. */
	struct error *(*add_stage)(struct source *source);
	/** Whether it is what @source was recorded for. May be NULL. */
	bool (*is_default)(const struct source *source);
};

/** Ends with a row of zeros. */
extern const struct analysis analyses[];

/** Have @source make the event called @name, if it lacks one and an analysis makes it. */
MUST_CHECK struct error *analyses_provide(struct source *source, const char *name);

/** The event to show of @source when none is named; NULL for the recorded ones. */
const char *analyses_default(const struct source *source);
