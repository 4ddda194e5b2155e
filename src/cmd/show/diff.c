#include "view/diff/diff.h"

#include <inttypes.h>

#include "base/file.h"
#include "cmd/show/load.h"
#include "profile/fill/build.h"
#include "profile/group/blame.h"

#define MODIFIERS "ukhIGHpPSDWe"

enum { EXIT_GREW = 1, EXIT_CANNOT_TELL = 2 };
enum { PERCENTAGE_ABSOLUTE, PERCENTAGE_RELATIVE };

struct diff_args {
	struct load_args load;
	struct shares_style shares;
	const char *sort, *compute, *separator;
	double fail_above;
	int percentage;
	bool json, children, baseline_only;
	bool fail_above_given, wants_shares;
};

#define FIELD(member) offsetof(struct diff_args, member)
static const struct option diff_options[] = {
	{ "sort", 's', &option_string, FIELD(sort), "KEY,...",
	  "What tells rows apart, as in report (default: dso,sym)",
	  .differs = "parent is refused" },
	{ "children", 0, &option_flag, FIELD(children), NULL,
	  "Show totals, callees included, beside self (the default with stacks)", .is_new = true },
	{ "event", 'e', &option_string, FIELD(load.event), "NAME",
	  "Compare only this event (default: all; for --json, the first)", .is_new = true },
	{ "json", 0, &option_flag, FIELD(json), NULL, "Print JSON", .is_new = true },
	{ "fail-above", 0, &option_double, FIELD(fail_above), "PERCENT",
	  "Exit with 1 if the run got slower, and it or the function to blame grew by more than this",
	  .given = GIVEN(FIELD(fail_above_given)), .is_new = true },
	{ "compute", 'c', &option_string, FIELD(compute), "HOW",
	  "Print perf's table: delta, delta-abs, ratio or wdiff:OLD,NEW",
	  .given = GIVEN(FIELD(wants_shares)),
	  .differs =
		  "the default only under the name perf, as changes of share mislead; no cycles" },
	{ "period", 'p', &option_flag, FIELD(shares.periods), NULL,
	  "Perf's table, with the periods", .given = GIVEN(FIELD(wants_shares)) },
	{ "formula", 'F', &option_flag, FIELD(shares.formulas), NULL,
	  "Perf's table, with how each figure is computed", .given = GIVEN(FIELD(wants_shares)) },
	{ "order", 'o', &option_unsigned, FIELD(shares.order), "N",
	  "Perf's table, ordered by the column of this recording (default: 1)",
	  .given = GIVEN(FIELD(wants_shares)) },
	{ "percentage", 0, &option_choice, FIELD(percentage), "HOW",
	  "Perf's table, with shares of all samples or of those that pass the filters",
	  .choices = CHOICES("absolute", "relative"), .given = GIVEN(FIELD(wants_shares)) },
	{ "baseline-only", 'b', &option_flag, FIELD(baseline_only), NULL,
	  "Only rows that the first recording shares with another" },
	{ "field-separator", 't', &option_string, FIELD(separator), "TEXT",
	  "Put this between columns" },
	{ "comms", 'C', &option_list, FIELD(load.input.filter.comms), "NAME,...",
	  "Only samples of threads with these names" },
	{ "time", 0, &option_string, FIELD(load.input.filter.time), "RANGES",
	  "Only samples within these times, as in report; OLD:NEW gives each recording its own" },
	{ "cpu", 0, &option_string, FIELD(load.input.filter.cpus), "CPUS",
	  "Only samples on these CPUs" },
	{ "modules", 'm', &option_already_so, 0, NULL,
	  "Name the code of modules, as sonde always does" },
	REFUSED("input", 'i', "name the recordings without it: sonde diff OLD NEW"),
	REFUSED("dump-raw-trace", 'D', "use 'sonde report -D'"),
	REFUSED("cycles-hist", 0,
		"use 'sonde report -b --sort symbol_from,cycles' on each recording"),
	REFUSED("stream", 0, "use 'sonde flame --diff OLD' to compare stacks"),
	OPTION_GROUP(load_options, FIELD(load)),
	{},
};

