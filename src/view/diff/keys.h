// The columns of keys, which end each line of both kinds of diff.
#pragma once

#include "view/diff/diff.h"
#include "view/report/cells.h"

struct diff_keys {
	struct cell_writer cells;
	const struct sort_keys *keys;
	int widths[SORT_KEYS_MAX];
};

/** @used is how much of a line the columns before the keys take. */
void diff_keys_init(struct diff_keys *keys, const struct diff *diff, int used);
void diff_keys_deinit(struct diff_keys *keys);
DEFINE_SCOPED_VALUE(diff_keys);

// Each of these ends the line.
void diff_keys_header(struct diff_keys *keys);
void diff_keys_rule(struct diff_keys *keys);
void diff_keys_row(struct diff_keys *keys, const struct match *match);

/** Orders matches by name, to break ties. */
int match_compare_keys(const struct match *a, const struct match *b);
