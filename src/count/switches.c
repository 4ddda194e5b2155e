#include "count/switches.h"

#include <errno.h>
#include <sys/epoll.h>
#include <time.h>

#include "base/containers/map.h"
#include "capture/ring/ring.h"

#define RING_SIZE (128 << 10)

struct switch_totals {
	uint64_t switches, migrations;
};

/** A task seen on a CPU. */
struct switch_sighting {
	uint64_t time;
	uint32_t pid, tid;
	int cpu;
	bool leaves;
};

struct switch_counter {
	struct event_list events;
	struct capture *capture;
	VEC(struct ring) rings; // By position in the capture's CPUs.
	int epoll_fd;

	VEC(struct switch_totals) totals; // By position in the capture's tasks.
	struct map position_by_tid, cpu_by_tid;
	uint64_t seen, lost; // Records.
	VEC(struct switch_sighting) sightings;
	union record_buffer wrapped;
};

static struct error *add_to_ring(struct switch_counter *counter, const struct counter *source)
{
	size_t at = 0;
	while (counter->capture->cpus.items[at] != source->cpu)
		at++;
	struct ring *ring = &counter->rings.items[at];
	TRY(ring->size ? ring_attach(ring, source->fd) :
			 ring_init(ring, source->fd, RING_SIZE, false));
	// By edge, since the descriptor of a task that has ended stays ready for good.
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
	if (epoll_ctl(counter->epoll_fd, EPOLL_CTL_ADD, source->fd, &wanted))
		return error_os(errno, "cannot watch a ring");
	return NULL;
}

static struct error *open_rings(struct switch_counter *counter, const struct target *target,
				struct capture_options options)
{
	TRY(event_list_parse(&counter->events, "dummy:u"));
	struct perf_event_attr *attr = &counter->events.items[0].attr;
	attr->context_switch = attr->sample_id_all = attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	options.per_cpu = true;
	options.keep_going = false;
	options.notices = NULL;
	TRY(capture_open(&counter->events, target, &options, &counter->capture));

	const struct capture *capture = counter->capture;
	TRY(vec_resize(&counter->rings, capture->cpus.count));
	TRY(vec_resize(&counter->totals, capture->tasks.count));
	vec_for_each(task, &capture->tasks)
		TRY(map_set(&counter->position_by_tid, task->tid, task - capture->tasks.items));
	vec_for_each(source, &capture->events.items[0].counters)
		TRY(add_to_ring(counter, source));
	return NULL;
}

struct error *switch_counter_create(const struct target *target,
				    const struct capture_options *options,
				    struct switch_counter **ret)
{
	struct switch_counter *counter = calloc(1, sizeof(*counter));
	TRY(check_memory(counter));
	counter->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	struct error *err = counter->epoll_fd < 0 ? error_os(errno, "cannot watch a ring") :
						    open_rings(counter, target, *options);
	if (err)
		switch_counter_destroy(counter);
	else
		*ret = counter;
	return err;
}

void switch_counter_destroy(struct switch_counter *counter)
{
	if (!counter)
		return;
	vec_for_each(ring, &counter->rings)
		ring_deinit(ring);
	vec_deinit(&counter->rings);
	capture_destroy(counter->capture);
	event_list_deinit(&counter->events);
	fd_leave(&counter->epoll_fd);
	vec_deinit(&counter->totals);
	vec_deinit(&counter->sightings);
	map_deinit(&counter->position_by_tid);
	map_deinit(&counter->cpu_by_tid);
	free(counter);
}

struct capture *switch_counter_capture(const struct switch_counter *counter)
{
	return counter->capture;
}

int switch_counter_fd(const struct switch_counter *counter)
{
	return counter->epoll_fd;
}

static struct error *read_ring(struct switch_counter *counter, struct ring *ring, int cpu)
{
	for (const struct record *record; (record = ring_next(ring, &counter->wrapped));) {
		struct cursor body = record_body(record);
		if (record->type == PERF_RECORD_LOST) {
			cursor_u64(&body);
			counter->lost += cursor_u64(&body);
		} else if (record->type == PERF_RECORD_SWITCH) {
			struct switch_sighting sighting = { .cpu = cpu };
			sighting.leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
			sighting.pid = cursor_u32(&body);
			sighting.tid = cursor_u32(&body);
			sighting.time = cursor_u64(&body);
			TRY(vec_push(&counter->sightings, sighting));
		}
	}
	ring_end(ring);
	return NULL;
}

static int by_time(const void *a, const void *b)
{
	return compare(((const struct switch_sighting *)a)->time,
		       ((const struct switch_sighting *)b)->time);
}

/** A task that started later is counted with its process, or else with the first task. */
static struct error *count_sighting(struct switch_counter *counter,
				    const struct switch_sighting *sighting)
{
	const struct map_entry *position = map_find(&counter->position_by_tid, sighting->tid) ?:
						   map_find(&counter->position_by_tid,
							    sighting->pid);
	struct switch_totals *totals = &counter->totals.items[position ? position->value : 0];
	struct map_entry *last = map_ensure(&counter->cpu_by_tid, sighting->tid);
	TRY(check_memory(last));
	totals->switches += sighting->leaves;
	totals->migrations += last->value && last->value != sighting->cpu + 1u;
	last->value = sighting->cpu + 1u;
	counter->seen++;
	return NULL;
}

struct error *switch_counter_drain(struct switch_counter *counter)
{
	struct epoll_event ready[64];
	epoll_wait(counter->epoll_fd, ready, ARRAY_SIZE(ready), 0);
	counter->sightings.count = 0;
	// All are cut off at one moment, so that the moves of a task come in their order.
	vec_for_each(ring, &counter->rings)
		if (ring->size)
			ring_begin(ring);
	for (size_t at = 0; at < counter->rings.count; at++)
		if (counter->rings.items[at].size)
			TRY(read_ring(counter, &counter->rings.items[at],
				      counter->capture->cpus.items[at]));
	vec_sort(&counter->sightings, by_time);
	vec_for_each(sighting, &counter->sightings)
		TRY(count_sighting(counter, sighting));
	return NULL;
}

bool counts_switches(const struct event *event)
{
	return !event->levels_chosen &&
	       (event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
		event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS));
}

void switch_counter_correct(const struct switch_counter *counter, const struct event *event,
			    struct tally *tally)
{
	bool migrations = event->attr.config == PERF_COUNT_SW_CPU_MIGRATIONS;
	vec_for_each(site, tally) {
		const struct map_entry *position = map_find(&counter->position_by_tid, site->tid);
		// With -C a task has a site on each CPU, and the first takes its total.
		if (!position || (site > tally->items && site[-1].tid == site->tid))
			continue;
		const struct switch_totals *totals = &counter->totals.items[position->value];
		site->now.value = migrations ? totals->migrations : totals->switches;
		// Lost records make the count an estimate, just as time off the PMU does.
		if (counter->lost)
			site->now.running = (double)site->now.enabled * (double)counter->seen /
					    (double)(counter->seen + counter->lost);
	}
}
