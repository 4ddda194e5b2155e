#include "analysis/slow/inside.h"

#include <inttypes.h>

#include "analysis/slow/stored.h"
#include "source/wait.h"

enum { STORED_ARGUMENTS_MAX = 16384 };

struct pending_sample {
	struct observation
		seen; // Its .sample is in the record, but for the period and the raw data.
	const struct recorded_event *event;
	uint64_t period;
	const void *raw;
	uint32_t raw_size;
	size_t size;
	const char *labels[LABEL_COUNT];
	uint64_t words[]; // The chain, the record, the raw data.
};

struct followed_call {
	const struct timed_call *call;
	uint64_t since; // What came before has been dealt with.
	bool is_kept;
};

struct calling_thread {
	VEC(struct followed_call) open; // Oldest first, as are:
	VEC(struct pending_sample *) held;
};

static uint64_t key_of(int32_t pid, int32_t tid, uint64_t goroutine)
{
	return goroutine ? hash_pair((uint32_t)pid, goroutine) | UINT64_C(1) << 63 : (uint32_t)tid;
}

static uint64_t key_of_call(const struct timed_call *call)
{
	return key_of(call->pid, call->tid, call->goroutine);
}

static struct error *hold(struct inside *inside, struct calling_thread *thread,
			  const struct observation *seen)
{
	const struct recorded_event *event = seen->sample->event;
	struct sample sample = *seen->sample;

	if (inside->timer.live->sampler.plans[event->index].stacks == STACKS_AUTO)
		sample.user_stack_size = sample.callchain_length = 0; // The chain replaces both.
	sample.raw_size = 0; // A stage may have given it some that its event lacks.
	const struct record *record = sample_encode(&event->attr, &sample, inside->buffer);
	if (!record)
		return error_new(ERROR_LIMIT, "a sample of %s is too large to hold", event->name);

	size_t chain_size = seen->chain.length * sizeof(uint64_t);
	uint32_t raw_size = seen->sample->raw_size;
	size_t size = sizeof(struct pending_sample) + chain_size + record->size + raw_size;
	TRY(vec_reserve(&thread->held, thread->held.count + 1));
	struct pending_sample *held = malloc(size);
	TRY(check_memory(held));
	*held = (struct pending_sample){ *seen, event, sample.period, NULL, raw_size, size };
	if (chain_size)
		memcpy(held->words, seen->chain.entries, chain_size);
	void *rest = mempcpy(held->words + seen->chain.length, record, record->size);
	if (raw_size)
		held->raw = memcpy(rest, sample.raw, raw_size);
	if (seen->labels)
		held->seen.labels = memcpy(held->labels, seen->labels, sizeof(held->labels));
	held->seen.chain.entries = held->words;
	held->seen.record = NULL;
	held->seen.detail = NULL;
	task_hold(&held->seen.task);
	thread->held.items[thread->held.count++] = held;
	inside->held_bytes += size;
	return NULL;
}

static void drop(struct inside *inside, struct calling_thread *thread, size_t first, size_t count)
{
	if (!count)
		return;
	struct pending_sample **held = thread->held.items + first;
	for (size_t i = 0; i < count; i++) {
		inside->held_bytes -= held[i]->size;
		task_release(&held[i]->seen.task);
		free(held[i]);
	}
	thread->held.count -= count;
	memmove(held, held + count, (thread->held.count - first) * sizeof(*held));
}

/** A wait that began before its call counts from there. */
static struct error *pass_held(struct inside *inside, const struct pending_sample *held,
			       uint64_t start)
{
	struct observation seen = held->seen;
	struct sample sample;

	if (!sample_decode_as(held->event, (const struct record *)(held->words + seen.chain.length),
			      &sample))
		return error_new(ERROR_BAD_DATA, "a sample of %s was held wrongly",
				 held->event->name);
	sample.period = held->period;
	sample.raw = held->raw;
	sample.raw_size = held->raw_size;
	seen.sample = &sample;
	if (seen.start < start) {
		seen.start = start;
		seen.weight = seen.end - start;
	}
	return stage_pass(&inside->stage, &seen);
}

/** By its stack, where time cannot tell. A stack that is cut or absent gets the benefit of doubt.
 */
