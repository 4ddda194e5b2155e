// Probes that see a span begin and end, for one run. Each end is a marker or a probe as -e takes
// it, a tracepoint, or in short: sdt_PROVIDER:NAME, or a point such as FUNC or FILE:LINE.
#pragma once

#include "probe/install/calls.h"
#include "probe/install/run.h"

struct DESIGNATED span_ends {
	const char *from, *to;
	const char *markers_in; // NULL for the observed program and its libraries.
	const char *points_in;	// NULL for the kernel.
};

/**
 * Adds one "function" to @probes. Its tracepoints have none of the fields of calls.h: every hit has
 * all the roles of its tracepoint. The strings are in @arena and in @run.
 */
MUST_CHECK struct error *span_probes_add(struct run_probes *run, const struct tracefs *tracefs,
					 struct span_ends ends, struct arena *arena,
					 struct call_probes *probes);
/** Add the probes that tell which goroutine each thread of the Go @program runs. */
MUST_CHECK struct error *switch_probes_add(struct run_probes *run, const char *program,
					   struct arena *arena, struct call_probes *probes);
