#include "source/dispatch.h"

#include "binary/binaries.h"
#include "process/language.h"
#include "runtime/runtimes.h"
#include "source/outsiders.h"
#include "source/wait.h"
#include "unwind/unwind.h"

#define LOST_SAMPLES_FILTERED (1 << 15) // In misc: dropped on purpose, by the recorder's filter.

struct dispatcher {
	struct source *source;
	struct consumer *consumer;
	VEC(struct consumer *) all; // The stages, then the consumer.
	struct consumer explainer,
		gate;		// What follows the last stage: waits are split, then filtered.
	struct consumer *first; // Of the stages; NULL without any.
	bool stages_need_chains, takes_sides;
	size_t known_events; // Of the header.
	unsigned open_gaps;

	struct task_memo last_task;
	struct unwinder *unwinder;
	struct filter_cache filter_cache;
	struct counter_history counters;
	struct totals *totals;
};

static struct error *judge(struct dispatcher *dispatcher, const struct observation *seen,
			   bool *passes)
{
	const struct filter *filter = dispatcher->source->filter;
	enum verdict verdict = filter_judge(filter, &dispatcher->filter_cache, seen);

	*passes = verdict == SAMPLE_PASSES;
	if (verdict != SAMPLE_UNWANTED)
		return NULL;
	return totals_add_unwanted(dispatcher->totals, seen->event->index,
				   (struct unwanted){ 1, filter_weigh(filter, seen) });
}

static inline struct error *hand_over(struct dispatcher *dispatcher, const struct observation *seen)
{
	const struct filter *filter = dispatcher->source->filter;

	if (unlikely(filter && seen->start != seen->end))
		return filter_cut(filter, seen, dispatcher->consumer);
	return dispatcher->consumer->sample(dispatcher->consumer, seen);
}

static struct error *pass_gate(struct consumer *gate, const struct observation *seen)
{
	struct dispatcher *dispatcher = container_of(gate, struct dispatcher, gate);
	bool passes;

	TRY(judge(dispatcher, seen, &passes));
	return passes ? hand_over(dispatcher, seen) : NULL;
}

static struct consumer *gate_or_consumer(struct dispatcher *dispatcher)
{
	return dispatcher->source->filter ? &dispatcher->gate : dispatcher->consumer;
}

static struct error *explain(struct consumer *explainer, const struct observation *seen)
{
	struct dispatcher *dispatcher = container_of(explainer, struct dispatcher, explainer);
	struct consumer *next = gate_or_consumer(dispatcher);

	if (!seen->event->has_waits)
		return next->sample(next, seen);
	return wait_explain(seen, dispatcher->consumer->keeps_kernel_of_waits, next);
}

static struct error *link_stages(struct dispatcher *dispatcher)
{
	struct source *source = dispatcher->source;
	struct consumer **link = &dispatcher->first;

	vec_for_each(stage, &source->stages) {
		TRY(vec_push(&dispatcher->all, &(*stage)->consumer));
		dispatcher->stages_need_chains |= !(*stage)->consumer.ignores_chains;
		*link = &(*stage)->consumer;
		link = &(*stage)->next;
	}
	if (dispatcher->first)
		*link = dispatcher->consumer->explains_waits ? &dispatcher->explainer :
							       gate_or_consumer(dispatcher);
	if (filter_needs_chains(source->filter)) {
		dispatcher->first = dispatcher->first ?: &dispatcher->gate;
		dispatcher->stages_need_chains = true;
	}
	return vec_push(&dispatcher->all, dispatcher->consumer);
}

struct error *dispatcher_create(struct source *source, struct consumer *consumer,
				struct totals *totals, struct dispatcher **ret)
{
	SCOPED(dispatcher) struct dispatcher *dispatcher = malloc(sizeof(*dispatcher));
	TRY(check_memory(dispatcher));
	*dispatcher = (struct dispatcher){ source, consumer, .explainer.sample = explain,
					   .gate.sample = pass_gate, .totals = totals };
	TRY(unwinder_create(machine_arch(source->machine), runtimes, &dispatcher->unwinder));
	unwinder_set_live(dispatcher->unwinder, source->is_live);
	TRY(link_stages(dispatcher));
	vec_for_each(each, &dispatcher->all) {
		dispatcher->takes_sides |= !!(*each)->side;
		if ((*each)->begin)
			TRY((*each)->begin(*each, source));
	}
	*ret = TAKE(dispatcher);
	return NULL;
}