static bool may_be_within(const struct pending_sample *held, const struct timed_call *call)
{
	struct chain chain = held->seen.chain;

	for (uint32_t i = 0; i < chain.length; i++)
		if (chain.entries[i] == call->caller)
			return true;
	return !call->caller || !chain.length || chain_is_truncated(chain);
}

static size_t count_held_until(const struct calling_thread *thread, uint64_t time)
{
	size_t count = thread->held.count;

	while (count && thread->held.items[count - 1]->seen.end > time)
		count--;
	return count;
}

static struct error *deliver_call(struct inside *inside, const struct stored_call *stored)
{
	const struct record *record = stored_call_encode(stored, inside->buffer);

	return record ? live_deliver(inside->timer.live, record) :
			error_new(ERROR_LIMIT, "a function's name is too long to store");
}

/** Before each sample of a goroutine's @call. */
static struct error *mark_sample(struct inside *inside, const struct timed_call *call, uint64_t end,
				 const struct observation *seen)
{
	return deliver_call(
		inside,
		&(struct stored_call){ max(call->start, seen->end - 1), call->start, end, call->pid,
				       seen->task.tid, .is_unfinished = !call->end,
				       .is_goroutine = true, .is_of_one_sample = true, "", "" });
}

static const struct recorded_event *event_of_waits(const struct source *source)
{
	vec_for_each(event, &source->header->events)
		if (source->events.routes.items[(*event)->index].off_cpu)
			return *event;
	return NULL;
}

/** From @call's function up, with the further callers if a held sample has them. */
static struct error *make_parked_chain(const struct calling_thread *thread,
				       const struct timed_call *call, struct u64_vec *chain)
{
	const uint64_t start[] = { PERF_CONTEXT_USER, WAITING_ADDRESS, PERF_CONTEXT_USER, call->ip,
				   call->caller };

	TRY(vec_append(chain, start, call->caller ? ARRAY_SIZE(start) : 2));
	vec_for_each(held, &thread->held) {
		struct chain known = (*held)->seen.chain;

		for (uint32_t i = known.length; call->caller && i--;)
			if (known.entries[i] == call->caller)
				return vec_append(chain, known.entries + i + 1,
						  known.length - i - 1);
	}
	return NULL;
}

/** No thread waits for a goroutine that is parked, so that is what its samples leave of a call. */
static struct error *pass_parked(struct inside *inside, const struct calling_thread *thread,
				 const struct followed_call *followed, uint64_t end,
				 uint64_t accounted)
{
	const struct timed_call *call = followed->call;
	struct source *source = &inside->timer.live->source;
	struct sample sample = { event_of_waits(source), .time = end, .cpu = call->cpu };
	struct kept_stack place = { .ip = WAITING_ADDRESS, .cpumode = PERF_RECORD_MISC_USER };
	SCOPED(vec) struct u64_vec chain = {};

	if (!sample.event || followed->since + accounted >= end)
		return NULL;
	TRY(make_parked_chain(thread, call, &chain));
	TRY(wait_encode(&(struct wait){ WAIT_OTHER, .on = PARKED_BY_GO }, &inside->arguments));
	sample.id = sample.event->ids.items[0];
	sample.raw = inside->arguments.data;
	sample.raw_size = inside->arguments.length;
	place.chain = chain;
	machine_task(source->machine, call->pid, call->tid, end, &place.task);
	struct observation made = kept_stack_observe(
		&place, &sample, source->events.routes.items[sample.event->index].event,
		followed->since + accounted);
	made.off_cpu = true;
	return mark_sample(inside, call, end, &made) ?: stage_pass(&inside->stage, &made);
}

static struct error *store_call(struct inside *inside, const struct followed_call *followed,
				uint64_t end)
{
	const struct timed_call *call = followed->call;
	struct text *arguments = &inside->arguments;

	arguments->length = 0;
	call_arguments_print(arguments, call->arguments);
	TRY(text_flush(arguments));
	arguments->length = min(arguments->length, (size_t)STORED_ARGUMENTS_MAX);

	struct stored_call stored = { followed->since,
				      call->start,
				      end,
				      call->pid,
				      call->tid,
				      .is_unfinished = !call->end,
				      .is_goroutine = call->goroutine,
				      .name = call->name,
				      text_string(arguments) };
	return deliver_call(inside, &stored);
}

