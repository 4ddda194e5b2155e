// The columns of the two tables of `c2c report`.
#pragma once

#include "view/sharing/sharing.h"

/** What a cell is made from. */
struct sharing_cell {
	const struct sharing_view *view;
	const struct map *node_by_cpu;
	size_t index; // Of the line.
	const struct access_run *run;
	const struct access_counts *whole; // For shares: the recording's, or a row's line's.
	access_set set;			   // The column's.
	struct text *out;		   // Keeps any failure.
};

struct sharing_column {
	const char *top;  // The upper header, which may span the columns after it.
	const char *name; // The lower one.
	int width;	  // Negative for text that is aligned to the left.
	void (*print)(const struct sharing_cell *cell);
	access_set set;
	unsigned span;
	bool grows;	  // To its widest cell.
	bool leans_right; // The upper header has an odd dash before it, and not after.
};

DEFINE_VEC(sharing_columns, struct sharing_column);

MUST_CHECK struct error *sharing_line_columns(const struct sharing_view *view,
					      struct sharing_columns *columns);
MUST_CHECK struct error *sharing_row_columns(const struct sharing_view *view,
					     struct sharing_columns *columns);
