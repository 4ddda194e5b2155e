// Lays out the table of shared lines, and that of the accesses to each.
#include <inttypes.h>

#include "perfdata/nodes.h"
#include "view/sharing/cells.h"

#define LINE_RULE "  ----------------------------------------------------------------------\n"
enum { GAP = 2, COUNTS_IN_RULE = 5 };

struct sharing_tables {
	const struct sharing_view *view;
	struct text *out, cell;
	struct map node_by_cpu;
	struct sharing_columns of_lines, of_rows;
	struct profile drawn; // A shallow copy of the profile, with the tallies of one row.
	struct call_forest *forest;
};

static void sharing_tables_deinit(struct sharing_tables *tables)
{
	text_deinit(&tables->cell);
	map_deinit(&tables->node_by_cpu);
	vec_deinit(&tables->of_lines);
	vec_deinit(&tables->of_rows);
	vec_deinit(&tables->drawn.tallies);
	call_forest_destroy(tables->forest);
}
DEFINE_SCOPED_VALUE(sharing_tables);

static const char *cell_of(struct sharing_tables *tables, const struct sharing_column *column,
			   size_t index, const struct access_run *run)
{
	const struct sharing *sharing = tables->view->sharing;
	const struct access_run *line = &sharing->lines.items[index].all;

	tables->cell.length = 0;
	column->print(&(struct sharing_cell){ tables->view, &tables->node_by_cpu, index, run,
					      run == line ? &sharing->total : &line->counts,
					      column->set, &tables->cell });
	return text_string(&tables->cell);
}

static void fit(struct sharing_tables *tables, struct sharing_columns *columns, size_t index,
		const struct access_run *run)
{
	vec_for_each(column, columns) {
		int length = column->grows ? (int)strlen(cell_of(tables, column, index, run)) : 0;
		if (length > abs(column->width))
			column->width = column->width < 0 ? -length : length;
	}
}

/** "--- Load Dram ----", as wide as its columns. */
static void print_spanning(struct text *out, const struct sharing_column *column)
{
	int dashes = -GAP - (int)strlen(column->top) - 2;

	for (unsigned i = 0; i < column->span; i++)
		dashes += abs(column[i].width) + GAP;
	int before = dashes / 2 + (dashes % 2 && column->leans_right);
	text_repeat(out, '-', before);
	text_printf(out, " %s ", column->top);
	text_repeat(out, '-', dashes - before);
}

static void print_header(struct text *out, const char *title, const struct sharing_columns *columns)
{
	text_char(out, '\n');
	sharing_print_title(out, title);
	text_add(out, "#\n#");
	for (size_t at = 0; at < columns->count; at += columns->items[at].span ?: 1) {
		const struct sharing_column *column = &columns->items[at];
		text_repeat(out, ' ', at ? GAP : 1);
		if (column->span)
			print_spanning(out, column);
		else
			text_padded(out, column->top, abs(column->width));
	}
	text_add(out, "\n#");
	vec_for_each(column, columns) {
		text_repeat(out, ' ', column == columns->items ? 1 : GAP);
		text_padded(out, column->name, abs(column->width));
	}
	text_add(out, "\n#");
	vec_for_each(column, columns) {
		text_repeat(out, ' ', column == columns->items ? 1 : GAP);
		text_repeat(out, '.', abs(column->width));
	}
	text_add(out, "\n#\n");
}

static void print_cells(struct sharing_tables *tables, const struct sharing_columns *columns,
			size_t index, const struct access_run *run)
{
	vec_for_each(column, columns) {
		bool is_last_text = column == vec_last(columns) && column->width < 0;
		text_repeat(tables->out, ' ', GAP);
		text_padded(tables->out, cell_of(tables, column, index, run),
			    is_last_text ? 0 : column->width);
	}
	text_char(tables->out, '\n');
}

static struct error *print_call_graph(struct sharing_tables *tables, const struct access_run *row)
{
	struct call_node *root;

	tables->drawn.tallies.count = 0;
	for (size_t i = 0; i < row->count; i++)
		TRY(vec_push(&tables->drawn.tallies, row->accesses[i].tally));
	call_forest_clear(tables->forest);
	TRY(call_tree_of_event(tables->forest, 0, NULL, &root));
	return chains_print(&(struct chain_printer){ &tables->view->chains, tables->forest,
						     row->count, row->count, .out = tables->out },
			    root);
}

static struct error *print_line(struct sharing_tables *tables, size_t index)
{
	const struct sharing *sharing = tables->view->sharing;
	const struct shared_line *line = &sharing->lines.items[index];
	struct text *out = tables->out;

	text_printf(out, "%s" LINE_RULE "  %5zu", index ? "\n" : "", index);
	for (size_t i = 1; i <= COUNTS_IN_RULE; i++)
		text_unsigned(out, access_sum(&line->all.counts, tables->of_rows.items[i].set), 9);
	text_printf(out, "%#20" PRIx64 "\n" LINE_RULE,
		    line->all.accesses->address & -(uint64_t)sharing->options.line_size);
	for (size_t i = 0; i < line->row_count; i++) {
		const struct access_run *row = &sharing->rows.items[line->first_row + i];
		print_cells(tables, &tables->of_rows, index, row);
		if (tables->forest)
			TRY(print_call_graph(tables, row));
	}
	return NULL;
}

struct error *sharing_print_tables(const struct sharing_view *view, struct text *out)
{
	const struct sharing *sharing = view->sharing;
	SCOPED(sharing_tables)
	struct sharing_tables tables = { view, out, .drawn = sharing->profile };

	memset(&tables.drawn.tallies, 0, sizeof(tables.drawn.tallies));
	if (sharing->options.stacks)
		TRY(call_forest_create(&tables.drawn, &view->chains.tree, &tables.forest));
	TRY(nodes_of_cpus(view->header, &tables.node_by_cpu));
	TRY(sharing_line_columns(view, &tables.of_lines));
	TRY(sharing_row_columns(view, &tables.of_rows));
	for (size_t index = 0; index < sharing->lines.count; index++) {
		const struct shared_line *line = &sharing->lines.items[index];
		fit(&tables, &tables.of_lines, index, &line->all);
		for (size_t i = 0; i < line->row_count; i++)
			fit(&tables, &tables.of_rows, index,
			    &sharing->rows.items[line->first_row + i]);
	}

	print_header(out, "           Shared Data Cache Line Table", &tables.of_lines);
	for (size_t index = 0; index < sharing->lines.count; index++)
		print_cells(&tables, &tables.of_lines, index, &sharing->lines.items[index].all);
	print_header(out, "      Shared Cache Line Distribution Pareto", &tables.of_rows);
	for (size_t index = 0; index < sharing->lines.count; index++)
		TRY(print_line(&tables, index));
	return text_flush(&tables.cell);
}
