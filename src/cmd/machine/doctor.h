// The checks of `doctor`. Each returns NULL if all is well, or an error whose hint is the remedy.
// ERROR_UNSUPPORTED means that the machine lacks the thing, which is not counted as a failure.
#pragma once

#include "base/text.h"

struct checkup {
	struct text details; // Lines for -v.
};

MUST_CHECK struct error *check_event_parsing(struct checkup *checkup);
MUST_CHECK struct error *check_own_processes(struct checkup *checkup);
MUST_CHECK struct error *check_kernel_access(struct checkup *checkup);
MUST_CHECK struct error *check_system_wide(struct checkup *checkup);
MUST_CHECK struct error *check_pmu(struct checkup *checkup);
MUST_CHECK struct error *check_ring_limit(struct checkup *checkup);
MUST_CHECK struct error *check_kernel_symbols(struct checkup *checkup);
MUST_CHECK struct error *check_tracefs(struct checkup *checkup);
MUST_CHECK struct error *check_breakpoints(struct checkup *checkup);
MUST_CHECK struct error *check_recorded_stack(struct checkup *checkup);
MUST_CHECK struct error *check_walked_stack(struct checkup *checkup);
MUST_CHECK struct error *check_libraries(struct checkup *checkup);

/** Use this much CPU time, some calls deep. It is what check_recorded_stack() samples. */
void spin(uint64_t ns);