struct side {
	struct load_args args;
	struct loaded loaded;
	uint32_t event; // The one being compared.
};

struct diff_run {
	struct invocation *call;
	struct diff_args args;
	struct sort_keys keys;
	struct string_vec paths;
	VEC(struct side) sides;
	VEC(struct table) tables;
	VEC(struct weight) wholes;
	struct error *growth; // What --fail-above found.
};

static void diff_run_deinit(struct diff_run *run)
{
	vec_for_each(table, &run->tables)
		table_deinit(table);
	vec_for_each(side, &run->sides)
		loaded_leave(&side->loaded);
	vec_deinit(&run->tables);
	vec_deinit(&run->wholes);
	vec_deinit(&run->sides);
	vec_deinit(&run->paths);
	error_destroy(run->growth);
}
DEFINE_SCOPED_VALUE(diff_run);

/** As in perf, a filter of one name takes the place of its column. */
static void drop_key(struct sort_keys *keys, const char *name, const struct string_vec *filter)
{
	int position = sort_keys_find(keys, name);

	if (filter->count == 1 && !list_file(filter->items[0]) && position >= 0 && keys->count > 1)
		vec_remove(keys, position);
}

static struct error *check_args(struct diff_run *run)
{
	struct diff_args *args = &run->args;
	struct invocation *call = run->call;
	bool wants_changes = args->json || args->fail_above_given;

	if (!call->argc)
		TRY(vec_push(&run->paths,
			     load_splits_calls(&args->load) ? "perf.data" : "perf.data.old"));
	TRY(vec_append(&run->paths, call->argv, call->argc));
	if (run->paths.count == 1)
		TRY(vec_push(&run->paths,
			     load_splits_calls(&args->load) ? run->paths.items[0] : "perf.data"));

	args->wants_shares |= run->paths.count > 2;
	if (args->wants_shares && wants_changes)
		return error_new(ERROR_USAGE, "--json and --fail-above compare two recordings, and "
					      "do not go with perf's tables");
	args->wants_shares |= call->persona->diffs_shares && !wants_changes;
	if (args->shares.order >= run->paths.count)
		return error_new(ERROR_USAGE, "--order: there are only %zu recordings",
				 run->paths.count);
	if (args->fail_above < 0)
		return error_new(ERROR_USAGE, "--fail-above: the percentage is negative");
	TRY(error_wrap(shares_style_parse(&args->shares, args->compute), "--compute"));
	TRY(sort_keys_parse(&run->keys, args->sort, NULL, NULL));
	if (args->wants_shares) {
		drop_key(&run->keys, "comm", &args->load.input.filter.comms);
		drop_key(&run->keys, "dso", &args->load.input.filter.dsos);
		drop_key(&run->keys, "symbol", &args->load.input.filter.symbols);
	}
	return run->keys.count ? NULL : error_new(ERROR_USAGE, "--sort names no key");
}

/** The part of "OLD:NEW" for the recording @index; without a colon, all of it. */
static struct error *choose_times(struct diff_run *run, size_t index, const char **times)
{
	if (!*times || !strchr(*times, ':'))
		return NULL;
	for (; index && *times; index--)
		*times = strchr(*times, ':') ? strchr(*times, ':') + 1 : NULL;
	size_t length = *times ? strcspn(*times, ":") : 0;
	*times = length ? arena_copy(&run->call->arena, *times, length) : NULL;
	return length && !*times ? error_no_memory() : NULL;
}

static struct error *load_side(struct diff_run *run, size_t index)
{
	struct side *side = &run->sides.items[index];
	struct loaded *loaded = &side->loaded;

