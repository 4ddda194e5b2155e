// The text report, in the layout of perf 6.1's --stdio, which scripts rely on to the last space.
#include <inttypes.h>
#include <math.h>

#include "base/escape.h"
#include "view/diff/figure.h"
#include "view/report/batch.h"
#include "view/report/cells.h"
#include "view/report/report.h"

#define LEVEL_INDENT 3

/** One level of --hierarchy: the rows by the first few keys. */
struct hierarchy_level {
	struct sort_keys keys;
	struct table table;
	struct interner parents;    // The values of the keys before this level's.
	struct u32_vec first, next; // Rows of one parent, as a list of positions plus one.
};

struct page {
	const struct report *report;
	struct section *section;
	struct text *out;
	struct cell_writer cells;
	struct columns columns;
	int widths[SORT_KEYS_MAX + MEASURE_COUNT]; // Of a measure: for each of the events.
	struct chain_batch batch;
	VEC(struct hierarchy_level) levels;
	size_t measure_count; // In a hierarchy, they come before the keys.

	// Most rows weigh the same as the one before, and printf is slow.
	const struct row_weights *last_weights;
	struct text last_measures[MEASURE_COUNT];
};

static void page_deinit(struct page *page)
{
	cell_writer_deinit(&page->cells);
	chain_batch_deinit(&page->batch);
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		text_deinit(&page->last_measures[i]);
	vec_for_each(level, &page->levels) {
		table_deinit(&level->table);
		interner_deinit(&level->parents);
		vec_deinit(&level->first);
		vec_deinit(&level->next);
	}
	vec_deinit(&page->levels);
}
DEFINE_SCOPED_VALUE(page);

static const struct sort_key *key_of(const struct page *page, size_t column)
{
	return &page->report->layout->keys.items[page->columns.items[column].index];
}

static const char *measure_header(const struct page *page, enum measure measure)
{
	bool is_self = measure == MEASURE_OVERHEAD && page->report->children &&
		       !page->report->exact_fields;

	return is_self ? "Self" : measure_kinds[measure].header;
}

static int full_width(const struct page *page, size_t column)
{
	struct column shown = page->columns.items[column];

	if (shown.is_key)
		return page->widths[column];
	return max(page->widths[column] * (int)page->section->events.count,
		   (int)strlen(measure_header(page, shown.index)));
}

static void fit_to_terminal(struct page *page)
{
	size_t first_key = page->columns.count;
	int total = 0;

	for (size_t i = 0; i < page->columns.count; i++)
		total += 2 + full_width(page, i);
	while (first_key && page->columns.items[first_key - 1].is_key)
		first_key--;
	cells_fit(page->widths + first_key, page->columns.count - first_key,
		  total - page->report->terminal_width);
}

static void choose_columns(struct page *page)
{
	const struct report *report = page->report;
	const struct columns *shown = &report->layout->shown;

	for (size_t i = 0; i < shown->count; i++) {
		struct column column = shown->items[i];
		int width = i < report->widths->count ? report->widths->items[i] : 0;

		if (!layout_shows(report->layout, column, &page->section->table))
			continue;
		if (!width)
			width = column.is_key ? cell_width(&page->cells, &page->section->table,
							   column.index) :
						measure_kinds[column.index].width;
		page->widths[page->columns.count] = width;
		page->columns.items[page->columns.count++] = column;
		page->measure_count += !column.is_key;
	}
	if (report->terminal_width && !report->separator && !report->widths->count &&
	    !report->hierarchy)
		fit_to_terminal(page);
}

