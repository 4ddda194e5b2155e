// What changed between two runs, in absolute terms, and whether chance can explain it.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/escape.h"
#include "view/diff/keys.h"
#include "view/report/json.h"

#define AMOUNT_WIDTH 9
#define RATIO_WIDTH 8

enum aspect { SELF, TOTAL };

static struct weight weight_of(const struct match *match, size_t side, enum aspect aspect)
{
	return aspect == SELF ? match->weights[side].self : match->weights[side].children;
}

static struct change change_of(const struct diff *diff, const struct match *match, enum aspect aspect)
{
	return change_between(weight_of(match, 0, aspect), diff->wholes[0],
			      weight_of(match, 1, aspect), diff->wholes[1]);
}

static struct change whole_change(const struct diff *diff)
{
	return change_between(diff->tables[0].totals[0], diff->wholes[0], diff->tables[1].totals[0],
			      diff->wholes[1]);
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
	       compare(real_size(change_of(diff, right, TOTAL)),
		       real_size(change_of(diff, left, TOTAL))) ?:
	       compare(fabs(b.amount), fabs(a.amount)) ?: match_compare_keys(left, right);
}

static const struct profile_event *event_of(const struct diff *diff)
{
	return &diff->tables->profile->events.items[diff->tables->grouping.events[0]];
}

struct figure {
	char text[32];
};

/** "1.25s", "310ms", "12.0M": three digits are all that sampling can tell. */
static struct figure amount(const struct diff *diff, double value, const char *sign)
{
	static const char *const times[] = { "ns", "us", "ms", "s", NULL };
	static const char *const counts[] = { "", "K", "M", "G", "T", NULL };
	const char *const *first = event_of(diff)->unit == UNIT_NANOSECONDS ? times : counts;
	const char *const *unit = first;
	double size = fabs(value);
	struct figure figure = { "0" };

	for (; size >= 999.5 && unit[1]; unit++)
		size /= 1000;
	int decimals = unit == first || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
	if (size > 0)
		snprintf(figure.text, sizeof(figure.text), "%s%.*f%s", value < 0 ? "-" : sign, decimals,
			 size, *unit);
	return figure;
}

static struct figure relative(struct change change, struct weight old)
{
	struct figure figure = { "new" };

	if (old.period || change.amount == 0)
		snprintf(figure.text, sizeof(figure.text), "%+.1f%%",
			 old.period ? 100 * change.amount / (double)old.period : 0);
	return figure;
}

static void print_summary(const struct diff *diff)
{
	struct change change = whole_change(diff);
	struct text *out = diff->out;

	text_add(out, "# Event '");
	text_name(out, event_of(diff)->name);
	text_printf(out, "', weighed in %s\n", weight_unit_name(event_of(diff)->unit));
	for (size_t side = 0; side < 2; side++) {
		struct weight total = diff->tables[side].totals[0];

		text_printf(out, "#   %s: %s in %" PRIu64 " samples, ", side ? "new" : "old",
			    amount(diff, (double)total.period, "").text, total.samples);
		text_name(out, diff->paths[side]);
		text_char(out, '\n');
	}
	text_printf(out, "#   change: %s (%s), %s noise of %s\n", amount(diff, change.amount, "+").text,
		    relative(change, diff->tables->totals[0]).text,
		    change.significant ? "beyond the" : "within the",
		    amount(diff, change.noise, "").text);
	text_add(out, "# A change marked ~ is within noise: too few samples tell it from chance.\n#\n");
}

static const struct change_column {
	const char *headers[2]; // By aspect.
	int width;
} change_columns[] = {
	{ { "Self old", "Total old" }, AMOUNT_WIDTH },	{ { "Self new", "Total new" }, AMOUNT_WIDTH },
	{ { "Change", "Change" }, AMOUNT_WIDTH },	{ { "Relative", "Relative" }, RATIO_WIDTH },
	{ { "Noise", "Noise" }, RATIO_WIDTH },
};

static void print_header(const struct diff *diff, struct diff_keys *keys, enum aspect last)
{
	for (int is_rule = 0; is_rule <= !diff->separator; is_rule++) {
		for (enum aspect aspect = SELF; aspect <= last; aspect++) {
			for (size_t i = 0; i < ARRAY_SIZE(change_columns); i++) {
				const struct change_column *column = &change_columns[i];

				cell_start_header(&keys->cells, aspect == SELF && !i);
				if (is_rule)
					text_repeat(diff->out, '.', column->width);
				else
					text_padded(diff->out, column->headers[aspect], column->width);
			}
		}
		(is_rule ? diff_keys_rule : diff_keys_header)(keys);
	}
}

