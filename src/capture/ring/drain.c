#include "capture/ring/drain.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/workers.h"
#include "capture/open/events_clock.h"
#include "capture/ring/ring.h"
#include "system/namespaces.h"

enum {
	WORTH_A_WAKEUP = 1 << 20,
	BACKLOG_LIMIT = 128 << 20,
	LARGEST_WITHOUT_STACK = 16 << 10, // Raw data, a call chain and branches.
	DRAIN_NICENESS = -10,
};

struct drained_ring {
	struct ring ring;
	struct aux_area aux;
	size_t task_counters; // They come first among the ring's, and only they can end.
};

struct drain {
	struct drain_options options;
	VEC(struct drained_ring) sources;
	bool copies_stacks, follows_tasks;
	struct host_clock clock;
	int reader_wakeup, thread_wakeup;
	pthread_t thread;
	bool started;

	pthread_mutex_t lock; // Over the rings and all that follows.
	pthread_cond_t collected;
	struct record_bytes backlog;
	struct map old_ids; // By the ids of counters that were opened again.
	struct error *failure;
	bool stopping, tasks_ended, was_full;
	union record_buffer *rebuilt;
	union record_buffer wrapped;
};

static struct error *add_counter(struct drain *drain, struct map *by_place,
				 const struct open_event *open, const struct counter *counter)
{
	// Events of both directions cannot share a ring.
	bool overwrites = open->attr.write_backward;
	uint32_t place = counter->cpu < 0 ? -counter->task.tid : counter->cpu;
	struct map_entry *entry = map_ensure(by_place, (uint64_t)place << 1 | overwrites);

	TRY(check_memory(entry));
	if (entry->value) {
		TRY(ring_attach(&drain->sources.items[entry->value - 1].ring, counter->fd));
	} else {
		TRY(vec_push(&drain->sources, (struct drained_ring){}));
		entry->value = drain->sources.count;
		TRY(ring_init(&vec_last(&drain->sources)->ring, counter->fd,
			      drain->options.ring_size, overwrites));
	}
	struct drained_ring *source = &drain->sources.items[entry->value - 1];
	if (open->event->aux)
		TRY(aux_area_add(&source->aux, &source->ring, entry->value - 1, &drain->options.aux,
				 (struct aux_writer){ open, counter }));
	source->task_counters += counter->task.tid >= 0;
	drain->follows_tasks |= counter->task.tid >= 0;
	drain->copies_stacks |= !!(open->attr.sample_type & PERF_SAMPLE_STACK_USER);
	return NULL;
}

static struct error *map_rings(struct drain *drain, const struct capture *capture)
{
	SCOPED(map) struct map by_place = {};

	for (int cpu_wide = 0; cpu_wide < 2; cpu_wide++)
		vec_for_each(open, &capture->events)
			vec_for_each(counter, &open->counters)
				if ((counter->task.tid < 0) == cpu_wide)
					TRY(add_counter(drain, &by_place, open, counter));

	const struct capture *carried = drain->options.carrier ? drain->options.carrier->capture :
								 NULL;
	for (size_t i = 0; carried && i < carried->events.items->counters.count; i++)
		TRY(add_counter(drain, &by_place, carried->events.items,
				&carried->events.items->counters.items[i]));
	return NULL;
}

struct error *drain_create(const struct capture *capture, const struct drain_options *options,
			   struct drain **ret)
{
	SCOPED(drain) struct drain *drain = calloc(1, sizeof(*drain));
	TRY(check_memory(drain));
	drain->options = *options;
	pthread_mutex_init(&drain->lock, NULL);
	pthread_cond_init(&drain->collected, NULL);
	drain->reader_wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	drain->thread_wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (drain->reader_wakeup < 0 || drain->thread_wakeup < 0)
		return error_os(errno, "cannot prepare to read the rings");
	drain->rebuilt = malloc(sizeof(*drain->rebuilt));
	TRY(check_memory(drain->rebuilt));
	drain->clock = events_clock(&capture->events.items[0].attr);
	TRY(map_rings(drain, capture));
	*ret = TAKE(drain);
	return NULL;
}

static void stop_thread(struct drain *drain)
{
	pthread_mutex_lock(&drain->lock);
	drain->stopping = true;
	pthread_mutex_unlock(&drain->lock);
	pthread_cond_signal(&drain->collected);
	eventfd_write(drain->thread_wakeup, 1);
	pthread_join(drain->thread, NULL);
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	if (drain->started)
		stop_thread(drain);
	vec_for_each(source, &drain->sources) {
		aux_area_deinit(&source->aux);
		ring_deinit(&source->ring);
	}
	vec_deinit(&drain->sources);
	vec_deinit(&drain->backlog);
	map_deinit(&drain->old_ids);
	error_destroy(drain->failure);
	fd_leave(&drain->reader_wakeup);
	fd_leave(&drain->thread_wakeup);
	pthread_cond_destroy(&drain->collected);
	pthread_mutex_destroy(&drain->lock);
	free(drain->rebuilt);
	free(drain);
}

