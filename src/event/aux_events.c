#include "event/aux_events.h"

#include <stdio.h>

static void set_term(const struct pmu *pmu, const char *name, uint64_t value,
		     struct perf_event_attr *attr)
{
	struct pmu_format format = pmu_format_or_none(pmu, name);

	if (format.mask)
		pmu_format_set(&format, value, attr);
}

/** 3, or the nearest below it that the capability at @path has a bit for. */
static uint64_t usual_period(const struct pmu *pmu, const char *path)
{
	return 63 - __builtin_clzll((pmu_number(pmu, path, 16, 0) & 0xf) | 1);
}

// As perf-intel-pt(1) gives them.
static void set_pt_defaults(const struct pmu *pmu, struct perf_event_attr *attr)
{
	set_term(pmu, "tsc", 1, attr);
	set_term(pmu, "pt", 1, attr);
	set_term(pmu, "branch", 1, attr);
	if (!pmu_number(pmu, "caps/mtc", 10, 0))
		return;
	set_term(pmu, "mtc", 1, attr);
	set_term(pmu, "mtc_period", usual_period(pmu, "caps/mtc_periods"), attr);
	if (pmu_number(pmu, "caps/psb_cyc", 10, 0))
		set_term(pmu, "psb_period", usual_period(pmu, "caps/psb_periods"), attr);
}

void aux_set_defaults(const struct pmu *pmu, struct perf_event_attr *attr)
{
	// A CPU's trace mixes its threads, and only times and contexts tell them apart.
	if (pmu->aux == AUX_INTEL_PT) {
		set_pt_defaults(pmu, attr);
	} else if (pmu->aux == AUX_ARM_SPE) {
		set_term(pmu, "ts_enable", 1, attr);
	} else if (pmu->aux == AUX_CORESIGHT) {
		set_term(pmu, "timestamp", 1, attr);
		set_term(pmu, "contextid", 1, attr);
	}
}

struct error *aux_set_sink(const struct pmu *pmu, const char *name, struct perf_event_attr *attr)
{
	char path[128];

	snprintf(path, sizeof(path), "sinks/%s", name);
	uint64_t id = pmu_number(pmu, path, 16, 0);
	if (!id)
		return error_hint(error_new(ERROR_USAGE, "there is no sink called '%s'", name),
				  "%s/sinks lists them", pmu->path);
	set_term(pmu, "sinkid", id, attr);
	return NULL;
}

struct error *aux_missing(enum aux_kind kind)
{
	static const char *const names[] = {
		[AUX_INTEL_PT] = "Intel Processor Trace (intel_pt)",
		[AUX_CORESIGHT] = "CoreSight trace unit (cs_etm)",
		[AUX_ARM_SPE] = "Arm Statistical Profiling Extension (arm_spe)",
	};
	return error_new(ERROR_NOT_FOUND,
			 "this machine has no %s, or its kernel or hypervisor does not offer it",
			 names[kind]);
}
