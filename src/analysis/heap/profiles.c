#include "analysis/heap/profiles.h"

#include "analysis/heap/caveats.h"
#include "base/containers/intern.h"
#include "source/kept.h"

enum { LIVE, ALLOCATED, PEAK, PROFILES };

struct heap_stage {
	struct stage stage;
	struct source *source;
	const struct recorded_event *recorded;
	const struct source_event *events[PROFILES];
	bool has_explained;
	struct u64_vec words;

	// Of the current pass.
	struct holdings holdings;
	struct heap_curve curve;
	struct caveats caveats;
	struct interner site_keys;
	VEC(struct kept_stack) sites;
	uint64_t now, end; // Nothing after the end of --time counts.
	bool has_ended;
};

/** The whole number of blocks that @holding stands for, rounded up or down without bias. */
static uint64_t blocks_of(const struct holding *holding)
{
	if (!holding->size)
		return 1;
	return holding->weight / holding->size +
	       (hash_u64(hash_u64(holding->time)) % holding->size <
		holding->weight % holding->size);
}

static struct error *observe(struct heap_stage *heap, int profile, const struct holding *holding,
			     uint64_t time, bool is_in_doubt)
{
	struct sample sample = { heap->recorded, .time = time, .cpu = -1 };
	struct kept_stack site = heap->sites.items[holding->site];
	const char *labels[LABEL_COUNT] = { [LABEL_ALLOCATOR] = holding->is_mapping ? "mmap" :
										      "malloc" };

	if (is_in_doubt) {
		heap->words.count = 0;
		TRY(vec_push(&heap->words, PERF_CONTEXT_USER));
		TRY(vec_push(&heap->words, site.ip = PERHAPS_FREED_ADDRESS));
		TRY(vec_append(&heap->words, site.chain.items, site.chain.count));
		site.chain = heap->words;
	}

	struct observation made = kept_stack_observe(&site, &sample, heap->events[profile], time);
	made.weight = sample.period = holding->weight;
	made.blocks = blocks_of(holding);
	made.block_size = holding->size;
	made.labels = labels;
	return stage_pass(&heap->stage, &made);
}

static struct error *observe_live(struct holdings *holdings, const struct holding *holding)
{
	struct heap_stage *heap = container_of(holdings, struct heap_stage, holdings);

	return observe(heap, LIVE, holding, holding->time,
		       caveats_doubt(&heap->caveats, holding->time, heap->now));
}

static struct error *observe_peak(struct holdings *holdings, const struct holding *holding)
{
	struct heap_stage *heap = container_of(holdings, struct heap_stage, holdings);

	return observe(heap, PEAK, holding, holdings->peak_time,
		       caveats_doubt(&heap->caveats, holding->time, holdings->peak_time));
}

static struct error *end_profiles(struct heap_stage *heap)
{
	if (heap->has_ended)
		return NULL;
	heap->has_ended = true;
	if (heap->curve.count)
		heap_curve_add(&heap->curve, heap->now, heap->holdings.level);
	// The end of --time may lie beyond the last record, where what was left is still held.
	TRY(holdings_end(&heap->holdings, heap->end));
	return holdings_visit_peak(&heap->holdings, observe_peak);
}

static struct error *advance(struct heap_stage *heap, uint64_t time)
{
	heap->now = min(max(heap->now, time), heap->end);
	return time > heap->end ? end_profiles(heap) : NULL;
}

static struct error *find_site(struct heap_stage *heap, const struct observation *seen,
			       uint32_t *site)
{
	const uint64_t owner[] = { (uint64_t)seen->task.pid << 32 | (uint32_t)seen->task.tid,
				   (uintptr_t)seen->task.comm, seen->task.space.generation,
				   seen->sample->ip };

	heap->words.count = 0;
	TRY(vec_append(&heap->words, owner, ARRAY_SIZE(owner)));
	TRY(vec_append(&heap->words, seen->chain.entries, seen->chain.length));
	TRY(intern_bytes(&heap->site_keys, heap->words.items, heap->words.count * sizeof(*owner),
			 site));
	if (*site < heap->sites.count)
		return NULL;
	TRY(vec_push(&heap->sites, (struct kept_stack){}));
	return kept_stack_set(vec_last(&heap->sites), seen);
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct heap_stage *heap = stage_of(consumer, struct heap_stage);
	const struct sample *sample = seen->sample;
	struct stored_block block;

	if (sample->event != heap->recorded)
		return stage_pass(&heap->stage, seen);
	if (!stored_block_decode(sample, &block)) {
		heap->source->totals.malformed++;
		return NULL;
	}
	TRY(advance(heap, sample->time));
	if (heap->has_ended)
		return NULL;

	struct holding holding = { block.size, max(sample->period, (uint64_t)block.size),
				   sample->time, .is_mapping = block.is_mapping };
	TRY(find_site(heap, seen, &holding.site));
	TRY(holdings_add(&heap->holdings, sample->pid, sample->addr, holding));
	heap_curve_add(&heap->curve, heap->now, heap->holdings.level);
	return observe(heap, ALLOCATED, &holding, holding.time, false);
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct heap_stage *heap = stage_of(consumer, struct heap_stage);
	struct stored_release release;
	struct stored_caveat caveat;
	bool is_release = stored_release_decode(seen->record, &release), was_held;

	if (stored_caveat_decode(seen->record, &caveat))
		caveats_add(&heap->caveats, &caveat);
	TRY(advance(heap, is_release ? release.time : seen->side->time));
	if (heap->has_ended)
		return NULL;
	TRY(is_release ? holdings_release(&heap->holdings, release.pid, release.address,
					  release.size, release.time, &was_held) :
			 holdings_follow(&heap->holdings, seen->side));
	if (heap->curve.count)
		heap_curve_add(&heap->curve, heap->now, heap->holdings.level);
	return NULL;
}

