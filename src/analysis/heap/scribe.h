// Turns what programs do to their heaps into what is stored, however that was observed.
#pragma once

#include "analysis/heap/caveats.h"
#include "analysis/heap/deed.h"
#include "analysis/heap/holdings.h"
#include "source/live/live.h"

/** Set the members before the gap, and zero the rest. */
struct scribe {
	struct live *live;
	struct stage *stage; // Whose observations it makes.

	struct holdings holdings;
	struct caveats caveats;
	struct map anonymous; // By pid: see struct anonymous_memory.
	struct u64_vec chain;
};

void scribe_deinit(struct scribe *scribe);

/** @deed was done at @seen, whose chain starts with @skipped entries of no interest. */
MUST_CHECK struct error *scribe_write(struct scribe *scribe, struct heap_deed deed,
				      const struct observation *seen, uint32_t skipped);

MUST_CHECK struct error *scribe_write_caveat(struct scribe *scribe,
					     const struct stored_caveat *caveat);

/** Every side record, the caveats included. */
MUST_CHECK struct error *scribe_follow(struct scribe *scribe, const struct side_observation *seen);
