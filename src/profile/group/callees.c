#include "profile/group/callees.h"

struct error *profile_ignore_callees(struct profile *profile, const regex_t *pattern)
{
	const struct profile_frame *frames = profile->frames.items;
	SCOPED(vec) VEC(bool) matches = {};
	SCOPED(vec) struct u32_vec new_leaves = {};

	vec_for_each(function, &profile->functions)
		TRY(vec_push(&matches,
			     function->resolved && !regexec(pattern, function->name, 0, NULL, 0)));
	vec_for_each(stack, &profile->stacks) {
		uint32_t cut = stack->depth - 1;
		while (cut && !matches.items[frames[stack->frames[cut]].function])
			cut--;
		*stack = (struct profile_stack){ stack->frames + cut, stack->depth - cut };
		const uint32_t *leaf = stack->frames;
		while (frames[*leaf].inlined)
			leaf++;
		TRY(vec_push(&new_leaves, cut ? *leaf : PROFILE_NONE));
	}
	vec_for_each(tally, &profile->tallies)
		if (tally->stack < new_leaves.count &&
		    new_leaves.items[tally->stack] != PROFILE_NONE)
			tally->leaf = new_leaves.items[tally->stack];
	return NULL;
}
