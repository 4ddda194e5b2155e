// The time, as the records of an event give it.
#pragma once

#include <linux/perf_event.h>

#include "system/namespaces.h"

/** Without use_clockid, that is the kernel's own clock, which only a record can tell. */
struct host_clock events_clock(const struct perf_event_attr *attr);
