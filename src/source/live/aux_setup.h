// What a hardware trace needs of the rest of a live run.
#pragma once

#include "source/live/live.h"

/**
 * If the events have one that writes a trace, complete @options for it: its area, the clock, and
 * the switches that tell whose the trace is. Otherwise refuse any of options->aux. A live run takes
 * such an event only after this.
 */
MUST_CHECK struct error *aux_setup(struct live_options *options);

/** The first such event, or NULL. */
const struct event *aux_event_of(const struct event_list *events);

/** Tell such events among those that were given as raw attrs, and have only a PMU's number. */
MUST_CHECK struct error *aux_find_events(struct event_list *events);
