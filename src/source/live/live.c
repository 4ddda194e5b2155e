#include "source/live/live.h"

#include <errno.h>
#include <poll.h>

#include "capture/open/hotplug.h"
#include "capture/snapshot/existing.h"
#include "process/jit/jit.h"
#include "source/live/aux_setup.h"

#define ROUND_NS (100 * NS_PER_MS) // The longest that records stay in a ring.
#define FORGET_NS (200 * NS_PER_MS)

enum {
	LARGE_RECORD = 1024,
	// Side records wait this much for the samples that a ring which overwrites may yet give.
	HELD_BYTES_LIMIT = 64 << 20,
};

#define CALL_INSTRUMENTS(live, hook, ...)         \
	vec_for_each(each_, &(live)->instruments) \
		if ((*each_)->hook)               \
	TRY((*each_)->hook(*each_, __VA_ARGS__))

static const struct perf_event_attr *first_attr(const struct live *live)
{
	return &live->sampler.header.events.items[0]->attr;
}

static struct error *show_side(void *context, struct side_record *side)
{
	struct live *live = context;

	if (side->type != PERF_RECORD_MMAP2) {
		CALL_INSTRUMENTS(live, see_task, live, side);
		return NULL;
	}
	CALL_INSTRUMENTS(live, see_mapping, live, side);
	return NULL;
}

static void show_stack(void *context, struct sample *sample)
{
	struct live *live = context;

	vec_for_each(instrument, &live->instruments)
		if ((*instrument)->see_stack)
			(*instrument)->see_stack(*instrument, sample);
}

/** So the others have the same places in a recording as in the rings. */
static void put_private_events_last(struct event_list *events)
{
	for (size_t next = 1; next < events->count; next++)
		for (size_t at = next;
		     at && events->items[at - 1].is_private && !events->items[at].is_private; at--)
			swap(events->items[at - 1], events->items[at]);
}

static struct error *choose_events(struct live *live)
{
	const struct live_options *options = &live->options;

	TRY(vec_push(&live->instruments, pinning_init(&live->pinning)));
	TRY(vec_push(&live->instruments, parents_init(&live->parents)));
	TRY(vec_push(&live->instruments, stack_holes_init(&live->stack_holes)));
	TRY(vec_push(&live->instruments, stack_roots_init(&live->stack_roots)));
	if (options->reads_command_lines)
		TRY(vec_push(&live->instruments, command_reader_init(&live->command_reader)));
	for (size_t i = 0; i < INSTRUMENTS_MAX; i++)
		if (options->instruments[i])
			TRY(vec_push(&live->instruments, options->instruments[i]));
	TRY(vec_push(&live->instruments, kernel_stacks_init(&live->kernel_stacks)));
	if (options->runtimes == RUNTIMES_ON)
		TRY(vec_push(&live->instruments, languages_init(&live->languages)));
	options->events->groups += options->one_group;
	vec_for_each(event, options->events)
		event->group = options->one_group ? options->events->groups : event->group;
	CALL_INSTRUMENTS(live, add_events, live);
	put_private_events_last(options->events);
	return NULL;
}

static struct error *open_events(struct live *live)
{
	const struct live_options *options = &live->options;
	struct source *source = &live->source;
	struct sampler_options how = {
		.events = options->events,
		.target = options->target,
		.sampling = &options->sampling,
		.excludes_self = options->excludes_self,
		.threadless = options->threadless,
		.wants_carrier = live->kernel_stacks.is_walking,
		.capture = {
			.per_cpu = !options->per_thread,
			.no_inherit = options->no_inherit || options->per_thread,
			.start_disabled = options->timetable && options->timetable->start_disabled,
			.notices = options->notices,
		},
		.drain = {
			.ring_size = options->ring_size,
.aux = options->aux,
			.marks_gaps = !options->threadless,
			.on_side = show_side,
			.on_stack = show_stack,
			.context = live,
		},
	};

	TRY(sampler_init(&live->sampler, &how));
	TRY(source_init(source, options->binaries, (struct machine_options){}));
	TRY(filter_create(&options->filter, source->header, &source->filter));
	source->totals.has_small_rings = live->sampler.shortened_copy;
	CALL_INSTRUMENTS(live, attach, live); // Before the threads that call them.
	return sampler_start(&live->sampler, &how);
}

static struct error *run_live(struct source *source, struct consumer *consumer);

struct error *live_create(const struct live_options *options, struct live **ret)
{
	SCOPED(live) struct live *live = calloc(1, sizeof(*live));
	TRY(check_memory(live));
	live->options = *options;
	live->source = (struct source){ &live->sampler.header, options->notices, .is_live = true,
					.run = run_live };
	live->source.events.joins_core_kinds = options->joins_core_kinds;
	if (aux_event_of(options->events) && !options->aux.size)
		return error_new(ERROR_UNSUPPORTED,
				 "%s writes a trace, which only 'sonde record' takes",
				 aux_event_of(options->events)->name);
	TRY(choose_events(live));
	TRY(open_events(live));
	*ret = TAKE(live);
	return NULL;
}

