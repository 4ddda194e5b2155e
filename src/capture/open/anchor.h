// Keeps each task's user probes with that task.
//
// When the kernel switches between two tasks that inherited the same events, it trades their sets
// of events in place of stopping one and starting the other. But a user probe stays in a process
// only while an event that was made for that process exists. So a task that exits with another's
// set takes the probe out of the other, whose hits are then lost without a trace.
#pragma once

#include "base/notice.h"
#include "capture/target/target.h"
#include "event/event.h"

struct anchors;

/** Forbid the trade among @tasks and their descendants. *@ret is NULL if @events has no user probe.
 */
MUST_CHECK struct error *anchors_create(struct event_list *events, const struct task_vec *tasks,
					struct notices *notices, struct anchors **ret);
/** Accepts NULL. */
void anchors_destroy(struct anchors *anchors);
DEFINE_SCOPED(anchors);

/** A descriptor, or -1. While it is open, neither @tid nor the children that it starts trade. */
int anchor_open(pid_t tid);
