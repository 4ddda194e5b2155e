#include "analysis/wall/wall.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "analysis/wall/waiter.h"
#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "system/procfs.h"

// Where switches cannot be sampled, /proc is asked this often about waits of half that length.
#define PEEK_NS (20 * NS_PER_MS)
#define PRIVATE_CLOCK "cpu-clock/period=1009000,call-graph=no/"

static bool has_clock(const struct event_list *events)
{
	vec_for_each(event, events)
		if (event_is_clock(event))
			return true;
	return false;
}

static bool has_cycles(const struct event_list *events)
{
	vec_for_each(event, events)
		if (wants_all_cycles(event))
			return true;
	return false;
}

static bool may_sample_kernel(void)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK };
	return capture_try(&clock, -1) != EACCES;
}

static struct error *add_events(struct instrument *instrument, struct live *live)
{
	struct wall *wall = container_of(instrument, struct wall, instrument);
	struct live_options *options = &live->options;
	struct event_list *events = options->events;

	if (!has_clock(events))
		TRY(event_list_parse(events, "cpu-clock"));
	TRY(event_list_parse(events, "context-switches/period=1,name=" OFF_CPU_EVENT "/"));
	// These stacks are never stored as they were copied.
	if (options->sampling.stacks.mode == STACKS_DWARF)
		vec_last(events)->terms.call_graph = "auto";
	options->sampling.switch_events = true;

	syscall_table_init(&wall->evidence.calls, arch_host()->elf_machine);
	if (options->sampling.all_user || !may_sample_kernel())
		return NULL;
	wall->lack_of_wakes = wakes_load(&wall->wakes, live, &wall->evidence.calls);
	return wall->wakes.bpf ? wakes_add_events(live) : NULL;
}

static struct error *add_switches(struct instrument *instrument, struct live *live)
{
	struct live_options *options = &live->options;

	if (options->sampling.all_user || may_sample_kernel())
		return NULL;
	TRY(sampling_choose_events(options->events, &options->sampling, options->notices));
	if (!has_clock(options->events) && has_cycles(options->events)) {
		TRY(event_list_parse(options->events, PRIVATE_CLOCK));
		vec_last(options->events)->is_private = true;
		vec_last(options->events)->terms.no_branches = true;
	}
	options->sampling.switch_events |= has_clock(options->events);
	return NULL;
}

static void find_clock(struct wall *wall)
{
	const struct capture *capture = wall->live->sampler.capture;

	vec_for_each(open, &capture->events) {
		const struct perf_event_attr *attr = &open->attr;

		if (!event_is_clock(open->event) || (attr->exclude_kernel && !open->user_only) ||
		    attr->exclude_user || attr->sample_type & PERF_SAMPLE_READ ||
		    !attr->sample_period)
			continue;
		wall->clock = wall->live->source.header->events.items[open - capture->events.items];
		if (open->user_only)
			wall->user_period = (int64_t)(attr->freq ?
							      NS_PER_SECOND / attr->sample_freq :
							      attr->sample_period);
		return;
	}
}

static struct error *add_stage(struct wall *wall)
{
	struct live *live = wall->live;

	wall->follows_children = (wall->switches ?: wall->clock)->attr.inherit ||
				 !live->sampler.capture->tasks.count;
	if (wall->clock)
		live->sampler.plans[wall->clock->index].is_reweighed = true;
	return source_add_stage(&live->source, &wall->stage);
}

static struct error *peek_at_long_waits(void *context)
{
	struct wall *wall = context;
	uint64_t expirations;

	if (read(wall->peek_timer, &expirations, sizeof(expirations)) < 0)
		return NULL;
	TRY(live_flush(wall->live));
	uint64_t now = live_now(wall->live);
	map_for_each(entry, &wall->waiters) {
		struct waiter *waiter = entry->pointer;

		if (waiter->since && waiter->state == WAITER_BLOCKED && !waiter->peeked_at &&
		    waiter->since + PEEK_NS / 2 < now)
			TRY(waiter_peek(wall, waiter));
	}
	return NULL;
}

static struct error *start_peeking(struct wall *wall)
{
	struct itimerspec interval = { { 0, PEEK_NS }, { 0, PEEK_NS } };

	wall->peek_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (wall->peek_timer < 0 || timerfd_settime(wall->peek_timer, 0, &interval, NULL))
		return error_os(errno, "cannot make a timer");
	return vec_push(&wall->live->watches,
			(struct live_watch){ wall->peek_timer, peek_at_long_waits, wall });
}

