#include "source/live/aux_setup.h"

#include "capture/ring/ring.h"

enum { USUAL_AREA = 4 << 20, USUAL_SPE_INTERVAL = 4096 };

const struct event *aux_event_of(const struct event_list *events)
{
	vec_for_each(event, events)
		if (event->aux)
			return event;
	return NULL;
}

struct error *aux_find_events(struct event_list *events)
{
	struct pmu_set *pmus;

	vec_for_each(event, events) {
		if (event->pmu || event->attr.type < PERF_TYPE_MAX)
			continue;
		TRY(event_list_pmus(events, &pmus));
		const struct pmu *pmu = pmu_by_type(pmus, event->attr.type);
		event->aux = pmu ? pmu->aux : AUX_NONE;
	}
	return NULL;
}

/** Half of what the user may lock is left for the rings of records. */
static void choose_size(struct aux_options *aux)
{
	size_t least = 2 * (size_t)getpagesize();
	uint64_t share = ring_allowance() / 2 / sysconf(_SC_NPROCESSORS_ONLN);

	if (!aux->size) {
		for (aux->size = USUAL_AREA; aux->size > least && aux->size > share;)
			aux->size /= 2;
		while (aux->size < aux->snapshot_size)
			aux->size *= 2;
	}
	aux->size = max(aux->size, least);
}

static struct error *check_choices(const struct live_options *options, const struct event *first)
{
	const char *name = first->name;

	vec_for_each(event, options->events) {
		if (event->aux && event->attr.type != first->attr.type)
			return error_new(ERROR_USAGE, "%s and %s cannot share one AUX area", name,
					 event->name);
		if (event->terms.overwrite == TERM_ON || options->sampling.overwrite)
			return error_hint(error_new(ERROR_USAGE,
						    "the records beside %s cannot be overwritten",
						    name),
					  "-S keeps only the end of the trace");
		if (event->aux && event->terms.frequency)
			return error_new(ERROR_USAGE, "%s has no frequency", event->name);
	}
	if (options->sampling.has_clock)
		return error_new(ERROR_USAGE,
				 "the times of %s fit only the kernel's own clock, not -k", name);
	if (options->has_chosen_runtimes && options->runtimes == RUNTIMES_ON)
		return error_new(ERROR_USAGE,
				 "the frames of managed languages cannot be had beside %s", name);
	if (options->aux.snapshot_size > options->aux.size)
		return error_new(ERROR_USAGE, "a snapshot cannot be larger than the AUX area");
	return NULL;
}

static struct error *configure_event(const struct live_options *options, struct event *event)
{
	struct pmu_set *pmus;

	TRY(event_list_pmus(options->events, &pmus));
	if (event->aux == AUX_ARM_SPE && !event->terms.period)
		event->terms.period = options->sampling.period ?:
					      pmu_number(pmu_by_type(pmus, event->attr.type),
							 "caps/min_interval", 10,
							 USUAL_SPE_INTERVAL);
	event->terms.period = event->terms.period ?: 1;
	event->terms.call_graph = "none";
	event->terms.no_branches = true;
	if (!options->aux.snapshots)
		event->attr.aux_watermark = options->aux.size / 4;
	return NULL;
}

struct error *aux_setup(struct live_options *options)
{
	struct sampling_options *sampling = &options->sampling;

	const struct event *first = aux_event_of(options->events);
	if (!first && (options->aux.size || options->aux.snapshots))
		return error_new(
			ERROR_USAGE,
			"%s is for an event that writes a trace: intel_pt//, arm_spe// or cs_etm//",
			options->aux.snapshots ? "--snapshot" : "the size of an AUX area");
	if (!first)
		return NULL;
	choose_size(&options->aux);
	TRY(check_choices(options, first));
	vec_for_each(event, options->events)
		if (event->aux)
			TRY(configure_event(options, event));

	sampling->has_kernels_clock = sampling->switch_events = true;
	sampling->sample_type |= PERF_SAMPLE_CPU;
	// What completes stacks while recording goes by the monotonic clock.
	if (sampling->stacks.mode == STACKS_AUTO)
		sampling->stacks.mode = STACKS_FP;
	options->runtimes = RUNTIMES_OFF;
	return NULL;
}