void live_destroy(struct live *live)
{
	if (!live)
		return;
	vec_for_each(instrument, &live->instruments)
		if ((*instrument)->stop)
			(*instrument)->stop(*instrument);
	dispatcher_destroy(live->dispatcher);
	drain_destroy(
		TAKE(live->sampler.side_records)); // First, as its thread calls the instruments.
	languages_deinit(&live->languages);
	kernel_stacks_deinit(&live->kernel_stacks);
	sampler_deinit(&live->sampler);
	source_deinit(&live->source);
	parents_deinit(&live->parents);
	stack_holes_deinit(&live->stack_holes);
	command_reader_deinit(&live->command_reader);
	vec_deinit(&live->watches);
	vec_deinit(&live->instruments);
	order_deinit(&live->order);
	vec_deinit(&live->this_round);
	vec_deinit(&live->last_round);
	vec_deinit(&live->side_records);
	free(live);
}

struct error *live_deliver(struct live *live, const struct record *record)
{
	struct error *err = carrier_has(&live->sampler.carrier, record) ?
				    kernel_stacks_deliver(live, record) :
				    dispatch(live->dispatcher, record, 0);
	if (unlikely(err)) {
		live->consumer_stopped = true;
		live->complete_until = header_time_of(&live->sampler.header, record);
	} else if (unlikely(record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_EXIT) &&
		   live->options.reads_command_lines) {
		return command_reader_follow(&live->command_reader, live, record);
	}
	return err;
}

struct error *live_deliver_sleeper(struct live *live, const struct record *record)
{
	struct sample sample;

	vec_for_each(instrument, &live->instruments)
		if ((*instrument)->see_sleeper &&
		    sample_decode(live->source.header, record, &sample))
			(*instrument)->see_sleeper(*instrument, &sample);
	return live_deliver(live, record);
}

static struct error *deliver_made(void *context, const struct side_record *side)
{
	struct live *live = context;
	const struct record *record = side_encode(first_attr(live), side, &live->made);
	return record ? live_deliver(live, record) : NULL;
}

// The tracker is already on, so whatever changes meanwhile is told again by a later record.
static struct error *deliver_snapshot(struct live *live)
{
	const struct live_options *options = &live->options;
	struct existing_options wanted = {
		.sampler = &live->sampler,
		.target = options->target,
		.sampling = &options->sampling,
		.omits_tasks = options->omits_tasks,
		.omits_mappings = options->omits_mappings,
		.pin = show_side,
	};

	return describe_existing(&wanted,
				 &(struct snapshot_sink){ deliver_made, live, options->notices });
}

static struct error *enqueue(struct live *live, const struct record_bytes *records, bool may_lend)
{
	const struct record *record;

	for (size_t at = 0; at < records->count; at += record->size) {
		record = (const void *)(records->items + at);
		uint64_t time = header_time_of(&live->sampler.header, record);
		live->newest = max(live->newest, time);
		// The mappings of its time are gone, so it counts as overwritten.
		if (unlikely(time < live->delivered_until) && record->type == PERF_RECORD_SAMPLE)
			continue;
		if (sampler_excludes(&live->sampler, record))
			continue;
		if (may_lend && record->size >= LARGE_RECORD)
			TRY(order_push(&live->order, &(struct record){ .size = sizeof(*record) },
				       time, (uintptr_t)record));
		else
			TRY(order_push(&live->order, record, time, 0));
	}
	return NULL;
}

static struct error *collect(struct live *live, bool with_overwritten)
{
	struct sampler *sampler = &live->sampler;

	swap(live->this_round, live->last_round);
	TRY(drain_collect(sampler->samples, with_overwritten, &live->this_round));
	CALL_INSTRUMENTS(live, collect, &live->this_round);
	TRY(drain_collect(sampler->side_records, false, &live->side_records));
	TRY(enqueue(live, &live->side_records, false));
	return enqueue(live, &live->this_round, !sampler->overwrites);
}

static struct error *deliver_released(struct live *live)
{
	for (struct ordered_record next; order_next(&live->order, &next);)
		TRY(live_deliver(live, next.tag ? (const struct record *)(uintptr_t)next.tag :
						  next.record));
	return NULL;
}

static struct error *deliver_until(struct live *live, uint64_t time)
{
	TRY(order_release(&live->order, time));
	return deliver_released(live);
}

static struct error *run_round(struct live *live)
{
	uint64_t earlier_round = live->collected_at;