/** If the call is slow by @end, pass it on with what is held of it. */
static struct error *settle(struct inside *inside, struct calling_thread *thread,
			    struct followed_call *followed, uint64_t end)
{
	const struct timed_call *call = followed->call;

	if (end <= followed->since || !call_is_slow(&inside->timer.choice, end - call->start))
		return NULL;
	size_t first = count_held_until(thread, followed->since),
	       last = count_held_until(thread, end);
	struct error *err = store_call(inside, followed, end);
	uint64_t accounted = 0;

	for (size_t i = first; !err && i < last; i++) {
		const struct pending_sample *held = thread->held.items[i];

		accounted += held->seen.event->has_waits ? held->seen.weight : 0;
		err = call->goroutine ? mark_sample(inside, call, end, &held->seen) : NULL;
		err = err ?: pass_held(inside, held, call->start);
	}
	if (!err && call->goroutine)
		err = pass_parked(inside, thread, followed, end, accounted);
	drop(inside, thread, first, last - first);
	inside->kept_calls += !followed->is_kept;
	followed->is_kept = true;
	return err;
}

/** A call that never returned lasted at least until its last sample. Of a span, nothing is known.
 */
static uint64_t last_seen_within(const struct calling_thread *thread, const struct timed_call *call)
{
	for (size_t i = thread->held.count; call->caller && i--;)
		if (may_be_within(thread->held.items[i], call))
			return thread->held.items[i]->seen.end;
	return 0;
}

static void thread_destroy(struct inside *inside, struct calling_thread *thread)
{
	drop(inside, thread, 0, thread->held.count);
	vec_deinit(&thread->held);
	vec_deinit(&thread->open);
	free(thread);
}

static struct error *open_call(struct inside *inside, const struct timed_call *call)
{
	struct calling_thread *thread = map_pointer(&inside->threads, key_of_call(call));

	if (!thread) {
		SCOPED(free) struct calling_thread *new = calloc(1, sizeof(*new));
		TRY(new ? map_set_pointer(&inside->threads, key_of_call(call), new) :
			  error_no_memory());
		thread = TAKE(new);
	}
	if (call->goroutine && thread->open.count)
		return NULL; // It is part of the outer one.
	inside->calls++;
	return vec_push(&thread->open, (struct followed_call){ call, call->start });
}

static struct error *close_call(struct inside *inside, const struct timed_call *call)
{
	struct calling_thread *thread = map_pointer(&inside->threads, key_of_call(call));
	size_t at = thread ? thread->open.count : 0;

	while (at && thread->open.items[at - 1].call != call)
		at--;
	if (!at--)
		return NULL; // Its thread has ended, or it was not followed.

	struct followed_call followed = thread->open.items[at];
	vec_remove(&thread->open, at);
	inside->unfinished_calls += !call->end;
	struct error *err = settle(inside, thread, &followed,
				   call->end ?: last_seen_within(thread, call));
	if (!thread->open.count) {
		map_remove(&inside->threads, key_of_call(call));
		thread_destroy(inside, thread);
	} else if (!at) {
		drop(inside, thread, 0, count_held_until(thread, thread->open.items[0].since));
	}
	return err;
}

/** Store the open calls that are slow already as far as they have come, and let go of the rest. */
static struct error *make_room(struct inside *inside, uint64_t now)
{
	inside->overflows++;
	map_for_each(entry, &inside->threads) {
		struct calling_thread *thread = entry->pointer;
		vec_for_each(followed, &thread->open) {
			const struct timed_call *call = followed->call;
			TRY(settle(inside, thread, followed,
				   call->caller ? last_seen_within(thread, call) : now));
			followed->since = now;
		}
		inside->overflowed_samples += thread->held.count;
		drop(inside, thread, 0, thread->held.count);
	}
	return NULL;
}

