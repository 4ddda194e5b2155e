// The kernel's performance monitoring units, as sysfs describes them.
#pragma once

#include <linux/perf_event.h>

#include "base/containers/arena.h"
#include "base/containers/vec.h"

/** The PMUs that write a stream of bytes to an AUX area, in place of samples. */
enum aux_kind { AUX_NONE, AUX_INTEL_PT, AUX_CORESIGHT, AUX_ARM_SPE };

/** @name is that of a PMU, or of an event that starts with one's. */
enum aux_kind aux_kind_of(const char *name);

struct pmu {
	const char *name, *path;
	uint32_t type;
	const char *cpus; // Where its events can be opened, or NULL for anywhere.
	bool core;	  // It counts what a CPU core does.
	bool hybrid;	  // It is the core PMU of one of several kinds of core.
	bool uncore;
	enum aux_kind aux;
};

struct pmu_set {
	VEC_MEMBERS(struct pmu);
	struct arena arena;
};

/** @directory is NULL for that of $SYSFS_PATH or /sys. One that does not exist has no PMUs. */
MUST_CHECK struct error *pmu_set_create(const char *directory, struct pmu_set **ret);
void pmu_set_destroy(struct pmu_set *set);
DEFINE_SCOPED(pmu_set);

const struct pmu *pmu_by_name(const struct pmu_set *set, const char *name);
const struct pmu *pmu_by_type(const struct pmu_set *set, uint32_t type);
/** By glob, or by the name without "uncore_" and the number of the instance. */
bool pmu_matches(const struct pmu *pmu, const char *pattern);

/** The number in the PMU's file @path, such as "caps/mtc", read in @base; or @otherwise. */
uint64_t pmu_number(const struct pmu *pmu, const char *path, int base, uint64_t otherwise);

/** The bits of the attr that a term such as umask fills. */
struct pmu_format {
	unsigned word; // config, config1 or config2.
	uint64_t mask;
};

/** The sorted names of its format terms, with their strings in @arena. */
MUST_CHECK struct error *pmu_format_names(const struct pmu *pmu, struct arena *arena,
					  struct string_vec *names);
/** ERROR_NOT_FOUND if there is no such term. */
MUST_CHECK struct error *pmu_format_find(const struct pmu *pmu, const char *name,
					 struct pmu_format *format);
/** The same, with a mask of 0 for a term that it lacks. */
struct pmu_format pmu_format_or_none(const struct pmu *pmu, const char *name);
uint64_t pmu_format_maximum(const struct pmu_format *format);
void pmu_format_set(const struct pmu_format *format, uint64_t value, struct perf_event_attr *attr);

/** An event that the kernel has named. */
struct pmu_alias {
	const char *terms; // NULL if there is no such alias.
	const char *unit;
	double scale;
	bool per_package, snapshot;
};

MUST_CHECK struct error *pmu_alias_names(const struct pmu *pmu, struct arena *arena,
					 struct string_vec *names);
/** One of those names. The strings go in @arena. */
MUST_CHECK struct error *pmu_alias_read(const struct pmu *pmu, const char *name,
					struct arena *arena, struct pmu_alias *alias);
/** The same for a name in any letter case, which need not exist. */
MUST_CHECK struct error *pmu_alias_find(const struct pmu *pmu, const char *name,
					struct arena *arena, struct pmu_alias *alias);

/** Append the name and then the value of each of its capabilities, with the strings in @arena. */
MUST_CHECK struct error *pmu_capabilities(const struct pmu *pmu, struct arena *arena,
					  struct string_vec *pairs);
