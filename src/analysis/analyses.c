#include "analysis/analyses.h"

#include "analysis/heap/profiles.h"
#include "analysis/kmem/allocated.h"
#include "analysis/latency/call.h"
#include "analysis/lock/kernel_locks.h"
#include "analysis/slow/stored.h"
#include "analysis/syscalls/calls.h"

const struct analysis analyses[] = {
	{ SYSCALL_TIME_EVENT, syscall_time_add_stage },
	{ CALL_TIME_EVENT, call_time_add_stage },
	{ LOCK_WAIT_EVENT, lock_wait_add_stage },
	{ KMEM_ALLOCATED_EVENT, kmem_allocated_add_stage },
	{ HEAP_LIVE_EVENT, heap_add_stage, source_has_heap },
	{ HEAP_ALLOCATED_EVENT, heap_add_stage },
	{ HEAP_PEAK_EVENT, heap_add_stage },
	{},
};

struct error *analyses_provide(struct source *source, const char *name)
{
	vec_for_each(event, &source->events)
		if (!strcmp((*event)->name, name))
			return NULL;
	for (const struct analysis *analysis = analyses; analysis->event; analysis++)
		if (!strcmp(analysis->event, name))
			return analysis->add_stage(source);
	return NULL;
}

const char *analyses_default(const struct source *source)
{
	for (const struct analysis *analysis = analyses; analysis->event; analysis++)
		if (analysis->is_default && analysis->is_default(source))
			return analysis->event;
	return NULL;
}
