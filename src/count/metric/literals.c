#include "count/metric/literals.h"

#include <fcntl.h>
#include <strings.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/containers/map.h"
#include "base/file.h"
#include "capture/snapshot/host.h"
#include "capture/target/target.h"
#include "event/pmu.h"

enum topology_level { PACKAGES, DIES, CORES, CPUS };

static struct error *count_online(enum topology_level level, double *value)
{
	SCOPED(vec) struct int_vec cpus = {};
	SCOPED(map) struct map distinct = {};
	TRY(list_online_cpus(&cpus));
	vec_for_each(cpu, &cpus) {
		struct recorded_cpu at = host_cpu_place(*cpu);
		const uint16_t path[] = { at.socket, at.die, at.core, *cpu };
		uint64_t key = 0;
		for (enum topology_level step = PACKAGES; step <= level; step++)
			key = key << 16 | path[step];
		TRY(map_set(&distinct, key + 1, 1));
	}
	*value = distinct.count;
	return NULL;
}

static struct error *tsc_frequency(double *hertz)
{
#if defined(__x86_64__)
	enum { TSC_LEAF = 0x15, FREQUENCY_LEAF = 0x16 };
	unsigned a, b, c, d;
	if (__get_cpuid(TSC_LEAF, &a, &b, &c, &d) && a && b && c) {
		*hertz = (double)c * b / a;
		return NULL;
	}
	if (__get_cpuid(FREQUENCY_LEAF, &a, &b, &c, &d) && a) {
		*hertz = a * 1e6;
		return NULL;
	}
#endif
	return error_new(ERROR_UNSUPPORTED, "this CPU does not tell #system_tsc_freq");
}

static struct error *pipeline_slots(double *value)
{
	SCOPED(pmu_set) struct pmu_set *pmus = NULL;
	TRY(pmu_set_create(NULL, &pmus));
	vec_for_each(pmu, pmus) {
		int64_t slots;
		const char *path = arena_printf(&pmus->arena, "%s/caps/slots", pmu->path);
		if (path && file_read_number(AT_FDCWD, path, &slots) && slots) {
			*value = slots;
			return NULL;
		}
	}
	return error_new(ERROR_UNSUPPORTED, "this CPU does not tell #slots");
}

struct error *machine_literal(const char *name, bool cpu_wide, double *value)
{
	static const char *const levels[] = { "num_packages", "num_dies", "num_cores",
					      "num_cpus_online" };
	for (enum topology_level level = PACKAGES; level <= CPUS; level++)
		if (!strcasecmp(name, levels[level]))
			return count_online(level, value);
	if (!strcasecmp(name, "system_tsc_freq"))
		return tsc_frequency(value);
	if (!strcasecmp(name, "slots"))
		return pipeline_slots(value);

	int64_t smt_on = 0;
	file_read_number(AT_FDCWD, "/sys/devices/system/cpu/smt/active", &smt_on);
	const struct {
		const char *name;
		double value;
	} facts[] = {
		{ "smt_on", smt_on },
		{ "cpu_wide", cpu_wide },
		{ "core_wide", cpu_wide || !smt_on },
		{ "num_cpus", sysconf(_SC_NPROCESSORS_CONF) },
		{ "has_pmem", !access("/sys/firmware/acpi/tables/NFIT", F_OK) },
	};
	for (size_t at = 0; at < ARRAY_SIZE(facts); at++) {
		if (!strcasecmp(name, facts[at].name)) {
			*value = facts[at].value;
			return NULL;
		}
	}
	return error_new(ERROR_UNSUPPORTED, "unknown literal #%s", name);
}
