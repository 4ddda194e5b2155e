#include "source/live/kernel_stacks.h"

#include <inttypes.h>

#include "runtime/interpreters.h"
#include "runtime/runtimes.h"
#include "source/live/live.h"
#include "unwind/kernel/tutor.h"

static bool is_unwound(const struct live_options *options, const struct event *event)
{
	const char *own = event->terms.call_graph;
	return own ? !strcasecmp(own, "auto") : options->sampling.stacks.mode == STACKS_AUTO;
}

/** To drop a tracepoint's sample would take it from every other profiler too. */
static bool overflows(const struct event *event)
{
	return event->attr.type != PERF_TYPE_TRACEPOINT &&
	       !event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT) &&
	       !event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
}

/** Whoever says how much of a stack to copy gets a copy. */
static bool may_be_walked(const struct live_options *options, const struct event *event)
{
	return is_unwound(options, event) && overflows(event) && !event->terms.stack_size &&
	       !event->terms.max_stack && !options->sampling.stacks.size;
}

static struct error *create_tutor(struct kernel_stacks *stacks, const struct live_options *options)
{
	if (!options->may_walk_in_kernel || options->threadless || options->per_thread ||
	    options->sampling.user_regs || options->sampling.kernel_callchains)
		return error_new(ERROR_UNSUPPORTED, "the options need the sample itself");
	return tutor_create(&stacks->tutor);
}

static bool has_tutor(struct kernel_stacks *stacks, const struct live_options *options)
{
	if (!stacks->tutor && !stacks->lack)
		stacks->lack = create_tutor(stacks, options);
	return stacks->tutor;
}

bool kernel_stacks_share(struct live *live, struct bpf_object *object)
{
	struct kernel_stacks *stacks = &live->kernel_stacks;

	if (live->options.sampling.stacks.mode != STACKS_AUTO ||
	    live->options.sampling.stacks.size || !has_tutor(stacks, &live->options))
		return false;
	SCOPED(error) struct error *err = tutor_share(stacks->tutor, object);
	stacks->is_shared = !err;
	return !err;
}

static void give_up(struct kernel_stacks *stacks, struct error *err)
{
	error_destroy(stacks->lack ? err : NULL);
	stacks->lack = stacks->lack ?: err;
}

// The walker is loaded while the events are opened, their rings are mapped, and a command starts.
static struct error *add_events(struct instrument *instrument, struct live *live)
{
	struct kernel_stacks *stacks = &live->kernel_stacks;
	const struct live_options *options = &live->options;
	const struct stack_options *usual = &options->sampling.stacks;
	bool unwinds = !options->events->count && usual->mode == STACKS_AUTO;
	bool walks = unwinds && !usual->size;

	vec_for_each(event, options->events) {
		unwinds |= is_unwound(options, event);
		walks |= may_be_walked(options, event);
	}
	if (!unwinds || !(walks || options->runtimes == RUNTIMES_ON))
		return NULL;

	struct error *err = hooks_init(&stacks->hooks);
	stacks->has_hooks = !err;
	if (!err && walks && has_tutor(stacks, options))
		err = tutor_start(stacks->tutor, stacks->hooks.event);
	stacks->is_walking = !err && walks && stacks->tutor;
	give_up(stacks, err);
	return NULL;
}

static struct error *hook_events(struct live *live, bool *has_stand_ins)
{
	const struct kernel_stacks *stacks = &live->kernel_stacks;
	const struct sampler *sampler = &live->sampler;

	for (size_t i = 0; i < sampler->capture->events.count; i++) {
		const struct open_event *open = &sampler->capture->events.items[i];
		if (sampler->plans[i].stacks != STACKS_AUTO || !overflows(open->event))
			continue;
		bool is_walked = stacks->is_walking && may_be_walked(&live->options, open->event) &&
				 carrier_can_stand_in(&sampler->carrier, &open->attr);
		TRY(hooks_attach(&stacks->hooks, open, is_walked ? i : NO_STAND_IN));
		*has_stand_ins |= is_walked;
	}
	return NULL;
}

static struct error *start_walking(struct live *live)
{
	struct kernel_stacks *stacks = &live->kernel_stacks;
	int walker;

	TRY(tutor_walker(stacks->tutor, live->sampler.ring_size, &walker));
	vec_for_each(counter, &live->sampler.carrier.capture->events.items->counters)
		TRY(tutor_connect(stacks->tutor, counter->cpu, counter->fd));
	return hooks_fill(&stacks->hooks, HOOK_STAND_IN, walker);
}

