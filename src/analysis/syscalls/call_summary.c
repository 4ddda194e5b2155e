#include "analysis/syscalls/call_summary.h"

#include <stdio.h>

static struct error *thread_of(struct call_summary *summary, const struct call *call,
			       struct thread_calls **thread)
{
	struct map_entry *entry = map_ensure(&summary->by_thread, call->tid);
	TRY(check_memory(entry));
	if (!entry->value) {
		TRY(vec_push(&summary->threads, (struct thread_calls){ call->pid, call->tid }));
		entry->value = summary->threads.count;
	}
	*thread = &summary->threads.items[entry->value - 1];
	return NULL;
}

static struct error *statistics_of(struct thread_calls *thread, const struct call *call,
				   struct call_statistics **statistics)
{
	// A number means one call in a 32-bit program, and another in a 64-bit one.
	struct map_entry *entry = map_ensure(&thread->by_number,
					     call->syscall ? (uintptr_t)call->syscall :
							     (uint64_t)call->number << 1 | 1);
	TRY(check_memory(entry));
	if (!entry->value) {
		TRY(vec_push(&thread->statistics,
			     (struct call_statistics){ call->number, call->syscall }));
		entry->value = thread->statistics.count;
	}
	*statistics = &thread->statistics.items[entry->value - 1];
	return NULL;
}

static struct error *count_call(struct thread_calls *thread, const struct call *call)
{
	thread->events += call->has_entry + call->has_exit;
	if (!call->has_exit || call_is_birth(call))
		return NULL;

	struct call_statistics *statistics;
	TRY(statistics_of(thread, call, &statistics));
	statistics->calls++;
	if (call->has_entry)
		timings_add(&statistics->durations, call->exit_time - call->entry_time);
	if (!call_errno(call))
		return NULL;
	statistics->errors++;
	struct map_entry *count = map_ensure(&statistics->by_errno, call_errno(call));
	TRY(check_memory(count));
	count->value++;
	return NULL;
}

struct error *call_summary_add(struct call_summary *summary, const struct call *call)
{
	struct thread_calls *thread;
	if (summary->threads.count == SUMMARY_THREADS_MAX &&
	    !map_find(&summary->by_thread, call->tid)) {
		summary->is_full = true;
		return count_call(&summary->all, call);
	}
	TRY(thread_of(summary, call, &thread));
	if (strcmp(thread->comm, call->comm) != 0)
		snprintf(thread->comm, sizeof(thread->comm), "%s", call->comm);
	TRY(count_call(thread, call));
	return count_call(&summary->all, call);
}

static int by_events(const void *a, const void *b)
{
	const struct thread_calls *x = a, *y = b;
	return compare(x->events, y->events) ?: compare(x->tid, y->tid);
}

static int by_longest_total(const void *a, const void *b)
{
	const struct call_statistics *x = a, *y = b;
	return compare(y->durations.total, x->durations.total) ?: compare(x->number, y->number);
}

void call_summary_sort(struct call_summary *summary)
{
	vec_sort(&summary->threads, by_events);
	vec_for_each(thread, &summary->threads)
		vec_sort(&thread->statistics, by_longest_total);
	vec_sort(&summary->all.statistics, by_longest_total);
}

static void thread_calls_deinit(struct thread_calls *thread)
{
	vec_for_each(statistics, &thread->statistics)
		map_deinit(&statistics->by_errno);
	vec_deinit(&thread->statistics);
	map_deinit(&thread->by_number);
}

void call_summary_deinit(struct call_summary *summary)
{
	vec_for_each(thread, &summary->threads)
		thread_calls_deinit(thread);
	thread_calls_deinit(&summary->all);
	vec_deinit(&summary->threads);
	map_deinit(&summary->by_thread);
}
