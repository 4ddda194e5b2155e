// A profile as a list of lines: its rows, and under each as much of its call tree as is unfolded.
// What is unfolded, and where the cursor is, goes by names, to outlast a change of the profile.
#pragma once

#include "base/containers/map.h"
#include "profile/group/tree.h"
#include "view/tui/pen.h"
#include "view/tui/scroll.h"

#define OUTLINE_EVENTS_MAX 16

struct DESIGNATED outline_options {
	struct profile *profile; // Named. Borrowed, as are the keys.
	const struct sort_keys *keys;
	struct profile_filter filter;
	bool children;	    // Callers get rows too.
	bool callers;	    // Trees lead to callers, not callees.
	bool lacks_callees; // Samples were chosen by their leaf, so totals would be false.
	bool no_trees;	    // Even if the profile has stacks.
	bool group;	    // The events of a group stand side by side.
	bool hide_unresolved;
	bool show_samples, show_period;
	bool full_paths;      // Of binaries, wherever they fit.
	double percent_limit; // Of rows and branches.
	double branch_limit;  // Of branches alone.
	uint64_t least_samples;
	unsigned most_rows; // 0 for all.
};

/** A zeroed one shows everything. */
struct zoom {
	enum { ALL_THREADS, ONE_THREAD, THREADS_BY_NAME } threads;
	int32_t tid;
	char comm[64];
	char module[256];
	bool kernel;
	char search[256];
};

struct outline_line {
	const struct row *row;
	const char *const *cells; // The row's text for each key.
	struct call_node *node;	  // NULL on the row's own line.
	uint64_t id;		  // Of the names that lead to it.
	uint32_t depth;
	bool continues; // It takes all the weight of the line above, and folds with that.
	bool is_caller;
	bool can_unfold, is_unfolded;
};

/** Set .options; the rest starts zeroed. */
struct outline {
	struct outline_options options;
	uint32_t event;
	struct zoom zoom;
	struct scroll scroll;
	VEC(struct outline_line) lines;
	size_t row_count;

	struct table table;
	uint32_t events[OUTLINE_EVENTS_MAX];
	struct call_forest *forests[2]; // By enum tree_order.
	struct outline_row *rows;	// By position in the table.
	struct map folds;		// By the id of a line.
	bool all_unfolded;
	struct arena arena;
};

void outline_deinit(struct outline *outline);

/** After a change of the profile, the event, the options or the zoom. */
MUST_CHECK struct error *outline_regroup(struct outline *outline);
/** Enough after a change of only the search or the limits. */
MUST_CHECK struct error *outline_relist(struct outline *outline);

enum fold { FOLDED = 1, UNFOLDED, UNFOLDED_DEEPLY };

/** Of the cursor's line, or of the line that it continues. */
MUST_CHECK struct error *outline_fold(struct outline *outline, enum fold fold);
MUST_CHECK struct error *outline_fold_all(struct outline *outline, bool unfolded);
/** Move the cursor to the line that its own hangs from. False if it is on a row. */
bool outline_go_up(struct outline *outline);

/** The cursor's line, or NULL if there are none. */
const struct outline_line *outline_current(const struct outline *outline);
/** The frame that a line stands for. */
static inline uint32_t outline_frame(const struct outline_line *line)
{
	return line->node ? line->node->frame : line->row->frame;
}
/** Whether each row lies in one function, or in one binary. */
bool outline_has_functions(const struct outline *outline);
bool outline_has_modules(const struct outline *outline);
/** Keeps the tallies of the threads that are zoomed into. It borrows @outline. */
struct profile_filter outline_thread_filter(struct outline *outline);

// outline_draw.c

/** The events, and what the weights add up to. */
void outline_write_summary(const struct outline *outline, struct pen *pen);

struct outline_part {
	size_t first, count;
	bool headings;
	bool interactive; // With the cursor and the marks of folding.
};

/** Write whole lines, with columns that fit the pen's limit. */
void outline_write(const struct outline *outline, struct outline_part part, struct pen *pen);
