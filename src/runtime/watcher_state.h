// What the sides of a watcher share: watcher.c is the prompt one, and watcher_unwind.c follows.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/interpreters.h"
#include "runtime/peek/kernel.h"
#include "runtime/peek/stops.h"
#include "runtime/watcher.h"
#include "runtime/weave.h"
#include "system/namespaces.h"
#include "system/remote.h"

#define STOPPED_STACK_ROOM (256 << 10)
#define CALM_FREQUENCY 100 // Of a busy thread's stops, at most.

/** A side record that has been told. Its path is owned. */
DEFINE_VEC(news_vec, struct side_record);

struct watcher {
	struct notices *notices;
	const struct target *target;
	struct perf_event_attr attr; // Of the first event.
	bool threads_wait; // At each sample, of their own accord: see watcher_see_waiter().
	bool may_merge;
	struct host_clock clock; // Of its records.
	pthread_t thread;
	int wakeup;

	pthread_mutex_t news_lock; // Over these.
	pthread_cond_t settled;
	struct news_vec news;
	atomic_bool is_busy;
	bool is_started, is_stopping, expects_interpreter, was_switched, is_off;

	// The thread's own.
	struct stops *stops;
	struct int_vec young_children; // Forked, and perhaps only to exec.
	bool has_chosen, has_complained, has_calmed;
	uint8_t *stack;

	atomic_bool has_interpreters;
	// When one with frames on the stack last showed a new function, and last started or ran.
	_Atomic uint64_t hurried_at, alerted_at;
	pthread_mutex_t lock; // Over these.
	struct interpreters interpreters;
	struct glimpses glimpses;
	struct map stopped; // By tid: what helps with its next stop.
	struct kernel_peeks *kernel;
	bool uses_kernel;
	struct remote memory;
	struct peek peek;

	// The follower's own.
	uint64_t stacks, unknown_stacks;
	const struct sample *stood_in; // The last sample, if a stop stood in for it,
	bool is_repeat;		       // and whether that had stood in for an earlier one.
	struct map merged;	       // By tid: the weight of the samples that were dropped.
	uint64_t registers[64];
	struct weaving weaving;
};

/** @time, on the events' clock, on that of glimpses. */
uint64_t watcher_monotonic(const struct watcher *watcher, uint64_t time);
/** Needs the lock. Get .peek ready for a thread of @interpreter. */
struct peek *watcher_aim(struct watcher *watcher, const struct interpreter *interpreter, pid_t tid);
/** For stops_serve(), with the watcher as its context. */
void watcher_see_stopped(void *context, const struct stopped_thread *thread);

struct last_stop;
/** One of .stopped, or NULL. */
void last_stop_destroy(struct last_stop *last);
