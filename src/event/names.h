// The events that have the same name on every machine.
#pragma once

#include "event/event.h"

struct generic_event {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
	const char *description;
	enum event_tool tool;
};

/** Hardware, software and tool events, ending with a row of zeros. */
extern const struct generic_event generic_events[];

/** Look @name up, in any letter case, among those and the many spellings of cache events. */
bool generic_event_find(const char *name, struct generic_event *found);

struct cache_event {
	char name[32];
	char description[80];
	uint64_t config;
};

/** Step through the cache events, from a @position of 0. False after the last. */
bool cache_event_next(unsigned *position, struct cache_event *event);
