// Matches the rows of tables from different recordings by name, and tells change from noise.
#pragma once

#include "profile/group/table.h"

/** The rows of all tables that read the same. */
struct match {
	const struct table *table;   // The first that has such a row,
	const struct row *row;	     // and that row.
	struct row_weights *weights; // For each table, of its first event; zero where it has none.
};

/** A zeroed one is empty. It borrows the tables. */
struct comparison {
	VEC(struct match) matches;
	struct arena arena;
};

/**
 * The tables have the same keys. If @follow_renames, a module that some table lacks counts as
 * having another name there, and its functions match by their own names.
 */
MUST_CHECK struct error *comparison_init(struct comparison *comparison, const struct table *tables,
					 size_t table_count, bool follow_renames);
void comparison_deinit(struct comparison *comparison);
DEFINE_SCOPED_VALUE(comparison);

// A profile has thousands of rows, and at the customary 2 or 3 some would pass by chance.
#define NOISE_SIGMAS 4

struct change {
	double old;
	double amount; // New less old, in the event's unit.
	double noise;  // How large an amount chance alone can give.
	bool significant;
};

/** The totals, of the whole runs, say what a sample that was not taken would weigh. */
struct change change_between(struct weight old, struct weight old_total, struct weight new,
			     struct weight new_total);

/** The same for an event that counts blocks. */
struct change heap_change_between(struct weight old, struct weight new);

// From the first table to the second. A wait's length is measured, so it adds no noise.
struct change match_change(const struct table tables[2], const struct match *match,
			   bool with_children);
struct change whole_change(const struct table tables[2]);
