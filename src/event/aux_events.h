// What an event of a tracing PMU asks for, unless its terms say otherwise.
#pragma once

#include "event/pmu.h"

/** Call it before the terms are applied. Does nothing for other PMUs. */
void aux_set_defaults(const struct pmu *pmu, struct perf_event_attr *attr);

/** Says which hardware a machine without that PMU lacks. */
MUST_CHECK struct error *aux_missing(enum aux_kind kind);

/** CoreSight's term @NAME, given without its @. */
MUST_CHECK struct error *aux_set_sink(const struct pmu *pmu, const char *name,
				      struct perf_event_attr *attr);