	side->args = run->args.load;
	side->args.paths = (struct string_vec){ &run->paths.items[index], 1 };
	// What is inlined differs between builds, and would pass for a change.
	side->args.inlines_given = true;
	TRY(choose_times(run, index, &side->args.input.filter.time));
	load_choose_calls(&side->args, index);
	loaded->collect.stacks = (run->args.children && !run->args.wants_shares &&
				  !filter_options_choose_by_leaf(&side->args.input.filter)) ||
				 run->args.fail_above_given;
	loaded->profile.field_mask = run->args.fail_above_given ? OWN_WORK_FIELDS : 0;
	loaded->naming.by_name = true;
	loaded->naming.no_addresses = !run->args.wants_shares;
	loaded->naming.none = true;
	loaded->collect.tells_noise = true;
	loaded->collect.by_comm = !sort_keys_tell_threads(&run->keys);
	sort_keys_require(&run->keys, &loaded->profile.field_mask, &loaded->naming);
	return load_profile(run->call, &side->args, loaded);
}

/** A run that failed has not done the same work. */
static struct error *check_exit(struct diff_run *run, size_t index)
{
	struct exit_mark exit = run->sides.items[index].loaded.replays.items[0]->source.exit;
	const char *path = run->paths.items[index];

	if (!exit.code && !exit.signal)
		return NULL;
	struct error *err =
		exit.signal ?
			error_new(ERROR_BAD_DATA, "the command of %s died of signal %u (%s)", path,
				  exit.signal, strsignal((int)exit.signal)) :
			error_new(ERROR_BAD_DATA, "the command of %s failed, with exit status %u",
				  path, exit.code);
	if (run->args.fail_above_given)
		return error_hint(err, "a failed run cannot be judged: mend it, and record again");
	notice_error(&run->call->terminal.notices, NOTICE_WARNING, err);
	return NULL;
}

/** The length of @name without a suffix such as ":ppp". */
static size_t stem_length(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon && !colon[1 + strspn(colon + 1, MODIFIERS)] ? (size_t)(colon - name) :
								   strlen(name);
}

/** Choose the event of @side that is called @name, or else differs only in its modifiers. */
static bool find_event(struct side *side, const char *name)
{
	const struct profile *profile = &side->loaded.profile;
	size_t length = stem_length(name);

	side->event = PROFILE_NONE;
	for (uint32_t id = 0; id < profile->events.count; id++) {
		const char *other = profile->events.items[id].name;

		if (stem_length(other) == length && !strncmp(other, name, length) &&
		    (side->event == PROFILE_NONE || !strcmp(other, name)))
			side->event = id;
	}
	return side->event != PROFILE_NONE;
}

static const struct profile_event *event_of(const struct side *side)
{
	return &side->loaded.profile.events.items[side->event];
}

static struct error *make_tables(struct diff_run *run)
{
	bool children = run->args.children;

	vec_for_each(side, &run->sides)
		children &= side->loaded.collect.stacks && event_of(side)->has_stacks;
	for (size_t i = 0; i < run->sides.count; i++) {
		struct side *side = &run->sides.items[i];
		struct grouping grouping = { &run->keys, &side->event, 1, children,
					     .unsorted = true };

		if (run->args.fail_above_given && !event_of(side)->format)
			grouping.filter = own_work_filter;
		table_deinit(&run->tables.items[i]);
		TRY(table_init(&run->tables.items[i], &side->loaded.profile, &grouping));
		run->wholes.items[i] = event_of(side)->total;
		if (run->args.percentage == PERCENTAGE_ABSOLUTE)
			weight_add(&run->wholes.items[i], event_of(side)->excluded);
	}
	return NULL;
}

static struct error *judge(struct diff_run *run, const struct diff *diff)
{
	struct notices *notices = &run->call->terminal.notices;

	for (size_t i = 0; i < 2; i++) {
		uint64_t all = event_of(&run->sides.items[i])->total.period;
		double share = percent_of(all - diff->tables[i].totals->period, all);
		if (share >= 1)
			notice(notices, "%.0f%% of %s is left out: interrupts, and waits for a CPU",
			       share, run->paths.items[i]);
	}
	return run->growth ? NULL :
			     diff_check_growth(diff, run->args.fail_above, notices, &run->growth);
}

