#include "view/report/layout.h"

#include <strings.h>

#include "base/containers/radix.h"
#include "base/parse.h"

const struct measure_kind measure_kinds[MEASURE_COUNT] = {
	[MEASURE_OVERHEAD] = { "overhead", "Overhead", 8, true },
	[MEASURE_SYSTEM] = { "overhead_sys", "sys", 8, true },
	[MEASURE_USER] = { "overhead_us", "usr", 8, true },
	[MEASURE_GUEST_SYSTEM] = { "overhead_guest_sys", "guest sys", 8, true },
	[MEASURE_GUEST_USER] = { "overhead_guest_us", "guest usr", 8, true },
	[MEASURE_CHILDREN] = { "overhead_children", "Children", 8, true },
	[MEASURE_SAMPLES] = { "sample", "Samples", 12, false },
	[MEASURE_PERIOD] = { "period", "Period", 12, false },
};

uint64_t measure_of(enum measure measure, const struct row_weights *weights)
{
	switch (measure) {
	case MEASURE_SYSTEM:
		return weights->self_at[LEVEL_KERNEL];
	case MEASURE_USER:
		return weights->self_at[LEVEL_USER];
	case MEASURE_GUEST_SYSTEM:
		return weights->self_at[LEVEL_GUEST_KERNEL];
	case MEASURE_GUEST_USER:
		return weights->self_at[LEVEL_GUEST_USER];
	case MEASURE_CHILDREN:
		return weights->children.period;
	case MEASURE_SAMPLES:
		return weights->self.samples;
	default:
		return weights->self.period;
	}
}

static bool has_column(const struct columns *columns, struct column column)
{
	for (size_t i = 0; i < columns->count; i++)
		if (columns->items[i].is_key == column.is_key &&
		    columns->items[i].index == column.index)
			return true;
	return false;
}

static void add_column(struct columns *columns, struct column column)
{
	if (!has_column(columns, column))
		columns->items[columns->count++] = column;
}

static void add_measure(struct columns *columns, enum measure measure, bool wanted)
{
	if (wanted)
		add_column(columns, (struct column){ .index = measure });
}

static void add_columns(struct columns *columns, const struct columns *more)
{
	for (size_t i = 0; i < more->count; i++)
		add_column(columns, more->items[i]);
}

static enum measure find_measure(const char *name)
{
	enum measure measure = 0;

	if (key_kind_find(name))
		return MEASURE_COUNT;
	while (measure < MEASURE_COUNT &&
	       strncasecmp(measure_kinds[measure].name, name, strlen(name)) != 0)
		measure++;
	return measure;
}

static struct error *parse_list(struct layout *layout, const struct layout_request *request,
				struct profile *profile, const char *list, struct columns *columns)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct string_vec names = {};

	TRY(split(list, ',', &arena, &names));
	vec_for_each(name, &names) {
		enum measure measure = find_measure(*name);
		struct sort_keys named = {}; // One name can stand for many tracepoint fields.

		if (measure != MEASURE_COUNT)
			add_measure(columns, measure, true);
		else
			TRY(sort_keys_add(&named, *name, profile, &request->settings));
		for (size_t i = 0; i < named.count; i++) {
			struct column column = { .is_key = true };
			TRY(sort_keys_append(&layout->keys, &named.items[i], &column.index));
			add_column(columns, column);
		}
	}
	return NULL;
}

struct error *layout_init(struct layout *layout, const struct layout_request *request,
			  struct profile *profile)
{
	const char *sort = request->sort, *fields = request->fields;
	bool exact_fields = has_exact_fields(request);
	struct columns sorted = {}, listed = {};

	if (sort ? *sort == '+' : !exact_fields)
		TRY(parse_list(layout, request, profile, request->default_sort, &sorted));
	if (sort)
		TRY(parse_list(layout, request, profile, sort + (*sort == '+'), &sorted));
	if (request->add_parent)
		TRY(parse_list(layout, request, profile, "parent", &sorted));
	if (fields)
		TRY(parse_list(layout, request, profile, fields + !exact_fields, &listed));

