#include "capture/open/anchor.h"

#include <errno.h>
#include <unistd.h>

#include "base/containers/map.h"
#include "capture/open/births.h"
#include "system/perf_event.h"
#include "tracefs/dynamic.h"

struct anchors {
	struct int_vec fds;
	struct u64_vec probes; // The ids of their tracepoints.
	struct notices *notices;
	struct births *births;
	struct map of_task; // From a tid to a descriptor for each of the probes, or -1.
};

static bool is_user_probe(const struct event *event, const struct dynamic_events *probes)
{
	vec_for_each(probe, probes)
		if (probe->kind == DYNAMIC_UPROBE && !strcmp(probe->name, event->tracepoint_name) &&
		    !strcmp(probe->group, event->tracepoint_group))
			return true;
	return false;
}

/** In doubt, a tracepoint is one. */
static struct error *find_user_probes(struct event_list *events, struct u64_vec *ids)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct dynamic_events probes = {};
	SCOPED(error) struct error *doubt = NULL;
	struct tracefs *tracefs = NULL;

	vec_for_each(event, events) {
		if (event->attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		if (event->tracepoint_name && !tracefs && !doubt)
			doubt = event_list_tracefs(events, &tracefs) ?:
					dynamic_events_list(tracefs, &arena, &probes);
		if (doubt || !event->tracepoint_name || is_user_probe(event, &probes))
			TRY(vec_push(ids, event->attr.config));
	}
	return NULL;
}

static int open_idle(struct perf_event_attr attr, int tid)
{
	attr.size = sizeof(attr);
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
	return perf_event_open_alone(&attr, tid, -1);
}

int anchor_open(pid_t tid)
{
	return open_idle(
		(struct perf_event_attr){ PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY }, tid);
}

static void close_all(const struct anchors *anchors, int *fds)
{
	for (size_t i = 0; fds && i < anchors->probes.count; i++)
		if (fds[i] >= 0)
			close(fds[i]);
	free(fds);
}

static void release_task(void *context, pid_t tid)
{
	struct anchors *anchors = context;

	close_all(anchors, map_pointer(&anchors->of_task, tid));
	map_remove(&anchors->of_task, tid);
}

/**
 * Events that are not inherited make the sets of the task's children differ from all others. These
 * are the probes themselves, which so stay in the task even if it has traded already.
 */
static void anchor_task(void *context, pid_t tid)
{
	struct anchors *anchors = context;

	release_task(anchors, tid);
	struct map_entry *entry = map_ensure(&anchors->of_task, tid);
	int *fds = entry ? entry->pointer = calloc(anchors->probes.count, sizeof(*fds)) : NULL;
	bool has_ended = false;

	for (size_t i = 0; fds && i < anchors->probes.count; i++) {
		fds[i] = open_idle((struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
							     .config = anchors->probes.items[i] },
				   tid);
		has_ended |= fds[i] < 0 && errno == ESRCH;
	}
	if (has_ended)
		release_task(anchors, tid);
}

static void warn_of_missed(void *context)
{
	notice(((struct anchors *)context)->notices,
	       "processes started faster than they could be followed: before Linux 6.12 their probes can then lose hits, which -a avoids");
}

/** Before Linux 6.12 nothing that is inherited forbids the trade, so each new task is seen to. */
static struct error *anchor_one_by_one(struct anchors *anchors, const struct task_vec *tasks)
{
	vec_for_each(task, tasks)
		anchor_task(anchors, task->tid);
	return births_create(
		tasks, &(struct birth_calls){ anchor_task, release_task, warn_of_missed, anchors },
		&anchors->births);
}

struct error *anchors_create(struct event_list *events, const struct task_vec *tasks,
			     struct notices *notices, struct anchors **ret)
{
	// The kernel never trades a set with an inherited event whose samples would hold its count.
	static const struct perf_event_attr inherited = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ,
		.inherit = 1,
	};
	SCOPED(anchors) struct anchors *anchors = calloc(1, sizeof(*anchors));

	TRY(check_memory(anchors));
	anchors->notices = notices;
	if (tasks->count)
		TRY(find_user_probes(events, &anchors->probes));
	if (!anchors->probes.count)
		return NULL;
	TRY(vec_reserve(&anchors->fds, tasks->count));
	vec_for_each(task, tasks) {
		int fd = open_idle(inherited, task->tid);
		if (fd < 0 && errno == EINVAL) {
			TRY(anchor_one_by_one(anchors, tasks));
			break;
		}
		// Whatever else stands in the way, opening the events themselves will explain.
		if (fd >= 0)
			anchors->fds.items[anchors->fds.count++] = fd;
	}
	*ret = TAKE(anchors);
	return NULL;
}

void anchors_destroy(struct anchors *anchors)
{
	if (!anchors)
		return;
	births_destroy(anchors->births);
	map_for_each(entry, &anchors->of_task)
		close_all(anchors, entry->pointer);
	vec_for_each(fd, &anchors->fds)
		close(*fd);
	map_deinit(&anchors->of_task);
	vec_deinit(&anchors->fds);
	vec_deinit(&anchors->probes);
	free(anchors);
}
