// What each process holds as time goes on, and what all of them held at the peak.
//
// A block belongs to the process that allocated it: a forked child neither counts nor frees what it
// inherits. An exec gives everything back. What a process still holds as it ends is left over.
#pragma once

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "perfdata/side.h"
#include "source/time_ranges.h"

/** One sampled block or mapping, or what remains of one. */
struct holding {
	uint64_t size, weight; // It stands for .weight bytes.
	uint64_t time;
	uint32_t site; // The caller's.
	bool is_mapping;
};

struct heap_level {
	uint64_t bytes;
	uint64_t unproven; // Of those, what samples stand for that are too young to tell.
	double variance;   // Of that estimate, at most.
};

/** How much there surely is. A peak is chosen by this, or it would be the luckiest sample's. */
double heap_level_assured(struct heap_level level);

#define RECENT_HOLDINGS 6

struct holdings;
typedef struct error *holding_visitor(struct holdings *holdings, const struct holding *holding);

/** Set the members before the gap, which may be NULL, and zero the rest. */
struct holdings {
	holding_visitor *left_over;	 // As its process ends.
	const struct time_ranges *times; // The peak is sought within these.

	struct heap_level level, peak;
	uint64_t peak_time;
	uint64_t count, allocated, left; // Of all the holdings so far; and their bytes.

	struct map processes;
	uint64_t last_change;
	uint64_t recent[RECENT_HOLDINGS]; // By number: what the latest stand for beside themselves.
	uint64_t peak_count;		  // Those up to this one came before the peak.
	VEC(struct holding) gone_since_peak; // Only if there is a .left_over.
};

void holdings_deinit(struct holdings *holdings);

/** It replaces whatever was at its address. */
MUST_CHECK struct error *holdings_add(struct holdings *holdings, int32_t pid, uint64_t address,
				      struct holding holding);

/** Free a block or, with a @size, unmap a range. *@was_held tells whether that changed anything. */
MUST_CHECK struct error *holdings_release(struct holdings *holdings, int32_t pid, uint64_t address,
					  uint64_t size, uint64_t time, bool *was_held);

/** Follow the threads and programs of processes. */
MUST_CHECK struct error *holdings_follow(struct holdings *holdings, const struct side_record *side);

bool holdings_has_process(const struct holdings *holdings, int32_t pid);

/** End every process at @time. */
MUST_CHECK struct error *holdings_end(struct holdings *holdings, uint64_t time);

/** After holdings_end(), in no particular order. */
MUST_CHECK struct error *holdings_visit_peak(struct holdings *holdings, holding_visitor *visit);
