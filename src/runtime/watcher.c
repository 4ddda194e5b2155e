#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/workers.h"
#include "runtime/watcher_state.h"
#include "system/namespaces.h"
#include "system/procfs.h"
#include "system/root.h"

#define URGENT_NICENESS (-10)
// A traced thread cannot gain privileges by an exec. A child that has run this long is a worker.
#define WORKERS_CPU_NS (4 * NS_PER_MS)
#define YOUNG_CHECK_MS 5
uint64_t watcher_monotonic(const struct watcher *watcher, uint64_t time)
{
	if (watcher->clock.id == CLOCK_MONOTONIC)
		return time;
	return time + host_monotonic_ns() - host_clock_now(watcher->clock);
}

struct peek *watcher_aim(struct watcher *watcher, const struct interpreter *interpreter, pid_t tid)
{
	struct peek *peek = &watcher->peek;

	watcher->memory.tid = tid;
	watcher->memory.pieces.count = 0;
	peek->memory = &watcher->memory;
	peek->settings = interpreter->settings;
	peek->thread = peek->futex = 0;
	return peek;
}

/** Called with the lock. */
static void take_result(void *context, const struct peek_result *result)
{
	struct watcher *watcher = context;
	uint64_t time = result->began - watcher_monotonic(watcher, 0);
	struct interpreter *interpreter = interpreters_at(&watcher->interpreters,
							  (pid_t)result->pid, time);
	pid_t tid = (pid_t)result->tid;

	if (interpreter)
		glimpses_add(&watcher->glimpses, tid,
			     glimpse_create(interpreter, watcher_aim(watcher, interpreter, tid),
					    result, 0));
}

static void choose_way(struct watcher *watcher)
{
	if (watcher->has_chosen || watcher->threads_wait)
		return;
	watcher->has_chosen = true;
	struct error *err = watcher->kernel ? kernel_peeks_load(watcher->kernel) : NULL;

	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);
	watcher->uses_kernel = watcher->kernel && !err;
	notice_error(watcher->notices, NOTICE_VERBOSE, err);
	notice_verbose(watcher->notices, "interpreters' frames are read %s",
		       watcher->uses_kernel ? "in the kernel, by BPF" :
					      "while their threads are stopped");
}

static void stop_thread_at_samples(struct watcher *watcher, pid_t pid, pid_t tid)
{
	const struct target *target = watcher->target;
	bool is_observed = target->pids.count || !target->tids.count;
	struct error *err = NULL;

	vec_for_each(chosen, &target->tids)
		is_observed |= *chosen == tid;
	if (watcher->attr.type == PERF_TYPE_TRACEPOINT)
		err = error_new(ERROR_UNSUPPORTED,
				"at a tracepoint, that takes BPF and Linux 5.17");
	else if (is_observed && (watcher->stack = watcher->stack ?: malloc(STOPPED_STACK_ROOM)))
		err = stops_add(watcher->stops, pid, tid, &watcher->attr);
	if (err && err->errnum == EPERM)
		err = error_hint(
			err,
			"a debugger or another profiler holds it, or kernel.yama.ptrace_scope forbids it; root needs no tracing");
	notice_error(watcher->notices, watcher->has_complained ? NOTICE_VERBOSE : NOTICE_WARNING,
		     error_wrap(err, "cannot read the interpreter's frames in process %d", pid));
	watcher->has_complained |= !!err;
}

static void stop_process_at_samples(struct watcher *watcher, pid_t pid)
{
	SCOPED(vec) struct int_vec tids = {};

	error_destroy(procfs_threads(pid, &tids));
	vec_for_each(tid, &tids)
		stop_thread_at_samples(watcher, pid, *tid);
}

static bool stops_threads(const struct watcher *watcher)
{
	return !watcher->uses_kernel && watcher->stops && !watcher->threads_wait;
}

static bool start_interpreter(struct watcher *watcher, const struct interpreter *model,
			      uint64_t bias, pid_t pid, uint64_t time)
{
	const struct interpreter *started = interpreters_start(&watcher->interpreters, model, bias,
							       pid, time);

	watcher->has_interpreters = true;
	if (!model->runtime->name_frame) {
		watcher->hurried_at = watcher->alerted_at = host_monotonic_ns();
		return false;
	}
	if (started && watcher->uses_kernel)
		kernel_peeks_watch(watcher->kernel, pid, &started->settings);
	return started && stops_threads(watcher);
}

static void take_mapping(struct watcher *watcher, const struct side_record *side)
{
	uint64_t bias;
	const struct interpreter *model = interpreters_recognise(&watcher->interpreters,
								 &side->mmap, &bias);

	if (!model)
		return;
	if (model->runtime->name_frame)
		choose_way(watcher);
	lock(&watcher->lock);
	bool needs_stops = start_interpreter(watcher, model, bias, side->mmap.pid, side->time);
	pthread_mutex_unlock(&watcher->lock);
	if (needs_stops)
		stop_process_at_samples(watcher, side->mmap.pid);
}

