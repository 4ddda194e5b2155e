// The definitions of metrics, read from perf's JSON format.
#pragma once

#include "base/containers/intern.h"

struct metric_definition {
	const char *name, *expression;
	const char *groups;			    // Separated by semicolons.
	const char *description, *long_description; // Like the other strings, "" if absent.
	const char *pmu;			    // The kind of core that it is for.
	const char *unit;
	double scale;
	bool ungrouped; // Its events cannot be scheduled together.
	bool built_in, replaced;
	size_t same_name; // The previous definition with its name, plus one; or 0.
};

/** A zeroed catalog is empty. */
struct metric_catalog {
	VEC_MEMBERS(struct metric_definition);
	struct interner names; // In lower case.
	struct u64_vec latest; // By name: its last definition, plus one.
	struct arena arena;
};

void metric_catalog_deinit(struct metric_catalog *catalog);
DEFINE_SCOPED_VALUE(metric_catalog);

/** sonde's own metrics, and then those of the files @paths, which replace any of the same name. */
MUST_CHECK struct error *metric_catalog_load(struct metric_catalog *catalog,
					     const struct string_vec *paths);
MUST_CHECK struct error *metric_catalog_add_json(struct metric_catalog *catalog, const char *json,
						 size_t size);

/** In any letter case; the one for the kind of core @pmu if there is one. NULL if unknown. */
const struct metric_definition *metric_catalog_find(const struct metric_catalog *catalog,
						    const char *name, const char *pmu);
bool metric_is_in_group(const struct metric_definition *metric, const char *group);
/** Append the names of all groups, sorted, with their strings in @arena. */
MUST_CHECK struct error *metric_catalog_groups(const struct metric_catalog *catalog,
					       struct arena *arena, struct string_vec *groups);
