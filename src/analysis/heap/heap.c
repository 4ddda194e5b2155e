#include "analysis/heap/heap.h"

#include <errno.h>
#include <stdio.h>

#include "analysis/heap/mailbox.h"
#include "analysis/heap/program.h"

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

static struct error *own_up(struct instrument *instrument, struct live *live)
{
	struct heap_recording *heap = container_of(instrument, struct heap_recording, instrument);
	struct stored_caveat caveat = { live_now(live), .count = 1, BLIND_TO_OWN_MALLOC, -1 };

	if (!heap->unprobed)
		return NULL;
	snprintf(caveat.program, sizeof(caveat.program), "%s", basename(heap->unprobed));
	return scribe_write_caveat(&heap->scribe, &caveat);
}

static struct error *explain_refusal(struct error *err, const char *command)
{
	if (err->errnum != EACCES && err->errnum != EPERM)
		return error_wrap(err, "cannot observe the heap of %s",
				  command ?: "a running process");
	if (command)
		return error_hint(
			error_wrap(err, "%s is static, so its heap can be seen only by probes",
				   command),
			"run sonde as root, or link the program dynamically; " PAGE_FAULT_ADVICE);
	return error_hint(
		error_wrap(err, "the heap of a running process can be seen only by probes"),
		"run sonde as root, or have it start the program: sonde record --heap -- COMMAND");
}

struct error *heap_recording_init(struct heap_recording *heap, const char *command,
				  const struct live_options *options,
				  struct workload_options *launch,
				  struct instrument *instruments[2])
{
	enum program_kind kind = command ? program_kind_of(command) : PROGRAM_IS_STATIC;

	heap->instrument = (struct instrument){ .add_events = add_event, .start = own_up };
	instruments[0] = &heap->instrument;
	if (kind == PROGRAM_IS_32_BIT)
		return error_hint(error_new(ERROR_UNSUPPORTED,
					    "the heap of a 32-bit program cannot be observed"),
				  PAGE_FAULT_ADVICE);
	if (kind != PROGRAM_TAKES_LIBRARY) {
		struct error *err = probing_init(&heap->probing, &heap->scribe, heap->distance,
						 command, options);

		instruments[1] = &heap->probing.instrument;
		if (!err || kind == PROGRAM_IS_STATIC)
			return err ? explain_refusal(err, command) : NULL;
		notice_error(options->notices, NOTICE_VERBOSE, err);
		probing_deinit(&heap->probing);
		heap->unprobed = command;
	}
	instruments[1] = &heap->preloading.instrument;
	launch->environment = heap->preloading.environment;
	return preloading_init(&heap->preloading, &heap->scribe, heap->distance);
}

void heap_recording_deinit(struct heap_recording *heap)
{
	preloading_deinit(&heap->preloading);
	probing_deinit(&heap->probing);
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