static struct error *compare_event(struct diff_run *run)
{
	const struct diff_args *args = &run->args;
	struct terminal *terminal = &run->call->terminal;
	SCOPED(comparison) struct comparison comparison = {};
	struct diff diff = {
		.tables = run->tables.items,
		.wholes = run->wholes.items,
		.paths = run->paths.items,
		.count = run->paths.count,
		.comparison = &comparison,
		.baseline_only = args->baseline_only,
		.quiet = !notices_want(&terminal->notices, NOTICE_WARNING),
		.color = terminal_has_color(terminal),
		.separator = args->separator,
		.terminal_width = terminal_columns(terminal),
		.out = &terminal->out,
	};

	TRY(make_tables(run));
	TRY(comparison_init(&comparison, diff.tables, diff.count, !args->wants_shares));
	if (args->fail_above_given)
		TRY(judge(run, &diff));
	if (args->wants_shares)
		return diff_shares(&diff, &args->shares);
	if (!args->json)
		return diff_text(&diff);
	diff_json(&diff);
	return NULL;
}

/** Whether every recording has the event @id of the first, and one has samples of it. */
static bool align_events(struct diff_run *run, uint32_t id)
{
	struct side *first = run->sides.items;
	bool has_samples = false;

	first->event = id;
	vec_for_each(side, &run->sides) {
		if (side != first && !find_event(side, event_of(first)->name))
			return false;
		has_samples |= event_of(side)->total.samples || event_of(side)->excluded.samples;
	}
	return has_samples;
}

static struct error *compare_events(struct diff_run *run)
{
	const struct loaded *first = &run->sides.items[0].loaded;
	struct terminal *terminal = &run->call->terminal;
	uint32_t only = PROFILE_NONE;
	unsigned compared = 0;

	if (first->event)
		TRY(loaded_event(first, first->event, &only));
	for (uint32_t id = 0; id < first->profile.events.count; id++) {
		if ((first->event && id != only) || !align_events(run, id))
			continue;
		if (compared && run->args.json) {
			notice(&terminal->notices,
			       "--json shows one event; --event chooses another");
			break;
		}
		if (compared++)
			text_char(&terminal->out, '\n');
		else if (!run->args.json)
			terminal_start_pager(terminal);
		TRY(compare_event(run));
	}
	if (!compared)
		return error_hint(error_new(ERROR_NOT_FOUND,
					    "the recordings share no event that has samples"),
				  "'sonde evlist -i FILE' lists the events of one");
	return NULL;
}

static struct error *load_and_compare(struct diff_run *run)
{
	TRY(vec_resize(&run->sides, run->paths.count));
	TRY(vec_resize(&run->tables, run->paths.count));
	TRY(vec_resize(&run->wholes, run->paths.count));
	for (size_t i = 0; i < run->paths.count; i++) {
		TRY(load_side(run, i));
		TRY(check_exit(run, i));
	}
	if (load_splits_calls(&run->args.load))
		TRY(loaded_scale_fast_calls(&run->sides.items[0].loaded,
					    &run->sides.items[1].loaded));
	return compare_events(run);
}

static struct error *run_diff(struct invocation *call)
{
	SCOPED(diff_run)
	struct diff_run run = {
		.call = call,
		.args = { .sort = "dso,symbol",
			  .compute = "delta-abs",
			  .shares.order = 1,
			  .children = true },
	};

	TRY(options_parse(call, &run.args));
	TRY(check_args(&run));
	struct error *err = load_and_compare(&run);
	if (run.args.fail_above_given && (err || run.growth))
		call->exit_status = err ? EXIT_CANNOT_TELL : EXIT_GREW;
	return err ?: TAKE(run.growth);
}

const struct command cmd_diff = {
	.name = "diff",
	.summary = "Show what changed between recordings",
	.usage = "[OPTIONS] [OLD [NEW...]]",
	.description =
		"Shows each function's absolute change, the largest real one first, and marks with ~\n"
		"those that chance can explain. OLD is perf.data.old and NEW perf.data by default.\n"
		"\n"
		"Examples:\n"
		"  sonde diff before.data after.data\n"
		"  sonde diff --fail-above 10 before.data after.data   # in CI\n"
		"  sonde diff -c ratio a.data b.data c.data            # perf's table",
	.options = diff_options,
	.operands = OPERANDS_ANYWHERE,
	.run = run_diff,
};