void dispatcher_join(struct dispatcher *dispatcher, struct dispatcher *first)
{
	unwinder_borrow_rules(dispatcher->unwinder, first->unwinder);
}

void dispatcher_destroy(struct dispatcher *dispatcher)
{
	if (!dispatcher)
		return;
	if (dispatcher->unwinder)
		unwinder_explain(dispatcher->unwinder, dispatcher->source->notices);
	unwinder_destroy(dispatcher->unwinder);
	filter_cache_deinit(&dispatcher->filter_cache);
	counter_history_deinit(&dispatcher->counters);
	vec_deinit(&dispatcher->all);
	free(dispatcher);
}

/** The explainer keeps no state, so unlike a stage it lets samples be read in any order. */
static void explain_any_waits(struct dispatcher *dispatcher)
{
	vec_for_each(event, &dispatcher->source->events) {
		if (!(*event)->has_waits || !dispatcher->consumer->explains_waits)
			continue;
		if (!dispatcher->first || dispatcher->first == &dispatcher->gate)
			dispatcher->first = &dispatcher->explainer;
		dispatcher->stages_need_chains = true;
	}
}

/** @whole is the sample as recorded, and seen->sample is it or one of its counters. */
static struct error *deliver(struct dispatcher *dispatcher, struct sample *whole,
			     struct observation *seen)
{
	struct source *source = dispatcher->source;
	const struct sample *sample = seen->sample;
	struct totals *totals = dispatcher->totals;

	if (unlikely(sample->event->index >= dispatcher->known_events)) {
		TRY(source_update(source));
		dispatcher->known_events = source->events.routes.count;
		explain_any_waits(dispatcher);
	}
	struct event_route route = source->events.routes.items[sample->event->index];
	seen->event = route.event;
	seen->off_cpu = route.off_cpu;
	seen->weight = sample->period;
	seen->end = sample->time;
	seen->start = sample->time - (route.off_cpu ? min(sample->period, sample->time) : 0);

	// Where no stage needs to see it, what the filter drops is not even unwound.
	if (unlikely(source->filter) && !dispatcher->first) {
		bool passes;
		TRY(judge(dispatcher, seen, &passes));
		if (!passes)
			return NULL;
	}
	if (event_has_stacks(whole->event) &&
	    (!dispatcher->consumer->ignores_chains || dispatcher->stages_need_chains)) {
		struct stack_maker *maker = source->stack_maker;
		enum stack_end end = maker ? maker->make(maker, dispatcher->unwinder, whole,
							 &seen->task.space, &seen->chain) :
					     unwind_sample(dispatcher->unwinder, whole,
							   &seen->task.space, &seen->chain);
		totals->stacks += end != STACK_ABSENT;
		totals->truncated += end >= STACK_CUT;
		if (unlikely(end == STACK_BEYOND_COPY)) {
			totals->beyond_copy++;
			totals->longest_copy = max(totals->longest_copy,
						   whole->event->attr.sample_stack_user);
		}
	}
	totals->samples++;
	return dispatcher->first ? dispatcher->first->sample(dispatcher->first, seen) :
				   hand_over(dispatcher, seen);
}

static inline __attribute__((always_inline)) struct error *observe_sample(
	struct dispatcher *dispatcher, struct sample *sample, const struct record *record,
	uint64_t offset, const struct task *task)
{
	const struct source *source = dispatcher->source;
	struct sample member;
	struct observation seen;

	seen.sample = sample;
	seen.record = record;
	seen.chain = (struct chain){};
	seen.offset = offset;
	seen.labels = NULL;
	seen.detail = NULL;
	seen.waker = NULL;
	seen.task = *(task  ?:
			      machine_peek_again(source->machine, sample->pid, sample->tid,
						 sample->time, &dispatcher->last_task));
	task_set_time(&seen.task, sample->time);
	if (unlikely(may_be_outsider(sample)) && !source->header->swapped)
		name_outsider(sample, &seen.task);
	if (likely(!sample->read.count) || dispatcher->consumer->keeps_groups_whole)
		return deliver(dispatcher, sample, &seen);

	seen.sample = &member;
	for (unsigned i = 0; i < sample->read.count; i++) {
		TRY(sample_of_counter(&dispatcher->counters, source->header, sample, i, &member));
		if (member.period)
			TRY(deliver(dispatcher, sample, &seen));
	}
	return NULL;
}

