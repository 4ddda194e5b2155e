// `report --summary`: where a run's time went, how far that can be trusted, and what to run next.
#pragma once

#include "base/text.h"
#include "profile/profile.h"
#include "source/totals.h"
#include "source/wait.h"

/** The parts of the whole: each reason to wait, and for WAIT_RUNNING these two. */
enum { PART_USER = WAIT_RUNNING, PART_KERNEL = WAIT_REASONS, SUMMARY_PARTS };
enum { SUMMARY_FRAMES = 4, SUMMARY_STACKS = 5 };

/** What the weights are of. */
enum summary_basis {
	BASIS_PATH,    // The time on the critical path.
	BASIS_THREADS, // The lifetimes of all threads, or the calls that were kept.
	BASIS_CPU,     // Time on the CPU, or cycles.
	BASIS_EVENT,
};

/** What is known of the run beside its profile. */
struct run_facts {
	struct string_vec paths; // Of the recordings, as typed; none for the default one.
	uint64_t elapsed_ns;	 // 0 if unknown.
	uint64_t frequency;	 // Of the samples, or 0.
	struct totals totals;	 // Only its counts.
	struct exit_mark exit;
	uint64_t unknown_on_path_ns;
	bool is_of_calls; // It was recorded with --inside.
};

/** The stacks that agree in their part, their object and their innermost functions. */
struct summary_stack {
	uint32_t part;
	uint32_t depth;
	const char *on, *waker;		    // Either may be NULL.
	uint32_t functions[SUMMARY_FRAMES]; // Innermost first.
	uint64_t weight;
	bool has_callees; // The weight is also that of what the innermost has called.
};

DEFINE_VEC(summary_stacks, struct summary_stack);

struct summary_step {
	const char *command, *why;
};

/** Set the members before the gap, and zero the rest. It borrows the profiles. */
struct summary {
	struct run_facts facts;
	const struct profile *whole;
	const struct profile *path; // NULL unless the summary is to be of this.
	const char *event_name;

	const struct profile *profile; // The one that is summed up.
	const struct profile_event *event;
	enum summary_basis basis;
	uint64_t total, parts[SUMMARY_PARTS];
	struct weight running; // In the whole.
	uint64_t samples;      // That the running parts rest on.
	uint64_t unnamed;      // The weight in code that has no names.
	size_t threads;
	bool has_wakers;
	struct summary_stacks busy, waiting; // The heaviest first.
	VEC(struct summary_step) steps;
	struct arena arena;
};

MUST_CHECK struct error *summary_make(struct summary *summary);
void summary_deinit(struct summary *summary);
DEFINE_SCOPED_VALUE(summary);

/** For summary_make(), once all else is there. */
MUST_CHECK struct error *summary_advise(struct summary *summary);

const char *summary_part_name(unsigned part);
/** How many points a share may be off by chance, 19 times in 20. */
double summary_margin(const struct summary *summary);

static inline bool summary_may_have_idlers(const struct summary *summary)
{
	return summary->basis == BASIS_THREADS && !summary->facts.is_of_calls;
}

/** No line of it is longer than @width, but for the commands. */
MUST_CHECK struct error *summary_print(const struct summary *summary, int width, struct text *out);
void summary_print_json(const struct summary *summary, struct text *out);
