// Which samples the user asked for. Lists left empty pass everything.
#pragma once

#include "base/containers/map.h"
#include "source/consumer.h"

enum cpu_states { ON_AND_OFF_CPU, ONLY_ON_CPU, ONLY_OFF_CPU };

/** As typed. */
struct filter_options {
	struct string_vec comms, dsos, symbols; // An item may be file://PATH, with one name a line.
	struct string_vec through;		// Likewise: functions anywhere in the stack.
	struct string_vec pids, tids;
	const char *cpus; // "0,2-4"
	const char *time; // "START,STOP" in seconds, "10%/2" or "0%-10%"; several may be listed.
	enum cpu_states states;
};

bool filter_options_select_all(const struct filter_options *options);

/** Then a function's samples lack those of its callees, so that no total for it is true. */
static inline bool filter_options_choose_by_leaf(const struct filter_options *options)
{
	return options->symbols.count;
}

struct filter;
struct time_ranges;

/** *@ret is NULL if @options select everything. @header gives the times that percentages mean. */
MUST_CHECK struct error *filter_create(const struct filter_options *options,
				       const struct header *header, struct filter **ret);
/** Accepts NULL. */
void filter_destroy(struct filter *filter);
DEFINE_SCOPED(filter);

/** The chosen times, or NULL for all. Accepts NULL. Borrowed. */
const struct time_ranges *filter_times(const struct filter *filter);

/** Whether filter_judge() looks at an observation's chain. Accepts NULL. */
bool filter_needs_chains(const struct filter *filter);

/** A thread's memory of which addresses pass the lists of functions. A zeroed one is empty. */
struct filter_cache {
	struct map verdicts, verdicts_in_stacks;
};
void filter_cache_deinit(struct filter_cache *cache);

enum verdict {
	SAMPLE_PASSES,
	SAMPLE_OUT_OF_RANGE, // By time, CPU or state: it counts for nothing.
	SAMPLE_UNWANTED,     // By the other lists: it counts towards `--percentage absolute`.
};

/** Any thread may call it, with a cache of its own. */
enum verdict filter_judge(const struct filter *filter, struct filter_cache *cache,
			  const struct observation *seen);
/** How much of the weight of @seen falls within the chosen times. */
uint64_t filter_weigh(const struct filter *filter, const struct observation *seen);
/** Give @consumer those parts of an interval, each as an observation of its own. */
MUST_CHECK struct error *filter_cut(const struct filter *filter, const struct observation *seen,
				    struct consumer *consumer);
