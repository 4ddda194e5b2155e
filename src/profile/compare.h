// Matches the rows of tables from different recordings by name, and tells change from noise.
#pragma once

#include "profile/table.h"

/** A zeroed one is empty. It borrows the tables. */
struct comparison {
	size_t table_count;
	// For each distinct name, a row of each table, or NULL where a table has none.
	VEC(const struct row **) matches;
	struct arena arena;
};

/** The tables have the same keys. Rows of one table that read the same are joined first. */
MUST_CHECK struct error *comparison_init(struct comparison *comparison, struct table *tables,
					 size_t table_count);
void comparison_deinit(struct comparison *comparison);
DEFINE_SCOPED_VALUE(comparison);

struct change {
	double amount; // New less old, in the event's unit.
	double noise;  // How large an amount chance alone can give.
	bool significant;
};

/** The totals are those of the whole runs: they say what a sample that was not taken would weigh. */
struct change change_between(struct weight old, struct weight old_total, struct weight new,
			     struct weight new_total);
