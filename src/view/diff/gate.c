// The verdict of --fail-above.
//
// A function can grow without harm: it was renamed, split, or is no longer inlined. So nothing
// fails unless the whole run grew, and a function is blamed only for what others did not lose.
#include "view/diff/diff.h"

#include <math.h>

#include "base/escape.h"
#include "profile/group/blame.h"
#include "view/diff/figure.h"
#include "view/report/cells.h"

static enum weight_unit unit_of(const struct diff *diff)
{
	return diff->tables->profile->events.items[diff->tables->grouping.events[0]].unit;
}

static bool exceeds(double amount, double percent, double old)
{
	return 100 * amount > percent * old;
}

static void describe(const struct diff *diff, struct change change, struct text *out)
{
	text_printf(out, " grew by %s (%s)", figure_amount(unit_of(diff), change.amount, "").text,
		    figure_relative(change).text);
}

static struct error *describe_match(const struct diff *diff, const struct match *match,
				    struct text *out)
{
	const struct sort_keys *keys = match->table->grouping.keys;
	SCOPED(cell_writer) struct cell_writer cells = {};
	struct blame blame = {};

	text_add(out, cell_text(&cells, match->table, match->row, keys->count - 1));
	describe(diff, match_change(diff->tables, match, false), out);
	if (sort_keys_find(keys, "symbol") >= 0)
		TRY(match_blame(diff->tables, match, &blame));
	for (size_t i = 0; i < blame.caller_count; i++) {
		text_add(out, i ? " < " : " under ");
		text_name(out, blame.callers[i]);
	}
	return text_flush(out);
}

struct prime_suspect {
	const struct match *match; // That grew most, beyond noise; or NULL.
	struct change change;
	double moved; // What others lost beyond noise, or by vanishing.
};

static struct prime_suspect find_suspect(const struct diff *diff)
{
	struct prime_suspect suspect = {};

	vec_for_each(match, &diff->comparison->matches) {
		struct change change = match_change(diff->tables, match, false);
		if (change.amount < 0 && (change.significant || !match->weights[1].self.samples))
			suspect.moved -= change.amount;
		if (change.significant && change.amount > suspect.change.amount &&
		    diff_shows(diff, match)) {
			suspect.match = match;
			suspect.change = change;
		}
	}
	return suspect;
}

/** A new function has no weight of its own to be measured by. */
static bool is_to_blame(struct prime_suspect suspect, struct change whole, double percent)
{
	double own = fmin(suspect.change.amount - suspect.moved, whole.amount);

	return suspect.match && suspect.change.old > 0 && own > suspect.change.noise &&
	       own >= whole.amount / 2 && exceeds(own, percent, suspect.change.old + suspect.moved);
}

struct error *diff_check_growth(const struct diff *diff, double percent, struct notices *notices,
				struct error **growth)
{
	struct change whole = whole_change(diff->tables);
	struct prime_suspect suspect = find_suspect(diff);
	SCOPED(text) struct text run = {}, function = {};

	text_add(&run, "the whole run");
	describe(diff, whole, &run);
	if (suspect.match)
		TRY(describe_match(diff, suspect.match, &function));

	bool is_slower = whole.significant && whole.amount > 0;
	if (is_slower &&
	    (exceeds(whole.amount, percent, whole.old) || is_to_blame(suspect, whole, percent))) {
		*growth = error_new(ERROR_LIMIT, "more than the %g%% allowed: %s%s%s", percent,
				    text_string(&run), suspect.match ? "\n" : "",
				    text_string(&function));
		return NULL;
	}
	if (suspect.match && exceeds(suspect.change.amount, percent, suspect.change.old))
		notice(notices, "%s, but the whole run changed by %s%s", text_string(&function),
		       figure_relative(whole).text,
		       whole.significant ? "" : ", which is within noise");
	if (whole.old > 0 && exceeds(whole.noise, percent, whole.old) &&
	    exceeds(whole.amount + whole.noise, percent, whole.old))
		notice(notices,
		       "too few samples to show a change of %g%%: the noise is %.1f%% of the run. "
		       "%s",
		       percent, 100 * whole.noise / whole.old,
		       unit_of(diff) == UNIT_BYTES ?
			       "Give --heap a smaller SIZE, or all" :
			       "Record for longer, raise -F, or use 'sonde compare'");
	return NULL;
}
