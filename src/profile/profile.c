#include "profile/profile.h"

#include "base/map.h"

const char *weight_unit_name(enum weight_unit unit)
{
	static const char *const names[] = {
		[UNIT_EVENTS] = "events",
		[UNIT_NANOSECONDS] = "nanoseconds",
		[UNIT_SAMPLES] = "samples",
	};
	return names[unit];
}

void profile_deinit(struct profile *profile)
{
	vec_deinit(&profile->events);
	vec_deinit(&profile->threads);
	vec_deinit(&profile->modules);
	vec_deinit(&profile->frames);
	vec_deinit(&profile->functions);
	vec_deinit(&profile->stacks);
	vec_deinit(&profile->tallies);
	interner_deinit(&profile->strings);
	interner_deinit(&profile->recorded_stacks);
	interner_deinit(&profile->field_values);
	index_deinit(&profile->thread_index);
	index_deinit(&profile->module_index);
	index_deinit(&profile->frame_index);
	index_deinit(&profile->function_index);
	index_deinit(&profile->tally_index);
	arena_deinit(&profile->arena);
	*profile = (struct profile){};
}

static int compare_offsets(const void *left, const void *right)
{
	const struct address_weight *a = left, *b = right;
	return compare(a->offset, b->offset);
}

struct error *profile_addresses(const struct profile *profile, uint32_t event, uint32_t function,
				const struct profile_filter *filter,
				struct address_weights *weights)
{
	SCOPED(map) struct map positions = {};
	uint32_t module = profile->functions.items[function].module;

	weights->count = 0;
	vec_for_each(tally, &profile->tallies) {
		const struct profile_frame *leaf = &profile->frames.items[tally->leaf];
		if (tally->event != event || leaf->function != function || leaf->module != module ||
		    !profile_filter_keeps(filter, profile, tally))
			continue;
		struct map_entry *position = map_ensure(&positions, leaf->offset);
		if (!position)
			return error_no_memory();
		if (!position->value) {
			TRY(vec_push(weights, (struct address_weight){ .offset = leaf->offset }));
			position->value = weights->count;
		}
		weight_add(&weights->items[position->value - 1].weight, tally->weight);
	}
	vec_sort(weights, compare_offsets);
	return NULL;
}
