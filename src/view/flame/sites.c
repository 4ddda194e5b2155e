#include "view/flame/sites.h"

#include "base/containers/radix.h"
#include "binary/binary.h"

#define HOT_ONE_IN 1000

struct function_heat {
	bool has_lines, has_instructions;
	// While they are decided:
	uint32_t group, last_stack; // Both plus 1.
	uint64_t total, self;
};

/** The weight of one stack in one group: the time of an event on the CPU, or off it. */
struct stack_weight {
	uint32_t group;
	const struct profile_tally *example;
	uint64_t weight;
};
DEFINE_VEC(stack_weight_vec, struct stack_weight);

static uint32_t function_of(const struct flame_sites *sites, uint32_t frame)
{
	return sites->functions->items[sites->profile->frames.items[frame].function];
}

static struct error *weigh_stacks(const struct profile *profile, struct stack_weight_vec *stacks,
				  struct u64_vec *totals)
{
	SCOPED(map) struct map positions = {}; // One more than that of each.
	TRY(vec_resize(totals, 2 * profile->events.count));
	vec_for_each(tally, &profile->tallies) {
		uint32_t group = 2 * tally->event + tally->off_cpu;
		struct map_entry *position = map_ensure(&positions,
							(uint64_t)group << 32 | tally->stack);
		TRY(check_memory(position));
		if (!position->value) {
			TRY(vec_push(stacks, (struct stack_weight){ group, tally }));
			position->value = stacks->count;
		}
		stacks->items[position->value - 1].weight += tally->weight.period;
		totals->items[group] += tally->weight.period;
	}
	return vec_sort_by(stacks, group);
}

static struct function_heat *heat_in(struct flame_sites *sites, uint32_t frame, uint32_t group)
{
	struct function_heat *heat = &sites->heats.items[function_of(sites, frame)];
	if (heat->group != group + 1)
		*heat = (struct function_heat){ heat->has_lines, heat->has_instructions,
						group + 1 };
	return heat;
}

static struct error *find_hot_functions(struct flame_sites *sites)
{
	SCOPED(vec) struct stack_weight_vec stacks = {};
	SCOPED(vec) struct u64_vec totals = {};
	TRY(vec_resize(&sites->heats, sites->flame->functions.count));
	TRY(weigh_stacks(sites->profile, &stacks, &totals));
	for (uint32_t id = 0; id < stacks.count; id++) {
		const struct stack_weight *weighed = &stacks.items[id];
		struct profile_stack stack = profile_stack_of(sites->profile, weighed->example);
		uint64_t cold = (totals.items[weighed->group] - 1) / HOT_ONE_IN;
		struct function_heat *heat;
		for (uint32_t at = 0; at < stack.depth; at++) {
			heat = heat_in(sites, stack.frames[at], weighed->group);
			if (heat->last_stack != id + 1)
				heat->total += weighed->weight;
			heat->last_stack = id + 1;
			heat->has_lines |= heat->total > cold;
		}
		heat = heat_in(sites, weighed->example->leaf, weighed->group);
		heat->self += weighed->weight;
		heat->has_instructions |= !weighed->example->off_cpu && heat->self > cold;
	}
	return NULL;
}

static uint32_t first_line(struct binary *binary, const struct place_frame *found)
{
	struct source_frame frames[SOURCE_FRAMES_MAX];
	if (found->is_inlined || !found->symbol)
		return found->start_line;
	size_t count = binary_source_frames(binary, found->symbol->start, frames);
	const struct source_frame *own = &frames[count ? count - 1 : 0];
	return count && own->file && !strcmp(own->file, found->file) ? own->line : 0;
}

