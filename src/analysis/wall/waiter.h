// Each observed thread as the stage follows it, from one switch to the next.
#pragma once

#include "analysis/wall/wall.h"

/** What a thread is doing, as far as that was not told by a switch. */
enum waiter_state {
	WAITER_BLOCKED,
	WAITER_PREEMPTED,
	WAITER_NEW,
	WAITER_FOUND_RUNNABLE, // At the start, on a CPU or not: its first record tells.
};

struct waiter {
	int32_t pid, tid, cpu;
	// Its time on the CPU that no sample stands for yet, up to .ran_until; that is 0 if
	// unknown.
	int64_t ran;
	uint64_t ran_until;

	uint64_t since; // 0 while it runs. What follows describes this wait, or the coming one.
	enum waiter_state state;
	struct kept_stack stopped_at; // If that is known.
	bool is_throttled, has_foreign_calls;
	uint64_t
		peeked_at; // When /proc was asked; what it said holds if the wait lasted till then.
	int64_t call;
	uint64_t argument;
	mode_t file_mode;
	struct text on;
	bool keeps_on; // An earlier stage has said what it waits on.
	uint64_t woken_at;
	struct waker waker;
	char waker_name[16];
	struct u64_vec waker_chain;

	// Where it last woke another, and what that one waited on. It stands for unsampled
	// wake-ups.
	struct u64_vec waking_chain;
	struct u64_vec walked_chain; // For the wake-up that it is about to cause.
	uint64_t waking_argument;
};

/** @since is 0 if it runs. One that is known already stays as it is. */
MUST_CHECK struct error *waiter_add(struct wall *wall, struct task_id task, uint64_t since,
				    enum waiter_state state);
/** Read from /proc where it sleeps. */
MUST_CHECK struct error *waiter_peek(struct wall *wall, struct waiter *waiter);

static inline struct waiter *waiter_find(const struct wall *wall, int32_t tid)
{
	return map_pointer(&wall->waiters, (uint32_t)tid);
}

/** The stage that follows them. */
struct stage waiters_stage(void);
