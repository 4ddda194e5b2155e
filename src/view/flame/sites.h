// Gives the frames of hot functions their lines, and samples their spots.
//
// Lines make more stacks distinct, and finding them reads debug information. So only a function
// that has a thousandth of an event gets them; time on and off the CPU are judged apart.
#pragma once

#include "base/containers/map.h"
#include "view/flame/flame.h"

/** A zeroed one is empty. */
struct flame_sites {
	struct u32_vec of_frames; // The site of each frame of the profile.

	// Private.
	struct flame *flame;
	const struct profile *profile;
	const struct u32_vec *functions;
	VEC(struct function_heat) heats; // By the flame's function; none if no lines are wanted.
	struct interner lines;
	struct map spots;
};

/** @functions has the flame's id for each of @profile's. All three are borrowed. */
MUST_CHECK struct error *flame_sites_init(struct flame_sites *sites, struct flame *flame,
					  const struct profile *profile,
					  const struct u32_vec *functions, bool with_lines);
MUST_CHECK struct error *flame_sites_spot(struct flame_sites *sites,
					  const struct profile_tally *tally, uint32_t *spot);
void flame_sites_deinit(struct flame_sites *sites);
