// The CPU time of tasks that end too soon to be sampled.
//
// Each new task starts a period afresh, so one that runs for less gets no sample however many of
// them there are. But the kernel gives its count as it exits. What its samples do not stand for is
// owed to its command, and paid, a period or more at a time, by samples at [not sampled].
#pragma once

#include "base/containers/map.h"
#include "source/consumer.h"
#include "source/live/instrument.h"

struct brief_tasks {
	struct instrument instrument;
	struct stage stage;
	struct live *live;
	const struct recorded_event *event; // The one that measures CPU time.
	size_t counts_per_task;
	uint64_t period_ns;
	struct map tasks;    // By tid.
	struct map commands; // By the hash of a name.
};

struct instrument *brief_tasks_init(struct brief_tasks *brief);