static struct error *attach(struct instrument *instrument, struct live *live)
{
	struct wall *wall = container_of(instrument, struct wall, instrument);
	struct notices *notices = live->source.notices;

	vec_for_each(event, &live->source.header->events)
		if (starts_with((*event)->name, OFF_CPU_EVENT))
			wall->switches = *event;
	wall->live = live;
	find_clock(wall);

	struct event_plan *plan = &live->sampler.plans[wall->switches->index];
	plan->stored_name = OFF_CPU_EVENT;
	plan->is_reweighed = plan->gains_raw = true;
	if (wall->switches->attr.exclude_kernel) {
		notice(notices,
		       "only waits of over 30 ms get stacks and reasons, and none a waker: "
		       "threads switch in the kernel, and observing it needs root");
		TRY(start_peeking(wall));
	}
	notice_error(notices, NOTICE_WARNING,
		     error_wrap(TAKE(wall->lack_of_wakes), "waits will have no wakers"));
	if (wall->wakes.bpf)
		TRY(wakes_attach(&wall->wakes, live));
	return add_stage(wall);
}

static struct error *attach_without_waits(struct instrument *instrument, struct live *live)
{
	struct wall *wall = container_of(instrument, struct wall, instrument);

	wall->live = live;
	find_clock(wall);
	if (!wall->user_period)
		return NULL;
	TRY(add_stage(wall));
	return live->options.events->items[wall->clock->index].is_private ?
		       unseen_cycles_attach(&wall->unseen, live, wall->clock) :
		       NULL;
}

static struct error *add_existing(struct wall *wall, struct task_id task)
{
	struct task_status status;

	if (!procfs_status(task.pid, task.tid, &status) || task_has_ended(&status))
		return NULL;
	TRY(waiter_add(wall, task, status.is_kernel_thread ? 0 : wall->started,
		       status.state == 'R' ? WAITER_FOUND_RUNNABLE : WAITER_BLOCKED));
	if (!wall->switches || status.is_kernel_thread || status.state == 'R')
		return NULL;
	return waiter_peek(wall, waiter_find(wall, task.tid));
}

static struct error *name_main_thread(const struct wall *wall)
{
	const struct target *target = wall->live->options.target;
	SCOPED(free) union record_buffer *buffer = malloc(sizeof(*buffer));
	int32_t tid = -1;

	TRY(check_memory(buffer));
	if (target->tids.count || target->pids.count)
		tid = (target->tids.count ? target->tids : target->pids).items[0];
	else if (target->workload && !target->by_user)
		tid = workload_pid(target->workload);
	return live_deliver(wall->live, main_thread_encode(wall->started, tid, buffer));
}

// The threads that were already asleep begin to wait now.
static struct error *start(struct instrument *instrument, struct live *live)
{
	struct wall *wall = container_of(instrument, struct wall, instrument);
	const struct task_vec *tasks = &live->sampler.capture->tasks;
	SCOPED(vec) struct task_vec all = {};

	if (!wall->switches && !wall->user_period)
		return NULL;
	wall->started = live_now(live);
	if (wall->switches)
		TRY(name_main_thread(wall));
	if (target_is_workload(live->options.target))
		return waiter_add(wall, tasks->items[0], 0, WAITER_BLOCKED);
	if (!tasks->count) {
		TRY(list_all_tasks(&all));
		tasks = &all;
	}
	vec_for_each(task, tasks)
		TRY(add_existing(wall, *task));
	return NULL;
}

struct instrument *wall_init(struct wall *wall)
{
	*wall = (struct wall){
		.instrument = { .add_events = add_events, .attach = attach, .start = start },
		.stage = waiters_stage(),
		.peek_timer = -1,
	};
	return &wall->instrument;
}

struct instrument *wall_init_without_waits(struct wall *wall)
{
	wall_init(wall);
	wall->instrument.add_events = add_switches;
	wall->instrument.attach = attach_without_waits;
	return &wall->instrument;
}

void wall_deinit(struct wall *wall)
{
	if (wall->live)
		fd_leave(&wall->peek_timer);
	wakes_deinit(&wall->wakes);
	error_destroy(wall->lack_of_wakes);
	evidence_deinit(&wall->evidence);
	text_deinit(&wall->raw);
}