static void print_change(const struct diff *diff, struct diff_keys *keys, const struct match *match,
			 enum aspect aspect)
{
	struct change change = change_of(diff, match, aspect);
	struct weight old = weight_of(match, 0, aspect), new = weight_of(match, 1, aspect);
	struct figure figures[] = {
		amount(diff, (double)old.period, ""),
		amount(diff, (double)new.period, ""),
		amount(diff, change.amount, "+"),
		relative(change, old),
		amount(diff, change.noise, ""),
	};
	const char *shade = !change.significant ? "\33[2m" : change.amount > 0 ? "\33[31m" : "\33[32m";
	struct figure *shown = &figures[2];

	if (!change.significant) {
		memmove(shown->text + 1, shown->text, sizeof(shown->text) - 1);
		shown->text[0] = '~';
	}
	text_add(diff->out, diff->color ? shade : "");
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		cell_start(&keys->cells, aspect == SELF && !i);
		text_padded(diff->out, old.samples || new.samples ? figures[i].text : "-",
			    change_columns[i].width);
	}
	text_add(diff->out, diff->color ? "\33[m" : "");
}

struct error *diff_text(const struct diff *diff)
{
	enum aspect last = diff->tables->grouping.children ? TOTAL : SELF;
	SCOPED(diff_keys) struct diff_keys keys = {};
	int used = 0;

	for (size_t i = 0; i < ARRAY_SIZE(change_columns); i++)
		used += (2 + change_columns[i].width) * (last == TOTAL ? 2 : 1);
	diff_keys_init(&keys, diff, used);
	vec_sort_with(&diff->comparison->matches, compare_changes, (void *)diff);
	if (!diff->quiet) {
		print_summary(diff);
		print_header(diff, &keys, last);
	}
	vec_for_each(match, &diff->comparison->matches) {
		if (!diff_shows(diff, match))
			continue;
		for (enum aspect aspect = SELF; aspect <= last; aspect++)
			print_change(diff, &keys, match, aspect);
		diff_keys_row(&keys, match);
	}
	return error_first(text_flush(&keys.cells.raw), text_flush(&keys.cells.escaped));
}

static void json_change(const struct diff *diff, const struct match *match, enum aspect aspect)
{
	struct weight old = weight_of(match, 0, aspect), new = weight_of(match, 1, aspect);
	struct change change = change_of(diff, match, aspect);

	text_printf(diff->out,
		    "\"old\":%" PRIu64 ",\"new\":%" PRIu64 ",\"significant\":%s,\"noise\":%.0f,"
		    "\"old_samples\":%" PRIu64 ",\"new_samples\":%" PRIu64,
		    old.period, new.period, change.significant ? "true" : "false", change.noise,
		    old.samples, new.samples);
}

void diff_json(const struct diff *diff)
{
	const char *joint = "\n{";

	vec_sort_with(&diff->comparison->matches, compare_changes, (void *)diff);
	text_char(diff->out, '[');
	vec_for_each(match, &diff->comparison->matches) {
		if (!diff_shows(diff, match))
			continue;
		text_add(diff->out, joint);
		for (unsigned i = 0; i < match->table->grouping.keys->count; i++) {
			json_key(diff->out, match->table, match->row, i);
			text_char(diff->out, ',');
		}
		json_change(diff, match, SELF);
		text_printf(diff->out, ",\"unit\":\"%s\"", weight_unit_name(event_of(diff)->unit));
		if (match->table->grouping.children) {
			text_add(diff->out, ",\"total\":{");
			json_change(diff, match, TOTAL);
			text_char(diff->out, '}');
		}
		text_char(diff->out, '}');
		joint = ",\n{";
	}
	text_add(diff->out, "\n]\n");
}

static bool grew(struct change change, struct weight old, double percent)
{
	return change.significant && 100 * change.amount > percent * (double)old.period;
}

static struct error *too_much(const struct diff *diff, const char *what, struct change change,
			      struct weight old, double percent)
{
	return error_new(ERROR_LIMIT, "%s grew by %s (%s), more than the %g%% allowed", what,
			 amount(diff, change.amount, "").text, relative(change, old).text, percent);
}

struct error *diff_check_growth(const struct diff *diff, double percent)
{
	SCOPED(cell_writer) struct cell_writer cells = {};

	vec_sort_with(&diff->comparison->matches, compare_changes, (void *)diff);
	vec_for_each(match, &diff->comparison->matches) {
		struct change change = change_of(diff, match, SELF);
		unsigned last_key = match->table->grouping.keys->count - 1;

		if (diff_shows(diff, match) && grew(change, match->weights->self, percent))
			return too_much(diff, cell_text(&cells, match->table, match->row, last_key),
					change, match->weights->self, percent);
	}
	if (grew(whole_change(diff), diff->tables->totals[0], percent))
		return too_much(diff, "the whole run", whole_change(diff), diff->tables->totals[0],
				percent);
	return NULL;
}
