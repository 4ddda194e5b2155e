#include "source/live/languages.h"

#include "runtime/watcher.h"
#include "source/live/live.h"

static struct languages *languages_of(struct instrument *instrument)
{
	return container_of(instrument, struct languages, instrument);
}

static struct error *add_events(struct instrument *instrument, struct live *live)
{
	bool may_unwind = live->options.sampling.stacks.mode == STACKS_AUTO;

	vec_for_each(event, live->options.events)
		may_unwind |= event->terms.call_graph &&
			      !strcasecmp(event->terms.call_graph, "auto");
	return may_unwind ?
		       watcher_create(live->options.notices, &languages_of(instrument)->watcher) :
		       NULL;
}

static enum stack_end make_stack(struct stack_maker *maker, struct unwinder *unwinder,
				 struct sample *sample, const struct space *space,
				 struct chain *chain)
{
	const struct languages *languages = container_of(maker, struct languages, maker);

	if (languages->live->sampler.plans[sample->event->index].stacks != STACKS_AUTO)
		return unwind_sample(unwinder, sample, space, chain);
	return watcher_unwind(languages->watcher, unwinder, sample, space, chain);
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct languages *languages = stage_of(consumer, struct languages);
	uint64_t weight = seen->weight;

	if (!watcher_merge(languages->watcher, seen->sample, &weight))
		return NULL;
	if (likely(weight == seen->weight))
		return stage_pass(&languages->stage, seen);
	struct observation merged = *seen;
	merged.weight = weight;
	return stage_pass(&languages->stage, &merged);
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	watcher_pass(stage_of(consumer, struct languages)->watcher, seen->side);
	return NULL;
}

static bool may_merge(const struct live_options *options, const struct event *event)
{
	return options->only_adds_up && !options->sampling.frequency && !event->terms.frequency &&
	       !event->sample_read;
}

static struct error *attach(struct instrument *instrument, struct live *live)
{
	struct languages *languages = languages_of(instrument);
	const struct capture *capture = live->sampler.capture;
	SCOPED(vec) VEC(const struct open_event *) events = {};

	for (size_t i = 0; i < capture->events.count; i++)
		if (live->sampler.plans[i].stacks == STACKS_AUTO)
			TRY(vec_push(&events, &capture->events.items[i]));
	if (!languages->watcher || !events.count)
		return NULL;
	watcher_attach(languages->watcher,
		       &(struct watched_run){
			       live->source.binaries, live->source.machine, live->options.target,
			       events.items, events.count,
			       live->kernel_stacks.has_hooks ? &live->kernel_stacks.hooks : NULL,
			       .may_merge = events.count == 1 &&
					    may_merge(&live->options, events.items[0]->event) });
	languages->live = live;
	live->source.stack_maker = &languages->maker;
	return source_add_stage(&live->source, &languages->stage);
}

static struct error *get_ready(struct instrument *instrument, struct live *live)
{
	if (languages_of(instrument)->live)
		watcher_settle(languages_of(instrument)->watcher);
	return NULL;
}

static struct error *switched(struct instrument *instrument, struct live *live)
{
	const struct capture *capture = live->sampler.capture;
	bool is_on = false;

	for (size_t i = 0; i < capture->events.count; i++)
		is_on |= live->sampler.plans[i].stacks == STACKS_AUTO &&
			 capture->events.items[capture->events.items[i].leader].is_on;
	if (languages_of(instrument)->live)
		watcher_switch(languages_of(instrument)->watcher, is_on);
	return NULL;
}

static uint64_t patience(struct instrument *instrument)
{
	const struct languages *languages = languages_of(instrument);
	return languages->live ? watcher_patience(languages->watcher) : UINT64_MAX;
}

static struct error *see_side(struct instrument *instrument, struct live *live,
			      struct side_record *side)
{
	if (languages_of(instrument)->live)
		watcher_tell(languages_of(instrument)->watcher, side);
	return NULL;
}

static void see_sleeper(struct instrument *instrument, const struct sample *sample)
{
	if (languages_of(instrument)->live)
		watcher_see_sleeper(languages_of(instrument)->watcher, sample);
}

struct instrument *languages_init(struct languages *languages)
{
	*languages = (struct languages){
		.instrument = { .add_events = add_events,
				.attach = attach,
				.get_ready = get_ready,
				.switched = switched,
				.patience = patience,
				.see_mapping = see_side,
				.see_task = see_side,
				.see_sleeper = see_sleeper },
		.stage.consumer = { .sample = on_sample, .side = on_side, .ignores_chains = true },
		.maker = { make_stack },
	};
	return &languages->instrument;
}

void languages_deinit(struct languages *languages)
{
	if (languages->watcher)
		watcher_explain(languages->watcher);
	watcher_destroy(TAKE(languages->watcher));
}
