#include "view/annotate/spots.h"

#include "base/containers/map.h"
#include "base/containers/radix.h"
#include "base/workers.h"

#define IDENTIFIER_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static int compare_spots(const void *left, const void *right)
{
	const struct spot *a = left, *b = right;
	return compare((uintptr_t)a->binary, (uintptr_t)b->binary) ?:
		       compare(a->offset, b->offset)		   ?:
								     compare(a->event, b->event);
}

/** A line of a managed language also has the time of the native code that it calls. */
static struct error *add_language_caller(const struct profile *profile,
					 const struct profile_tally *tally, struct spot_vec *spots)
{
	struct profile_stack stack = profile_stack_of(profile, tally);
	for (uint32_t at = 0; at < stack.depth; at++) {
		struct binary *binary = profile_module_of(profile, stack.frames[at])->binary;
		if (binary && binary->language)
			return !at ? NULL :
				     vec_push(
					     spots,
					     (struct spot){
						     binary,
						     profile->frames.items[stack.frames[at]].offset,
						     tally->event, tally->weight });
	}
	return NULL;
}

struct error *spots_gather(const struct profile *profile, const struct profile_filter *filter,
			   struct spot_vec *spots)
{
	spots->count = 0;
	vec_for_each(tally, &profile->tallies) {
		uint32_t leaf = profile_leaf(profile, tally);
		struct binary *binary = profile_module_of(profile, leaf)->binary;
		// Time off the CPU belongs to a call, not to the instruction that follows it.
		if (tally->off_cpu || !profile_filter_keeps(filter, profile, tally))
			continue;
		TRY(add_language_caller(profile, tally, spots));
		if (binary)
			TRY(vec_push(spots,
				     (struct spot){ binary, profile->frames.items[leaf].offset,
						    tally->event, tally->weight }));
	}
	TRY(vec_sort_by(spots, event));
	TRY(vec_sort_by(spots, offset));
	TRY(vec_sort_by(spots, binary));
	size_t kept = 0;
	vec_for_each(spot, spots) {
		if (kept && !compare_spots(&spots->items[kept - 1], spot))
			weight_add(&spots->items[kept - 1].weight, spot->weight);
		else
			spots->items[kept++] = *spot;
	}
	spots->count = kept;
	return NULL;
}

static size_t count_before(const struct spot_vec *spots, const struct binary *binary,
			   uint64_t offset)
{
	struct spot key = { (struct binary *)binary, offset };
	size_t low = 0, high = spots->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (compare_spots(&spots->items[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct spot_vec spots_within(const struct spot_vec *spots, const struct binary *binary,
			     const struct symbol *symbol)
{
	size_t first = count_before(spots, binary, symbol->start);
	size_t end = count_before(spots, binary, symbol->start + symbol->size);
	return first < end ? (struct spot_vec){ spots->items + first, end - first } :
			     (struct spot_vec){};
}

static int compare_functions(const void *left, const void *right)
{
	const struct hot_function *a = left, *b = right;
	return compare(b->weight.period, a->weight.period)	?:
		       strcmp(a->name, b->name)			?:
		       strcmp(a->binary->path, b->binary->path) ?:
		       compare(a->symbol->start, b->symbol->start);
}

/** Each worker takes the spots of one binary at a time. */
struct function_search {
	const struct spot_vec *spots;
	uint32_t event;
	pthread_mutex_t lock; // Of the rest.
	size_t next;
	struct hot_function_vec *functions;
};

static struct spot_vec take_binary(struct function_search *search)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&search->lock);
	const struct spot_vec *spots = search->spots;
	size_t first = search->next;

	if (first == spots->count)
		return (struct spot_vec){};
	search->next = count_at_most(spots->items, spots->count, binary,
				     spots->items[first].binary);
	return (struct spot_vec){ spots->items + first, search->next - first };
}

static struct error *add_functions(const struct spot_vec *spots, uint32_t event,
				   struct hot_function_vec *functions)
{
	SCOPED(map) struct map positions = {}; // One more than that of each symbol.

	vec_for_each(spot, spots) {
		const struct symbol *symbol =
			spot->event == event ? binary_shown_symbol(spot->binary, spot->offset) :
					       NULL;
		if (!symbol)
			continue;
		struct map_entry *position = map_ensure(&positions, (uintptr_t)symbol);
		TRY(check_memory(position));
		if (!position->value) {
			TRY(vec_push(
				functions,
				(struct hot_function){ spot->binary, symbol,
						       binary_symbol_name(spot->binary, symbol) }));
			position->value = functions->count;
		}
		weight_add(&functions->items[position->value - 1].weight, spot->weight);
	}
	return NULL;
}

static struct error *search_some(void *context, unsigned worker)
{
	struct function_search *search = context;
	SCOPED(vec) struct hot_function_vec found = {};

	for (struct spot_vec spots; (spots = take_binary(search)).count;)
		TRY(add_functions(&spots, search->event, &found));
	SCOPED(lock) pthread_mutex_t *held = lock(&search->lock);
	return vec_append(search->functions, found.items, found.count);
}

struct error *spots_functions(const struct spot_vec *spots, uint32_t event,
			      struct hot_function_vec *functions)
{
	struct function_search search = { spots, event, PTHREAD_MUTEX_INITIALIZER,
					  .functions = functions };

	TRY(workers_run(workers_available(), search_some, &search));
	vec_sort(functions, compare_functions);
	return NULL;
}

static bool is_same_name(const void *wanted, const char *name)
{
	return !strcmp(wanted, name);
}

bool hot_function_is_called(const struct hot_function *function, const char *name)
{
	const struct symbol *symbol = function->symbol;
	bool is_identifier = !name[strspn(name, IDENTIFIER_CHARACTERS)];

	// Every form of a name spells such a word out, and demangling each is slow.
	if (is_identifier && !symbol->folded && !strstr(symbol->raw_name, name))
		return false;
	return binary_any_name(function->binary, function->symbol, is_same_name, name);
}
