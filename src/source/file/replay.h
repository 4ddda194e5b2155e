// Plays a recording, from a file, a directory or a pipe, to a consumer.
#pragma once

#include "binary/binaries.h"
#include "perfdata/order.h"
#include "perfdata/reader.h"
#include "source/dispatch.h"
#include "source/file/deferred.h"
#include "source/file/spe_samples.h"

/** All pointers are borrowed until the replay is destroyed. */
struct replay_options {
	const char *path;      // "-" is standard input.
	bool force;	       // Read files whoever owns them.
	bool joins_core_kinds; // See struct source_events.
	bool skips_traces;     // Make no samples of an SPE trace.
	struct binaries_options binaries;
	struct filter_options filter;
	struct notices *notices;
};

struct replay {
	struct source source;
	struct reader *reader;
	struct spe_samples *spe; // NULL unless samples are made of such a trace.

	// Private.
	struct dispatcher *dispatcher; // NULL unless an ordered pass is under way.
	struct order order;
	struct deferred_chains deferred;
	bool sorts, joins_chains;
	uint64_t records;
	bool has_been_read, has_explained;
	bool has_all_embedded, has_complained_of_embedded;
};

/** Reads the header. */
MUST_CHECK struct error *replay_open(const struct replay_options *options, struct replay **ret);
/** Accepts NULL. */
void replay_destroy(struct replay *replay);
DEFINE_SCOPED(replay);

/*
 * A pass ends with notices of what was lost, cut or skipped. Input that can seek may be passed
 * over again; the notices are not repeated.
 */

/**
 * source_run(), a record at a time. Copies of what the consumer was given are good until the next
 * step. With @keeps_history the machine can afterwards be asked about any time.
 */
MUST_CHECK struct error *replay_begin(struct replay *replay, struct consumer *consumer,
				      bool keeps_history);
/** *@more is false once the pass has ended. A pass may also be left unfinished. */
MUST_CHECK struct error *replay_step(struct replay *replay, bool *more);

/**
 * Hand each sample to one of @count consumers, in any order, each on a thread of its own;
 * workers_available() is a good count. Before any sample, consumers[0] gets the side records.
 * Where the input allows no such pass (a pipe, group reads, records without times), or there are
 * stages, all goes to consumers[0] in time order.
 */
MUST_CHECK struct error *replay_in_any_order(struct replay *replay,
					     struct consumer *const *consumers, unsigned count);

/**
 * Hand runs of samples, in time order, to @count consumers on as many threads, and call end_turn()
 * in the order of the runs. See source/file/turns.h. Not all input allows it.
 */
MUST_CHECK struct error *replay_in_turns(struct replay *replay, struct consumer *const *consumers,
					 unsigned count);
bool replay_can_take_turns(const struct replay *replay);
