// Sampling by bytes. The distances between samples are exponential, so a block of size s is taken
// with the chance 1 - exp(-s / d), whatever came before it, and stands for s divided by that. This
// is without bias for any mean distance d that was chosen before the block, so d may change.
//
// Unless the user has fixed it, it is the smaller of two. One is common to the process, and grows
// until samples take a small share of its time. The other is a share of what the site has allocated
// so far, so that a small leak is well measured beside a site that churns through gigabytes.
//
// Threads share the counts without a lock. An update that is lost only changes a later distance.

#include "analysis/heap/preload/preload.h"

enum {
	TIME_PER_COST = 50,	       // A sample is due after this many times its cost.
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
};

PER_THREAD uint32_t bytes_to_go[SITES];
static PER_THREAD uint32_t distances[SITES]; // The means that those were drawn with; 0 if not yet.
static PER_THREAD uint64_t random_state, ran_before;

static struct {
	uint64_t debt; // The time that the samples so far are still due.
	uint64_t settled_at;
	uint64_t total, by_site[SITES];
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
 * -log(u) for a uniform u, times 2^24. It takes no libm, and raises no floating-point flag:
 * squaring a number between 1 and 2 gives the next bit of its logarithm.
 */
static uint64_t draw_exponential(void)
{
	const uint64_t ln2 = 11629080; // Times 2^24.
	uint64_t bits = draw_bits() | 1, halvings = __builtin_clzll(bits);
	uint64_t number = bits << halvings >> 32, fraction = 0;

	for (int i = 0; i < 16; i++) {
		number = number * number >> 31;
		fraction = fraction << 1 | number >> 32;
		number >>= number >> 32;
	}
	return (((halvings + 1) << 17) - 2 * fraction - 1) * ln2 >> 17;
}

/**
 * Take off the debt what the thread has run since its last sample, but no more than the time since
 * any thread's. So neither a busy machine nor many threads bring more samples.
 */
static uint64_t settle_debt(void)
{
	uint64_t now = true_time(CLOCK_MONOTONIC), ran = true_time(CLOCK_THREAD_CPUTIME_ID);
	uint64_t paid = min(ran - min(ran_before, ran), now - min(SHARED(pace.settled_at), now));
	uint64_t debt = SHARED(pace.debt);

	ran_before = ran;
	SHARED(pace.settled_at) = now;
	return SHARED(pace.debt) = debt - min(debt, paid);
}

/** The next mean distance of @site, which has just allocated about @bytes more. */
static uint32_t choose_distance(unsigned site, uint64_t bytes)
{
	if (mailbox->distance)
		return mailbox->distance;

	uint64_t cost = SHARED(pace.cost_ns), debt = settle_debt();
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
	uint64_t own = (before + bytes) / 16 * (sites + sites * sites / 128) * cost /
		       (SITES_COST_NS / 16);

	if (own < common)
		return max(own, finest);
	if (bytes && paced < COARSEST)
		SHARED(pace.debt) = debt + TIME_PER_COST * cost;
	return common;
}

static void start_countdown(unsigned site, uint64_t bytes)
{
	uint64_t distance = distances[site] = choose_distance(site, bytes);

	bytes_to_go[site] = distance == HEAP_EXACT ? 0 : (draw_exponential() * distance >> 24) + 1;
}

uint32_t pace_sample(unsigned site, size_t size)
{
	if (!is_observed()) {
		bytes_to_go[site] = environ ? UINT32_MAX : 0;
		return 0;
	}
	if (!distances[site]) {
		start_countdown(site, 0);
		if (passes_unseen(site, size))
			return 0;
	}

	uint32_t distance = distances[site];
	start_countdown(site, size + distance);
	return distance;
}

void pace_charge(uint32_t cost_ns)
{
	SHARED(pace.cost_ns) = SHARED(pace.cost_ns) - SHARED(pace.cost_ns) / 8 + cost_ns / 8;
}