/** Such a sample has no callers, and is none of the program's own time. */
static bool is_stepping_over_probe(const struct observation *seen)
{
	struct observation user = *seen;
	struct sample sample = *seen->sample;

	observation_leave_kernel(&user, &sample);
	const struct mapping *mapping =
		space_locate(&seen->task.space, PERF_RECORD_MISC_USER, sample.ip).mapping;
	return !seen->off_cpu && mapping && is_page_of_probes(mapping->path);
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct inside *inside = stage_of(consumer, struct inside);

	if (seen->event == inside->timer.event) {
		const struct timed_call *call = seen->detail;
		return call->state == CALL_IS_OPEN ? open_call(inside, call) :
						     close_call(inside, call);
	}
	const struct task *task = &seen->task;
	struct calling_thread *thread = map_pointer(
		&inside->threads,
		key_of(task->pid, task->tid, call_timer_goroutine(&inside->timer, task->tid)));
	if (!thread || is_stepping_over_probe(seen))
		return NULL;
	TRY(hold(inside, thread, seen));
	return inside->held_bytes > inside->held_limit ? make_room(inside, seen->end) : NULL;
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct inside *inside = stage_of(consumer, struct inside);
	const struct side_record *side = seen->side;

	if (side->type != PERF_RECORD_EXIT)
		return NULL;
	for (const struct calling_thread *thread;
	     (thread = map_pointer(&inside->threads, (uint32_t)side->task.tid));)
		TRY(close_call(inside, vec_last(&thread->open)->call));
	return NULL;
}

static uint64_t held_since(const struct stage *stage)
{
	const struct inside *inside = container_of(stage, struct inside, stage);
	uint64_t since = UINT64_MAX;

	map_for_each(entry, &inside->threads) {
		const struct calling_thread *thread = entry->pointer;
		since = min(since, thread->open.items[0].since);
	}
	return since;
}

static void release(struct stage *stage)
{
	struct inside *inside = container_of(stage, struct inside, stage);

	map_for_each(entry, &inside->threads)
		thread_destroy(inside, entry->pointer);
	map_deinit(&inside->threads);
}

/** The probes would otherwise take the place of the default event. */
static struct error *add_events(struct instrument *instrument, struct live *live)
{
	struct instrument *timer =
		&container_of(instrument, struct inside, instrument)->timer.instrument;

	TRY(sampling_choose_events(live->options.events, &live->options.sampling,
				   live->options.notices));
	return timer->add_events(timer, live);
}

static struct error *attach(struct instrument *instrument, struct live *live)
{
	struct inside *inside = container_of(instrument, struct inside, instrument);
	struct call_timer *timer = &inside->timer;

	inside->buffer = malloc(sizeof(*inside->buffer));
	TRY(check_memory(inside->buffer));
	TRY(timer->instrument.attach(&timer->instrument, live));

	return source_add_stage(&live->source, &inside->stage);
}

struct instrument *inside_init(struct inside *inside)
{
	inside->timer.probes.wants_parameters = inside->timer.choice.has_threshold;
	inside->timer.follows_goroutines = true;
	call_timer_init(&inside->timer);
	inside->instrument = (struct instrument){ .add_events = add_events, .attach = attach };
	inside->stage = (struct stage){ .consumer = { .sample = on_sample, .side = on_side },
					.release = release,
					.held_since = held_since };
	return &inside->instrument;
}

void inside_deinit(struct inside *inside)
{
	call_timer_deinit(&inside->timer);
	text_deinit(&inside->arguments);
	free(inside->buffer);
}

void inside_explain(const struct inside *inside)
{
	struct notices *notices = inside->timer.live->source.notices;

	notice(notices, "kept %" PRIu64 " of %" PRIu64 " calls", inside->kept_calls, inside->calls);
	if (inside->unfinished_calls)
		notice(notices, "%" PRIu64 " did not end, and %s", inside->unfinished_calls,
		       inside->timer.choice.from ? "are left out" :
						   "are timed up to their last samples");
	if (inside->overflows)
		notice(notices,
		       "the samples of open calls passed %" PRIu64
		       " KB, so long calls are stored in pieces, and %" PRIu64
		       " samples of calls that were not yet slow are left out: raise --max-held",
		       inside->held_limit >> 10, inside->overflowed_samples);
	call_timer_explain(&inside->timer);
}
