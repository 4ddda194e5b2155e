// The running kernel as a source.
//
// A thread of its own empties the rings into a bounded queue and waits for nothing else. The
// thread that calls source_run() puts the records in time order and dispatches them, exactly as
// replay does for a file.
//
// source_run() enables the events, releases the workload, and feeds its consumer until the workload
// or every task has ended, or any callback returns error_stop(). What the rings still hold is
// delivered before it returns. A workload may still be running afterwards.
#pragma once

#include "base/clock.h"
#include "capture/open/control.h"
#include "capture/open/sampler.h"
#include "perfdata/order.h"
#include "source/dispatch.h"
#include "source/live/command_reader.h"
#include "source/live/kernel_stacks.h"
#include "source/live/languages.h"
#include "source/live/parents.h"
#include "source/live/pinning.h"
#include "source/live/stack_holes.h"
#include "source/live/stack_roots.h"

#define INSTRUMENTS_MAX 8

enum runtimes_choice { RUNTIMES_OFF, RUNTIMES_ON };

/** Pointers are borrowed until live_destroy(). */
struct DESIGNATED live_options {
	/** Resolved; the attrs are completed in place. Empty: cycles, or else cpu-clock. */
	struct event_list *events;
	struct target *target;
	struct sampling_options sampling;
	struct instrument *instruments[INSTRUMENTS_MAX]; // Any may be NULL.
	size_t ring_size; // Bytes for each CPU. 0: what the events need and the user may lock.
	struct aux_options aux;	       // See aux_setup().
	uint64_t stop_after_ns;	       // 0: no limit.
	enum runtimes_choice runtimes; // Whether stacks get the frames of managed languages.
	bool has_chosen_runtimes;
	bool may_walk_in_kernel; // Samples that stand in for others then come without a record.
	bool only_adds_up; // No stage needs each sample at its own time, so some may be merged.
	bool reads_command_lines;
	bool one_group; // All the events form one.
	bool no_inherit;
	bool per_thread;       // A ring for each thread and not each CPU; implies no_inherit.
	bool joins_core_kinds; // See struct source_events.
	bool excludes_self;    // From the hits of tracepoints.
	bool threadless; // For live_begin(): start no threads, and wake pollers at every record.
	bool omits_tasks, omits_mappings; // From the records of what existed at the start.
	struct binaries_options binaries;
	struct filter_options filter;
	struct timetable *timetable; // May be NULL.
	struct control *control;     // May be NULL.
	struct notices *notices;
};

/** A descriptor of the caller's, such as a signalfd or the terminal. */
struct live_watch {
	int fd; // Ignored if negative.
	/** NULL: stop when @fd is readable, leaving it unread. */
	struct error *(*ready)(void *context);
	void *context;
};

/** Called at each interval, between records, however busy or idle the rings are. */
struct live_ticker {
	struct error *(*tick)(void *context); // May be NULL.
	void *context;
	uint64_t interval_ns;
	/** Records are needed only by each tick, and then all of them. This spares wake-ups. */
	bool is_all_that_counts;
};

struct live {
	struct source source; // Its header has the events of the list, in its order.
	struct live_options options;
	struct sampler sampler;
	// The caller may set these two before the run.
	VEC(struct live_watch) watches;
	struct live_ticker ticker;

	// Private.
	VEC(struct instrument *) instruments;
	struct pinning pinning;
	struct parents parents;
	struct stack_holes stack_holes;
	struct command_reader command_reader;
	struct stack_roots stack_roots;
	struct kernel_stacks kernel_stacks;
	struct languages languages;
	struct dispatcher *dispatcher;
	struct order order;
	// Every record of a round is delivered by the end of the next, so large ones are not copied
	// into the order but stay in these.
	struct record_bytes this_round, last_round;
	struct record_bytes side_records;
	uint64_t newest, complete_until;
	uint64_t delivered_until; // Under rings that overwrite.
	uint64_t collected_at;
	uint64_t settled; // All that left the rings before this time has been delivered.
	uint64_t forgot_at;
	bool forgets, consumer_stopped;
	union record_buffer made;
};

/** Open the events and map the rings. Nothing runs yet. */
MUST_CHECK struct error *live_create(const struct live_options *options, struct live **ret);
/** Accepts NULL. */
void live_destroy(struct live *live);
DEFINE_SCOPED(live);

/**
 * In place of source_run(), for a caller with its own loop: deliver what already exists, and leave
 * the events disabled. It enables them, polls the counters of both captures, and calls
 * live_flush().
 */
MUST_CHECK struct error *live_begin(struct live *live, struct consumer *consumer);

/** From a watch or a tick: deliver all that the rings hold now, those that overwrite too. */
MUST_CHECK struct error *live_flush(struct live *live);
/** The same, and then have the stages let out what they hold. */
MUST_CHECK struct error *live_cut(struct live *live);
/** From a callback of the loop: pass a record of the caller's making through, as if it came now. */
MUST_CHECK struct error *live_deliver(struct live *live, const struct record *record);

/** The same for a sample made just now of a thread that still sleeps, as by sleeper_sample(). */
MUST_CHECK struct error *live_deliver_sleeper(struct live *live, const struct record *record);

/** On the events' clock. */
static inline uint64_t live_now(const struct live *live)
{
	return host_clock_now(live->sampler.clock);
}
