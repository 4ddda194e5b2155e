// The times of a flame's tallies. They are rounded to ticks, a power of ten of nanoseconds each,
// as finely as a page can bear. A wait that outlasts its tick stays exact, so the page can cut it.
#pragma once

#include "view/flame/flame.h"

/** Set the start, and the length and number of ticks, if there is to be a timeline. */
void flame_plan_ticks(struct flame *flame);
/** Give @made the time of @tally. */
void flame_set_time(const struct flame *flame, const struct profile_tally *tally,
		    struct flame_tally *made);
/** Sort the tallies and join equal ones. While they are too many, lengthen the ticks. */
MUST_CHECK struct error *flame_join_tallies(struct flame *flame);
