// `report --summary`. Of a command's wall-clock recording it shows the critical path, since idle
// threads would outweigh all else. Only a first pass tells whether there is such a path.
#include "view/summary/summary.h"

#include "analysis/slow/stored.h"
#include "analysis/waits/path.h"
#include "cmd/show/report.h"

enum { USUAL_WIDTH = 100 };

struct summary_args {
	struct load_args load;
	bool json;
};

#define FIELD(member) offsetof(struct summary_args, member)
static const struct option summary_options[] = {
	{ "summary", 0, &option_already_so, .help = "Sum up" },
	{ "stdio", 0, &option_already_so, .help = "Print text" },
	{ "json", 0, &option_flag, FIELD(json), NULL, "Print JSON" },
	REFUSED("wakers", 0, "a summary names the wakers; 'sonde flame --wakers' has their stacks"),
	OPTION_GROUP(load_options, FIELD(load)),
	{},
};

/** Sees when the run began and ended, which its samples alone may not tell. */
struct run_span {
	struct stage stage;
	uint64_t start, end;
	bool has_calls;
};

static void widen(struct run_span *span, uint64_t start, uint64_t end)
{
	span->start = start && (!span->start || start < span->start) ? start : span->start;
	span->end = max(span->end, end);
}

static struct error *see_sample(struct consumer *consumer, const struct observation *seen)
{
	struct run_span *span = stage_of(consumer, struct run_span);

	widen(span, seen->start, seen->end);
	return stage_pass(&span->stage, seen);
}

static struct error *see_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct run_span *span = stage_of(consumer, struct run_span);
	const struct side_record *side = seen->side;

	if ((side->type == PERF_RECORD_COMM && side->comm.is_exec) ||
	    side->type == PERF_RECORD_EXIT)
		widen(span, side->time, side->time);
	span->has_calls |= stored_call_decode(seen->record, &(struct stored_call){});
	return NULL;
}

static struct error *open_stacks(struct invocation *call, const struct load_args *args,
				 struct loaded *loaded)
{
	const uint32_t labels = LABEL_BIT(LABEL_WAIT) | LABEL_BIT(LABEL_WAITS_ON) |
				LABEL_BIT(LABEL_WAKER);

	loaded->takes_one_event = loaded->collect.stacks = true;
	TRY(load_open(call, args, loaded));
	loaded->naming.inlines &= args->inlines_given;
	loaded->naming.no_addresses = true;
	vec_for_each(event, &loaded->profile.events)
		loaded->profile.field_mask |= (event->labels & labels) << FIELD_LABELS;
	return NULL;
}

static void gather_facts(const struct loaded *loaded, const struct load_args *args,
			 const struct run_span *span, struct run_facts *facts)
{
	const struct source *first = &loaded->replays.items[0]->source;

	facts->paths = args->paths;
	facts->is_of_calls = span->has_calls;
	vec_for_each(replay, &loaded->replays) {
		struct totals counts = (*replay)->source.totals;

		counts.unwanted.count = 0; // So nothing is allocated.
		error_destroy(totals_add(&facts->totals, &counts));
	}
	if (loaded->replays.count > 1)
		return;
	facts->exit = first->exit;
	// A part of the run does not tell how long that part was.
	if (!args->input.filter.time && !span->has_calls)
		facts->elapsed_ns = span->end - span->start;
	if (first->header->events.count && first->header->events.items[0]->attr.freq)
		facts->frequency = first->header->events.items[0]->attr.sample_freq;
}

/** Whether it is the whole of a command's run, and can be read again. */
static bool has_path(const struct loaded *whole, const struct load_args *args,
		     const struct run_facts *facts)
{
	return facts->exit.time && facts->elapsed_ns &&
	       filter_options_select_all(&args->input.filter) &&
	       !reader_info(whole->replays.items[0]->reader)->is_pipe_format &&
	       strcmp(args->paths.count ? args->paths.items[0] : input_path(&args->input), "-") !=
		       0;
}

static struct error *load_path(struct invocation *call, const struct load_args *args,
			       struct loaded *path, uint64_t *length, uint64_t *unknown)
{
	struct load_args load = *args;

	load.critical_path = true;
	TRY(open_stacks(call, &load, path));
	TRY(load_samples(path));
	*length = *unknown = 0;
	vec_for_each(replay, &path->replays) {
		uint64_t each_length, each_unknown;

		critical_path_measure(&(*replay)->source, &each_length, &each_unknown);
		*length += each_length;
		*unknown += each_unknown;
	}
	return NULL;
}

/** Unless it was asked for, a path that is mostly unknown is of less use than the whole. */
static struct error *choose_path(struct invocation *call, const struct load_args *args,
				 struct loaded *path, struct summary *summary)
{
	struct notices *notices = &call->terminal.notices;
	int verbosity = notices->verbosity;
	uint64_t length, unknown;

	notices->verbosity = -1; // The first pass has said it all.
	SCOPED(error) struct error *err = load_path(call, args, path, &length, &unknown);
	notices->verbosity = verbosity;
	if (err && (args->critical_path || err->code != ERROR_NOT_FOUND))
		return TAKE(err);
	if (err || (!args->critical_path && 2 * unknown > length &&
		    path->profile.threads.count < summary->whole->threads.count))
		return NULL;
	summary->path = &path->profile;
	summary->facts.unknown_on_path_ns = unknown;
	return NULL;
}

static struct error *run_summary(struct invocation *call)
{
	struct run_span span = {
		.stage.consumer = { .sample = see_sample, .side = see_side, .ignores_chains = true }
	};
	SCOPED(loaded) struct loaded whole = {};
	SCOPED(loaded) struct loaded path = {};
	SCOPED(summary) struct summary summary = { .whole = &whole.profile };
	struct summary_args args = {};
	uint32_t id = 0;

	struct error *mistake = options_parse(call, &args);
	if (mistake)
		return error_hint(
			mistake,
			"--summary takes --json, and the options that choose and name samples");
	struct load_args all = args.load;
	all.critical_path = false;
	if (args.load.critical_path)
		all.input.filter.tids.count = 0; // It names the path's end.
	TRY(open_stacks(call, &all, &whole));
	TRY(source_add_stage(&whole.replays.items[0]->source, &span.stage));
	TRY(load_samples(&whole));
	gather_facts(&whole, &all, &span, &summary.facts);

	// A command that only waited has no samples, and that is worth telling.
	SCOPED(error) struct error *lack = loaded_event(&whole, whole.collect.event, &id);
	if (lack && (!summary.facts.exit.time || !whole.profile.events.count ||
		     !filter_options_select_all(&all.input.filter)))
		return TAKE(lack);
	const struct profile_event *event = &whole.profile.events.items[lack ? 0 : id];
	summary.event_name = event->name;
	if (args.load.critical_path ||
	    (event->is_wall_clock && has_path(&whole, &all, &summary.facts)))
		TRY(choose_path(call, &args.load, &path, &summary));
	TRY(summary_make(&summary));

	struct terminal *terminal = &call->terminal;
	if (!args.json)
		return summary_print(&summary,
				     terminal->is_tty ? terminal_columns(terminal) : USUAL_WIDTH,
				     &terminal->out);
	summary_print_json(&summary, &terminal->out);
	return NULL;
}

const struct command cmd_report_summary = {
	.name = "report --summary",
	.summary = "Say on one screen where the time went, and what to run next",
	.usage = "[OPTIONS]",
	.options = summary_options,
	.run = run_summary,
};