static void explain(const struct heap_stage *heap)
{
	caveats_explain(&heap->caveats, heap->source->notices);
	if (heap->holdings.count && !heap->holdings.left)
		notice(heap->source->notices,
		       "every block that was seen was freed, so " HEAP_LIVE_EVENT
		       " is empty, unlike " HEAP_PEAK_EVENT " and " HEAP_ALLOCATED_EVENT "%s",
		       heap_event_is_exact(heap->recorded) ?
			       "" :
			       "; --heap=all would also find what sampling has missed");
}

static struct error *on_end(struct consumer *consumer)
{
	struct heap_stage *heap = stage_of(consumer, struct heap_stage);

	TRY(end_profiles(heap));
	heap->source->totals.lost_elsewhere = caveats_lost(&heap->caveats);
	if (!heap->has_explained)
		explain(heap);
	heap->has_explained = true;
	return heap->source->totals.samples ? NULL : caveats_check_empty(&heap->caveats);
}

static void forget_pass(struct heap_stage *heap)
{
	holdings_deinit(&heap->holdings);
	interner_deinit(&heap->site_keys);
	vec_for_each(site, &heap->sites)
		kept_stack_deinit(site);
	vec_deinit(&heap->sites);
}

static struct error *on_begin(struct consumer *consumer, struct source *source)
{
	struct heap_stage *heap = stage_of(consumer, struct heap_stage);
	const struct time_ranges *times = filter_times(source->filter);

	forget_pass(heap);
	heap->holdings = (struct holdings){ observe_live, times };
	heap->site_keys = (struct interner){};
	heap->curve = (struct heap_curve){};
	heap->caveats = (struct caveats){};
	heap->now = 0;
	heap->end = times ? vec_last(times)->last : UINT64_MAX;
	heap->has_ended = false;
	return NULL;
}

static void release(struct stage *stage)
{
	struct heap_stage *heap = container_of(stage, struct heap_stage, stage);

	forget_pass(heap);
	vec_deinit(&heap->words);
	free(heap);
}

bool source_has_heap(const struct source *source)
{
	return heap_event_of(source->header);
}

struct error *heap_add_stage(struct source *source)
{
	static const char *const names[PROFILES] = { HEAP_LIVE_EVENT, HEAP_ALLOCATED_EVENT,
						     HEAP_PEAK_EVENT };

	if (!source_has_heap(source))
		return error_hint(error_new(ERROR_NOT_FOUND, "the recording holds no heap profile"),
				  "make one with 'sonde record --heap'");

	struct heap_stage *heap = calloc(1, sizeof(*heap));
	TRY(check_memory(heap));
	heap->source = source;
	heap->recorded = heap_event_of(source->header);
	heap->stage = (struct stage){
		.consumer = { .begin = on_begin,
			      .sample = on_sample,
			      .side = on_side,
			      .end = on_end },
		.release = release,
	};
	TRY(source_add_stage(source, &heap->stage));
	for (int profile = 0; profile < PROFILES; profile++) {
		struct source_event event = { names[profile],
					      UNIT_BYTES,
					      .labels = LABEL_BIT(LABEL_ALLOCATOR),
					      .has_stacks = true,
					      .counts_blocks = true,
					      .is_estimate = !heap_event_is_exact(heap->recorded) };

		TRY(source_events_make(&source->events, &event, &heap->events[profile]));
	}
	return NULL;
}

static const struct heap_curve *curve_if_any(const struct heap_curve *curve)
{
	return curve->count ? curve : NULL;
}

const struct heap_curve *heap_curve_of(const struct source *source)
{
	vec_for_each(stage, &source->stages)
		if ((*stage)->release == release)
			return curve_if_any(&container_of(*stage, struct heap_stage, stage)->curve);
	return NULL;
}
