// Keeps sampled binaries in the build-id cache. A thread copies them, since a recorder must not
// wait. Such entries are marked, and the least recently used of them make way once they exceed
// $SONDE_CACHE_LIMIT bytes together. A failure is only a notice.
#pragma once

#include <pthread.h>

#include "binary/binaries.h"

/** Starts zeroed. */
struct cache_keeper {
	pthread_t thread;
	bool has_thread;
	struct arena arena;
	const char *directory;
	uint64_t limit;
	struct notices *notices;
	pthread_mutex_t lock; // Over the rest.
	VEC(struct cache_errand) errands;
	bool is_busy;
};

/** Open the files of those of @sampled that have a build id and are not there yet, to be copied. */
void cache_keep_sampled(struct cache_keeper *keeper, struct binaries *binaries,
			const struct binary_vec *sampled);
/** Waits until all is copied. */
void cache_keeper_deinit(struct cache_keeper *keeper);
