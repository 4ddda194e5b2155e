#include "analysis/wall/waiter.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/snapshot/sleeper.h"
#include "system/procfs.h"

static void waiter_destroy(struct waiter *waiter)
{
	kept_stack_deinit(&waiter->stopped_at);
	text_deinit(&waiter->on);
	vec_deinit(&waiter->waker_chain);
	vec_deinit(&waiter->waking_chain);
	vec_deinit(&waiter->walked_chain);
	free(waiter);
}

static void release(struct stage *stage)
{
	struct wall *wall = container_of(stage, struct wall, stage);

	map_for_each(entry, &wall->waiters)
		waiter_destroy(entry->pointer);
	map_deinit(&wall->waiters);
}

struct error *waiter_add(struct wall *wall, struct task_id task, uint64_t since,
			 enum waiter_state state)
{
	if (waiter_find(wall, task.tid))
		return NULL;
	SCOPED(free) struct waiter *waiter = malloc(sizeof(*waiter));
	TRY(check_memory(waiter));
	*waiter = (struct waiter){ task.pid, task.tid, .since = since, .state = state, .call = -1 };
	TRY(map_set_pointer(&wall->waiters, (uint32_t)task.tid, waiter));
	waiter = NULL;
	return NULL;
}

static void forget_place(struct waiter *waiter)
{
	kept_stack_clear(&waiter->stopped_at);
	waiter->call = -1;
	waiter->file_mode = 0;
	waiter->on.length = 0;
	waiter->keeps_on = false;
	waiter->peeked_at = 0;
}

static void end_wait(struct waiter *waiter)
{
	forget_place(waiter);
	waiter->since = waiter->woken_at = 0;
	waiter->state = WAITER_BLOCKED;
	waiter->is_throttled = false;
}

static void peek_at_file(struct waiter *waiter)
{
	const char *link = PROC_PATH(waiter->pid, "fd/%d", (int)waiter->argument);
	char path[PATH_MAX];
	struct statx status;
	ssize_t length = readlink(link, path, sizeof(path));

	if (length > 0 && *path == '/' && !waiter->keeps_on)
		text_bytes(&waiter->on, path, length);
	// What keeps the thread waiting may be a server that does not answer.
	if (!statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &status))
		waiter->file_mode = status.stx_mode;
}

struct error *waiter_peek(struct wall *wall, struct waiter *waiter)
{
	SCOPED(free) union record_buffer *buffer = malloc(sizeof(*buffer));
	const struct record *sample = NULL;
	struct sleeper sleeper;

	TRY(check_memory(buffer));
	if (sleeper_find((struct task_id){ waiter->pid, waiter->tid }, &sleeper)) {
		waiter->call = sleeper.call;
		waiter->argument = sleeper.argument;
		if (call_takes_descriptor(&wall->evidence, sleeper.call))
			peek_at_file(waiter);
		sample = sleeper_sample(wall->switches, &sleeper, waiter->since, buffer);
	}
	waiter->peeked_at = live_now(wall->live);
	return sample ? live_deliver_sleeper(wall->live, sample) : NULL;
}

/** From @start to the time of @sample: at @label, or if that is 0, where the thread stopped. */
static struct observation observe(const struct wall *wall, const struct waiter *waiter,
				  struct sample *sample, uint64_t start, uint64_t label,
				  uint64_t room[2])
{
	const struct source *source = &wall->live->source;
	const struct source_event *event = source->events.routes.items[sample->event->index].event;
	struct task task;

	sample->id = sample->event->ids.items[0];
	sample->cpu = waiter->cpu;
	if (!label)
		return kept_stack_observe(&waiter->stopped_at, sample, event, start);
	machine_task(source->machine, waiter->pid, waiter->tid, sample->time, &task);
	return label_observe(room, label, &task, sample, event, start);
}

// False if the records that would tell are missing.
static bool count_running(const struct wall *wall, struct waiter *waiter, uint64_t time)
{
	bool is_known = waiter->ran_until > wall->last_loss && time >= waiter->ran_until;

	waiter->ran = is_known ? waiter->ran + (int64_t)(time - waiter->ran_until) : 0;
	waiter->ran_until = time;
	return is_known;
}

static struct error *hand_over_running(const struct wall *wall, struct waiter *waiter,
				       uint64_t label, int64_t length, uint64_t time)
{
	struct sample sample = { wall->clock, .time = time };
	uint64_t room[2];
	struct observation running = observe(wall, waiter, &sample, time - length, label, room);

	waiter->ran -= length;
	running.start = time;
	return stage_pass(&wall->stage, &running);
}