static struct error *keep(struct drain *drain, const struct record *record)
{
	return vec_append(&drain->backlog, record, record->size);
}

// The record has room for the largest stack; most fill a small part of it, and the rest is skipped
// unread. One spare word stays, so that a stack that ended is told from one that was cut.
static struct error *keep_sample(struct drain *drain, const struct record *record)
{
	struct sample sample;

	if ((drain->options.carrier && carrier_has(drain->options.carrier, record)) ||
	    !sample_decode(drain->options.header, record, &sample))
		return keep(drain, record);
	if (drain->options.on_stack)
		drain->options.on_stack(drain->options.context, &sample);
	uint64_t size = sample.user_stack_size;
	uint64_t room = align_up(size, 8) + 8;
	if (room >= sample.user_stack_capacity)
		return keep(drain, record);

	size_t start = drain->backlog.count, unused = sample.user_stack_capacity - room;
	size_t stack_at = (const uint8_t *)sample.user_stack - (const uint8_t *)record;
	size_t rest_at = stack_at + sample.user_stack_capacity;
	TRY(vec_append(&drain->backlog, record, stack_at + size));
	TRY(vec_resize(&drain->backlog, start + stack_at + room));
	TRY(vec_append(&drain->backlog, (const uint8_t *)record + rest_at, record->size - rest_at));

	// The stack lies between the room that it has and the size that it fills.
	uint8_t *copy = drain->backlog.items + start;
	((struct record *)copy)->size -= unused;
	memcpy(copy + stack_at - sizeof(room), &room, sizeof(room));
	memcpy(copy + stack_at + room, &size, sizeof(size));
	return NULL;
}

static const struct perf_event_attr *trailer_layout(const struct drain *drain)
{
	return &drain->options.header->events.items[0]->attr;
}

// Another profiler's events can leave a build id's flag on a record, or stale bytes at its end.
static struct error *keep_repaired(struct drain *drain, const struct record *record)
{
	struct record *copy = memmove(&drain->wrapped, record, record->size);
	struct side_record side;

	copy->misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
	if (!side_decode(drain->options.header, copy, &side))
		return keep(drain, copy);
	if (side.type == PERF_RECORD_MMAP2)
		TRY(drain->options.on_side(drain->options.context, &side));
	return keep(drain, side_encode(trailer_layout(drain), &side, drain->rebuilt) ?: copy);
}

static struct error *keep_task(struct drain *drain, const struct record *record)
{
	struct side_record side;

	if (side_decode(drain->options.header, record, &side))
		TRY(drain->options.on_side(drain->options.context, &side));
	return keep(drain, record);
}

static bool tells_of_task(const struct record *record)
{
	return record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT ||
	       record->type == PERF_RECORD_COMM;
}

static bool tells_of_code(const struct record *record)
{
	return record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_KSYMBOL ||
	       record->type == PERF_RECORD_BPF_EVENT;
}

// With several events, the id starts a sample and ends any other record.
static const struct record *with_old_id(struct drain *drain, const struct record *record)
{
	uint64_t *words = memmove(&drain->wrapped, record, record->size);
	uint64_t *id = words + (record->type == PERF_RECORD_SAMPLE ? 1 : record->size / 8 - 1);
	const struct map_entry *old = map_find(&drain->old_ids, *id);

	if (old)
		*id = old->value;
	return &drain->wrapped.record;
}

static struct error *keep_records(struct drain *drain, struct ring *ring)
{
	bool renames = drain->old_ids.count &&
		       trailer_layout(drain)->sample_type & PERF_SAMPLE_IDENTIFIER;

	if (!drain->copies_stacks && !drain->options.on_side && !ring->overwrites && !renames) {
		size_t start = drain->backlog.count, size = ring_left(ring);
		TRY(vec_reserve(&drain->backlog, start + size));
		if (size)
			ring_take_all(ring, drain->backlog.items + start);
		drain->backlog.count += size;
		return NULL;
	}
	for (const struct record *record; (record = ring_next(ring, &drain->wrapped));) {
		if (renames)
			record = with_old_id(drain, record);
		if (record->type == PERF_RECORD_SAMPLE && drain->copies_stacks)
			TRY(keep_sample(drain, record));
		else if (tells_of_code(record) && drain->options.on_side)
			TRY(keep_repaired(drain, record));
		else if (tells_of_task(record) && drain->options.on_side)
			TRY(keep_task(drain, record));
		else
			TRY(keep(drain, record));
	}
	return NULL;
}

static struct error *keep_gap_mark(struct drain *drain, bool opens, uint64_t time)
{
	return keep(drain, gap_mark_encode((struct gap_mark){ time, opens }, drain->rebuilt));
}

// @visit is where the records that were just taken from the ring start in the backlog.
static struct error *mark_gap(struct drain *drain, size_t visit)
{
	const struct record *last = NULL;

