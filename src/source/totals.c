#include "source/totals.h"

#include <inttypes.h>
#include <stdio.h>

#include "process/chain.h"

#define NOTEWORTHY_CUT_PERCENT 1
#define NEARLY_WHOLE_COPY (48 << 10)

struct error *totals_add_unwanted(struct totals *totals, size_t event, struct unwanted more)
{
	if (unlikely(event >= totals->unwanted.count))
		TRY(vec_resize(&totals->unwanted, event + 1));
	totals->unwanted.items[event].samples += more.samples;
	totals->unwanted.items[event].weight += more.weight;
	return NULL;
}

struct error *totals_add(struct totals *sum, const struct totals *part)
{
	for (size_t i = 0; i < part->unwanted.count; i++)
		TRY(totals_add_unwanted(sum, i, part->unwanted.items[i]));
	sum->samples += part->samples;
	sum->stacks += part->stacks;
	sum->truncated += part->truncated;
	sum->beyond_copy += part->beyond_copy;
	sum->longest_copy = max(sum->longest_copy, part->longest_copy);
	sum->throttles += part->throttles;
	sum->malformed += part->malformed;
	sum->lost_in_rings += part->lost_in_rings;
	sum->lost_in_closing += part->lost_in_closing;
	sum->lost_by_cpus += part->lost_by_cpus;
	sum->lost_elsewhere += part->lost_elsewhere;
	return NULL;
}

void totals_deinit(struct totals *totals)
{
	vec_deinit(&totals->unwanted);
	*totals = (struct totals){};
}

static const char *deep_stacks_remedy(const struct totals *totals)
{
	if (totals->has_small_rings)
		return " in rings this small; all 64 KB need 1 MB for each CPU: raise 'ulimit -l' or "
		       "kernel.perf_event_mlock_kb, and any -m";
	if (totals->longest_copy < NEARLY_WHOLE_COPY)
		return "; record with sonde's default stacks, or --call-graph dwarf,65528";
	return "; the kernel copies no more, but for root it walks native code to any depth, and --call-graph fp follows frame pointers";
}

static void explain_cut_stacks(const struct totals *totals, struct notices *notices)
{
	double percent = 100.0 * totals->truncated / totals->stacks;
	char cause[256] =
		"they are deeper than what was recorded, or pass through code whose file is "
		"missing or that has neither CFI nor frame pointers";
	if (2 * totals->beyond_copy > totals->truncated)
		snprintf(cause, sizeof(cause),
			 "most are deeper than the copy of the stack, which is %" PRIu32 " KB%s",
			 (totals->longest_copy + 512) >> 10, deep_stacks_remedy(totals));
	notice_at(notices, percent >= NOTEWORTHY_CUT_PERCENT ? NOTICE_WARNING : NOTICE_VERBOSE,
		  "%" PRIu64 " of %" PRIu64 " stacks (%.1f%%) end in " TRUNCATED_NAME ": %s",
		  totals->truncated, totals->stacks, percent, cause);
}

void totals_explain(const struct totals *totals, struct notices *notices)
{
	uint64_t lost = totals_lost(totals) - totals->lost_elsewhere;

	if (lost)
		notice(notices,
		       "%" PRIu64 " samples or other records were lost while recording: lower the "
		       "rate (-F) or enlarge the rings (-m)",
		       lost);
	if (totals->throttles)
		notice(notices,
		       "the kernel throttled sampling %" PRIu64
		       " times, so busy moments count for too "
		       "little: lower the rate (-F) or raise kernel.perf_event_max_sample_rate",
		       totals->throttles);
	if (totals->truncated)
		explain_cut_stacks(totals, notices);
	if (totals->malformed)
		notice(notices,
		       "skipped %" PRIu64 " records that are malformed or of no known event",
		       totals->malformed);
}