static void end_interpreter(struct watcher *watcher, pid_t pid, uint64_t time)
{
	if (!interpreters_end(&watcher->interpreters, pid, time))
		return;
	if (watcher->uses_kernel)
		kernel_peeks_watch(watcher->kernel, pid, NULL);
	else if (watcher->stops)
		stops_remove(watcher->stops, pid);
}

static void take_fork(struct watcher *watcher, const struct side_task *task, uint64_t time)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);
	const struct interpreter *parent = interpreters_at(&watcher->interpreters, task->parent_pid,
							   time);

	if (task->pid == task->parent_pid) {
		if (parent && parent->runtime->name_frame && stops_threads(watcher))
			stop_thread_at_samples(watcher, task->pid, task->tid);
		return;
	}
	end_interpreter(watcher, task->pid, time);
	// The record of its exec, from another CPU, may have come first.
	if (!parent ||
	    (procfs_process_of(task->parent_pid) > 0 &&
	     !paths_are_one_file(PROC_PATH(task->pid, "exe"), PROC_PATH(task->parent_pid, "exe"))))
		return;
	if (start_interpreter(watcher, parent, 0, task->pid, time))
		error_destroy(vec_push(&watcher->young_children, task->pid));
}

static void check_young_children(struct watcher *watcher)
{
	for (size_t i = watcher->young_children.count; i--;) {
		pid_t pid = watcher->young_children.items[i];
		clockid_t clock;

		lock(&watcher->lock);
		bool runs = interpreters_at(&watcher->interpreters, pid, UINT64_MAX - 1) &&
			    !clock_getcpuclockid(pid, &clock);
		pthread_mutex_unlock(&watcher->lock);
		if (runs && clock_ns(clock) < WORKERS_CPU_NS)
			continue;
		vec_remove(&watcher->young_children, i);
		if (runs)
			stop_process_at_samples(watcher, pid);
	}
}

static void take_news(struct watcher *watcher, const struct side_record *side)
{
	if (side->type == PERF_RECORD_MMAP2) {
		take_mapping(watcher, side);
		free((char *)side->mmap.path);
	} else if (side->type == PERF_RECORD_FORK) {
		take_fork(watcher, &side->task, side->time);
	} else if (side->type == PERF_RECORD_EXIT) {
		SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);

		last_stop_destroy(map_pointer(&watcher->stopped, side->task.tid));
		map_remove(&watcher->stopped, side->task.tid);
	} else {
		SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);
		end_interpreter(watcher, side->comm.pid, side->time);
	}
}

static int by_time(const void *left, const void *right)
{
	const struct side_record *a = left, *b = right;
	return compare(a->time, b->time);
}

/** False when it is time to end. */
static bool take_all_news(struct watcher *watcher)
{
	SCOPED(vec) struct news_vec news = {};
	eventfd_t wakeups;

	lock(&watcher->news_lock);
	eventfd_read(watcher->wakeup, &wakeups);
	swap(news, watcher->news);
	bool is_stopping = watcher->is_stopping, expects = watcher->expects_interpreter;
	bool was_switched = watcher->was_switched, is_off = watcher->is_off;
	watcher->was_switched = false;
	pthread_mutex_unlock(&watcher->news_lock);

	if (was_switched)
		stops_switch(watcher->stops, !is_off);
	if (expects)
		choose_way(watcher);
	vec_sort(&news, by_time);
	vec_for_each(side, &news)
		take_news(watcher, side);

	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->news_lock);
	watcher->is_busy = watcher->news.count || watcher->was_switched;
	pthread_cond_broadcast(&watcher->settled);
	return !is_stopping;
}

static void *run_thread(void *argument)
{
	struct watcher *watcher = argument;

	setpriority(PRIO_PROCESS, gettid(),
		    URGENT_NICENESS); // Only a privileged user is granted it.
	for (;;) {
		struct pollfd watched[] = {
			{ watcher->wakeup, POLLIN },
			{ watcher->uses_kernel ? kernel_peeks_fd(watcher->kernel) :
						 stops_fd(watcher->stops),
			  POLLIN },
		};
		poll(watched, ARRAY_SIZE(watched),
		     watcher->young_children.count ? YOUNG_CHECK_MS : -1);
		if (watched[1].revents && watcher->uses_kernel) {
			SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);
			kernel_peeks_collect(watcher->kernel);
		} else if (watched[1].revents) {
			stops_serve(watcher->stops, watcher_see_stopped, watcher);
		}
		if (watched[0].revents && !take_all_news(watcher))
			break;
		check_young_children(watcher);
	}
	stops_destroy(
		TAKE(watcher->stops)); // No signal may be on its way when the threads go free.
	return NULL;
}

static struct error *watcher_allocate(struct notices *notices, struct watcher **ret)
{
	struct watcher *watcher = *ret = calloc(1, sizeof(*watcher));

	TRY(check_memory(watcher));
	watcher->notices = notices;
	watcher->wakeup = -1;
	pthread_mutex_init(&watcher->lock, NULL);
	pthread_mutex_init(&watcher->news_lock, NULL);
	pthread_cond_init(&watcher->settled, NULL);
	return NULL;
}