	live->collected_at = live_now(live);
	TRY(collect(live, false));
	if (!live->sampler.overwrites) {
		live->settled = earlier_round;
		TRY(order_end_round(&live->order));
		return deliver_released(live);
	}
	while (live->order.bytes > HELD_BYTES_LIMIT && live->delivered_until < live->newest) {
		live->delivered_until += (live->newest - live->delivered_until) / 16 + 1;
		live->settled = max(live->settled, live->delivered_until);
		TRY(deliver_until(live, live->delivered_until));
	}
	return NULL;
}

struct error *live_flush(struct live *live)
{
	live->complete_until = live_now(live);
	TRY(collect(live, true));
	if (live->sampler.overwrites || live->options.threadless) {
		live->settled = live->complete_until;
		return deliver_until(live, live->newest);
	}
	TRY(order_end_round(&live->order));
	TRY(deliver_released(live));
	return run_round(live);
}

struct error *live_cut(struct live *live)
{
	TRY(live_flush(live));
	return dispatch_cut(live->dispatcher, live->complete_until);
}

// The kernel owns up to a loss only with the next record, which may never have come.
static struct error *deliver_last_losses(struct live *live)
{
	uint64_t lost = sampler_lost(&live->sampler), told = live->source.totals.lost_in_rings;
	const struct u64_vec *ids = &live->sampler.header.events.items[0]->ids;

	if (lost <= told)
		return NULL;
	return deliver_made(live, &(struct side_record){ .type = PERF_RECORD_LOST,
							 .time = live->newest,
							 .id = ids->items[0],
							 .lost = { ids->items[0], lost - told } });
}

static struct error *deliver_the_rest(struct live *live)
{
	TRY(live_flush(live));
	TRY(deliver_until(live, UINT64_MAX));
	return deliver_last_losses(live);
}

static struct error *tell_of_unused(struct live *live, const struct binary_vec *unused)
{
	TRY(dispatch_forget(live->dispatcher, unused));
	if (unused->count)
		CALL_INSTRUMENTS(live, forget, live, unused);
	return NULL;
}

/** Drop all that no record to come can refer to. */
static struct error *forget(struct live *live)
{
	struct source *source = &live->source;
	SCOPED(vec) struct binary_vec unused = {};
	uint64_t monotonic = monotonic_ns(), now = live_now(live);

	if (!live->forgets || !live->settled || monotonic - live->forgot_at < FORGET_NS)
		return NULL;
	live->forgot_at = monotonic;
	TRY(machine_forget(source->machine, live->settled, now));

	// A file that was pinned since then is for a mapping that may still be on its way.
	uint64_t unsettled_ns = min(now - live->settled, monotonic);
	struct error *err =
		binaries_take_unused(source->binaries, monotonic - unsettled_ns, &unused) ?:
			tell_of_unused(live, &unused);

	if (unused.count)
		jits_forget(machine_jits(source->machine));
	binaries_drop(source->binaries, &unused);
	return err;
}

enum { WATCH_SAMPLES, WATCH_SIDE_RECORDS, WATCH_WORKLOAD, WATCH_CONTROL, WATCH_CPUS, OWN_WATCHES };

struct run {
	struct live *live;
	uint64_t started, next_tick; // On the monotonic clock.
	int hotplug_fd;
	struct pollfd *watched; // Ours, then the caller's.
};

static uint64_t time_to_wait(const struct run *run)
{
	const struct live *live = run->live;
	const struct live_ticker *ticker = &live->ticker;
	const struct timetable *timetable = live->options.timetable;
	uint64_t elapsed = monotonic_ns() - run->started;
	uint64_t until = elapsed + (ticker->is_all_that_counts ? ticker->interval_ns : ROUND_NS);

	vec_for_each(instrument, &live->instruments)
		if ((*instrument)->patience)
			until = elapsed +
				min(until - elapsed, (*instrument)->patience(*instrument));
	if (ticker->tick)
		until = min(until, run->next_tick - run->started);
	if (live->options.stop_after_ns)
		until = min(until, live->options.stop_after_ns);
	if (timetable)
		until = min(until, timetable_next(timetable));
	return until - min(until, elapsed);
}

static struct error *await_work(const struct run *run)
{
	const struct live *live = run->live;
	const struct workload *workload = live->options.target->workload;
	const int own[OWN_WATCHES] = {
		[WATCH_SAMPLES] = drain_fd(live->sampler.samples),
		[WATCH_SIDE_RECORDS] = drain_fd(live->sampler.side_records),
		[WATCH_WORKLOAD] = workload ? workload_fd(workload) : -1,
		[WATCH_CONTROL] = control_fd(live->options.control),
		[WATCH_CPUS] = run->hotplug_fd,
	};
	size_t count = OWN_WATCHES + live->watches.count;

