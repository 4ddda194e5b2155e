#include "view/flame/flame.h"

#include <inttypes.h>
#include <stdio.h>

#include "view/flame/describe.h"
#include "view/flame/sites.h"
#include "view/flame/ticks.h"

/** The flame's id for a stack of the profile, under the name of the thread that had it last. */
struct known_stack {
	bool is_set;
	uint32_t command, id;
};

/** A profile, with the flame's ids for its own. */
struct translation {
	const struct profile *profile;
	bool is_old;
	struct u32_vec functions, commands; // By function and by thread.
	struct flame_sites sites;
	VEC(struct known_stack) stacks;
};

static void translation_deinit(struct translation *translation)
{
	vec_deinit(&translation->functions);
	vec_deinit(&translation->commands);
	flame_sites_deinit(&translation->sites);
	vec_deinit(&translation->stacks);
}
DEFINE_SCOPED_VALUE(translation);

/** Programs are often renamed between the runs that are compared. */
static bool shows_commands(const struct flame *flame)
{
	return !flame->source.is_folded && !flame->source.old;
}

static struct error *add_function(struct flame *flame, struct flame_function function,
				  struct u32_vec *ids)
{
	TRY(check_memory(function.name));
	TRY(vec_push(ids, flame->functions.count));
	return vec_push(&flame->functions, function);
}

static struct error *add_functions(struct flame *flame, struct translation *from)
{
	vec_for_each(function, &from->profile->functions)
		TRY(add_function(flame, flame_describe(flame, from->profile, function),
				 &from->functions));
	if (shows_commands(flame))
		vec_for_each(thread, &from->profile->threads)
			TRY(add_function(flame,
					 (struct flame_function){ thread->comm, "", FLAME_COMMAND },
					 &from->commands));
	return NULL;
}

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct flame *flame = context;
	const struct flame_function *a = &flame->functions.items[*(const uint32_t *)left];
	const struct flame_function *b = &flame->functions.items[*(const uint32_t *)right];
	int order = strcmp(a->name, b->name) ?: compare(a->kind, b->kind);
	if (order || flame->source.old)
		return order;
	return strcmp(a->module, b->module) ?: compare(a->first_line, b->first_line);
}

static int compare_stacks(const void *left, const void *right, void *context)
{
	const struct interner *store = context;
	const struct interned *a = &store->entries.items[*(const uint32_t *)left];
	const struct interned *b = &store->entries.items[*(const uint32_t *)right];
	const uint32_t *first = a->bytes, *second = b->bytes;
	for (size_t i = 0; i < min(a->size, b->size) / sizeof(uint32_t); i++)
		if (first[i] != second[i])
			return compare(first[i], second[i]);
	return compare(b->size, a->size); // So that self weight lies to the right of the callees.
}

/** Fill @order with the numbers below @count, sorted, and make as much room in @ranks. */
static struct error *sorted_ids(size_t count, int (*comparison)(const void *, const void *, void *),
				void *context, struct u32_vec *order, struct u32_vec *ranks)
{
	for (uint32_t id = 0; id < count; id++)
		TRY(vec_push(order, id));
	vec_sort_with(order, comparison, context);
	return vec_resize(ranks, count);
}

/** Sort the functions, join equal ones, and give the new id of each old one in @ranks. */
static struct error *sort_functions(struct flame *flame, struct u32_vec *ranks)
{
	SCOPED(vec) struct u32_vec order = {};
	SCOPED(vec) typeof(flame->functions) sorted = {};
	TRY(sorted_ids(flame->functions.count, compare_functions, flame, &order, ranks));
	vec_for_each(id, &order) {
		if (!sorted.count || compare_functions(id - 1, id, flame))
			TRY(vec_push(&sorted, flame->functions.items[*id]));
		ranks->items[*id] = sorted.count - 1;
	}
	swap(flame->functions, sorted);
	return NULL;
}

static void renumber(struct u32_vec *ids, const struct u32_vec *ranks)
{
	vec_for_each(id, ids)
		*id = ranks->items[*id];
}

static struct error *add_stack(struct flame *flame, struct translation *from,
			       const struct profile_tally *tally, struct u32_vec *path,
			       uint32_t *id)
{
	uint32_t command = shows_commands(flame) ? from->commands.items[tally->thread] : 0;
	struct known_stack lone_leaf = {};
	struct known_stack *known = tally->stack == PROFILE_NONE ?
					    &lone_leaf :
					    &from->stacks.items[tally->stack];
	if (known->is_set && known->command == command) {
		*id = known->id;
		return NULL;
	}
	struct profile_stack stack = profile_stack_of(from->profile, tally);
	TRY(vec_reserve(path, stack.depth + 1));
	uint32_t *next = path->items;
	if (shows_commands(flame))
		*next++ = command;
	while (--stack.depth)
		*next++ = from->sites.of_frames.items[stack.frames[stack.depth]];
	*next++ = from->functions.items[from->profile->frames.items[stack.frames[0]].function];
	TRY(intern_bytes(&flame->stack_store, path->items, (next - path->items) * sizeof(*next),
			 id));
	*known = (struct known_stack){ true, command, *id };
	return NULL;
}

