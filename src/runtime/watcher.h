// Gives the samples of a live run the frames of the languages that their processes run.
//
// Samples are unwound a good while after they were taken, so a thread of its own does what cannot
// wait: it recognises interpreters as they are mapped, has their frames walked at each sample, in
// the kernel or else by stopping the thread (runtime/peek/), and names them. Each glimpse then
// waits for its sample.
#pragma once

#include "capture/open/capture.h"
#include "perfdata/side.h"
#include "process/machine.h"
#include "unwind/unwind.h"

struct watcher;

/** Starts the thread. Call it before any other is started. */
MUST_CHECK struct error *watcher_create(struct notices *notices, struct watcher **ret);
/**
 * For a caller that stops the threads itself, and has watcher_see_sleeper() look at them. It has no
 * thread, and needs no watcher_attach(). Times are on CLOCK_MONOTONIC.
 */
MUST_CHECK struct error *watcher_create_for_tracer(struct binaries *binaries,
						   struct machine *machine, struct notices *notices,
						   struct watcher **ret);
/** Before the events are closed. Accepts NULL. */
void watcher_destroy(struct watcher *watcher);

/** All are borrowed. */
struct watched_run {
	struct binaries *binaries;
	struct machine *machine;
	const struct target *target;
	const struct open_event *const *events; // Those whose stacks are unwound. At least one.
	size_t event_count;
	const struct hooks *hooks; // NULL where BPF is not allowed.
	bool may_merge;		   // See watcher_merge().
};

/** Once the events are open. */
void watcher_attach(struct watcher *watcher, const struct watched_run *run);
/** Any side record, as soon as it comes, from any thread. */
void watcher_tell(struct watcher *watcher, const struct side_record *side);
/** The events have been enabled or disabled. */
void watcher_switch(struct watcher *watcher, bool is_on);
/** How long a sample may wait to be unwound, now. */
uint64_t watcher_patience(const struct watcher *watcher);
/** Wait until all that was told is seen to. */
void watcher_settle(struct watcher *watcher);

/** From any thread: whether the process has frames that must be read while it stands still. */
bool watcher_walks(struct watcher *watcher, pid_t pid);

/** The same for a thread that has made @sample itself, and waits now; and read them. */
bool watcher_see_waiter(struct watcher *watcher, const struct sample *sample);

// These come in time order, from one thread.

/** As unwind_sample(). It changes @sample if a language's frame is now its leaf. */
enum stack_end watcher_unwind(struct watcher *watcher, struct unwinder *unwinder,
			      struct sample *sample, const struct space *space,
			      struct chain *chain);
/**
 * To stop a thread costs too much to go on at the usual rate. So with .may_merge, a busy one is
 * stopped less often than it is sampled, and the samples between two stops become one. False if
 * @sample, which was just unwound, is to be dropped. Else *@weight gains that of those before it.
 */
bool watcher_merge(struct watcher *watcher, const struct sample *sample, uint64_t *weight);
void watcher_pass(struct watcher *watcher, const struct side_record *side);
/** Look at a thread that sleeps now, for a sample of this @time that the caller is about to make.
 */
void watcher_see_sleeper(struct watcher *watcher, const struct sample *sample);
/** Tell how many stacks have frames that could not be read. */
void watcher_explain(const struct watcher *watcher);
