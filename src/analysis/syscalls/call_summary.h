// Counts and times of system calls, by thread. A zeroed summary is empty.
#pragma once

#include "analysis/syscalls/call.h"
#include "analysis/timings.h"

struct call_statistics {
	int64_t number;
	const struct syscall *syscall;
	uint64_t calls, errors;
	struct timings durations; // Of the calls whose entry was seen.
	struct map by_errno;
};

struct thread_calls {
	int32_t pid, tid;
	char comm[TASK_NAME_SIZE];
	uint64_t events; // Entries and exits.
	VEC(struct call_statistics) statistics;
	struct map by_number; // To 1 + an index into .statistics.
};

#define SUMMARY_THREADS_MAX 32768

struct call_summary {
	VEC(struct thread_calls) threads;
	struct map by_thread; // To 1 + an index into .threads.
	struct thread_calls
		all; // Their sum, and the calls of the threads that came too late for a place.
	bool is_full;
};

MUST_CHECK struct error *call_summary_add(struct call_summary *summary, const struct call *call);
/** Put the busiest thread last, and each one's longest total first. Nothing may be added after. */
void call_summary_sort(struct call_summary *summary);
void call_summary_deinit(struct call_summary *summary);
