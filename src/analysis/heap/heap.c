#include "analysis/heap/heap.h"

#include "analysis/heap/mailbox.h"

static struct error *add_event(struct instrument *instrument, struct live *live)
{
	struct heap_recording *heap = container_of(instrument, struct heap_recording, instrument);
	struct event_list *events = live->options.events;

	heap->scribe.live = live;
	TRY(event_list_parse(events, "dummy/name=" HEAP_EVENT "/u"));
	vec_last(events)->attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |
					      PERF_SAMPLE_RAW;
	vec_last(events)->terms = (struct event_terms){ .period = heap->distance,
							.call_graph = "auto",
							.stack_size = LETTER_MAX_STACK };
	return NULL;
}

struct error *heap_recording_init(struct heap_recording *heap, const char *command,
				  struct workload_options *launch,
				  struct instrument *instruments[2])
{
	heap->instrument = (struct instrument){ .add_events = add_event };
	instruments[0] = &heap->instrument;
	if (!command)
		return error_new(ERROR_UNSUPPORTED, "--heap needs a command");
	instruments[1] = &heap->preloading.instrument;
	launch->environment = heap->preloading.environment;
	return preloading_init(&heap->preloading, &heap->scribe, heap->distance);
}

void heap_recording_deinit(struct heap_recording *heap)
{
	preloading_deinit(&heap->preloading);
	scribe_deinit(&heap->scribe);
}

struct error *heap_recording_conclude(struct heap_recording *heap, struct heap_summary *summary)
{
	struct scribe *scribe = &heap->scribe;
	struct holdings *holdings = &scribe->holdings;

	caveats_explain(&scribe->caveats, scribe->live->source.notices);
	TRY(holdings_end(holdings, UINT64_MAX));
	*summary = (struct heap_summary){ holdings->allocated, holdings->peak.bytes,
					  holdings->left };
	return holdings->count ? NULL : caveats_check_empty(&scribe->caveats);
}
