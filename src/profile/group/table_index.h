// How a table finds the row of a frame. Private to src/profile.
//
// A row is a pair: the values of the keys that belong to a sample (its context), and of those that
// belong to a frame (its place). Places are worked out once for each frame and contexts once for
// each tally, so that going up a stack costs a few array look-ups a frame.
#pragma once

#include "base/containers/map.h"
#include "profile/group/table.h"

#define HIDDEN_PLACE (PROFILE_NONE - 1) // That of a frame which gets no row.

struct row_slot {
	uint32_t context, row;		   // The pair last looked up.
	uint32_t first_context, first_row; // Most places have no other.
};

struct row_state {
	uint32_t place;
	uint32_t last_tally; // So that recursion counts once.
	uint32_t first_own;  // Of the tallies whose leaf is the row's, linked by .next_own.
	// Gathered here, where the row is met anyway, and added to its weights at the end of a
	// column.
	uint32_t depth;
	struct weight sampled_children;
};

struct table_index {
	uint32_t *place_of_frame;
	uint32_t *context_of_tally; // PROFILE_NONE for a tally that is left out.
	uint32_t *next_own;	    // By tally; PROFILE_NONE ends a list.
	VEC(struct row_slot) places;
	VEC(struct row_state) rows; // By row id.
	struct map row_of_pair;	    // Ids plus one, of all but the first row of each place.
	struct trie *tries;	    // A list of those made so far.

	struct interner place_values, context_values;
	uint32_t last_place, last_context; // Neighbours tend to have the same.
	uint32_t *last_thread;
	struct map memos[SORT_KEYS_MAX];
	struct text scratch;
};

static inline uint64_t pair_of(uint32_t context, uint32_t place)
{
	return (uint64_t)context << 32 | place;
}

/** The id of a row that exists. */
static inline uint32_t table_index_row(struct table_index *index, uint32_t context, uint32_t place)
{
	struct row_slot *last = &index->places.items[place];

	if (unlikely(last->context != context)) {
		last->context = context;
		last->row = context == last->first_context ?
				    last->first_row :
				    map_find(&index->row_of_pair, pair_of(context, place))->value -
					    1;
	}
	return last->row;
}
