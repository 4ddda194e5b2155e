#include "view/summary/summary.h"

#include <math.h>

#include "base/file.h"
#include "process/language.h"

// Stacks are told apart by as many of their innermost functions as still leave the listed ones this
// much of their kind. Where not even one does, each is first cut back to a caller that is heavy.
#define ENOUGH_LISTED_PERCENT 50
#define HEAVY_PERCENT 15
#define LEAST_LISTED_PERCENT 1
#define LISTED_OF_EACH_KIND 3

const char *summary_part_name(unsigned part)
{
	return part == PART_USER ? "user" : part == PART_KERNEL ? "kernel" : wait_reason_name(part);
}

double summary_margin(const struct summary *summary)
{
	uint64_t sampled = summary->parts[PART_USER] + summary->parts[PART_KERNEL];

	if (!summary->samples)
		return summary->total ? 0 : 100;
	// Waits are measured. A share of the samples varies most at a half, and within 1.96
	// deviations.
	return percent_of(sampled, summary->total) *
	       min(1.0, 1.96 * 0.5 / sqrt((double)summary->samples));
}

static unsigned part_of(const struct profile *profile, const struct profile_tally *tally)
{
	const struct profile_function *leaf = profile_function_of(profile, tally->leaf);

	if (tally->off_cpu) {
		enum wait_reason reason =
			wait_reason_by_name(profile_label(profile, tally, LABEL_WAIT));
		return reason == WAIT_RUNNING ? WAIT_OTHER : reason;
	}
	return leaf->level == LEVEL_KERNEL || !strcmp(leaf->name, label_name(KERNEL_ADDRESS)) ||
			       !strcmp(leaf->name, label_name(EXIT_ADDRESS)) ?
		       PART_KERNEL :
		       PART_USER;
}

static bool is_of_system(const struct profile *profile, uint32_t frame)
{
	static const char *const libraries[] = { "libc.", "libc-", "libpthread", "ld-", "[vdso" };

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (starts_with(profile_module_of(profile, frame)->name, libraries[i]))
			return true;
	return profile->frames.items[frame].level == LEVEL_KERNEL ||
	       !strcmp(profile_function_of(profile, frame)->name, "_start");
}

static bool is_managed(const struct profile *profile, uint32_t frame)
{
	return is_language_address(profile->frames.items[frame].address);
}

/**
 * The functions that say most. Of the kernel's and the C library's, only the one that the program
 * called; and in a managed language, none of its runtime's but the innermost.
 */
static void choose_functions(const struct profile *profile, struct profile_stack stack,
			     struct summary_stack *chosen)
{
	uint32_t first = 0, last_managed = 0;

	while (first < stack.depth && is_of_system(profile, stack.frames[first]))
		first++;
	first = first == stack.depth ? 0 : first - !!first;
	for (uint32_t i = first; i < stack.depth; i++)
		last_managed = is_managed(profile, stack.frames[i]) ? i : last_managed;
	for (uint32_t i = first; i < stack.depth && chosen->depth < SUMMARY_FRAMES; i++) {
		uint32_t frame = stack.frames[i], function = profile->frames.items[frame].function;
		bool says_nothing = last_managed ? !is_managed(profile, frame) :
						   is_of_system(profile, frame);

		if (i == first ||
		    (!says_nothing && function != chosen->functions[chosen->depth - 1]))
			chosen->functions[chosen->depth++] = function;
	}
}

static int by_identity(const void *left, const void *right)
{
	const struct summary_stack *a = left, *b = right;

	return compare(a->part, b->part)			   ?:
		       compare((uintptr_t)a->on, (uintptr_t)b->on) ?:
		       compare(a->depth, b->depth)		   ?:
		       memcmp(a->functions, b->functions, a->depth * sizeof(*a->functions));
}