static void print_event_names(const struct page *page)
{
	const struct profile_event *events = page->report->profile->events.items;
	const struct u32_vec *ids = &page->section->events;
	const char *group = page->report->grouping == EVENTS_AS_RECORDED && ids->count > 1 ?
				    events[ids->items[0]].group_name :
				    NULL;
	bool leads = events[ids->items[0]].group_name &&
		     events[ids->items[0]].leader == ids->items[0];

	text_add(page->out, ids->count > 1 || leads ? " of events '" : " of event '");
	text_name(page->out, group ?: "");
	text_add(page->out, group ? " { " : "");
	for (size_t i = 0; i < ids->count; i++) {
		text_add(page->out, i ? ", " : "");
		text_name(page->out, events[ids->items[i]].name);
	}
	text_add(page->out, group ? " }'" : "'");
}

static void print_summary(const struct page *page)
{
	const struct profile_event *event =
		&page->report->profile->events.items[page->section->events.items[0]];
	struct weight total = page->section->total;
	const char *unit = " KMG";

	for (; total.samples > 1000 && unit[1]; unit++)
		total.samples /= 1000;
	text_printf(page->out, "# Samples: %" PRIu64 "%c", total.samples, *unit);
	print_event_names(page);
	if (page->report->times)
		text_printf(page->out, " (time slices: %s)", page->report->times);
	if (page->report->memory_sort)
		text_printf(page->out, "\n# Total weight : %" PRIu64 "\n# Sort order   : %s\n",
			    total.period, page->report->memory_sort);
	else
		text_printf(page->out, "\n# Event count (approx.): %" PRIu64 "\n", total.period);
	if (event->counts_blocks)
		text_printf(page->out,
			    "# Weights are bytes, and samples are blocks: %s in %" PRIu64 ", ",
			    figure_amount(UNIT_BYTES, (double)total.period, "").text,
			    page->section->total.samples);
	if (event->is_estimate)
		text_printf(page->out, "as estimated by sampling, to about %.1f%%.\n",
			    200 * sqrt(total.squares) / fmax((double)total.period, 1));
	else if (event->counts_blocks)
		text_add(page->out, "exactly.\n");
	if (event->is_wall_clock)
		text_add(page->out, "# Weights are nanoseconds of wall-clock time; --on-cpu, "
				    "--off-cpu and --sort state tell running from waiting.\n");
	text_add(page->out, "#\n");
}

static void print_titles(struct page *page, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct column column = page->columns.items[i];

		if (i)
			cell_start_header(&page->cells, false);
		if (column.is_key)
			cell_write_header(&page->cells, key_of(page, i), page->widths[i]);
		else
			text_padded(page->out, measure_header(page, column.index),
				    full_width(page, i));
	}
}

static void print_header(struct page *page)
{
	text_add(page->out, "# ");
	print_titles(page, page->columns.count);
	text_char(page->out, '\n');
	if (page->report->separator)
		return;
	for (size_t i = 0; i < page->columns.count; i++) {
		cell_start_header(&page->cells, !i);
		text_repeat(page->out, '.', full_width(page, i));
	}
	text_add(page->out, "\n#\n");
}

static void format_measure(struct page *page, const struct row *row, size_t column)
{
	enum measure measure = page->columns.items[column].index;
	int width = page->report->separator ? 0 : page->widths[column];
	struct text *cell = &page->last_measures[measure];

	cell->length = 0;
	for (size_t i = 0; i < page->section->events.count; i++) {
		uint64_t value = measure_of(measure, &row->weights[i]);
		double percent = percent_of(value, page->section->wholes.items[i]);
		const char *shade = page->report->color ? shade_of(percent) : "";

		if (measure_kinds[measure].is_percent)
			text_printf(cell, "%s %*.2f%%%s", shade, max(width - 2, 0), percent,
				    *shade ? PLAIN : "");
		else
			text_printf(cell, " %*" PRIu64, max(width - 1, 0), value);
	}
}

static void print_measure(struct page *page, size_t column)
{
	struct text *cell = &page->last_measures[page->columns.items[column].index];
	bool is_last = column + 1 == page->columns.count;

	text_padded(page->out, text_string(cell), is_last ? 0 : -full_width(page, column));
}