struct error *dispatch_sample(struct dispatcher *dispatcher, const struct record *record,
			      uint64_t offset, const struct task *task)
{
	struct sample sample;

	if (!dispatcher->consumer->sample)
		return NULL;
	if (unlikely(!sample_decode(dispatcher->source->header, record, &sample))) {
		dispatcher->totals->malformed++;
		return NULL;
	}
	return observe_sample(dispatcher, &sample, record, offset, task);
}

struct error *dispatch_decoded(struct dispatcher *dispatcher, struct sample *sample)
{
	return dispatcher->consumer->sample ? observe_sample(dispatcher, sample, NULL, 0, NULL) :
					      NULL;
}

/** Each ring has gaps of its own. They overlap, and a file can start within one. */
static struct error *mark_gap(struct dispatcher *dispatcher, bool opens)
{
	if (opens ? dispatcher->open_gaps++ : !dispatcher->open_gaps || --dispatcher->open_gaps)
		return NULL;
	vec_for_each(each, &dispatcher->all)
		if ((*each)->gap)
			TRY((*each)->gap(*each, opens));
	return NULL;
}

static struct error *count_side(struct dispatcher *dispatcher, const struct record *record,
				const struct side_record *side)
{
	struct totals *totals = dispatcher->totals;
	struct gap_mark mark;

	totals->throttles += side->type == PERF_RECORD_THROTTLE;
	if (side->type == PERF_RECORD_LOST_SAMPLES && !(side->misc & LOST_SAMPLES_FILTERED))
		*(side->time ? &totals->lost_by_cpus :
			       &totals->lost_in_closing) += side->lost.count;
	if (side->type != PERF_RECORD_LOST)
		return gap_mark_decode(record, &mark) ? mark_gap(dispatcher, mark.opens) : NULL;
	// In another tool's recording, this is all that tells of a gap.
	totals->lost_in_rings += side->lost.count;
	return mark_gap(dispatcher, true) ?: mark_gap(dispatcher, false);
}

static struct error *dispatch_side(struct dispatcher *dispatcher, const struct record *record,
				   uint64_t offset)
{
	struct source *source = dispatcher->source;
	struct side_record side = { .pid = -1, .tid = -1, .cpu = -1 };
	struct side_observation seen = { .record = record, .side = &side, .offset = offset };

	if (!side_decode(source->header, record, &side)) {
		dispatcher->totals->malformed++;
		return NULL;
	}
	TRY(count_side(dispatcher, record, &side));
	exit_mark_decode(record, &source->exit);
	if (!is_of_outsider(&side))
		TRY(machine_apply(source->machine, &side, &seen.mapping));
	TRY(command_lines_apply(&source->command_lines, record, &side));
	if (!dispatcher->takes_sides)
		return NULL;
	machine_peek_task(source->machine, side.pid, side.tid, side.time, &seen.task);
	vec_for_each(each, &dispatcher->all)
		if ((*each)->side)
			TRY((*each)->side(*each, &seen));
	return NULL;
}

struct error *dispatch(struct dispatcher *dispatcher, const struct record *record, uint64_t offset)
{
	if (likely(record->type == PERF_RECORD_SAMPLE))
		return dispatch_sample(dispatcher, record, offset, NULL);
	return dispatch_side(dispatcher, record, offset);
}

struct error *dispatch_forget(struct dispatcher *dispatcher, const struct binary_vec *binaries)
{
	if (binaries->count)
		filter_cache_deinit(&dispatcher->filter_cache);
	vec_for_each(binary, binaries)
		unwinder_forget(dispatcher->unwinder, *binary);
	vec_for_each(each, &dispatcher->all)
		if ((*each)->forget)
			TRY((*each)->forget(*each, binaries));
	return language_table_forget(machine_languages(dispatcher->source->machine), binaries);
}

struct error *dispatch_cut(struct dispatcher *dispatcher, uint64_t time)
{
	vec_for_each(each, &dispatcher->all)
		if ((*each)->cut)
			TRY(error_unless_stop((*each)->cut(*each, time)));
	return NULL;
}

struct error *dispatch_end(struct dispatcher *dispatcher)
{
	TRY(source_update(dispatcher->source));
	vec_for_each(each, &dispatcher->all)
		if ((*each)->end)
			TRY(error_unless_stop((*each)->end(*each)));
	return NULL;
}
