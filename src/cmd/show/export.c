#include "view/export/export.h"

#include "analysis/heap/profiles.h"
#include "cmd/show/load.h"
#include "view/export/jsonl.h"
#include "view/export/perfetto.h"

enum export_format {
	FORMAT_FOLDED,
	FORMAT_PPROF,
	FORMAT_FIREFOX,
	FORMAT_SPEEDSCOPE,
	FORMAT_JSONL,
	FORMAT_PERFETTO
};
enum export_weighing { WEIGH_PERIODS, WEIGH_SAMPLES };

static const struct exporter {
	struct error *(*write)(const struct export *export);
	bool needs_times, needs_lines, is_binary;
} exporters[] = {
	[FORMAT_FOLDED] = { export_folded },
	[FORMAT_PPROF] = { export_pprof, .needs_lines = true, .is_binary = true },
	[FORMAT_FIREFOX] = { export_firefox, .needs_times = true },
	[FORMAT_SPEEDSCOPE] = { export_speedscope, .needs_times = true },
	[FORMAT_PERFETTO] = { .is_binary = true },
};

struct export_args {
	struct load_args load;
	enum export_format format;
	enum export_weighing weighing;
	const char *output;
	struct string_vec labels;
};

#define FIELD(member) offsetof(struct export_args, member)
static const struct option export_options[] = {
	{ "format", 0, &option_choice, FIELD(format), "FORMAT", "What to write (default: folded)",
	  .choices = CHOICES("folded", "pprof", "firefox", "speedscope", "jsonl", "perfetto") },
	{ "output", 'o', &option_string, FIELD(output), "FILE",
	  "Where to (default: standard output)" },
	{ "event", 'e', &option_string, FIELD(load.event), "NAME",
	  "The event to export (default: the first with samples; for jsonl and perfetto, all)" },
	{ "weight", 0, &option_choice, FIELD(weighing), "WHAT", "What a sample weighs",
	  .choices = CHOICES("period", "samples") },
	{ "label", 0, &option_repeated, FIELD(labels), "KEY=VALUE",
	  "Add a label to each line of jsonl" },
	OPTION_GROUP(load_options, FIELD(load)),
	{},
};

static struct error *check_args(const struct export_args *args, const struct terminal *terminal)
{
	bool to_terminal = terminal->is_tty && (!args->output || !strcmp(args->output, "-"));

	vec_for_each(label, &args->labels)
		if (**label == '=' || !strchr(*label, '='))
			return error_new(ERROR_USAGE, "--label: '%s' is not KEY=VALUE", *label);
	if (args->format == FORMAT_JSONL && args->weighing == WEIGH_SAMPLES)
		return error_new(ERROR_USAGE,
				 "--weight does not apply to jsonl: each line is a sample");
	if (args->format == FORMAT_JSONL)
		return NULL;
	if (args->format == FORMAT_PERFETTO &&
	    (args->weighing == WEIGH_SAMPLES || args->load.wakers))
		return error_new(
			ERROR_USAGE,
			"--weight and --wakers do not apply to perfetto: it has each sample, and each waker");
	if (args->format == FORMAT_PERFETTO && args->load.paths.count > 1)
		return error_new(
			ERROR_USAGE,
			"perfetto takes one recording: the clocks of several have nothing in common");
	if (args->labels.count)
		return error_new(ERROR_USAGE, "--label needs --format jsonl");
	if (exporters[args->format].is_binary && to_terminal)
		return error_hint(error_new(ERROR_USAGE, "this format is not text"),
				  "name a file with -o, or redirect the output");
	return NULL;
}

static struct error *run_jsonl(struct invocation *call, const struct export_args *args,
			       const struct loaded *loaded)
{
	struct jsonl_export export = { loaded->collect, loaded->naming, .labels = &args->labels,
				       .out = &call->terminal.out };

	TRY(terminal_redirect(&call->terminal, args->output, OUTPUT_WHOLE));
	vec_for_each(replay, &loaded->replays)
		TRY(export_jsonl(&export, &(*replay)->source));
	return NULL;
}

static struct error *run_perfetto(struct invocation *call, const struct export_args *args,
				  const struct loaded *loaded)
{
	struct source *source = &loaded->replays.items[0]->source;

	if (!loaded->collect.event)
		TRY(call_time_offer(source));
	TRY(terminal_redirect(&call->terminal, args->output, OUTPUT_WHOLE));
	return export_perfetto(source, &loaded->collect, &loaded->naming, &call->terminal.out);
}

