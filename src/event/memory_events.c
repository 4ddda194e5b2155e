#include "event/memory_events.h"

enum { USUAL_LEAST_LATENCY = 30 };

static bool has_event(const struct pmu *pmu, const char *name)
{
	SCOPED(arena) struct arena arena = {};
	struct pmu_alias alias;
	SCOPED(error) struct error *err = pmu_alias_find(pmu, name, &arena, &alias);

	return !err && alias.terms;
}

static bool has_term(const struct pmu *pmu, const char *name)
{
	return pmu_format_or_none(pmu, name).mask;
}

static void start_event(struct text *events)
{
	text_add(events, events->length ? "," : "");
}

/** Intel's PEBS, on each kind of core, and POWER's marked instructions. */
static void add_core(const struct pmu *pmu, const struct memory_choice *choice, struct text *events)
{
	if (choice->loads && has_event(pmu, "mem-loads")) {
		// From Sapphire Rapids on, a load's source is right only behind this event.
		bool is_led = has_event(pmu, "mem-loads-aux");

		start_event(events);
		if (is_led)
			text_printf(events, "{%s/mem-loads-aux/,", pmu->name);
		text_printf(events, "%s/mem-loads", pmu->name);
		if (has_term(pmu, "ldlat"))
			text_printf(events, ",ldlat=%u", choice->least_latency);
		text_add(events, is_led ? "/}:P" : "/P");
	}
	if (choice->stores && has_event(pmu, "mem-stores")) {
		start_event(events);
		text_printf(events, "%s/mem-stores/P", pmu->name);
	}
}

/** AMD's IBS samples operations of every kind. */
static struct error *add_ibs(const struct pmu *pmu, const struct memory_choice *choice,
			     struct text *events)
{
	bool filters = choice->one_level && has_term(pmu, "swfilt");

	if (choice->loads != choice->stores)
		return error_new(ERROR_UNSUPPORTED,
				 "AMD's IBS samples loads and stores only together");
	if (choice->has_least_latency && !has_term(pmu, "ldlat"))
		return error_new(ERROR_UNSUPPORTED,
				 "this CPU's IBS cannot choose loads by latency");
	if (choice->one_level && !filters)
		return error_hint(
			error_new(ERROR_UNSUPPORTED,
				  "this kernel's IBS cannot leave out the kernel or user space"),
			"record both, as root");
	text_printf(events, "%s/%s", pmu->name, filters ? "swfilt=1" : "");
	if (choice->has_least_latency)
		text_printf(events, "%sldlat=%u", filters ? "," : "", choice->least_latency);
	text_char(events, '/');
	return NULL;
}

static void add_spe(const struct pmu *pmu, const struct memory_choice *choice, struct text *events)
{
	text_printf(events, "%s/ts_enable=1,pa_enable=%d,load_filter=%d,store_filter=%d", pmu->name,
		    choice->physical, choice->loads, choice->stores);
	if (choice->loads)
		text_printf(events, ",min_latency=%u", choice->least_latency);
	text_char(events, '/');
}

struct error *memory_events(struct event_list *list, const struct memory_choice *given,
			    struct text *events)
{
	struct memory_choice choice = *given;
	struct pmu_set *pmus;

	if (!choice.loads && !choice.stores)
		choice.loads = choice.stores = true;
	if (!choice.has_least_latency)
		choice.least_latency = USUAL_LEAST_LATENCY;
	TRY(event_list_pmus(list, &pmus));
	vec_for_each(pmu, pmus)
		if (pmu->core)
			add_core(pmu, &choice, events);
	vec_for_each(pmu, pmus) {
		if (!events->length && !strcmp(pmu->name, "ibs_op"))
			TRY(add_ibs(pmu, &choice, events));
		if (!events->length && pmu->aux == AUX_ARM_SPE)
			add_spe(pmu, &choice, events);
	}
	if (events->length || events->errnum)
		return text_flush(events);
	return error_new(
		ERROR_UNSUPPORTED,
		"this machine cannot sample %s: that takes Intel's PEBS, AMD's IBS or Arm's "
		"SPE, which most virtual machines hide",
		!choice.stores ? "loads" :
		!choice.loads  ? "stores" :
				 "loads and stores");
}
