// The side of a watcher that walks a thread while it stands still: stopped, or waiting for that.
#include "base/clock.h"
#include "base/workers.h"
#include "runtime/watcher_state.h"
#include "system/procfs.h"

// A thread that lives for one request has its stops at the full rate.
#define EAGER_STOPS 20
// From then on, sonde's work during its stops takes at most this share of its time.
#define STOPPED_PERCENT 2
#define LOWEST_FREQUENCY 25
#define STOPS_PER_REVIEW 100

/** What is kept from one stop of a thread to the next. */
struct last_stop {
	uint64_t identity, state;
	pid_t inner_tid;
	struct remote_pieces read;
	uint64_t count;
	uint64_t frequency, spent_ns; // Since the last review.
};

void last_stop_destroy(struct last_stop *last)
{
	if (last)
		vec_deinit(&last->read);
	free(last);
}

static struct last_stop *last_stop_of(struct watcher *watcher,
				      const struct interpreter *interpreter, pid_t tid)
{
	struct map_entry *entry = map_ensure(&watcher->stopped, tid);
	struct last_stop *last =
		entry ? entry->pointer = entry->pointer ?: calloc(1, sizeof(*last)) : NULL;

	if (last && last->identity != interpreter->settings.identity)
		*last = (struct last_stop){ interpreter->settings.identity,
					    0,
					    procfs_inner_pid(tid),
					    { last->read.items, 0, last->read.capacity } };
	return last;
}

/** Needs the lock. Returns NULL if memory runs out. */
static struct peek *walk_still_thread(struct watcher *watcher,
				      const struct interpreter *interpreter, pid_t tid)
{
	struct last_stop *last = last_stop_of(watcher, interpreter, tid);

	if (!last)
		return NULL;

	// Most of what was read last time is read again, and one system call can fetch it all.
	struct peek *peek = watcher_aim(watcher, interpreter, tid);
	remote_fetch(peek->memory, &last->read);
	last->read.count = 0;
	peek->memory->log = &last->read;
	peek->inner_tid = last->inner_tid;
	peek->thread = last->state;
	peek->result.began = peek->result.ended = host_monotonic_ns();
	peek_from_outside(peek);
	peek->memory->log = NULL;
	last->state = peek->thread;
	return peek;
}

/** Needs the lock. */
static struct interpreter *walked_in(const struct watcher *watcher, pid_t pid)
{
	struct interpreter *interpreter = interpreters_at(&watcher->interpreters, pid,
							  UINT64_MAX - 1);

	return interpreter && interpreter->runtime->name_frame ? interpreter : NULL;
}

bool watcher_walks(struct watcher *watcher, pid_t pid)
{
	if (!watcher->has_interpreters)
		return false;

	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);
	return walked_in(watcher, pid);
}

bool watcher_see_waiter(struct watcher *watcher, const struct sample *sample)
{
	uint64_t stack_pointer;

	watcher_settle(watcher);

	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);
	struct interpreter *interpreter = walked_in(watcher, sample->pid);
	struct peek *peek = interpreter ? walk_still_thread(watcher, interpreter, sample->tid) :
					  NULL;

	if (!peek || !sample_regs_get(&sample->user_regs, arch_host()->sp_bit, &stack_pointer))
		return false;
	peek->result.began = peek->result.ended = watcher_monotonic(watcher, sample->time);
	peek->result.stack_pointer = stack_pointer;
	glimpses_add(&watcher->glimpses, sample->tid,
		     glimpse_create(interpreter, peek, &peek->result, 0));
	return true;
}

static void set_pace(struct watcher *watcher, pid_t tid, struct last_stop *last, uint64_t frequency)
{
	struct perf_event_attr attr = watcher->attr;

	attr.sample_freq = max(min(frequency, (uint64_t)CALM_FREQUENCY),
			       (uint64_t)LOWEST_FREQUENCY);
	if (attr.sample_freq != last->frequency)
		stops_change(watcher->stops, tid, &attr);
	last->frequency = attr.sample_freq;
	last->spent_ns = 0;
	if (!watcher->has_calmed)
		notice(watcher->notices,
		       "without BPF, which takes root, an interpreter's thread is stopped for each of its samples, so a busy one gets at most about %d a second; -F sets another rate",
		       CALM_FREQUENCY);
	watcher->has_calmed = true;
}

static void count_stop(struct watcher *watcher, pid_t tid, uint64_t spent_ns)
{
	struct last_stop *last = map_pointer(&watcher->stopped, tid);

	last->spent_ns += spent_ns;
	if (++last->count == EAGER_STOPS)
		set_pace(watcher, tid, last, CALM_FREQUENCY);
	else if (last->count % STOPS_PER_REVIEW == EAGER_STOPS)
		set_pace(watcher, tid, last,
			 NS_PER_SECOND / 100 * STOPPED_PERCENT * STOPS_PER_REVIEW /
				 (last->spent_ns + 1));
}

void watcher_see_stopped(void *context, const struct stopped_thread *thread)
{
	struct watcher *watcher = context;
	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);
	uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct interpreter *interpreter = walked_in(watcher, thread->pid);
	struct peek *peek = interpreter ? walk_still_thread(watcher, interpreter, thread->tid) :
					  NULL;
	uint64_t stack_pointer = thread->registers[arch_host()->sp_bit];

	if (!peek)
		return;

	size_t size = remote_read_some(
		thread->tid, watcher->stack,
		min(peek->stack_end - stack_pointer, (__u64)STOPPED_STACK_ROOM), stack_pointer);
	struct glimpse *glimpse = glimpse_create(interpreter, peek, &peek->result,
						 sizeof(thread->registers) + size);
	if (!glimpse)
		return;
	glimpse->registers = memcpy(glimpse->items + glimpse->count, thread->registers,
				    sizeof(thread->registers));
	glimpse->stack = memcpy(glimpse->items + glimpse->count + ARRAY_SIZE(thread->registers),
				watcher->stack, size);
	glimpse->stack_size = size;
	glimpses_add(&watcher->glimpses, thread->tid, glimpse);
	if (watcher->may_merge)
		count_stop(watcher, thread->tid, clock_ns(CLOCK_THREAD_CPUTIME_ID) - began);
}