static struct error *choose_event(struct invocation *call, const struct export_args *args,
				  const struct loaded *loaded, uint32_t *id)
{
	TRY(loaded_event(loaded, loaded->event, id));
	const struct profile_event *chosen = &loaded->profile.events.items[*id];
	if (!chosen->total.samples)
		return error_new(ERROR_NOT_FOUND, "the event '%s' has no samples", chosen->name);
	if (chosen->is_estimate)
		notice(&call->terminal.notices, "the bytes of '%s' are estimated by sampling",
		       chosen->name);
	vec_for_each(event, &loaded->profile.events) {
		if (!loaded->event && event != chosen && event->total.samples) {
			notice(&call->terminal.notices,
			       "exporting '%s' only; --event chooses another, such as '%s'",
			       chosen->name, event->name);
			break;
		}
	}
	return NULL;
}

/** pprof has columns for two of the heap's events at once, of which one may be empty. */
static struct error *choose_heap_events(const struct loaded *loaded, struct export *export)
{
	TRY(loaded_event(loaded, loaded->event, &export->event));
	TRY(loaded_event(loaded, HEAP_ALLOCATED_EVENT, &export->allocated));
	TRY(loaded_event(loaded,
			 export->event == export->allocated ? HEAP_LIVE_EVENT : loaded->event,
			 &export->in_use));
	return loaded->profile.tallies.count ?
		       NULL :
		       error_new(ERROR_NOT_FOUND,
				 "the recording has no allocations, or none that pass the filters");
}

static struct error *run_export(struct invocation *call)
{
	SCOPED(loaded)
	struct loaded loaded = { .collect.stacks = true,
				 .takes_one_event = true,
				 .profile.time_quantum = 1 };
	struct export_args args = {};

	TRY(options_parse(call, &args));
	TRY(check_args(&args, &call->terminal));
	loaded.keeps_core_kinds = args.format == FORMAT_JSONL;
	TRY(load_open(call, &args.load, &loaded));
	if (args.format == FORMAT_JSONL)
		return run_jsonl(call, &args, &loaded);
	if (args.format == FORMAT_PERFETTO)
		return run_perfetto(call, &args, &loaded);

	const struct exporter *exporter = &exporters[args.format];
	struct export export = {
		.profile = &loaded.profile,
		.by_samples = args.weighing == WEIGH_SAMPLES,
		.header = loaded.replays.items[0]->source.header,
		.out = &call->terminal.out,
	};
	loaded.profile.field_mask = exporter->needs_times ? FIELD_BIT(FIELD_TIME) : 0;
	if (args.format == FORMAT_PPROF)
		vec_for_each(event, &loaded.profile.events)
			loaded.profile.field_mask |= event->labels << FIELD_LABELS;
	loaded.collect.by_comm = args.format == FORMAT_FOLDED;
	loaded.naming.lines = exporter->needs_lines;
	bool takes_two = args.format == FORMAT_PPROF && loaded.event &&
			 loaded.profile.events.items->counts_blocks;
	if (takes_two)
		loaded.collect.event = NULL;
	TRY(load_samples(&loaded));
	TRY(takes_two ? choose_heap_events(&loaded, &export) :
			choose_event(call, &args, &loaded, &export.event));
	TRY(terminal_redirect(&call->terminal, args.output, OUTPUT_WHOLE));
	return exporter->write(&export);
}

const struct command cmd_export = {
	.name = "export",
	.summary = "Write a recording in the format of another tool",
	.usage =
		"--format folded|pprof|firefox|speedscope|jsonl|perfetto [-i FILE] [-o FILE] [OPTIONS]",
	.description =
		"Examples:\n"
		"  sonde export --format folded > stacks.txt\n"
		"  sonde export --format pprof -o cpu.pb.gz && pprof -top cpu.pb.gz\n"
		"  sonde export --format firefox -o profile.json   # for profiler.firefox.com\n"
		"  sonde export --format perfetto -o trace.pftrace   # for ui.perfetto.dev\n"
		"  sonde export --format jsonl --label service=api",
	.options = export_options,
	.run = run_export,
	.is_new = true,
};