void kernel_stacks_await(struct live *live)
{
	struct kernel_stacks *stacks = &live->kernel_stacks;
	struct error *err = stacks->is_walking && !stacks->was_awaited ? start_walking(live) : NULL;

	stacks->was_awaited = true;
	stacks->is_walking &= !err;
	give_up(stacks, err);
}

static struct error *on_loaded(void *context)
{
	struct live *live = context;

	vec_for_each(watch, &live->watches)
		if (watch->ready == on_loaded)
			watch->fd = -1;
	kernel_stacks_await(live);
	return NULL;
}

static struct error *attach(struct instrument *instrument, struct live *live)
{
	struct kernel_stacks *stacks = &live->kernel_stacks;
	bool has_stand_ins = false;

	if (stacks->tutor)
		tutor_use(stacks->tutor, &(struct tutor_sources){ live->source.binaries, runtimes,
								  may_have_frames_on_stack });
	struct error *err = stacks->has_hooks ? hook_events(live, &has_stand_ins) : NULL;
	stacks->has_hooks &= !err;
	stacks->is_walking = has_stand_ins && !err;
	give_up(stacks, err);
	if (!stacks->is_walking)
		return NULL;
	return vec_push(&live->watches,
			(struct live_watch){ tutor_loaded_fd(stacks->tutor), on_loaded, live });
}

void kernel_stacks_describe(const struct kernel_stacks *stacks, struct text *text)
{
	if (stacks->is_walking)
		text_add(text, "stacks are walked in the kernel, by BPF");
	else
		text_printf(text, "stacks are copied, and unwound by sonde%s%s",
			    stacks->lack ? ": " : "", stacks->lack ? stacks->lack->message : "");
}

static struct error *start(struct instrument *instrument, struct live *live)
{
	struct kernel_stacks *stacks = &live->kernel_stacks;
	SCOPED(text) struct text way = {};
	bool unwinds = false;

	// A copy is enough for the stacks that a new program has in its first milliseconds.
	if (!target_is_workload(live->options.target) || stacks->is_shared ||
	    notices_want(live->options.notices, NOTICE_VERBOSE))
		kernel_stacks_await(live);
	for (size_t i = 0; i < live->sampler.capture->events.count; i++)
		unwinds |= live->sampler.plans[i].stacks == STACKS_AUTO;
	kernel_stacks_describe(stacks, &way);
	if (unwinds)
		notice_verbose(live->options.notices, "%s", text_string(&way));
	return NULL;
}

static struct error *see_side(struct instrument *instrument, struct live *live,
			      struct side_record *side)
{
	struct tutor *tutor = live->kernel_stacks.tutor;
	return tutor ? tutor_tell(tutor, side) : NULL;
}

static struct error *forget(struct instrument *instrument, struct live *live,
			    const struct binary_vec *binaries)
{
	if (live->kernel_stacks.tutor)
		tutor_forget(live->kernel_stacks.tutor, binaries);
	return NULL;
}

struct error *kernel_stacks_deliver(struct live *live, const struct record *record)
{
	struct sample sample;

	if (!sample_decode_as(&live->sampler.carrier.layout, record, &sample))
		return NULL;
	TRY(reports_restore(&live->kernel_stacks.reports, live->source.header, &sample));
	return sample.event ? dispatch_decoded(live->dispatcher, &sample) : NULL;
}

void kernel_stacks_explain(const struct live *live)
{
	const struct kernel_stacks *stacks = &live->kernel_stacks;
	uint64_t all = live->source.totals.stacks;

	if (!stacks->is_walking)
		return;
	notice_verbose(live->options.notices,
		       "the kernel walked %" PRIu64 " of %" PRIu64
		       " stacks, and the others were copied",
		       stacks->reports.walked, max(all, stacks->reports.walked));
	tutor_explain(stacks->tutor, live->options.notices);
}

struct instrument *kernel_stacks_init(struct kernel_stacks *stacks)
{
	*stacks = (struct kernel_stacks){ { .add_events = add_events,
					    .attach = attach,
					    .start = start,
					    .forget = forget,
					    .see_mapping = see_side,
					    .see_task = see_side },
					  { -1, -1 } };
	return &stacks->instrument;
}

void kernel_stacks_deinit(struct kernel_stacks *stacks)
{
	if (!stacks->instrument.add_events)
		return;
	tutor_destroy(stacks->tutor);
	hooks_deinit(&stacks->hooks);
	error_destroy(stacks->lack);
	reports_deinit(&stacks->reports);
}
