// What can be said of a perf_event_attr alone.
#pragma once

#include <linux/perf_event.h>

#include "base/text.h"

/** The shortest published size that holds every field in use. Old readers refuse longer ones. */
uint32_t attr_shortest_size(const struct perf_event_attr *attr);

/** The name for an event that was stored without one, such as "cycles:HG". */
void attr_name(struct text *out, const struct perf_event_attr *attr);

/** The fields that are not zero, as "name: value, name: value", with no newline (evlist -v). */
void attr_print_inline(struct text *out, const struct perf_event_attr *attr);
/** The same as ", name = value, name = value" (--header). */
void attr_print_assignments(struct text *out, const struct perf_event_attr *attr);
/** The same, one to a line, under "perf_event_attr:" and between two rules (-vv). */
void attr_print_block(struct text *out, const struct perf_event_attr *attr);
