// Tallies become counts: scaled, summed by place, and averaged over repeated runs.
#pragma once

#include "base/containers/map.h"
#include "count/spread.h"
#include "count/tally.h"
#include "perfdata/header.h"

/** The numbers are those of a stat recording. */
enum aggregation {
	BY_CPU = 0,
	BY_NOTHING = 1,
	BY_SOCKET = 2,
	BY_DIE = 3,
	BY_CORE = 4,
	BY_THREAD = 5,
	BY_NODE = 7,
};

/** One event in one place. The times are means over the runs. */
struct count {
	struct spread value; // Of the runs in which it was counted; before the event's own scale.
	double enabled, running;
	unsigned sites; // How many counters were summed. 0: the event does not count here.
	bool unsupported;
};

static inline bool count_is_known(const struct count *count)
{
	return count->value.count;
}

/** A CPU, core, die, socket, node or thread; or the whole. */
struct count_place {
	uint64_t key;
	int number; // Of the CPU, node or thread.
	struct recorded_cpu cpu;
	char comm[16];
	struct count *counts; // By event.
};

struct DESIGNATED table_options {
	enum aggregation aggregation;
	bool unscaled;
	bool follows_tasks;		  // The counters are not CPU-wide.
	bool merge_uncore, merge_hybrid;  // One row for what a name made on several PMUs.
	bool per_core_on_threads;	  // A percore event's sum is shown for each of its CPUs.
	const struct recorded_host *host; // Where the CPUs sit; NULL for this machine.
};

/** Start one zeroed, with .events and .options. */
struct count_table {
	const struct event_list *events;
	struct table_options options;
	VEC(struct count_place) places; // In ascending order.
	struct spread elapsed;		// Nanoseconds.

	struct map place_by_key, place_by_cpu;
	struct arena arena;
};

void count_table_deinit(struct count_table *table);
DEFINE_SCOPED_VALUE(count_table);

/** Name a thread before its counts are added. */
MUST_CHECK struct error *count_table_name_thread(struct count_table *table, pid_t tid,
						 const char *comm);
/** Add one run: all of it, or what came after its last interval. */
MUST_CHECK struct error *count_table_add(struct count_table *table, const struct tallies *tallies,
					 bool last_interval_only);
/** Forget the counts, and keep the places. */
void count_table_clear(struct count_table *table);

/** Whether event @at shares a row with the rest of its family. */
bool count_table_merges(const struct count_table *table, size_t at);
/** Whether event @at is the first of its family, or has none. */
bool count_table_is_first(const struct count_table *table, size_t at);
/** The count of event @at and of those after it in its family. */
struct count count_of_family(const struct count_table *table, const struct count_place *place,
			     size_t at);
/** What the row of event @at shows. Its .sites is 0 if there is no such row. */
struct count count_of_row(const struct count_table *table, const struct count_place *place,
			  size_t at);