static struct error *set_line(struct flame_sites *sites, uint32_t frame,
			      const struct place_frame *found)
{
	struct flame *flame = sites->flame;
	uint32_t function = function_of(sites, frame), file, id;
	if (!sites->heats.items[function].has_lines || !found->file || !found->line)
		return NULL;
	TRY(intern_bytes(&flame->files, found->file, strlen(found->file), &file));
	const uint32_t key[] = { function, file, found->line };
	TRY(intern_bytes(&sites->lines, key, sizeof(key), &id));
	sites->of_frames.items[frame] = flame->functions.count + id;
	if (id < flame->lines.count)
		return NULL;
	struct binary *binary = profile_module_of(sites->profile, frame)->binary;
	return vec_push(&flame->lines, (struct flame_line){ function, file, found->line,
							    first_line(binary, found), binary });
}

/** Of the frame @id, and of those that are inlined in it. */
static struct error *find_lines(struct flame_sites *sites, uint32_t id)
{
	const struct profile_frame *frame = &sites->profile->frames.items[id];
	struct place place = profile_place_of(sites->profile, frame);
	struct place_frame found[PLACE_FRAMES_MAX];
	bool is_hot = sites->heats.items[function_of(sites, id)].has_lines;
	for (uint32_t i = 0; i < frame->inlined_count; i++)
		is_hot |=
			sites->heats.items[function_of(sites, frame->first_inlined + i)].has_lines;
	if (!is_hot || !place.binary)
		return NULL;
	size_t inlined = place_frames(&place, WITH_INLINES | WITH_LINES, found) - 1;
	for (uint32_t i = 0; inlined == frame->inlined_count && i < inlined; i++)
		TRY(set_line(sites, frame->first_inlined + i, &found[i]));
	return set_line(sites, id, &found[inlined]);
}

struct error *flame_sites_init(struct flame_sites *sites, struct flame *flame,
			       const struct profile *profile, const struct u32_vec *functions,
			       bool with_lines)
{
	*sites = (struct flame_sites){ .flame = flame, .profile = profile, .functions = functions };
	for (uint32_t id = 0; id < profile->frames.count; id++)
		TRY(vec_push(&sites->of_frames, function_of(sites, id)));
	if (!with_lines)
		return NULL;
	TRY(find_hot_functions(sites));
	for (uint32_t id = 0; id < profile->frames.count; id++)
		if (!profile->frames.items[id].inlined)
			TRY(find_lines(sites, id));
	return NULL;
}

/** The innermost frame of @tally. Where the stack starts after the sample, the sample is right. */
static uint32_t innermost_frame(const struct flame_sites *sites, const struct profile_tally *tally)
{
	const struct profile_frame *leaf = &sites->profile->frames.items[tally->leaf];
	uint32_t sampled = leaf->inlined_count ? leaf->first_inlined : tally->leaf;
	uint32_t stacked = profile_stack_of(sites->profile, tally).frames[0];
	return function_of(sites, sampled) == function_of(sites, stacked) ? sampled : stacked;
}

struct error *flame_sites_spot(struct flame_sites *sites, const struct profile_tally *tally,
			       uint32_t *spot)
{
	struct flame *flame = sites->flame;
	*spot = 0;
	if (!sites->heats.count)
		return NULL;
	const struct binary *binary = profile_module_of(sites->profile, tally->leaf)->binary;
	struct flame_spot made = { sites->of_frames.items[innermost_frame(sites, tally)],
				   PROFILE_NONE, function_of(sites, tally->leaf) };
	// Time off the CPU belongs to a call, not to the instruction that follows it.
	if (sites->heats.items[made.holder].has_instructions && !tally->off_cpu && binary &&
	    !binary->language && profile_function_of(sites->profile, tally->leaf)->size)
		made.frame = tally->leaf;
	else if (made.site < flame->functions.count)
		return NULL;
	struct map_entry *known = map_ensure(&sites->spots, (uint64_t)made.site << 32 | made.frame);
	TRY(check_memory(known));
	if (!known->value) {
		TRY(vec_push(&flame->spots, made));
		known->value = flame->spots.count - 1;
	}
	*spot = known->value;
	return NULL;
}

void flame_sites_deinit(struct flame_sites *sites)
{
	vec_deinit(&sites->of_frames);
	vec_deinit(&sites->heats);
	interner_deinit(&sites->lines);
	map_deinit(&sites->spots);
}