	for (; visit < drain->backlog.count; visit += last->size)
		last = (const void *)(drain->backlog.items + visit);
	if (!last)
		return NULL;
	TRY(keep_gap_mark(drain, true, header_time_of(drain->options.header, last)));
	return keep_gap_mark(drain, false, host_clock_now(drain->clock));
}

static bool may_have_dropped(const struct drain *drain, const struct ring *ring)
{
	size_t largest = drain->copies_stacks ? RECORD_MAX_SIZE : LARGEST_WITHOUT_STACK;
	return !ring->overwrites && ring_least_room(ring) <= min(largest, ring->size / 2);
}

static struct error *visit_rings(struct drain *drain, bool with_overwritten)
{
	vec_for_each(source, &drain->sources) {
		TRY(aux_area_take(&source->aux, with_overwritten, drain->rebuilt, &drain->backlog));
		struct ring *ring = &source->ring;
		size_t visit = drain->backlog.count;
		if (ring->overwrites && !with_overwritten)
			continue;
		ring_begin(ring);
		struct error *err = keep_records(drain, ring);
		ring_end(ring);
		TRY(err);
		if (!may_have_dropped(drain, ring))
			continue;
		drain->was_full = true;
		if (drain->options.marks_gaps)
			TRY(mark_gap(drain, visit));
	}
	return NULL;
}

// Each ring is watched through one counter at a time, and through the next when that one ends.
static struct error *await_records(struct drain *drain, struct pollfd *watched, bool *tasks_ended)
{
	struct drained_ring *sources = drain->sources.items;
	size_t count = drain->sources.count;

	for (size_t i = 0; i < count; i++)
		watched[i] = (struct pollfd){ ring_fd(&sources[i].ring),
					      sources[i].ring.overwrites ? 0 : POLLIN };
	watched[count] = (struct pollfd){ drain->thread_wakeup, POLLIN };
	if (poll(watched, count + 1, -1) < 0 && errno != EINTR)
		return error_os(errno, "cannot wait for the rings");

	*tasks_ended = drain->follows_tasks;
	for (size_t i = 0; i < count; i++) {
		if (watched[i].revents & (POLLHUP | POLLERR))
			ring_hang_up(&sources[i].ring);
		*tasks_ended &= sources[i].ring.ended >= sources[i].task_counters;
	}
	return NULL;
}

static struct error *drain_until_stopped(struct drain *drain)
{
	SCOPED(free) struct pollfd *watched = calloc(drain->sources.count + 1, sizeof(*watched));
	TRY(check_memory(watched));

	for (bool tasks_ended = false;;) {
		TRY(await_records(drain, watched, &tasks_ended));
		SCOPED(lock) pthread_mutex_t *held = lock(&drain->lock);
		while (drain->backlog.count > BACKLOG_LIMIT && !drain->stopping)
			pthread_cond_wait(&drain->collected, held);
		if (drain->stopping)
			return NULL;
		TRY(visit_rings(drain, false));
		if (drain->backlog.count >= WORTH_A_WAKEUP || tasks_ended != drain->tasks_ended)
			eventfd_write(drain->reader_wakeup, 1);
		drain->tasks_ended = tasks_ended;
	}
}

static void *run_thread(void *argument)
{
	struct drain *drain = argument;

	// Its work is brief and urgent. Only a privileged user is granted this.
	setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
	struct error *err = drain_until_stopped(drain);
	SCOPED(lock) pthread_mutex_t *held = lock(&drain->lock);
	drain->failure = err;
	eventfd_write(drain->reader_wakeup, 1);
	return NULL;
}

struct error *drain_start(struct drain *drain)
{
	TRY(thread_start(run_thread, drain, &drain->thread));
	drain->started = true;
	return NULL;
}

void drain_wake_reader(struct drain *drain)
{
	eventfd_write(drain->reader_wakeup, 1);
}

int drain_fd(const struct drain *drain)
{
	return drain->reader_wakeup;
}

bool drain_tasks_ended(struct drain *drain)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&drain->lock);
	return drain->tasks_ended;
}

const struct perf_event_mmap_page *drain_aux_control(const struct drain *drain)
{
	vec_for_each(source, &drain->sources)
		if (source->aux.data)
			return source->aux.control;
	return NULL;
}

bool drain_was_full(struct drain *drain)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&drain->lock);
	return drain->was_full;
}

struct error *drain_visit(struct drain *drain)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&drain->lock);

	return visit_rings(drain, false);
}

struct error *drain_rename(struct drain *drain, uint64_t new_id, uint64_t old_id)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&drain->lock);
	return map_set(&drain->old_ids, new_id, old_id);
}

struct error *drain_collect(struct drain *drain, bool with_overwritten,
			    struct record_bytes *records)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&drain->lock);
	eventfd_t wakeups;

	eventfd_read(drain->reader_wakeup, &wakeups);
	records->count = 0;
	TRY(TAKE(drain->failure));
	TRY(visit_rings(drain, with_overwritten));
	vec_for_each(source, &drain->sources)
		aux_area_resume(&source->aux);
	swap(*records, drain->backlog);
	pthread_cond_signal(&drain->collected);
	return NULL;
}