// Up to a period may be waiting for its sample, and the timer is not exact.
static struct error *hand_over_kernel(const struct wall *wall, struct waiter *waiter, uint64_t time)
{
	if (!wall->user_period || waiter->ran < 2 * wall->user_period)
		return NULL;
	return hand_over_running(wall, waiter, KERNEL_ADDRESS, waiter->ran - wall->user_period,
				 time);
}

/** No more samples may come for what it has run. */
static struct error *settle_running(const struct wall *wall, struct waiter *waiter, uint64_t time)
{
	if (!wall->clock)
		return NULL;
	if (!waiter->since && time > waiter->ran_until)
		count_running(wall, waiter, time);
	TRY(hand_over_kernel(wall, waiter, time));
	if (!wall->switches || waiter->ran <= 0)
		return NULL;
	return hand_over_running(wall, waiter, NOT_SAMPLED_ADDRESS, waiter->ran, time);
}

static struct error *take_tick(struct wall *wall, struct waiter *waiter,
			       const struct observation *seen)
{
	struct observation weighed = *seen;

	if (!count_running(wall, waiter, seen->end))
		return stage_pass(&wall->stage, seen);
	if (!wall->user_period)
		weighed.weight = waiter->ran;
	waiter->ran -= (int64_t)weighed.weight;
	TRY(hand_over_kernel(wall, waiter, seen->end));
	return stage_pass(&wall->stage, &weighed);
}

static struct error *take_stop(struct waiter *waiter, const struct observation *seen)
{
	const char *on = seen->labels ? seen->labels[LABEL_WAITS_ON] : NULL;

	if (on) {
		waiter->on.length = 0;
		text_add(&waiter->on, on);
		waiter->keeps_on = true;
	}
	waiter->has_foreign_calls = seen->sample->user_regs.abi == PERF_SAMPLE_REGS_ABI_32;
	return kept_stack_set(&waiter->stopped_at, seen);
}

static struct error *keep_waking_chain(struct u64_vec *kept, const struct observation *seen)
{
	struct observation user = *seen;
	struct sample sample = *seen->sample;

	observation_leave_kernel(&user, &sample);
	kept->count = 0;
	if (sample.cpumode != PERF_RECORD_MISC_USER)
		return NULL;
	TRY(vec_append(kept, user.chain.entries,
		       min(user.chain.length, (uint32_t)WAKER_DEPTH_MAX)));
	if (user.chain.length > WAKER_DEPTH_MAX)
		*vec_last(kept) = TRUNCATED_ADDRESS;
	return NULL;
}

static struct error *find_waker_chain(const struct wall *wall, struct waiter *waiter,
				      const struct observation *seen, bool is_after_stack)
{
	struct waiter *waker = waiter_find(wall, seen->sample->tid);

	waiter->waker_chain.count = 0;
	if (waiter->waker.kind == WAKER_EXIT || waiter->waker.kind == WAKER_KILLED)
		return vec_push(&waiter->waker_chain, EXIT_ADDRESS);
	if (waiter->waker.kind != WAKER_THREAD || !waker)
		return NULL;
	if (is_after_stack) {
		swap(waker->waking_chain, waker->walked_chain);
		waker->waking_argument = waiter->argument;
	} else if (seen->sample->event == wall->wakes.with_stack) {
		TRY(keep_waking_chain(&waker->waking_chain, seen));
		waker->waking_argument = waiter->argument;
	}
	if (waker->waking_argument != waiter->argument)
		return vec_push(&waiter->waker_chain, NOT_SAMPLED_ADDRESS);
	return vec_append(&waiter->waker_chain, waker->waking_chain.items,
			  waker->waking_chain.count);
}

// It can come just before the switch that starts the wait, or for a wait that never starts. So the
// last one before the thread's return counts.
static struct error *take_wake(struct wall *wall, const struct observation *seen)
{
	const struct sample *sample = seen->sample;
	struct wake_report report;
	const struct wake *wake = &report.wake;
	struct waiter *waiter = wake_decode(sample, &report) ?
					waiter_find(wall, (int32_t)wake->tid) :
					NULL;
	enum waker_kind kind;

