// What changed between two runs, in absolute terms, and whether chance can explain it.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/escape.h"
#include "view/diff/figure.h"
#include "view/diff/keys.h"
#include "view/report/json.h"

#define COLUMN_WIDTH 8

enum aspect { SELF, TOTAL };

static struct weight weight_of(const struct match *match, size_t side, enum aspect aspect)
{
	return aspect == SELF ? match->weights[side].self : match->weights[side].children;
}

static struct change change_of(const struct diff *diff, const struct match *match,
			       enum aspect aspect)
{
	return match_change(diff->tables, match, aspect == TOTAL);
}

static double real_size(struct change change)
{
	return change.significant ? fabs(change.amount) : 0;
}

static int compare_changes(const void *left, const void *right, void *context)
{
	const struct diff *diff = context;
	struct change a = change_of(diff, left, SELF), b = change_of(diff, right, SELF);

	return compare(real_size(b), real_size(a)) ?:
		       compare(real_size(change_of(diff, right, TOTAL)), real_size(change_of(diff, left, TOTAL))) ?:
		       compare(fabs(b.amount), fabs(a.amount)) ?:
								 match_compare_keys(left, right);
}

static const struct profile_event *event_of(const struct diff *diff)
{
	return &diff->tables->profile->events.items[diff->tables->grouping.events[0]];
}

static struct figure amount(const struct diff *diff, double value, const char *sign)
{
	return figure_amount(event_of(diff)->unit, value, sign);
}

static struct figure change_figure(const struct diff *diff, struct change change)
{
	const char *sign = change.amount < 0 ? "~-" : change.amount > 0 ? "~+" : "~";
	return amount(diff, change.amount, sign + change.significant);
}

static bool is_estimate(const struct diff *diff)
{
	const struct table *new = &diff->tables[1];

	return event_of(diff)->is_estimate ||
	       new->profile->events.items[new->grouping.events[0]].is_estimate;
}

static void print_summary(const struct diff *diff)
{
	struct change change = whole_change(diff->tables);
	struct text *out = diff->out;

	text_add(out, "# Event '");
	text_name(out, event_of(diff)->name);
	text_printf(out, "', weighed in %s%s\n", weight_unit_name(event_of(diff)->unit),
		    is_estimate(diff) ? ", as estimated by sampling" : "");
	for (size_t side = 0; side < 2; side++) {
		struct weight total = diff->tables[side].totals[0];

		text_printf(out, "#   %s: %s in %" PRIu64 " %s, ", side ? "new" : "old",
			    amount(diff, (double)total.period, "").text, total.samples,
			    event_of(diff)->counts_blocks ? "blocks" : "samples");
		text_name(out, diff->paths[side]);
		text_char(out, '\n');
	}
	text_printf(out, "#   change: %s (%s), %s noise of %s\n", change_figure(diff, change).text,
		    figure_relative(change).text, change.significant ? "beyond the" : "within the",
		    amount(diff, change.noise, "").text);
	text_add(out,
		 "# A change marked ~ is within noise: too few samples tell it from chance.\n#\n");
}

enum figure_kind { OLD, NEW, CHANGE, RELATIVE, NOISE };

/** The columns of totals come last, as a recording without stacks has none. */
static const struct change_column {
	const char *header;
	enum aspect aspect;
	enum figure_kind kind;
} change_columns[] = {
	{ "Old self", SELF, OLD },	{ "New self", SELF, NEW }, { "Change", SELF, CHANGE },
	{ "Relative", SELF, RELATIVE }, { "Noise", SELF, NOISE },  { "In total", TOTAL, CHANGE },
	{ "Noise", TOTAL, NOISE },
};

static size_t column_count(const struct diff *diff)
{
	size_t count = ARRAY_SIZE(change_columns);

	while (!diff->tables->grouping.children && change_columns[count - 1].aspect == TOTAL)
		count--;
	return count;
}

