// The way from a record to a consumer, which is the same for every source: the machine is kept up
// to date, and samples are unwound, taken through the stages and filtered.
#pragma once

#include "source/source.h"

struct dispatcher;

/** Calls .begin. It counts in @totals. A source with stages can have only one at a time. */
MUST_CHECK struct error *dispatcher_create(struct source *source, struct consumer *consumer,
					   struct totals *totals, struct dispatcher **ret);
/** Accepts NULL. */
void dispatcher_destroy(struct dispatcher *dispatcher);
/** Share what is learnt of the binaries with the @first of one pass over a recording. */
void dispatcher_join(struct dispatcher *dispatcher, struct dispatcher *first);
DEFINE_SCOPED(dispatcher);

/** Take any record. One that cannot be decoded is counted. @offset is passed on. */
MUST_CHECK struct error *dispatch(struct dispatcher *dispatcher, const struct record *record,
				  uint64_t offset);
/** With a @task, which machine_peek_task() gave, the machine is not asked. */
MUST_CHECK struct error *dispatch_sample(struct dispatcher *dispatcher, const struct record *record,
					 uint64_t offset, const struct task *task);
/** For a sample that has no record of its own. */
MUST_CHECK struct error *dispatch_decoded(struct dispatcher *dispatcher, struct sample *sample);

MUST_CHECK struct error *dispatch_forget(struct dispatcher *dispatcher,
					 const struct binary_vec *binaries);
/** These two reach every stage and the consumer, even past one that asks to stop. */
MUST_CHECK struct error *dispatch_cut(struct dispatcher *dispatcher, uint64_t time);
MUST_CHECK struct error *dispatch_end(struct dispatcher *dispatcher);