struct error *watcher_create_for_tracer(struct binaries *binaries, struct machine *machine,
					struct notices *notices, struct watcher **ret)
{
	TRY(watcher_allocate(notices, ret));
	(*ret)->has_chosen = true;
	(*ret)->clock = host_clock(CLOCK_MONOTONIC);
	(*ret)->interpreters = (struct interpreters){ binaries, machine_languages(machine),
						      notices };
	return NULL;
}

struct error *watcher_create(struct notices *notices, struct watcher **ret)
{
	TRY(watcher_allocate(notices, ret));
	struct watcher *watcher = *ret;

	watcher->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (watcher->wakeup < 0)
		return error_os(errno, "cannot prepare to watch interpreters");
	TRY(stops_create(&watcher->stops));
	TRY(thread_start(run_thread, watcher, &watcher->thread));
	watcher->is_started = true;
	return NULL;
}

/** Set the @flag, which may be NULL, or add @side; and wake the thread. */
static void post(struct watcher *watcher, bool *flag, const struct side_record *side)
{
	if (!watcher->is_started)
		return take_news(watcher, side);

	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->news_lock);
	SCOPED(error) struct error *err = flag ? NULL : vec_push(&watcher->news, *side);

	if (err && side->type == PERF_RECORD_MMAP2)
		free((char *)side->mmap.path);
	if (flag)
		*flag = true;
	watcher->is_busy = true;
	eventfd_write(watcher->wakeup, 1);
}

void watcher_destroy(struct watcher *watcher)
{
	if (!watcher)
		return;
	if (watcher->is_started) {
		post(watcher, &watcher->is_stopping, NULL);
		pthread_join(watcher->thread, NULL);
	}
	stops_destroy(watcher->stops);
	kernel_peeks_destroy(watcher->kernel);
	glimpses_deinit(&watcher->glimpses);
	interpreters_deinit(&watcher->interpreters);
	map_for_each(entry, &watcher->stopped)
		last_stop_destroy(entry->pointer);
	map_deinit(&watcher->stopped);
	map_deinit(&watcher->merged);
	remote_deinit(&watcher->memory);
	vec_deinit(&watcher->young_children);
	fd_leave(&watcher->wakeup);
	free(watcher->stack);
	free(watcher);
}

static bool is_dummy(const struct open_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

void watcher_attach(struct watcher *watcher, const struct watched_run *run)
{
	watcher->target = run->target;
	// The kernel never samples a dummy. It comes before the events whose hits stand for it.
	watcher->attr = run->events[is_dummy(run->events[0]) ? run->event_count - 1 : 0]->attr;
	watcher->threads_wait = is_dummy(run->events[0]) && run->event_count == 1;

	watcher->may_merge = run->may_merge && watcher->attr.freq &&
			     watcher->attr.sample_freq > CALM_FREQUENCY &&
			     watcher->attr.sample_type & PERF_SAMPLE_PERIOD;
	watcher->clock = host_clock(watcher->attr.clockid);
	watcher->glimpses.keeps_old = watcher->attr.write_backward;
	watcher->interpreters = (struct interpreters){ run->binaries,
						       machine_languages(run->machine),
						       watcher->notices };

	if (watcher->threads_wait)
		return;

	struct peek_sink sink = { take_result, watcher };
	struct error *err = run->hooks ? kernel_peeks_create(run->events, run->event_count,
							     run->hooks, sink, &watcher->kernel) :
					 NULL;
	if (err)
		kernel_peeks_destroy(TAKE(watcher->kernel));
	notice_error(watcher->notices, NOTICE_DEBUG, err);
	// It would otherwise be well into its program by the time that the walkers are loaded.
	if (target_is_workload(run->target) && needs_walker(workload_name(run->target->workload)))
		post(watcher, &watcher->expects_interpreter, NULL);
}

void watcher_tell(struct watcher *watcher, const struct side_record *side)
{
	struct side_record news = *side;

	if (side->type != PERF_RECORD_MMAP2) {
		bool is_task = side->type == PERF_RECORD_FORK || side->type == PERF_RECORD_EXIT ||
			       (side->type == PERF_RECORD_COMM && side->comm.is_exec);
		if (is_task && (watcher->has_interpreters || watcher->is_busy))
			post(watcher, NULL, &news);
		return;
	}
	const char *path = side->mmap.path;
	if (side->mmap.prot & PROT_EXEC && path[0] == '/' && path[1] != '/' &&
	    (!strstr(basename(path), ".so") || names_a_runtime(path)) &&
	    (news.mmap.path = strdup(path)))
		post(watcher, NULL, &news);
}

void watcher_switch(struct watcher *watcher, bool is_on)
{
	lock(&watcher->news_lock);
	watcher->is_off = !is_on;
	pthread_mutex_unlock(&watcher->news_lock);
	post(watcher, &watcher->was_switched, NULL);
}

void watcher_settle(struct watcher *watcher)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->news_lock);

	while (watcher->is_busy)
		pthread_cond_wait(&watcher->settled, held);
}
