#include "view/diff/keys.h"

void diff_keys_init(struct diff_keys *keys, const struct diff *diff, int used)
{
	*keys = (struct diff_keys){ { diff->out, diff->separator }, diff->tables->grouping.keys };
	for (unsigned key = 0; key < keys->keys->count; key++) {
		for (size_t i = 0; i < diff->count; i++) {
			int width = cell_width(&keys->cells, &diff->tables[i], key);
			keys->widths[key] = max(keys->widths[key], width);
		}
		used += 2 + keys->widths[key];
	}
	if (diff->terminal_width && !diff->separator)
		cells_fit(keys->widths, keys->keys->count, used - diff->terminal_width);
}

void diff_keys_deinit(struct diff_keys *keys)
{
	cell_writer_deinit(&keys->cells);
}

void diff_keys_header(struct diff_keys *keys)
{
	for (size_t i = 0; i < keys->keys->count; i++) {
		cell_start_header(&keys->cells, false);
		cell_write_header(&keys->cells, &keys->keys->items[i], keys->widths[i]);
	}
	text_char(keys->cells.out, '\n');
}

void diff_keys_rule(struct diff_keys *keys)
{
	for (size_t i = 0; i < keys->keys->count; i++) {
		cell_start_header(&keys->cells, false);
		text_repeat(keys->cells.out, '.', keys->widths[i]);
	}
	text_add(keys->cells.out, "\n#\n");
}

void diff_keys_row(struct diff_keys *keys, const struct match *match)
{
	for (unsigned i = 0; i < keys->keys->count; i++) {
		cell_start(&keys->cells, false);
		cell_write(&keys->cells, &keys->keys->items[i],
			   cell_text(&keys->cells, match->table, match->row, i), keys->widths[i],
			   i + 1 == keys->keys->count);
	}
	text_char(keys->cells.out, '\n');
}

int match_compare_keys(const struct match *a, const struct match *b)
{
	return compare(a->table, b->table) ?: table_compare_keys(a->table, a->row, b->row);
}
