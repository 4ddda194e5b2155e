// What one feature needs of a live run. Embed one in the feature's own state.
#pragma once

#include "perfdata/sample.h"
#include "perfdata/side.h"

struct binary_vec;
struct live;
struct record_bytes;

/** Each hook may be NULL. They are called in this order, and for each instrument in its turn. */
struct DESIGNATED instrument {
	/** Before anything is opened: change live->options, and add to its events. */
	struct error *(*add_events)(struct instrument *instrument, struct live *live);
	/** The events are open, but off. It may add a stage. */
	struct error *(*attach)(struct instrument *instrument, struct live *live);
	/** What exists already has been described, and the events are about to come on. */
	struct error *(*get_ready)(struct instrument *instrument, struct live *live);
	/** The events are on, and the workload is about to be released. */
	struct error *(*start)(struct instrument *instrument, struct live *live);

	/** The user has had events enabled or disabled. It can come before .start. */
	struct error *(*switched)(struct instrument *instrument, struct live *live);
	/** How long its records may stay in their rings, now. */
	uint64_t (*patience)(struct instrument *instrument);
	/** In each round: append the @records that have come by a way of its own. */
	struct error *(*collect)(struct instrument *instrument, struct record_bytes *records);
	/** Now and then: no process has these @binaries any more, and they are to be destroyed. */
	struct error *(*forget)(struct instrument *instrument, struct live *live,
				const struct binary_vec *binaries);

	/** A sample that was made just now, of a thread that still sleeps. */
	void (*see_sleeper)(struct instrument *instrument, const struct sample *sample);

	/** The source is about to be destroyed, whether or not it has run: end what uses it. */
	void (*stop)(struct instrument *instrument);

	// These see a record as it leaves its ring, on another thread. They must be quick.
	/** An MMAP2, which it may complete; also those of the snapshot. */
	struct error *(*see_mapping)(struct instrument *instrument, struct live *live,
				     struct side_record *side);
	/** A FORK, an EXIT or a COMM. */
	struct error *(*see_task)(struct instrument *instrument, struct live *live,
				  struct side_record *side);
	/** A sample with a copied stack, whose user_stack_size it may lower. */
	void (*see_stack)(struct instrument *instrument, struct sample *sample);
};
