// Dynamic events that last for one run.
//
// A run puts its events in a group of its own, sonde_run_TOKEN, and holds a lock on the byte at
// offset TOKEN of tracefs's dynamic_events. The kernel drops the lock however the run ends, and
// all mounts of tracefs share that file. So a group whose byte is free was left by a killed run,
// in whichever PID or mount namespace, and no process id is trusted.
#pragma once

#include "tracefs/dynamic.h"

struct temporary_events;

/** Also removes what killed runs left. Borrows @tracefs. */
MUST_CHECK struct error *temporary_events_create(const struct tracefs *tracefs,
						 struct temporary_events **events);
/** Removes the events: close every descriptor on them first. Accepts NULL. */
void temporary_events_destroy(struct temporary_events *events);
DEFINE_SCOPED(temporary_events);

/** Borrowed. */
const char *temporary_events_group(const struct temporary_events *events);
/** As dynamic_event_add(), in this run's group whatever @event->group says. */
MUST_CHECK struct error *temporary_events_add(struct temporary_events *events,
					      const struct dynamic_event *event);

bool is_temporary_group(const char *group);
/** Remove what killed runs left, and nothing else. What is in use or out of reach stays. */
void temporary_events_sweep(const struct tracefs *tracefs);
