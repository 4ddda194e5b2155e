// What a heap profile could not see, told alike by `record` and by whatever reads the recording.
#pragma once

#include "analysis/heap/stored.h"
#include "base/notice.h"

#define PAGE_FAULT_ADVICE "'sonde record -e page-faults -g' shows which stacks touch new memory"

/** Zeroed, it has none. */
struct caveats {
	struct {
		uint64_t count;
		char programs[64]; // The first few.
		bool is_present;
	} spots[BLIND_SPOTS];
	uint64_t doubt_since, doubt_until; // Frees were lost in between.
};

void caveats_add(struct caveats *caveats, const struct stored_caveat *caveat);
void caveats_explain(const struct caveats *caveats, struct notices *notices);

/** For a recording without a single allocation: an error, unless there really were none. */
MUST_CHECK struct error *caveats_check_empty(const struct caveats *caveats);

static inline uint64_t caveats_lost(const struct caveats *caveats)
{
	return caveats->spots[BLIND_TO_SAMPLES].count + caveats->spots[BLIND_TO_FREES].count;
}

/** Whether a block of time @allocated may have been freed, unseen, by @time. */
static inline bool caveats_doubt(const struct caveats *caveats, uint64_t allocated, uint64_t time)
{
	return caveats->doubt_until && allocated <= caveats->doubt_until &&
	       time >= caveats->doubt_since;
}
