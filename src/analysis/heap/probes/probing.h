// Observes a heap through probes on its allocator: that of a running process, or one that is linked
// into its program.
#pragma once

#include "analysis/heap/probes/lottery.h"
#include "analysis/heap/scribe.h"
#include "tracefs/format/format.h"

/** It starts zeroed, and must outlive the live source. */
struct probing {
	struct instrument instrument;

	struct scribe *scribe;
	uint32_t distance;
	bool has_go;
	struct stage stage;
	struct prober *prober;
	struct temporary_events *temporary;
	struct lottery_bpf *lottery;
	unsigned used; // A bit for each tracepoint.
	struct {
		const struct source_event *event;
		const struct trace_field *fields[HEAP_FIELDS];
	} tracepoints[HEAP_TRACEPOINTS];
	struct map threads; // By tid: the call that it is in.
	uint64_t now, missed;
};

/** Define the probes for @command or, if that is NULL, for the processes of the target. */
MUST_CHECK struct error *probing_init(struct probing *probing, struct scribe *scribe,
				      uint32_t distance, const char *command,
				      const struct live_options *options);

/** Removes the probes. It may be repeated. */
void probing_deinit(struct probing *probing);