static void print_cells(struct page *page, const struct table *table, const struct row *row,
			size_t count)
{
	size_t size = page->section->events.count * sizeof(*row->weights);
	bool is_new = !page->last_weights || memcmp(page->last_weights, row->weights, size) != 0;

	page->last_weights = row->weights;
	for (size_t i = 0; i < count; i++) {
		struct column column = page->columns.items[i];

		if (is_new && !column.is_key)
			format_measure(page, row, i);
		cell_start(&page->cells, !i);
		if (column.is_key)
			cell_write(&page->cells, key_of(page, i),
				   cell_text(&page->cells, table, row, column.index),
				   page->widths[i], i + 1 == count);
		else
			print_measure(page, i);
	}
}

/** Print the rows of the batch, each by @print_row and then its call graph, and empty it. */
static struct error *print_batch(struct page *page,
				 void (*print_row)(struct page *page, const struct row *row))
{
	struct chain_batch *batch = &page->batch;

	TRY(chain_batch_draw(batch));
	for (size_t i = 0; i < batch->count; i++) {
		print_row(page, batch->rows[i]);
		text_bytes(page->out, batch->drawings[i].data, batch->drawings[i].length);
	}
	batch->count = 0;
	return page->out->errnum ? text_flush(page->out) : NULL;
}

static void print_flat_row(struct page *page, const struct row *row)
{
	print_cells(page, &page->section->table, row, page->columns.count);
	text_char(page->out, '\n');
}

static struct error *print_rows(struct page *page)
{
	if (!page->report->quiet)
		print_header(page);
	page->batch.table = &page->section->table;
	vec_for_each(row, &page->section->table.rows) {
		if (section_shows(page->section, page->report, row))
			page->batch.rows[page->batch.count++] = row;
		if (page->batch.count == BATCH_SIZE)
			TRY(print_batch(page, print_flat_row));
	}
	return print_batch(page, print_flat_row);
}

static struct error *make_level(struct page *page, size_t depth)
{
	struct hierarchy_level *level = &page->levels.items[depth];

	for (size_t i = 0; i <= depth; i++)
		level->keys.items[level->keys.count++] = *key_of(page, page->measure_count + i);
	TRY(section_regroup(page->section, page->report, &level->keys, &level->table));
	TRY(vec_resize(&level->first, level->table.rows.count));
	TRY(vec_resize(&level->next, level->table.rows.count));
	for (size_t at = level->table.rows.count; at--;) {
		uint32_t parent;

		TRY(intern_bytes(&level->parents, level->table.rows.items[at].values,
				 depth * sizeof(uint64_t), &parent));
		level->next.items[at] = level->first.items[parent];
		level->first.items[parent] = at + 1;
	}
	return NULL;
}

static int hierarchy_indent(const struct page *page)
{
	return ((int)page->levels.count - 1) * LEVEL_INDENT;
}

static void print_hierarchy_header(struct page *page)
{
	const char *separator = page->report->separator;
	int indent = separator ? 0 : hierarchy_indent(page), width = 0;

	text_add(page->out, "# ");
	text_repeat(page->out, ' ', indent);
	print_titles(page, page->measure_count);
	for (size_t i = 0; i < page->levels.count; i++) {
		const char *header = key_of(page, page->measure_count + i)->header;

		text_add(page->out, i ? " / " : separator ?: "  ");
		text_name(page->out, header + strspn(header, " "));
		width = max(width, (int)i * LEVEL_INDENT + page->widths[page->measure_count + i]);
	}
	for (size_t i = 0; i < page->measure_count; i++)
		indent += full_width(page, i) + (i ? 2 : 0);
	text_add(page->out, "\n# ");
	text_repeat(page->out, '.', indent);
	text_add(page->out, separator ?: "  ");
	text_repeat(page->out, '.', width);
	text_add(page->out, "\n#\n");
}