/** Equal labels are one pointer. A waker is named only if it is that of all the waits. */
static void merge_equals(struct summary_stacks *stacks)
{
	size_t kept = 0;

	vec_sort(stacks, by_identity);
	vec_for_each(stack, stacks) {
		struct summary_stack *last = kept ? &stacks->items[kept - 1] : NULL;

		if (!last || by_identity(last, stack)) {
			stacks->items[kept++] = *stack;
			continue;
		}
		last->weight += stack->weight;
		last->has_callees |= stack->has_callees;
		last->waker = last->waker == stack->waker ? last->waker : NULL;
	}
	stacks->count = kept;
}

static int by_weight(const void *left, const void *right, void *context)
{
	const struct summary_stack *a = left, *b = right;
	const struct profile_function *functions =
		((const struct profile *)context)->functions.items;
	int order = compare(b->weight, a->weight)     ?:
			    compare(a->part, b->part) ?:
							strcmp(a->on ?: "", b->on ?: "");

	for (uint32_t i = 0; !order && i < min(a->depth, b->depth); i++)
		order = strcmp(functions[a->functions[i]].name, functions[b->functions[i]].name);
	return order;
}

/** Returns the weight of those that are listed. */
static uint64_t rank(const struct profile *profile, struct summary_stacks *stacks, size_t most)
{
	uint64_t listed = 0;

	merge_equals(stacks);
	vec_sort_with(stacks, by_weight, (void *)profile);
	for (size_t i = 0; i < min(most, stacks->count); i++)
		listed += stacks->items[i].weight;
	return listed;
}

static bool rank_by_innermost(const struct profile *profile, struct summary_stacks *stacks,
			      size_t most, uint64_t total)
{
	for (uint32_t depth = SUMMARY_FRAMES; depth; depth--) {
		vec_for_each(stack, stacks) {
			stack->depth = min(stack->depth, depth);
			stack->on = depth > 1 ? stack->on : NULL;
		}
		if (percent_of(rank(profile, stacks, most), total) >= ENOUGH_LISTED_PERCENT)
			return true;
	}
	return false;
}

static bool is_summed(const struct summary *summary, const struct profile_tally *tally)
{
	return &summary->profile->events.items[tally->event] == summary->event;
}

static uint64_t path_key(const struct profile *profile, uint64_t callers, uint32_t frame)
{
	return hash_pair(callers, profile->frames.items[frame].function);
}

/** The weight below each path from a root, for each part. */
static struct error *weigh_paths(const struct summary *summary, bool off_cpu, struct map *weights)
{
	const struct profile *profile = summary->profile;

	vec_for_each(tally, &profile->tallies) {
		struct profile_stack stack = profile_stack_of(profile, tally);
		uint64_t key = part_of(profile, tally);

		while (is_summed(summary, tally) && tally->off_cpu == off_cpu && stack.depth--) {
			key = path_key(profile, key, stack.frames[stack.depth]);
			struct map_entry *path = map_ensure(weights, key);
			TRY(check_memory(path));
			path->value += tally->weight.period;
		}
	}
	return NULL;
}

static struct error *list_by_heavy_callers(const struct summary *summary, bool off_cpu,
					   uint64_t total, struct summary_stacks *stacks)
{
	const struct profile *profile = summary->profile;
	SCOPED(map) struct map weights = {};

	TRY(weigh_paths(summary, off_cpu, &weights));
	vec_for_each(tally, &profile->tallies) {
		struct profile_stack stack = profile_stack_of(profile, tally);
		struct summary_stack cut = { part_of(profile, tally),
					     .weight = tally->weight.period };
		uint64_t key = cut.part;
		uint32_t light = stack.depth;

		if (!is_summed(summary, tally) || tally->off_cpu != off_cpu)
			continue;
		for (; light; light--) {
			key = path_key(profile, key, stack.frames[light - 1]);
			if (percent_of(map_find(&weights, key)->value, total) < HEAVY_PERCENT)
				break;
		}
		light = light < stack.depth ? light : 0;
		cut.has_callees = light;
		choose_functions(
			profile,
			(struct profile_stack){ stack.frames + light, stack.depth - light }, &cut);
		TRY(vec_push(stacks, cut));
	}
	return NULL;
}

