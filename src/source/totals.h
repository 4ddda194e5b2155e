// How far the samples of a source can be trusted.
#pragma once

#include "base/containers/vec.h"
#include "base/notice.h"

/** Of the observations of one event that a filter kept out: see SAMPLE_UNWANTED. */
struct unwanted {
	uint64_t samples, weight;
};

struct totals {
	VEC(struct unwanted) unwanted; // By event; may be shorter than the source's list.
	uint64_t samples;
	uint64_t stacks;       // Of those, how many have a user stack,
	uint64_t truncated;    // and how many of these end in TRUNCATED_ADDRESS,
	uint64_t beyond_copy;  // because they are deeper than what the kernel copied.
	uint32_t longest_copy; // In bytes, of those.
	bool has_small_rings;  // They are what limits the copy.
	uint64_t throttles;
	uint64_t malformed;
	// The parts of totals_lost().
	uint64_t lost_in_rings;	  // By LOST records.
	uint64_t lost_in_closing; // The same losses, as a recorder sums them up at its end.
	uint64_t lost_by_cpus;	  // Samples that the hardware could not tell apart.
	uint64_t lost_elsewhere;  // As a stage has found, which also explains them.
};

/** The one count of samples and other records that were lost. */
static inline uint64_t totals_lost(const struct totals *totals)
{
	return max(totals->lost_in_rings, totals->lost_in_closing) + totals->lost_by_cpus +
	       totals->lost_elsewhere;
}

MUST_CHECK struct error *totals_add_unwanted(struct totals *totals, size_t event,
					     struct unwanted more);
MUST_CHECK struct error *totals_add(struct totals *sum, const struct totals *part);
/** Leaves them zeroed. */
void totals_deinit(struct totals *totals);
/** Tell of lost and throttled samples and of cut stacks, each with its remedy. */
void totals_explain(const struct totals *totals, struct notices *notices);