	if (!waiter || (waiter->since && waiter->state == WAITER_PREEMPTED))
		return NULL;
	waiter->is_throttled = wake->flags & WAKE_THROTTLED;
	if (wake->flags & WAKE_NOT_WOKEN)
		return NULL;
	TRY(waker_of_report(&wall->evidence, &seen->task.space, &report, &kind));
	waiter->woken_at = sample->time;
	waiter->waker = (struct waker){ kind };
	if (kind >= WAKER_UNOBSERVED) {
		memcpy(waiter->waker_name, wake->waker_name, sizeof(waiter->waker_name) - 1);
		waiter->waker = (struct waker){ kind, sample->pid, sample->tid,
						waiter->waker_name };
	}
	waiter->call = wake->call;
	waiter->argument = wake->argument;
	waiter->file_mode = wake->file_mode;
	if (!waiter->keeps_on) {
		waiter->on.length = 0;
		wake_path(&report, &waiter->on);
	}
	return find_waker_chain(wall, waiter, seen, wake->flags & WAKE_AFTER_STACK);
}

/** It shows that it is on a CPU. If it seemed to wait, the record of its return was lost. */
static void note_running(struct waiter *waiter)
{
	if (waiter->since && waiter->state == WAITER_FOUND_RUNNABLE)
		waiter->ran_until = waiter->since;
	if (waiter->since)
		end_wait(waiter);
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct wall *wall = stage_of(consumer, struct wall);
	const struct sample *sample = seen->sample;

	if (sample->event == wall->wakes.with_stack && sample->walk) {
		struct waiter *waker = waiter_find(wall, sample->tid);
		return waker ? keep_waking_chain(&waker->walked_chain, seen) : NULL;
	}
	if (sample->event == wall->wakes.plain || sample->event == wall->wakes.with_stack)
		return take_wake(wall, seen);
	struct waiter *waiter = waiter_find(wall, sample->tid);
	if (waiter && sample->time != waiter->since)
		note_running(waiter);
	if (sample->event == wall->switches)
		return waiter ? take_stop(waiter, seen) : NULL;
	if (waiter && sample->event == wall->clock)
		return take_tick(wall, waiter, seen);
	return stage_pass(&wall->stage, seen);
}

static struct error *find_reason(struct wall *wall, struct waiter *waiter,
				 const struct space *space, struct wait *wait)
{
	struct evidence *evidence = &wall->evidence;
	int64_t call = waiter->has_foreign_calls ? -1 : waiter->call;
	const char *function = NULL;

	if (waiter->stopped_at.is_set)
		TRY(reason_of_stack(evidence, &waiter->stopped_at, &wait->reason, &function));
	if (!wait->reason) {
		wait->reason = reason_of_call(evidence, call, waiter->file_mode);
		function = wait->reason ? NULL : function;
	}
	if (wait->reason == WAIT_LOCK && !function && call_is_futex(evidence, call))
		wait->address = waiter->argument;
	if (wait->address && !waiter->on.length)
		TRY(name_lock(evidence, space, wait->address, &waiter->on));
	wait->on = waiter->on.length ? text_string(&waiter->on) : function;
	return NULL;
}

static uint64_t label_of(const struct waiter *waiter)
{
	if (waiter->stopped_at.is_set)
		return 0;
	return waiter->state == WAITER_NEW     ? NEW_THREAD_ADDRESS :
	       waiter->state == WAITER_BLOCKED ? WAITING_ADDRESS :
						 PREEMPTED_ADDRESS;
}

static struct error *hand_over(struct wall *wall, struct waiter *waiter, uint64_t until)
{
	struct sample sample = { wall->switches, .time = until };
	struct wait wait = { WAIT_CPU, until - waiter->since, waiter->is_throttled };
	uint64_t room[2];

	if (!wall->switches || !waiter->since || until <= waiter->since)
		return NULL;
	struct observation made = observe(wall, waiter, &sample, waiter->since, label_of(waiter),
					  room);
	if (waiter->state == WAITER_BLOCKED) {
		wait = (struct wait){ .was_throttled = waiter->is_throttled };
		TRY(find_reason(wall, waiter, &made.task.space, &wait));
	}
	if (waiter->state == WAITER_BLOCKED && waiter->woken_at && waiter->woken_at <= until) {
		wait.runnable = until - max(waiter->woken_at, waiter->since);
		wait.waker = waiter->waker;
		wait.waker.chain = waiter->waker_chain.items;
		wait.waker.chain_length = waiter->waker_chain.count;
	}
	TRY(wait_encode(&wait, &wall->raw));
	sample.raw = wall->raw.data;
	sample.raw_size = wall->raw.length;
	made.off_cpu = true;
	return stage_pass(&wall->stage, &made);
}