static struct error *keep_heaviest(struct summary *summary, bool off_cpu, size_t most)
{
	struct summary_stacks *stacks = off_cpu ? &summary->waiting : &summary->busy;
	uint64_t total = 0;

	vec_for_each(stack, stacks)
		total += stack->weight;
	if (total && !rank_by_innermost(summary->profile, stacks, most, total) &&
	    summary->event->has_stacks) {
		stacks->count = 0;
		TRY(list_by_heavy_callers(summary, off_cpu, total, stacks));
		rank(summary->profile, stacks, most);
	}
	stacks->count = total ? min(most, stacks->count) : 0;
	while (stacks->count > 1 &&
	       percent_of(vec_last(stacks)->weight, total) < LEAST_LISTED_PERCENT)
		stacks->count--;
	return NULL;
}

static const struct profile_event *event_in(const struct profile *profile, const char *name)
{
	vec_for_each(event, &profile->events)
		if (!strcmp(event->name, name))
			return event;
	return NULL;
}

static struct error *add_tally(struct summary *summary, const struct profile_tally *tally)
{
	const struct profile *profile = summary->profile;
	struct summary_stack stack = { part_of(profile, tally),
				       .on = profile_label(profile, tally, LABEL_WAITS_ON),
				       .waker = profile_label(profile, tally, LABEL_WAKER),
				       .weight = tally->weight.period };
	struct summary_stacks *list = tally->off_cpu ? &summary->waiting : &summary->busy;

	choose_functions(profile, profile_stack_of(profile, tally), &stack);
	const struct profile_function *function = &profile->functions.items[stack.functions[0]];
	summary->has_wakers |= !!stack.waker;
	summary->total += stack.weight;
	summary->parts[stack.part] += stack.weight;
	summary->samples += tally->off_cpu ? 0 : tally->weight.samples;
	summary->unnamed += function->resolved && !function->nameless ? 0 : stack.weight;
	return vec_push(list, stack);
}

static struct error *count_whole(struct summary *summary)
{
	const struct profile *whole = summary->whole;
	const struct profile_event *event = event_in(whole, summary->event_name);
	SCOPED(map) struct map tids = {};

	vec_for_each(tally, &whole->tallies) {
		if (&whole->events.items[tally->event] != event)
			continue;
		TRY(map_set(&tids, (uint32_t)whole->threads.items[tally->thread].tid, true));
		if (!tally->off_cpu)
			weight_add(&summary->running, tally->weight);
	}
	summary->threads = tids.count;
	return NULL;
}

static enum summary_basis basis_of(const struct summary *summary)
{
	static const char *const of_the_cpu[] = { "cpu-clock", "task-clock", "cycles",
						  "cpu-cycles" };

	if (summary->event->is_wall_clock)
		return summary->path ? BASIS_PATH : BASIS_THREADS;
	for (size_t i = 0; i < ARRAY_SIZE(of_the_cpu); i++)
		if (starts_with(summary->event_name, of_the_cpu[i]))
			return BASIS_CPU;
	return BASIS_EVENT;
}

struct error *summary_make(struct summary *summary)
{
	const struct profile *profile = summary->profile = summary->path ?: summary->whole;

	summary->event = event_in(profile, summary->event_name);
	summary->basis = basis_of(summary);
	TRY(count_whole(summary));
	vec_for_each(tally, &profile->tallies)
		if (is_summed(summary, tally))
			TRY(add_tally(summary, tally));

	size_t most = summary->busy.count && summary->waiting.count ? LISTED_OF_EACH_KIND :
								      SUMMARY_STACKS;
	TRY(keep_heaviest(summary, false, most));
	TRY(keep_heaviest(summary, true, most));
	return summary_advise(summary);
}

void summary_deinit(struct summary *summary)
{
	vec_deinit(&summary->busy);
	vec_deinit(&summary->waiting);
	vec_deinit(&summary->steps);
	arena_deinit(&summary->arena);
}
