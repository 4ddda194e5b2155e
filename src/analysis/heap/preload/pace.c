// Sampling by bytes. What a site allocates is cut into cells, and one byte of each cell is drawn.
// The block that has it stands for the whole cell. That is without bias for any length that was
// chosen before the draw, and a long run of blocks is off by one cell at most, where independent
// draws would be off by the root of their number. A block as long as a cell stands for itself.
//
// Unless the user has fixed it, that distance is the smaller of two. One is common to the process,
// and grows until samples take a small share of its time. The other is a share of what the site has
// allocated so far, so that a small leak is well measured beside a site that churns through
// gigabytes.
//
// Threads share the counts without a lock. An update that is lost only changes a later distance.

#include <sys/resource.h>

#include "analysis/heap/preload/preload.h"

enum {
	TIME_PER_COST = 80,	       // A sample is due after this many times its cost.
	DOUBLING_NS = 128 * NS_PER_MS, // The common distance doubles with each such debt.

	FINEST_COMMON = 1 << 10,
	FINEST_WHEN_WAITING = 64 << 10, // Then not even a new site is taken whole.
	COARSEST = 16 << 20,
	// A long run is not sampled more finely than its total needs, or than this.
	ENOUGH_SAMPLES = 16384,
	USUAL_DISTANCE = 512 << 10,
	// What all sites may cost together, each time that their sums grow by a factor of e.
	SITES_COST_NS = 16 * NS_PER_MS,
	FEWEST_SITES = 4,
	// What makes a process larger than ever makes its peak, so it is cut into so many cells.
	GROWTH_STEPS = 32,
	CELLS_PER_STEP = 2,
};

PER_THREAD uint32_t bytes_to_go[SITES];
static PER_THREAD struct cell {
	uint32_t length; // 0 until the site's first block.
	uint32_t drawn;	 // Counted from 1; 0 once it has gone by.
} cells[SITES];
static PER_THREAD uint64_t random_state, ran_before;

static struct {
	uint64_t debt; // The time that the samples so far are still due.
	uint64_t settled_at;
	uint64_t total, by_site[SITES];
	uint64_t largest,
		fine_cells; // The resident set at its last step, and what that has earned.
	uint32_t sites, cost_ns;
} pace = { .cost_ns = SAMPLE_COST_NS };

#define SHARED(variable) (*(volatile typeof(variable) *)&(variable))

void pace_reseed(void)
{
	random_state = ran_before = 0;
}

/** SplitMix64. */
static uint64_t draw_bits(void)
{
	if (!random_state)
		random_state = post_now() ^ (uint64_t)syscall(SYS_gettid) << 40;

	uint64_t bits = random_state += 0x9e3779b97f4a7c15;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

/**
 * Take off the debt what the thread has run since its last sample, but no more than the time since
 * any thread's. So neither a busy machine nor many threads bring more samples.
 */
static uint64_t settle_debt(const struct rusage *usage)
{
	uint64_t now = true_time(CLOCK_MONOTONIC);
	uint64_t ran = (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_SECOND +
		       (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_US;
	uint64_t paid = min(ran - min(ran_before, ran), now - min(SHARED(pace.settled_at), now));
	uint64_t debt = SHARED(pace.debt);

	ran_before = ran;
	SHARED(pace.settled_at) = now;
	return SHARED(pace.debt) = debt - min(debt, paid);
}

static uint64_t longest_for_growth(const struct rusage *usage)
{
	uint64_t largest = (uint64_t)usage->ru_maxrss << 10, step = largest / GROWTH_STEPS + 1;
	uint64_t steps = (largest - min(SHARED(pace.largest), largest)) / step;
	uint64_t earned = min(SHARED(pace.fine_cells) + steps * CELLS_PER_STEP,
			      (uint64_t)GROWTH_STEPS / 2);

	if (steps)
		SHARED(pace.largest) = largest;
	SHARED(pace.fine_cells) = earned - !!earned;
	return earned ? step : UINT64_MAX;
}

/** The length of the next cell of @site, which has just allocated about @bytes more. */
static uint32_t choose_distance(unsigned site, uint64_t bytes)
{
	if (mailbox->distance)
		return mailbox->distance;

	struct rusage usage = {};
	syscall(SYS_getrusage, RUSAGE_THREAD, &usage);

	uint64_t cost = SHARED(pace.cost_ns), debt = settle_debt(&usage);
	uint64_t before = SHARED(pace.by_site[site]);
	SHARED(pace.sites) += bytes && !before;
	SHARED(pace.by_site[site]) = min(before + bytes, UINT64_C(1) << 36);
	SHARED(pace.total) += bytes;

	uint64_t finest = cost > WAITING_COST_NS ? FINEST_WHEN_WAITING : HEAP_EXACT;
	uint64_t paced = max(finest, (uint64_t)FINEST_COMMON)
			 << min(debt / DOUBLING_NS, UINT64_C(32));
	uint64_t enough = min(SHARED(pace.total) / ENOUGH_SAMPLES, (uint64_t)USUAL_DISTANCE);
	uint64_t common = min(max(paced, enough), (uint64_t)COARSEST);
	uint64_t sites = max(SHARED(pace.sites), (uint32_t)FEWEST_SITES);
	// Among many sites, each matters less.
	uint64_t own = (before + bytes) / 16 * (sites + sites * sites / 8) * cost /
		       (SITES_COST_NS / 16);

	if (own < common)
		return max(own, finest);
	if (bytes && paced < COARSEST)
		SHARED(pace.debt) = debt + TIME_PER_COST * cost;
	return min(common, longest_for_growth(&usage));
}

static struct cell draw_cell(uint32_t length)
{
	return (struct cell){ length, ((draw_bits() >> 32) * length >> 32) + 1 };
}

/** Where the quick path hands over. */
static uint32_t next_stop(const struct cell *cell)
{
	return cell->length == HEAP_EXACT ? 0 : cell->drawn ?: cell->length;
}

/** What a block that reaches to the byte @end stands for in @cell. */
static uint32_t pass(struct cell *cell, uint32_t end)
{
	if (!cell->drawn || end < cell->drawn)
		return 0;
	cell->drawn = 0;
	return cell->length;
}

uint32_t pace_sample(unsigned site, size_t size)
{
	struct cell cell = cells[site];

	if (!is_observed()) {
		bytes_to_go[site] = environ ? UINT32_MAX : 0;
		return 0;
	}
	// A signal's handler may have left the two at odds.
	uint32_t start = next_stop(&cell) - min(bytes_to_go[site], next_stop(&cell));
	uint32_t weight = HEAP_EXACT, end = 0;

	if (!cell.length)
		cell = draw_cell(choose_distance(site, 0));
	if (size >= cell.length || cell.length == HEAP_EXACT) {
		cell = draw_cell(choose_distance(site, start + size));
	} else {
		end = start + size;
		weight = pass(&cell, end);
	}
	if (end >= cell.length) {
		end -= cell.length;
		cell = draw_cell(max(choose_distance(site, cell.length), (uint32_t)size + 1));
		weight += pass(&cell, end);
	}
	cells[site] = cell;
	bytes_to_go[site] = next_stop(&cell) - end;
	return weight;
}

void pace_charge(uint32_t cost_ns)
{
	SHARED(pace.cost_ns) = SHARED(pace.cost_ns) - SHARED(pace.cost_ns) / 8 + cost_ns / 8;
}
