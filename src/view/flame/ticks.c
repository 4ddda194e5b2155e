#include "view/flame/ticks.h"

#include "analysis/heap/curve.h"
#include "base/clock.h"
#include "base/containers/radix.h"

enum {
	SHORTEST_TICK_NS = 1000,
	MOST_TICKS = 1000000,
	FEW_TICKS = 10000, // Still more than a screen has pixels.
	MANY_TALLIES = 1500000,
	TOO_MANY_TALLIES = 4000000,
	HEAT_MAP_TICK_NS = 10 * 1000 * 1000, // The longest that lets its columns be seconds.
	LARGE_RECORDING = 512 << 20, // At the finest ticks, its tallies would crowd the memory.
};

static uint64_t tick_for(uint64_t duration_ns, uint64_t tick_ns, uint64_t most)
{
	while (duration_ns / tick_ns >= most)
		tick_ns *= 10;
	return tick_ns;
}

uint64_t flame_time_quantum(uint64_t duration_ns, uint64_t size)
{
	if (!duration_ns)
		return NS_PER_MS;
	return tick_for(duration_ns, SHORTEST_TICK_NS,
			size > LARGE_RECORDING ? FEW_TICKS : MOST_TICKS);
}

/** 0 unless its weight is the time from there on. */
static uint64_t start_of_span(const struct profile *profile, const struct profile_tally *tally)
{
	bool is_time = profile->events.items[tally->event].unit == UNIT_NANOSECONDS;
	return is_time ? profile_field(profile, tally, FIELD_START) : 0;
}

void flame_plan_ticks(struct flame *flame)
{
	const struct profile *profile = flame->source.profile;
	const struct heap_curve *heap = flame->source.heap;
	uint64_t start = UINT64_MAX, end = 0;
	if (!flame->source.is_detailed || !(profile->field_mask & FIELD_BIT(FIELD_TIME)) ||
	    flame->source.old)
		return;
	vec_for_each(tally, &profile->tallies) {
		uint64_t time = profile_field(profile, tally, FIELD_TIME);
		start = min(start, start_of_span(profile, tally) ?: time);
		end = max(end, time);
	}
	if (heap) {
		start = min(start, heap->start);
		end = max(end, heap->start + heap->count * heap->step_ns);
	}
	if (start >= end)
		return;
	flame->start_ns = start - start % profile->time_quantum;
	flame->tick_ns = tick_for(end - flame->start_ns, profile->time_quantum, 2 * MOST_TICKS);
	flame->tick_count = (end - flame->start_ns) / flame->tick_ns + 1;
}

static void round_to_tick(struct flame_tally *tally, uint64_t tick_ns)
{
	uint64_t into_tick = tally->time % tick_ns;
	if (tally->is_span && tally->weight.period > tick_ns - into_tick)
		return;
	tally->is_span = false;
	tally->time -= into_tick;
}

void flame_set_time(const struct flame *flame, const struct profile_tally *tally,
		    struct flame_tally *made)
{
	const struct profile *profile = flame->source.profile;
	if (!flame->tick_count)
		return;
	uint64_t start = start_of_span(profile, tally);
	made->is_span = start;
	made->time = (start ?: profile_field(profile, tally, FIELD_TIME)) - flame->start_ns;
	round_to_tick(made, flame->tick_ns);
}

static int compare_flame_tallies(const void *left, const void *right)
{
	const struct flame_tally *a = left, *b = right;
	const int orders[] = {
		compare(a->is_span, b->is_span), compare(a->stack, b->stack),
		compare(a->event, b->event),	 compare(a->thread, b->thread),
		compare(a->spot, b->spot),	 compare(a->side, b->side),
		compare(a->reason, b->reason),
	};
	for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
		if (orders[i])
			return orders[i];
	return 0;
}

static struct error *join_equal(struct flame *flame)
{
	struct flame_tally *tallies = flame->tallies.items;
	size_t kept = 0, count = flame->tallies.count;
	TRY(vec_sort_by(&flame->tallies, time));
	for (size_t from = 0, to = 0; from < count; from = to) {
		while (to < count && tallies[to].time == tallies[from].time)
			to++;
		qsort(tallies + from, to - from, sizeof(*tallies), compare_flame_tallies);
		for (size_t at = from; at < to; at++) {
			if (at > from && !tallies[at].is_span &&
			    !compare_flame_tallies(&tallies[at], &tallies[kept - 1]))
				weight_add(&tallies[kept - 1].weight, tallies[at].weight);
			else
				tallies[kept++] = tallies[at];
		}
	}
	flame->tallies.count = kept;
	return NULL;
}

static bool needs_longer_ticks(const struct flame *flame)
{
	size_t most = flame->tick_ns < HEAT_MAP_TICK_NS ? MANY_TALLIES : TOO_MANY_TALLIES;
	return flame->tallies.count > most && flame->tick_count >= FEW_TICKS;
}

struct error *flame_join_tallies(struct flame *flame)
{
	TRY(join_equal(flame));
	while (needs_longer_ticks(flame)) {
		flame->tick_ns *= 10;
		flame->tick_count = (flame->tick_count + 9) / 10;
		vec_for_each(tally, &flame->tallies)
			round_to_tick(tally, flame->tick_ns);
		TRY(join_equal(flame));
	}
	return NULL;
}
