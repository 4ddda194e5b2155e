#include "event/names.h"

#include <stdio.h>
#include <strings.h>

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

const struct generic_event generic_events[] = {
	{ "branch-instructions", "branches", HARDWARE(BRANCH_INSTRUCTIONS), "Retired branches" },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Mispredicted branches" },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Cycles of the bus clock" },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES), "Misses, usually of the last-level cache" },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES),
	  "Accesses, usually to the last-level cache" },
	{ "cpu-cycles", "cycles", HARDWARE(CPU_CYCLES), "Core cycles, at the actual frequency" },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS), "Retired instructions" },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Core cycles, at a fixed frequency" },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "Cycles spent waiting for memory or an execution unit" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "Cycles spent waiting for instructions" },

	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS),
	  "Unaligned accesses that the kernel fixed up" },
	{ "bpf-output", NULL, SOFTWARE(BPF_OUTPUT), "Data written by a BPF program" },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES),
	  "Context switches to a task of another cgroup" },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Times that a task left a CPU" },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "Time, by the timer of each CPU" },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS),
	  "Times that a task moved to another CPU" },
	{ "dummy", NULL, SOFTWARE(DUMMY), "Counts nothing; carries side records" },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS),
	  "Instructions that the kernel emulated" },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O" },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory" },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults of both kinds" },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK), "Time that a task spent on a CPU" },

	{ "duration_time", NULL, SOFTWARE(DUMMY), "Wall-clock time", TOOL_DURATION_TIME },
	{ "user_time", NULL, SOFTWARE(DUMMY), "CPU time in user space", TOOL_USER_TIME },
	{ "system_time", NULL, SOFTWARE(DUMMY), "CPU time in the kernel", TOOL_SYSTEM_TIME },
	{},
};

#define SPELLINGS 6
#define READS (1 << PERF_COUNT_HW_CACHE_OP_READ)
#define WRITES (1 << PERF_COUNT_HW_CACHE_OP_WRITE)
#define PREFETCHES (1 << PERF_COUNT_HW_CACHE_OP_PREFETCH)

// Of two spellings that start alike, the longer comes first.
static const struct cache {
	const char *spellings[SPELLINGS];
	unsigned operations;
	const char *description;
} caches[] = {
#define CACHE(id) [PERF_COUNT_HW_CACHE_##id]
	CACHE(L1D) = { { "L1-dcache", "L1-data", "l1-d", "l1d" },
		       READS | WRITES | PREFETCHES,
		       "level-1 data cache" },
	CACHE(L1I) = { { "L1-icache", "L1-instruction", "l1-i", "l1i" },
		       READS | PREFETCHES,
		       "level-1 instruction cache" },
	CACHE(LL) = { { "LLC", "L2" }, READS | WRITES | PREFETCHES, "last-level cache" },
	CACHE(DTLB) = { { "dTLB", "d-tlb", "Data-TLB" }, READS | WRITES | PREFETCHES, "data TLB" },
	CACHE(ITLB) = { { "iTLB", "i-tlb", "Instruction-TLB" }, READS, "instruction TLB" },
	CACHE(BPU) = { { "branch", "bpu", "btb", "bpc" }, READS, "branch predictor" },
	CACHE(NODE) = { { "node" }, READS | WRITES | PREFETCHES, "memory of the local node" },
};

static const char *const operations[][SPELLINGS] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "load", "loads", "read" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "store", "stores", "write" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetch", "prefetches", "speculative-read",
					      "speculative-load" },
};

static const char *const results[][SPELLINGS] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { "refs", "Reference", "ops", "access" },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { "misses", "miss" },
};

/** Step over one of @spellings and the dash after it. */
static bool take_spelling(const char **text, const char *const spellings[SPELLINGS])
{
	for (; *spellings; spellings++) {
		size_t length = strlen(*spellings);
		if (strncasecmp(*text, *spellings, length) != 0)
			continue;
		const char *after = *text + length;
		if (!*after || (*after == '-' && after[1])) {
			*text = *after ? after + 1 : after;
			return true;
		}
	}
	return false;
}

static int take_row(const char **text, const char *const rows[][SPELLINGS], size_t count)
{
	for (size_t row = 0; row < count; row++)
		if (take_spelling(text, rows[row]))
			return row;
	return -1;
}

static uint64_t cache_config(unsigned cache, unsigned operation, unsigned result)
{
	return cache | operation << 8 | result << 16;
}

static bool cache_event_find(const char *name, uint64_t *config)
{
	for (unsigned cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		if (!take_spelling(&name, caches[cache].spellings))
			continue;
		// Both parts are optional, and come in either order.
		int operation = take_row(&name, operations, ARRAY_SIZE(operations));
		int result = take_row(&name, results, ARRAY_SIZE(results));
		if (operation < 0)
			operation = max(take_row(&name, operations, ARRAY_SIZE(operations)), 0);
		*config = cache_config(cache, operation, max(result, 0));
		return !*name && caches[cache].operations & 1 << operation;
	}
	return false;
}

bool generic_event_find(const char *name, struct generic_event *found)
{
	for (const struct generic_event *event = generic_events; event->name; event++) {
		if (!strcasecmp(name, event->name) ||
		    (event->alias && !strcasecmp(name, event->alias))) {
			*found = *event;
			return true;
		}
	}
	*found = (struct generic_event){ .name = name, .type = PERF_TYPE_HW_CACHE };
	return cache_event_find(name, &found->config);
}

bool cache_event_next(unsigned *position, struct cache_event *event)
{
	const unsigned per_cache = ARRAY_SIZE(operations) * ARRAY_SIZE(results);
	while (*position < ARRAY_SIZE(caches) * per_cache) {
		unsigned at = (*position)++;
		unsigned id = at / per_cache, operation = at % per_cache / 2, misses = at % 2;
		const struct cache *cache = &caches[id];
		if (!(cache->operations & 1 << operation))
			continue;
		const char *singular = operations[operation][0], *plural = operations[operation][1];
		snprintf(event->name, sizeof(event->name), "%s-%s%s", cache->spellings[0],
			 misses ? singular : plural, misses ? "-misses" : "");
		snprintf(event->description, sizeof(event->description), "The %s that %s the %s",
			 plural, misses ? "missed" : "went to", cache->description);
		event->config = cache_config(id, operation, misses);
		return true;
	}
	return false;
}
