// The events that sample loads and stores with their addresses, on whichever CPU this is.
#pragma once

#include "base/text.h"
#include "event/event.h"

#define LOADS_NAME "ldlat-loads"
#define STORES_NAME "ldlat-stores"

/** Starts zeroed. */
struct memory_choice {
	bool loads, stores;	// Neither stands for both.
	unsigned least_latency; // Of a load, in cycles.
	bool has_least_latency;
	bool physical;	// Addresses.
	bool one_level; // Only user space is wanted, or only the kernel.
	bool only_lists;
};

/** Write the events for @choice as -e takes them. Fails if the machine has none. */
MUST_CHECK struct error *memory_events(struct event_list *list, const struct memory_choice *choice,
				       struct text *events);
