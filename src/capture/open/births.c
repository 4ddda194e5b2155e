#include "capture/open/births.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/workers.h"
#include "capture/open/capture.h"
#include "capture/ring/ring.h"
#include "perfdata/side.h"
#include "system/perf_event.h"

enum { RING_PAGES = 8 };

struct births {
	struct birth_calls calls;
	VEC(struct ring) rings;	   // One for each CPU.
	VEC(struct pollfd) polled; // One for each ring, and then .stop.
	int stop;
	pthread_t thread;
	bool has_thread, has_missed;
	union record_buffer wrapped;
};

static void tell(struct births *births, const struct record *record)
{
	const struct birth_calls *calls = &births->calls;
	struct cursor body = record_body(record);

	cursor_u64(&body); // The process, and its parent.
	pid_t tid = (pid_t)cursor_u32(&body);
	if (record->type == PERF_RECORD_FORK)
		calls->started(calls->context, tid);
	if (record->type == PERF_RECORD_EXIT)
		calls->ended(calls->context, tid);
	if (record->type == PERF_RECORD_LOST && !births->has_missed) {
		births->has_missed = true;
		calls->missed(calls->context);
	}
}

static void *watch(void *argument)
{
	struct births *births = argument;
	struct pollfd *polled = births->polled.items;

	// So that it runs before a new task does, where that is allowed.
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ 1 });
	while (!vec_last(&births->polled)->revents) {
		for (size_t i = 0; i < births->rings.count; i++) {
			struct ring *ring = &births->rings.items[i];
			ring_begin(ring);
			for (const struct record *record;
			     (record = ring_next(ring, &births->wrapped));)
				tell(births, record);
			ring_end(ring);
			if (polled[i].revents & POLLHUP)
				ring_hang_up(ring);
			polled[i].fd = ring_fd(ring);
		}
		if (poll(polled, births->polled.count, -1) < 0 && errno != EINTR)
			break;
	}
	return NULL;
}

static struct error *watch_on(struct births *births, const struct task_vec *tasks, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.inherit = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.task = 1,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	struct ring *ring = NULL;

	vec_for_each(task, tasks) {
		// What stands in the way, opening the wanted events will explain.
		int fd = perf_event_open_alone(&attr, task->tid, cpu);
		if (fd < 0)
			continue;
		struct error *err = ring ? ring_attach(ring, fd) :
					   vec_resize(&births->rings, births->rings.count + 1);
		if (!ring && !err)
			err = ring_init(ring = vec_last(&births->rings), fd,
					(size_t)RING_PAGES * getpagesize(), false);
		if (err) {
			close(fd);
			return err;
		}
	}
	return NULL;
}

struct error *births_create(const struct task_vec *tasks, const struct birth_calls *calls,
			    struct births **ret)
{
	SCOPED(births) struct births *births = calloc(1, sizeof(*births));
	SCOPED(vec) struct int_vec cpus = {};

	TRY(check_memory(births));
	births->calls = *calls;
	births->stop = eventfd(0, EFD_CLOEXEC);
	if (births->stop < 0)
		return error_os(errno, "cannot watch for new processes");
	TRY(list_online_cpus(&cpus));
	raise_descriptor_limit(tasks->count * cpus.count);
	vec_for_each(cpu, &cpus)
		TRY(watch_on(births, tasks, *cpu));
	for (size_t i = 0; i <= births->rings.count; i++)
		TRY(vec_push(&births->polled, (struct pollfd){ births->stop, POLLIN }));
	TRY(thread_start(watch, births, &births->thread));
	births->has_thread = true;
	*ret = TAKE(births);
	return NULL;
}

void births_destroy(struct births *births)
{
	if (!births)
		return;
	if (births->has_thread) {
		eventfd_write(births->stop, 1);
		pthread_join(births->thread, NULL);
	}
	vec_for_each(ring, &births->rings) {
		vec_for_each(fd, &ring->fds)
			close(*fd);
		ring_deinit(ring);
	}
	fd_leave(&births->stop);
	vec_deinit(&births->rings);
	vec_deinit(&births->polled);
	free(births);
}
