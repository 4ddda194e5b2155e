// `record --heap`: chooses how a heap is observed, and adds the event that holds its samples.
#pragma once

#include "analysis/heap/preloading.h"
#include "analysis/heap/probes/probing.h"

/** Set .distance, and zero the rest. It must outlive the live source. */
struct heap_recording {
	uint32_t distance; // In bytes; 0 lets each process choose.

	struct instrument instrument;
	struct scribe scribe;
	struct preloading preloading;
	struct probing probing;
	const char *unprobed; // A command with a malloc() of its own, which could not be probed.
};

/**
 * Before @command, which is NULL unless that is what is observed, is forked with @launch.
 * Gives two @instruments.
 */
MUST_CHECK struct error *heap_recording_init(struct heap_recording *heap, const char *command,
					     const struct live_options *options,
					     struct workload_options *launch,
					     struct instrument *instruments[2]);

/** Accepts a zeroed one. */
void heap_recording_deinit(struct heap_recording *heap);
DEFINE_SCOPED_VALUE(heap_recording);

struct heap_summary {
	uint64_t allocated, peak, live;
};

/** After the run: tell what could not be seen, and fail if that was everything. */
MUST_CHECK struct error *heap_recording_conclude(struct heap_recording *heap,
						 struct heap_summary *summary);