	if (!exact_fields) {
		bool placed = has_column(&sorted, (struct column){ .index = MEASURE_OVERHEAD });

		add_measure(&layout->order, MEASURE_CHILDREN, request->children);
		add_measure(&layout->order, MEASURE_OVERHEAD, !placed);
		add_measure(&layout->shown, MEASURE_CHILDREN, request->children);
		add_measure(&layout->shown, MEASURE_OVERHEAD, true);
		add_measure(&layout->shown, MEASURE_SYSTEM, request->show_levels);
		add_measure(&layout->shown, MEASURE_USER, request->show_levels);
		add_measure(&layout->shown, MEASURE_SAMPLES, request->show_samples);
		add_measure(&layout->shown, MEASURE_PERIOD, request->show_period);
	}
	add_columns(&layout->shown, &listed);
	add_columns(&layout->shown, &sorted);
	add_columns(&layout->order, &sorted);
	add_columns(&layout->order, &listed);
	if (!layout->shown.count)
		return error_new(ERROR_USAGE, "--fields names no column");
	return NULL;
}

bool layout_hide(struct layout *layout, const char *name)
{
	struct columns *shown = &layout->shown;
	int key = sort_keys_find(&layout->keys, name);
	size_t key_count = 0;

	for (size_t i = 0; i < shown->count; i++)
		key_count += shown->items[i].is_key;
	for (size_t i = 0; key_count > 1 && i < shown->count; i++) {
		if (shown->items[i].is_key && (int)shown->items[i].index == key) {
			vec_remove(shown, i);
			return true;
		}
	}
	return false;
}

bool layout_shows(const struct layout *layout, struct column column, const struct table *table)
{
	uint32_t event = column.is_key ? layout->keys.items[column.index].event : PROFILE_NONE;

	for (size_t i = 0; i < table->grouping.event_count; i++)
		if (table->grouping.events[i] == event)
			return true;
	return event == PROFILE_NONE;
}

struct sorter {
	const struct layout *layout;
	const struct table *table;
	size_t event;
};

static int compare_measures(const struct sorter *sorter, enum measure measure, const struct row *a,
			    const struct row *b)
{
	int order = compare(measure_of(measure, &b->weights[sorter->event]),
			    measure_of(measure, &a->weights[sorter->event]));

	for (size_t i = 0; !order && i < sorter->table->grouping.event_count; i++)
		order = compare(measure_of(measure, &b->weights[i]),
				measure_of(measure, &a->weights[i]));
	return order ?: measure == MEASURE_CHILDREN ? row_compare_depths(a, b) : 0;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct sorter *sorter = context;
	const struct table *table = sorter->table;
	const struct sort_keys *keys = table->grouping.keys;
	const struct row *a = left, *b = right;
	int order = 0;

	for (size_t i = 0; !order && i < sorter->layout->order.count; i++) {
		struct column column = sorter->layout->order.items[i];

		if (!column.is_key)
			order = compare_measures(sorter, column.index, a, b);
		else if (column.index < keys->count)
			order = sort_key_compare(&keys->items[column.index], table->profile,
						 a->values[column.index], b->values[column.index]);
	}
	return order;
}

struct ranked_row {
	uint64_t rank;
	const struct row *row;
};

/** A radix sort by the leading measure, which leaves only the ties to be compared. */
static struct error *sort_by_measure(struct sorter *sorter, enum measure measure,
				     struct table *table)
{
	SCOPED(vec) VEC(struct ranked_row) ranked = {};
	SCOPED(vec) typeof(table->rows) rows = {};

	TRY(vec_reserve(&ranked, table->rows.count) ?: vec_reserve(&rows, table->rows.count));
	vec_for_each(row, &table->rows)
		ranked.items[ranked.count++] = (struct ranked_row){
			~measure_of(measure, &row->weights[sorter->event]), row
		};
	TRY(vec_sort_by(&ranked, rank));
	while (rows.count < ranked.count) {
		size_t first = rows.count;

		do
			rows.items[rows.count] = *ranked.items[rows.count].row;
		while (++rows.count < ranked.count &&
		       ranked.items[rows.count].rank == ranked.items[first].rank);
		qsort_r(rows.items + first, rows.count - first, sizeof(*rows.items), compare_rows,
			sorter);
	}
	swap(rows, table->rows);
	return NULL;
}

struct error *layout_sort(const struct layout *layout, struct table *table, size_t event)
{
	struct sorter sorter = { layout, table, event < table->grouping.event_count ? event : 0 };

	if (layout->order.count && !layout->order.items->is_key)
		return sort_by_measure(&sorter, layout->order.items->index, table);
	vec_sort_with(&table->rows, compare_rows, &sorter);
	return NULL;
}