static struct error *leave_cpu(struct wall *wall, struct waiter *waiter,
			       const struct side_record *side)
{
	note_running(waiter);
	count_running(wall, waiter, side->time);
	waiter->ran_until = 0;
	waiter->since = side->time;
	waiter->state = side->context_switch.is_preempted ? WAITER_PREEMPTED : WAITER_BLOCKED;
	return hand_over_kernel(wall, waiter, side->time);
}

static struct error *return_to_cpu(struct wall *wall, struct waiter *waiter, uint64_t time)
{
	if (waiter->peeked_at > time && !waiter->woken_at)
		forget_place(waiter);
	// The true wake-up may be among the lost records.
	if (waiter->woken_at < waiter->since && waiter->woken_at < wall->last_loss)
		waiter->woken_at = 0;
	TRY(hand_over(wall, waiter, time));
	end_wait(waiter);
	waiter->ran_until = time;
	return NULL;
}

static struct error *take_switch(struct wall *wall, const struct side_record *side)
{
	struct waiter *waiter = waiter_find(wall, side->tid);

	if (!waiter)
		return NULL;
	waiter->cpu = side->cpu;
	return side->context_switch.is_out ? leave_cpu(wall, waiter, side) :
					     return_to_cpu(wall, waiter, side->time);
}

// A thread that execs takes over the id of the main one, which has exited.
static struct error *take_exec(struct wall *wall, const struct side_record *side)
{
	if (wall->follows_children)
		TRY(waiter_add(wall, (struct task_id){ side->comm.pid, side->comm.tid }, 0,
			       WAITER_BLOCKED));
	struct waiter *waiter = waiter_find(wall, side->comm.tid);
	if (waiter && !waiter->since && !waiter->ran_until)
		waiter->ran_until = side->time;
	return NULL;
}

static struct error *take_exit(struct wall *wall, const struct side_record *side)
{
	struct waiter *waiter = waiter_find(wall, side->task.tid);

	if (!waiter)
		return NULL;
	note_running(waiter);
	TRY(settle_running(wall, waiter, side->time));
	waiter_destroy(waiter);
	map_remove(&wall->waiters, (uint32_t)side->task.tid);
	return NULL;
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct wall *wall = stage_of(consumer, struct wall);
	const struct side_record *side = seen->side;
	const struct side_task *task = &side->task;

	if (side->type == PERF_RECORD_SWITCH || side->type == PERF_RECORD_SWITCH_CPU_WIDE)
		return take_switch(wall, side);
	// A clock that the kernel has throttled skips samples, as the kernel's own time does.
	if (side->type == PERF_RECORD_LOST ||
	    (side->type == PERF_RECORD_UNTHROTTLE && wall->user_period))
		wall->last_loss = side->time;
	// A new thread first waits for a CPU.
	if (side->type == PERF_RECORD_FORK && wall->follows_children &&
	    waiter_find(wall, task->parent_tid))
		return waiter_add(wall, (struct task_id){ task->pid, task->tid },
				  max(side->time, wall->started), WAITER_NEW);
	if (side->type == PERF_RECORD_COMM && side->comm.is_exec)
		return take_exec(wall, side);
	return side->type == PERF_RECORD_EXIT ? take_exit(wall, side) : NULL;
}

// The waits that are still open go on from there.
static struct error *on_cut(struct consumer *consumer, uint64_t time)
{
	struct wall *wall = stage_of(consumer, struct wall);

	map_for_each(entry, &wall->waiters) {
		struct waiter *waiter = entry->pointer;
		uint64_t woken_at = waiter->woken_at;

		if (waiter->state == WAITER_FOUND_RUNNABLE)
			note_running(waiter);
		TRY(settle_running(wall, waiter, time));
		if (!waiter->since || waiter->since >= time)
			continue;
		waiter->woken_at = woken_at >= waiter->since ? woken_at : 0;
		TRY(hand_over(wall, waiter, time));
		if (waiter->woken_at && waiter->woken_at <= time)
			waiter->state = WAITER_PREEMPTED;
		waiter->woken_at = woken_at > time ? woken_at : 0;
		waiter->since = time;
	}
	return NULL;
}

struct stage waiters_stage(void)
{
	return (struct stage){ .consumer = { .sample = on_sample, .side = on_side, .cut = on_cut },
			       .release = release };
}