static void print_level_row(struct page *page, size_t depth, const struct row *row)
{
	const struct table *table = &page->levels.items[depth].table;
	size_t column = page->measure_count + depth;

	text_repeat(page->out, ' ', (ptrdiff_t)depth * LEVEL_INDENT);
	print_cells(page, table, row, page->measure_count);
	text_repeat(page->out, ' ', page->report->separator ? 0 : hierarchy_indent(page));
	cell_start(&page->cells, false);
	const char *text = cell_text(&page->cells, table, row, depth);
	int blank = (int)strspn(text, " ");
	struct key_kind kind = { .padded = key_of(page, column)->kind->padded };
	cell_write(&page->cells, &(struct sort_key){ &kind }, text + blank,
		   max(page->widths[column] - blank, 0), true);
	text_char(page->out, '\n');
}

static void print_last_level_row(struct page *page, const struct row *row)
{
	print_level_row(page, page->levels.count - 1, row);
}

static void print_no_entry(struct page *page, size_t depth)
{
	int indent = hierarchy_indent(page) + (int)depth * LEVEL_INDENT + 2;

	for (size_t i = 0; i < page->measure_count; i++)
		indent += 2 + full_width(page, i);
	text_printf(page->out, "%*sno entry >= %.2f%%\n", indent, "", page->report->percent_limit);
}

/** Print the rows at @depth whose earlier keys have the values of @above. */
static struct error *print_level(struct page *page, size_t depth, const uint64_t *above)
{
	struct hierarchy_level *level = &page->levels.items[depth];
	uint32_t parent = interner_find(&level->parents, above, depth * sizeof(*above));
	bool any = false;

	for (uint32_t at = parent == INDEX_NONE ? 0 : level->first.items[parent]; at;
	     at = level->next.items[at - 1]) {
		const struct row *row = &level->table.rows.items[at - 1];

		if (!section_shows(page->section, page->report, row))
			continue;
		any = true;
		if (depth + 1 < page->levels.count) {
			print_level_row(page, depth, row);
			TRY(print_level(page, depth + 1, row->values));
			continue;
		}
		page->batch.rows[page->batch.count++] = row;
		if (page->batch.count == BATCH_SIZE)
			TRY(print_batch(page, print_last_level_row));
	}
	TRY(print_batch(page, print_last_level_row));
	if (!any && depth)
		print_no_entry(page, depth);
	return NULL;
}

static struct error *print_hierarchy(struct page *page)
{
	TRY(vec_resize(&page->levels, page->columns.count - page->measure_count));
	for (size_t depth = 0; depth < page->levels.count; depth++)
		TRY(make_level(page, depth));
	page->batch.table = &vec_last(&page->levels)->table;
	if (!page->report->quiet)
		print_hierarchy_header(page);
	return print_level(page, 0, &(uint64_t){ 0 });
}

static struct error *print_section(const struct report *report, struct section *section,
				   struct text *out)
{
	SCOPED(page) struct page page = { report, section, out, { out, report->separator } };
	struct chain_printer chains = {
		.style = &report->chains,
		.whole = section->wholes.items[0],
		.kept = section->table.totals[0].period,
		.omits_first = !report->exact_fields &&
			       !sort_keys_find(&report->layout->keys, "symbol"),
		.color = report->color,
	};

	if (section_has_chains(section, report))
		TRY(chain_batch_init(&page.batch, report->profile, section->events.items[0],
				     &chains));
	choose_columns(&page);
	if (!report->quiet)
		print_summary(&page);
	bool has_levels = report->hierarchy && page.measure_count < page.columns.count;
	TRY(has_levels ? print_hierarchy(&page) : print_rows(&page));
	text_add(out, "\n\n");
	return cell_writer_check(&page.cells);
}

struct error *report_text(const struct report *report, struct text *out)
{
	SCOPED(section) struct section section = {};

	if (!report->quiet)
		text_printf(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
			    report->profile->lost_samples);
	for (;;) {
		TRY(section_next(&section, report));
		if (!section.events.count)
			return NULL;
		TRY(print_section(report, &section, out));
	}
}