	for (size_t i = 0; i < count; i++)
		run->watched[i] = (struct pollfd){
			i < OWN_WATCHES ? own[i] : live->watches.items[i - OWN_WATCHES].fd, POLLIN
		};
	uint64_t wait = time_to_wait(run);
	struct timespec timeout = { (time_t)(wait / NS_PER_SECOND), (long)(wait % NS_PER_SECOND) };
	if (ppoll(run->watched, count, &timeout, NULL) < 0 && errno != EINTR)
		return error_os(errno, "cannot wait for records");
	return NULL;
}

static struct error *grant(struct live *live, struct control_requests requests)
{
	if (requests.enabled || requests.disabled)
		notice(live->options.notices, "Events %s",
		       requests.enabled ? "enabled" : "disabled");
	if (requests.enabled || requests.disabled)
		CALL_INSTRUMENTS(live, switched, live);
	if (requests.snapshot)
		TRY(live_flush(live));
	return requests.stop ? error_stop() : NULL;
}

// Counters end a moment before their process does, and its status is still to be had.
static bool target_has_ended(const struct run *run)
{
	const struct live *live = run->live;

	return run->watched[WATCH_WORKLOAD].revents ||
	       (target_has_tasks(live->options.target) && drain_tasks_ended(live->sampler.samples));
}

static struct error *serve_requests(const struct run *run)
{
	struct live *live = run->live;
	const struct live_options *options = &live->options;
	uint64_t elapsed = monotonic_ns() - run->started;

	if (run->watched[WATCH_CONTROL].revents)
		TRY(grant(live, control_serve(options->control, live->sampler.capture,
					      options->notices)));
	if (run->watched[WATCH_CPUS].revents)
		for (int cpu; (cpu = hotplug_next_cpu(run->hotplug_fd)) >= 0;)
			sampler_resume_cpu(&live->sampler, cpu, options->notices);
	if (options->timetable)
		TRY(grant(live,
			  timetable_advance(options->timetable, live->sampler.capture, elapsed)));
	for (size_t i = 0; i < live->watches.count; i++) {
		const struct live_watch *watch = &live->watches.items[i];
		if (run->watched[OWN_WATCHES + i].revents)
			TRY(watch->ready ? watch->ready(watch->context) : error_stop());
	}
	bool time_is_up = live->options.stop_after_ns && elapsed >= live->options.stop_after_ns;
	return time_is_up || target_has_ended(run) ? error_stop() : NULL;
}

// Ends with an error, if only error_stop().
static struct error *observe(struct live *live)
{
	const struct live_ticker *ticker = &live->ticker;
	struct workload *workload = live->options.target->workload;
	SCOPED(free)
	struct pollfd *watched = calloc(OWN_WATCHES + live->watches.count, sizeof(*watched));
	SCOPED(fd) int hotplug_fd = hotplug_listen();

	TRY(check_memory(watched));
	if (live->sampler.capture->start_disabled)
		TRY(grant(live, (struct control_requests){ .disabled = true }));
	CALL_INSTRUMENTS(live, get_ready, live);
	capture_start(live->sampler.capture);
	CALL_INSTRUMENTS(live, start, live);
	if (workload)
		TRY(workload_release(workload));

	uint64_t now = monotonic_ns();
	for (struct run run = { live, now, now + ticker->interval_ns, hotplug_fd, watched };;) {
		TRY(await_work(&run));
		TRY(serve_requests(&run));
		TRY(run_round(live));
		// drain_collect() has taken back any wake-up for the end of the tasks.
		if (target_has_ended(&run))
			return error_stop();
		now = monotonic_ns();
		if (ticker->tick && now >= run.next_tick) {
			// A second round lets out what the first brought.
			if (ticker->is_all_that_counts)
				TRY(run_round(live));
			run.next_tick = max(run.next_tick + ticker->interval_ns,
					    now + ticker->interval_ns / 2);
			TRY(ticker->tick(ticker->context));
		}
		TRY(forget(live));
	}
}

struct error *live_begin(struct live *live, struct consumer *consumer)
{
	TRY(dispatcher_create(&live->source, consumer, &live->source.totals, &live->dispatcher));
	live->forgets = consumer->forget;
	capture_start(live->sampler.tracker);
	return deliver_snapshot(live);
}

static struct error *run_live(struct source *source, struct consumer *consumer)
{
	struct live *live = container_of(source, struct live, source);
	struct error *err = live_begin(live, consumer) ?: observe(live);

	capture_enable(live->sampler.capture, NULL, false);
	capture_enable(live->sampler.tracker, NULL, false);
	TRY(error_unless_stop(err));
	if (!live->consumer_stopped)
		TRY(error_unless_stop(deliver_the_rest(live)));
	TRY(dispatch_cut(live->dispatcher, live->complete_until));
	kernel_stacks_explain(live);
	return dispatch_end(live->dispatcher);
}