static struct error *add_tallies(struct flame *flame, struct translation *from)
{
	const struct flame_source *source = &flame->source;
	SCOPED(vec) struct u32_vec path = {};
	TRY(flame_sites_init(&from->sites, flame, from->profile, &from->functions,
			     source->is_detailed && !from->is_old));
	TRY(vec_resize(&from->stacks, from->profile->stacks.count));
	vec_for_each(tally, &from->profile->tallies) {
		if (source->old &&
		    tally->event != (from->is_old ? source->old_event : source->event))
			continue;
		struct flame_tally made = {
			.event = source->old ? source->event : tally->event,
			.thread = source->old ? 0 : tally->thread,
			.side = from->is_old   ? FLAME_OLD :
				tally->off_cpu ? FLAME_OFF_CPU :
						 FLAME_ON_CPU,
			.reason = source->old ? WAIT_OTHER :
						wait_reason_by_name(profile_label(
							from->profile, tally, LABEL_WAIT)),
			.weight = tally->weight,
		};
		TRY(add_stack(flame, from, tally, &path, &made.stack));
		TRY(flame_sites_spot(&from->sites, tally, &made.spot));
		flame_set_time(flame, tally, &made);
		TRY(vec_push(&flame->tallies, made));
	}
	return NULL;
}

static struct error *sort_stacks(struct flame *flame)
{
	SCOPED(vec) struct u32_vec order = {};
	SCOPED(vec) struct u32_vec ranks = {};
	struct interner *store = &flame->stack_store;
	TRY(sorted_ids(store->entries.count, compare_stacks, store, &order, &ranks));
	struct flame_stack previous = {};
	vec_for_each(id, &order) {
		struct flame_stack stack = { interner_bytes(store, *id),
					     store->entries.items[*id].size / sizeof(uint32_t) };
		while (stack.shared < min(previous.depth, stack.depth) &&
		       stack.sites[stack.shared] == previous.sites[stack.shared])
			stack.shared++;
		ranks.items[*id] = flame->stacks.count;
		TRY(vec_push(&flame->stacks, stack));
		previous = stack;
	}
	vec_for_each(tally, &flame->tallies)
		tally->stack = ranks.items[tally->stack];
	return NULL;
}

static void write_warning(struct flame *flame)
{
	const struct profile *profile = flame->source.profile;
	if (profile->lost_samples)
		snprintf(flame->warning, sizeof(flame->warning),
			 "%" PRIu64 " samples were lost while recording, and are not shown.",
			 profile->lost_samples);
	else if (!profile->events.items[flame->source.event].has_stacks)
		snprintf(flame->warning, sizeof(flame->warning),
			 "This event was recorded without stacks: record with -g to see callers.");
}

struct error *flame_init(struct flame *flame, const struct flame_source *source)
{
	static const struct profile nothing;
	SCOPED(translation) struct translation new = { source->profile };
	SCOPED(translation) struct translation old = { source->old ?: &nothing, .is_old = true };
	SCOPED(vec) struct u32_vec ranks = {};

	flame->source = *source;
	write_warning(flame);
	flame_plan_ticks(flame);
	TRY(vec_push(&flame->spots, (struct flame_spot){ .frame = PROFILE_NONE }));
	TRY(add_functions(flame, &new));
	TRY(add_functions(flame, &old));
	TRY(sort_functions(flame, &ranks));
	renumber(&new.functions, &ranks);
	renumber(&new.commands, &ranks);
	renumber(&old.functions, &ranks);
	TRY(add_tallies(flame, &new));
	TRY(add_tallies(flame, &old));
	TRY(sort_stacks(flame));
	return flame_join_tallies(flame);
}

const char *flame_unit(const struct flame *flame, uint32_t event)
{
	enum weight_unit unit = flame->source.profile->events.items[event].unit;
	return flame->source.unit ?: weight_unit_name(unit);
}

void flame_deinit(struct flame *flame)
{
	vec_deinit(&flame->functions);
	vec_deinit(&flame->lines);
	vec_deinit(&flame->stacks);
	vec_deinit(&flame->spots);
	vec_deinit(&flame->tallies);
	interner_deinit(&flame->files);
	interner_deinit(&flame->stack_store);
	arena_deinit(&flame->arena);
}
