// Keeps its samples with a task that starts brief ones.
//
// When two tasks trade their events (see capture/open/anchor.h), what one has run of a period goes
// to the other, and is lost if that exits. A parent that works for less than a period between its
// children would hardly ever be sampled. So it is anchored; but only once tasks are seen to exit,
// since a trade is the cheapest way to switch.
#pragma once

#include "base/containers/map.h"
#include "source/live/instrument.h"

struct parents {
	struct instrument instrument;
	bool has_seen_exit;
	struct map anchors; // From a tid to a descriptor.
	size_t living;	    // How many of those tasks were, when last asked.
};

struct instrument *parents_init(struct parents *parents);
void parents_deinit(struct parents *parents);
