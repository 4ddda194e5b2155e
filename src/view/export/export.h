// A profile in the formats of other tools. docs/export.md describes what each holds.
#pragma once

#include "base/text.h"
#include "perfdata/header.h"
#include "profile/profile.h"

struct export
{
	const struct profile *profile; // Named.
	uint32_t event;
	uint32_t allocated, in_use;  // If it counts blocks: the events of pprof's columns.
	bool by_samples;	     // Weigh each sample 1, not by its period.
	const struct header *header; // Of the first recording.
	struct text *out;
};

MUST_CHECK struct error *export_folded(const struct export *export);
/** Shows lines if the profile has them. */
MUST_CHECK struct error *export_pprof(const struct export *export);
// These two need a profile that keeps FIELD_TIME.
MUST_CHECK struct error *export_speedscope(const struct export *export);
MUST_CHECK struct error *export_firefox(const struct export *export);

static inline uint64_t export_weight(const struct export *export, const struct profile_tally *tally)
{
	return export->by_samples ? tally->weight.samples : tally->weight.period;
}

static inline enum weight_unit export_unit(const struct export *export)
{
	return export->by_samples ? UNIT_SAMPLES :
				    export->profile->events.items[export->event].unit;
}

DEFINE_VEC(tally_vec, const struct profile_tally *);

/** The tallies of one thread, in the order of time. */
struct timeline {
	const struct profile_thread *thread; // With its last name.
	const struct profile_tally *const *tallies;
	size_t count;
};
DEFINE_VEC(timeline_vec, struct timeline);

/** Append a timeline for each thread. They borrow @tallies, which is filled too. */
MUST_CHECK struct error *export_timelines(const struct export *export, struct tally_vec *tallies,
					  struct timeline_vec *timelines);

/** The function's name; or without a symbol, as stackcollapse-perf.pl has it, "[libfoo.so]". */
void export_function_name(struct text *out, const struct profile *profile,
			  const struct profile_function *function);
/** The same as a JSON string. */
void export_function_json(struct text *out, const struct profile *profile,
			  const struct profile_function *function);
