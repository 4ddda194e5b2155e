// Copies tallies from one profile to another, with only what they refer to.
#include "profile/fill/build.h"

/** Each array holds, for an id of .from, its id in .to plus one; 0 until it is copied. */
struct merger {
	struct profile *to;
	const struct profile *from;
	uint32_t *events, *threads, *modules, *frames, *stacks;
	struct u32_vec stack;
	struct arena arena;
};

static void merger_deinit(struct merger *merger)
{
	vec_deinit(&merger->stack);
	arena_deinit(&merger->arena);
}
DEFINE_SCOPED_VALUE(merger);

/** Events may share a name: the second of that name matches the second. */
static uint32_t matching_event(const struct merger *merger, uint32_t id)
{
	const struct profile_event *events = merger->from->events.items;
	unsigned earlier = 0;

	for (uint32_t i = 0; i < id; i++)
		earlier += events[i].name == events[id].name;
	for (uint32_t i = 0; i < merger->to->events.count; i++)
		if (!strcmp(merger->to->events.items[i].name, events[id].name) && !earlier--)
			return i;
	return PROFILE_NONE;
}

static struct error *copy_events(struct merger *merger)
{
	struct profile *to = merger->to;

	for (uint32_t i = 0; i < merger->from->events.count; i++) {
		struct profile_event event = merger->from->events.items[i];
		uint32_t id = matching_event(merger, i);

		if (id == PROFILE_NONE) {
			event.leader = event.leader < i ? merger->events[event.leader] - 1 :
							  (uint32_t)to->events.count;
			TRY(profile_add_event(to, &event, &id));
		}
		to->events.items[id].has_stacks |= event.has_stacks;
		to->events.items[id].labels |= event.labels;
		weight_add(&to->events.items[id].excluded, event.excluded);
		merger->events[i] = id + 1;
	}
	return NULL;
}

/** Frames are first met in about the order of their ids. */
static void expect_later_frame(const struct merger *merger, size_t old)
{
	if (old + PROFILE_BATCH >= merger->from->frames.count)
		return;
	struct profile_frame later = merger->from->frames.items[old + PROFILE_BATCH];
	later.module = merger->modules[later.module] - 1;
	profile_expect_frame(merger->to, &later);
}

static struct error *copy_new_frame(struct merger *merger, uint32_t old)
{
	struct profile_frame frame = merger->from->frames.items[old];
	uint32_t *module = &merger->modules[frame.module], id;

	expect_later_frame(merger, old);
	if (frame.kind == FRAME_LABEL || frame.kind == FRAME_TRUNCATED) {
		const char *name = interner_bytes(&merger->from->strings, frame.offset);
		TRY(profile_add_label(merger->to, name, frame.level, &id));
	} else {
		if (!*module) {
			TRY(profile_add_module(merger->to,
					       &merger->from->modules.items[frame.module], &id));
			*module = id + 1;
		}
		frame.module = *module - 1;
		TRY(profile_add_frame(merger->to, &frame, &id));
	}
	merger->frames[old] = id + 1;
	return NULL;
}

static inline struct error *copy_frame(struct merger *merger, uint32_t old, uint32_t *id)
{
	if (unlikely(!merger->frames[old]))
		TRY(copy_new_frame(merger, old));
	*id = merger->frames[old] - 1;
	return NULL;
}

static struct error *copy_stack(struct merger *merger, uint32_t *id)
{
	uint32_t *copy = &merger->stacks[*id];

	if (!*copy) {
		struct interned old = merger->from->recorded_stacks.entries.items[*id];
		const uint32_t *frames = old.bytes;
		size_t depth = old.size / sizeof(*frames);

		TRY(vec_reserve(&merger->stack, depth));
		for (size_t i = 0; i < depth; i++)
			TRY(copy_frame(merger, frames[i], &merger->stack.items[i]));
		TRY(profile_add_stack(merger->to, merger->stack.items, depth, id));
		*copy = *id + 1;
	}
	*id = *copy - 1;
	return NULL;
}

static struct error *copy_thread(struct merger *merger, uint32_t *id)
{
	uint32_t *copy = &merger->threads[*id];

	if (!*copy) {
		TRY(profile_add_thread(merger->to, &merger->from->threads.items[*id], id));
		*copy = *id + 1;
	}
	*id = *copy - 1;
	return NULL;
}

static struct error *copy_fields(struct merger *merger, struct profile_tally *tally)
{
	uint64_t values[FIELD_COUNT];

	for (uint32_t mask = merger->from->field_mask; mask; mask &= mask - 1) {
		enum profile_field field = __builtin_ctz(mask);
		uint32_t id;

		values[field] = profile_field(merger->from, tally, field);
		if (field >= FIELD_CGROUP) {
			struct interned old = merger->from->strings.entries.items[values[field]];
			TRY(intern_bytes(&merger->to->strings, old.bytes, old.size, &id));
			values[field] = id;
		} else if (field >= FIELD_DATA_FRAME) {
			TRY(copy_frame(merger, values[field], &id));
			values[field] = id;
		}
	}
	return profile_add_fields(merger->to, values, &tally->fields);
}

static struct error *translate(struct merger *merger, struct profile_tally *tally)
{
	tally->event = merger->events[tally->event] - 1;
	TRY(copy_thread(merger, &tally->thread));
	if (tally->stack != PROFILE_NONE)
		TRY(copy_stack(merger, &tally->stack));
	TRY(copy_frame(merger, tally->leaf, &tally->leaf));
	return copy_fields(merger, tally);
}

static struct error *copy_tallies(struct merger *merger, bool living_only)
{
	struct profile_tally batch[PROFILE_BATCH];
	size_t count = 0;

	vec_for_each(tally, &merger->from->tallies) {
		if (!tally->weight.period && living_only)
			continue;
		batch[count] = *tally;
		TRY(translate(merger, &batch[count++]));
		if (count == PROFILE_BATCH) {
			TRY(profile_add_many(merger->to, batch, count));
			count = 0;
		}
	}
	return profile_add_many(merger->to, batch, count);
}

static struct error *merge(struct profile *to, const struct profile *from, bool living_only)
{
	SCOPED(merger) struct merger merger = { .to = to, .from = from };
	struct arena *arena = &merger.arena;

	merger.events = arena_array(arena, from->events.count + 1, sizeof(uint32_t));
	merger.threads = arena_array(arena, from->threads.count + 1, sizeof(uint32_t));
	merger.modules = arena_array(arena, from->modules.count + 1, sizeof(uint32_t));
	merger.frames = arena_array(arena, from->frames.count + 1, sizeof(uint32_t));
	merger.stacks = arena_array(arena, from->recorded_stacks.entries.count + 1,
				    sizeof(uint32_t));
	TRY(check_memory(merger.events && merger.threads && merger.modules && merger.frames &&
			 merger.stacks));

	TRY(copy_events(&merger));
	TRY(copy_tallies(&merger, living_only));
	if (from->first_time && (!to->first_time || from->first_time < to->first_time))
		to->first_time = from->first_time;
	to->last_time = max(to->last_time, from->last_time);
	to->lost_samples += from->lost_samples;
	to->has_wakers |= from->has_wakers;
	return NULL;
}

struct error *profile_merge(struct profile *profile, const struct profile *other)
{
	return merge(profile, other, false);
}

struct error *profile_prune(struct profile *profile)
{
	SCOPED(profile)
	struct profile pruned = {
		.field_mask = profile->field_mask,
		.time_quantum = profile->time_quantum,
		.epoch = profile->epoch + 1,
	};

	TRY(merge(&pruned, profile, true));
	swap(*profile, pruned);
	return NULL;
}
