// Keeps its samples with a task that starts brief ones.
//
// When two tasks trade their events (see capture/open/anchor.h), what one has run of a period goes
// to the other, and is lost if that exits. A parent that works for less than a period between its
// children would hardly ever be sampled. So it is anchored; but only once one of them has exited,
// since a trade is the cheapest way to switch.
#pragma once

#include "base/containers/map.h"
#include "source/live/instrument.h"

struct parents {
	struct instrument instrument;
	struct map of_child; // From a tid to that of the task which started it.
	size_t living;	     // How many of those were, when last asked.
	struct map anchors;  // From a tid to a descriptor.
};

struct instrument *parents_init(struct parents *parents);
void parents_deinit(struct parents *parents);