static void print_header(const struct diff *diff, struct diff_keys *keys)
{
	for (size_t i = 0; i < column_count(diff); i++) {
		cell_start_header(&keys->cells, !i);
		text_padded(diff->out, change_columns[i].header, COLUMN_WIDTH);
	}
	diff_keys_header(keys);
	if (diff->separator)
		return;
	for (size_t i = 0; i < column_count(diff); i++) {
		cell_start_header(&keys->cells, !i);
		text_repeat(diff->out, '.', COLUMN_WIDTH);
	}
	diff_keys_rule(keys);
}

static struct figure figure_of(const struct diff *diff, const struct match *match,
			       const struct change_column *column, struct change change)
{
	struct weight old = weight_of(match, 0, column->aspect);
	struct weight new = weight_of(match, 1, column->aspect);

	if (!old.samples && !new.samples)
		return (struct figure){ "-" };
	switch (column->kind) {
	case OLD:
		return amount(diff, (double)old.period, "");
	case NEW:
		return amount(diff, (double)new.period, "");
	case CHANGE:
		return change_figure(diff, change);
	case RELATIVE:
		return figure_relative(change);
	default:
		return amount(diff, change.noise, "");
	}
}

static void print_row(const struct diff *diff, struct diff_keys *keys, const struct match *match)
{
	for (size_t i = 0; i < column_count(diff); i++) {
		struct change change = change_of(diff, match, change_columns[i].aspect);

		cell_start(&keys->cells, !i);
		if (diff->color)
			text_add(diff->out, !change.significant ? FAINT :
					    change.amount > 0	? RED :
								  GREEN);
		text_padded(diff->out, figure_of(diff, match, &change_columns[i], change).text,
			    COLUMN_WIDTH);
		text_add(diff->out, diff->color ? PLAIN : "");
	}
	diff_keys_row(keys, match);
}

struct error *diff_text(const struct diff *diff)
{
	SCOPED(diff_keys) struct diff_keys keys = {};

	diff_keys_init(&keys, diff, (int)column_count(diff) * (2 + COLUMN_WIDTH));
	vec_sort_with(&diff->comparison->matches, compare_changes, (void *)diff);
	if (!diff->quiet) {
		print_summary(diff);
		print_header(diff, &keys);
	}
	vec_for_each(match, &diff->comparison->matches)
		if (diff_shows(diff, match))
			print_row(diff, &keys, match);
	return cell_writer_check(&keys.cells);
}

static void json_change(struct json *json, const struct diff *diff, const struct match *match,
			enum aspect aspect)
{
	struct weight old = weight_of(match, 0, aspect), new = weight_of(match, 1, aspect);
	struct change change = change_of(diff, match, aspect);

	json_unsigned(json, "old", old.period);
	json_unsigned(json, "new", new.period);
	json_bool(json, "significant", change.significant);
	json_printf(json, "noise", "%.0f", change.noise);
	json_unsigned(json, "old_samples", old.samples);
	json_unsigned(json, "new_samples", new.samples);
}

void diff_json(const struct diff *diff)
{
	struct json *json = &(struct json){ diff->out };

	vec_sort_with(&diff->comparison->matches, compare_changes, (void *)diff);
	json_in_array(json, NULL) {
		vec_for_each(match, &diff->comparison->matches) {
			if (!diff_shows(diff, match))
				continue;
			json->line_break = "\n";
			json_in_object(json, NULL) {
				for (unsigned i = 0; i < match->table->grouping.keys->count; i++)
					json_row_key(json, match->table, match->row, i);
				json_change(json, diff, match, SELF);
				json_quoted(json, "unit", weight_unit_name(event_of(diff)->unit));
				if (event_of(diff)->counts_blocks)
					json_bool(json, "estimated", is_estimate(diff));
				if (match->table->grouping.children)
					json_in_object(json, "total")
						json_change(json, diff, match, TOTAL);
			}
		}
		json->line_break = "\n";
	}
}
