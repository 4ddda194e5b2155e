// Follows the scheduler's tracepoints: how long each task ran, slept, and waited for a CPU.
#pragma once

#include "analysis/timings.h"
#include "analysis/tracepoints.h"
#include "base/containers/intern.h"

struct sched_task {
	int32_t pid, tid; // Each CPU has an idle task of its own, with tid 0.
	int32_t parent;	  // -1 if unknown.
	const char *comm;
	bool has_ended;

	uint64_t accounted;  // CPU time, by the kernel's own accounting.
	struct timings runs; // From a switch in to the switch out, where both were seen.
	uint64_t switches_out;
	uint64_t migrations;

	uint64_t switches_in;
	struct timings delays; // From becoming runnable to running, where both were seen.
	uint64_t worst_delay_start;

	uint64_t last_switch_out, runnable_since, last_delay; // 0 where unknown.
	bool is_running;
};

/** A task's stay on a CPU, reported when it ends. Times that are not known are 0. */
struct sched_run {
	const struct sched_task *task, *next;
	uint64_t off_cpu, delay, length; // The first two came before it.
	const char *state;		 // In which it left: "S", "R+"...
};

struct sched_cpu {
	struct sched_task *idle;
	uint64_t last_switch;
};

struct sched;

/** Each may be NULL. */
struct sched_listener {
	struct error *(*run)(struct sched *sched, const struct observation *seen,
			     const struct sched_run *run);
	void (*wakeup)(struct sched *sched, const struct observation *seen,
		       const struct sched_task *woken);
	void (*migration)(struct sched *sched, const struct observation *seen,
			  const struct sched_task *moved, int from_cpu, int to_cpu);
};

/** Set the members before the gap and zero the rest. */
struct sched {
	struct sched_listener listener;
	bool wants_stacks;
	/** A wait starts when the waker acts (sched_waking), not when the task is queued
	 * (sched_wakeup). */
	bool prefers_waking;
	/** Optional: only these CPUs, and the tasks in either list, count. */
	struct int_vec cpus, pids, tids;

	VEC(struct sched_task *) tasks; // In order of appearance, without the idle ones.
	VEC(struct sched_cpu) by_cpu;
	uint64_t first_time, last_time;
	bool has_wakeups, has_accounting, has_migrations; // The recording has those events.

	struct consumer consumer;
	struct source *source;
	struct tracepoints tracepoints;
	int wakeup_use;
	struct map by_tid, state_names;
	struct map local_tids; // By the host's, if the recording was made in a PID namespace.
	struct interner names;
	struct arena arena;
};

/** Fails if the recording has no sched_switch event. */
MUST_CHECK struct error *sched_follow(struct sched *sched, struct source *source);
bool sched_is_chosen(const struct sched *sched, const struct sched_task *task);
void sched_deinit(struct sched *sched);
