#include <fcntl.h>
#include <strings.h>

#include "analysis/heap/profiles.h"
#include "analysis/heap/stored.h"
#include "base/file.h"
#include "cmd/record/record.h"
#include "cmd/show/load.h"
#include "profile/fill/folded_reader.h"
#include "view/flame/flame.h"

enum flame_format { FORMAT_HTML, FORMAT_SVG, FORMAT_BY_NAME };

struct flame_args {
	struct load_args load;
	const char *output, *title;
	const char *folded, *unit;
	const char *old;
	const char *frequency;
	enum flame_format format;
	struct flame_text_options text;
};

#define FIELD(member) offsetof(struct flame_args, member)
static const struct option flame_options[] = {
	{ "output", 'o', &option_string, FIELD(output), "FILE",
	  "Where to write: flame.html by default, - for standard output" },
	{ "format", 0, &option_choice, FIELD(format), "KIND",
	  "A page or a static picture; by default svg if the output's name ends so",
	  .choices = CHOICES("html", "svg") },
	{ "event", 'e', &option_string, FIELD(load.event), "EVENT",
	  "The event to show first; with a command, the event to record" },
	{ "freq", 'F', &option_string, FIELD(frequency), "HZ", "With a command: samples a second" },
	{ "title", 0, &option_string, FIELD(title), "TEXT", "The heading" },
	{ "source", 0, &option_flag, FIELD(text.wanted), NULL,
	  "Put the source text and instructions of hot functions in the page" },
	{ "prefix", 0, &option_string, FIELD(text.prefix), "DIR",
	  "With --source, look for source files under DIR" },
	{ "prefix-strip", 0, &option_unsigned, FIELD(text.prefix_strip), "N",
	  "With --prefix, first drop N directories from each source path" },
	{ "diff", 0, &option_string, FIELD(old), "OLD",
	  "Colour by change from this recording, or from this folded file" },
	{ "folded", 0, &option_string, FIELD(folded), "FILE",
	  "Read collapsed stacks in place of a recording; - for standard input" },
	{ "unit", 0, &option_string, FIELD(unit), "NAME",
	  "What a folded file's weights count: samples, nanoseconds, bytes..." },
	OPTION_GROUP(load_options, FIELD(load)),
	{},
};

static bool has_recording_options(const struct load_args *load)
{
	const struct binaries_options *names = &load->input.binaries;
	return load->paths.count || load->max_stack || load->inlines_given || load->wakers ||
	       load->critical_path || load->kernel_of_waits || load->input.calls.has_slower ||
	       load->input.calls.has_faster || names->symfs || names->vmlinux || names->kallsyms ||
	       names->no_demangle || names->ignore_vmlinux ||
	       !filter_options_select_all(&load->input.filter);
}

static bool draws_picture(const struct flame_args *args)
{
	const char *extension = strrchr(args->output ?: "", '.') ?: "";
	return args->format == FORMAT_SVG ||
	       (args->format == FORMAT_BY_NAME && !strcasecmp(extension, ".svg"));
}

static struct error *check_choices(const struct invocation *call, const struct flame_args *args)
{
	if (args->folded && (call->argc || args->load.event || has_recording_options(&args->load)))
		return error_new(ERROR_USAGE, "--folded takes no command, and none of the options "
					      "that read, name or filter a recording");
	if (args->unit && !args->folded)
		return error_new(ERROR_USAGE, "--unit is for --folded: a recording knows its unit");
	if (args->text.wanted && (args->folded || draws_picture(args)))
		return error_new(ERROR_USAGE,
				 "--source is for a page that is made from a recording");
	if (args->text.prefix && !args->text.wanted)
		return error_new(ERROR_USAGE, "--prefix needs --source");
	if (args->text.prefix_strip && !args->text.prefix)
		return error_new(ERROR_USAGE, "--prefix-strip needs --prefix");
	if (args->frequency && !call->argc)
		return error_new(ERROR_USAGE, "--freq needs a command to record");
	if (call->argc && args->load.paths.count)
		return error_new(ERROR_USAGE, "give either a recording with -i or a command");
	if (call->argc == 1 && call->operands_before_dashes && ends_with(call->argv[0], ".data"))
		return error_hint(error_new(ERROR_USAGE, "'%s' is not a command", call->argv[0]),
				  "give a recording with -i");
	return NULL;
}

static struct error *write_flame(struct invocation *call, const struct flame_args *args,
				 struct flame_source *source)
{
	bool is_svg = draws_picture(args);
	const char *path = args->output ?: is_svg ? "flame.svg" : "flame.html";
	SCOPED(flame) struct flame flame = {};

	source->title = args->title ?: source->title;
	TRY(check_memory(source->title));
	TRY(flame_init(&flame, source));
	TRY(terminal_redirect(&call->terminal, path, OUTPUT_WHOLE));
	TRY((is_svg ? flame_write_svg : flame_write_html)(&flame, &call->terminal.out));
	TRY(text_flush(&call->terminal.out));
	if (strcmp(path, "-") != 0)
		notice(&call->terminal.notices, "wrote %s (%zu distinct stacks)", path,
		       flame.stacks.count);
	return NULL;
}

static const char *file_title(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

static const char *comparison_title(struct invocation *call, const char *old, const char *new)
{
	return arena_printf(&call->arena, "%s → %s", file_title(old), file_title(new));
}

static struct error *read_text(struct invocation *call, const char *path, struct text *contents)
{
	terminal_note_input(&call->terminal, path);
	return strcmp(path, "-") ? file_read(AT_FDCWD, path, contents) :
				   file_read_fd(STDIN_FILENO, file_title(path), contents);
}

static struct error *parse_folded(const char *path, struct text *contents,
				  struct folded_options options, struct profile *profile)
{
	options.name = file_title(path);
	TRY(folded_read(contents, &options, profile));
	text_deinit(contents);
	return profile_name(profile, &(struct naming){});
}

static struct error *draw_folded(struct invocation *call, const struct flame_args *args)
{
	SCOPED(text) struct text new_text = {};
	SCOPED(text) struct text old_text = {};
	SCOPED(profile) struct profile new = {};
	SCOPED(profile) struct profile old = {};
	struct flame_source source = {
		.profile = &new,
		.title = file_title(args->folded),
		.is_folded = true,
		.unit = args->unit ?: "counts",
		.scale = 1,
	};

	TRY(read_text(call, args->folded, &new_text));
	if (args->old)
		TRY(read_text(call, args->old, &old_text));
	struct folded_options options = {
		.decimals = max(folded_decimals(&new_text), folded_decimals(&old_text)),
	};
	options.counts_samples = !options.decimals && !strcmp(source.unit, "samples");
	for (unsigned i = 0; i < options.decimals; i++)
		source.scale *= 10;
	TRY(parse_folded(args->folded, &new_text, options, &new));
	if (args->old) {
		TRY(parse_folded(args->old, &old_text, options, &old));
		source.old = &old;
		source.title = comparison_title(call, args->old, args->folded);
	}
	return write_flame(call, args, &source);
}

static struct error *load_stacks(struct invocation *call, const struct load_args *args,
				 bool with_times, struct loaded *loaded)
{
	loaded->collect.stacks = true;
	TRY(load_open(call, args, loaded));
	vec_for_each(event, &loaded->profile.events)
		if (event->labels & LABEL_BIT(LABEL_WAIT))
			loaded->profile.field_mask |= FIELD_BIT(FIELD_LABELS + LABEL_WAIT);
	// The clocks of several recordings have nothing in common.
	if (with_times && loaded->replays.count == 1) {
		const struct replay *replay = loaded->replays.items[0];
		const struct header *header = replay->source.header;
		loaded->profile.field_mask |= FIELD_BIT(FIELD_TIME) | FIELD_BIT(FIELD_START);
		loaded->profile.time_quantum =
			flame_time_quantum(header->last_sample_time - header->first_sample_time,
					   reader_info(replay->reader)->data_size);
	}
	return load_samples(loaded);
}

static struct error *choose_event(const struct loaded *loaded, const char *name, const char *path,
				  uint32_t *event)
{
	TRY(loaded_event(loaded, name, event));
	if (!loaded->profile.events.items[*event].total.period)
		return error_hint(error_new(ERROR_NOT_FOUND, "%s has no samples to draw", path),
				  "record for longer or with a higher -F, or loosen the filters");
	return NULL;
}

/** The event of @old that the event of @source can be compared with. */
static struct error *load_old(struct invocation *call, const struct flame_args *args,
			      const struct loaded *new, struct loaded *old,
			      struct flame_source *source)
{
	struct load_args load = args->load;
	const char *path = args->old ?: "the recording";
	if (args->old) {
		load.input.path = path;
		load.paths = (struct string_vec){ &path, 1 };
	}
	load_choose_calls(&load, false);
	old->collect.tells_noise = true;
	TRY(load_stacks(call, &load, false, old));
	if (load_splits_calls(&args->load))
		TRY(loaded_scale_fast_calls(old, new));
	TRY(choose_event(old, args->load.event, path, &source->old_event));

	const struct profile_event *before = &old->profile.events.items[source->old_event];
	const struct profile_event *after = &source->profile->events.items[source->event];
	size_t length = strcspn(after->name, ":");
	if (before->unit != after->unit ||
	    (after->unit != UNIT_NANOSECONDS && strncmp(before->name, after->name, length) != 0))
		return error_hint(error_new(ERROR_USAGE, "cannot compare %s with %s", before->name,
					    after->name),
				  "record the same event both times, or choose one with -e");
	source->old = &old->profile;
	return NULL;
}

/** The workload's command line, if the recording tells it. */
static const char *recording_title(struct invocation *call, const struct loaded *loaded,
				   const char *path)
{
	if (loaded->replays.count > 1)
		return arena_printf(&call->arena, "%zu recordings", loaded->replays.count);
	const struct string_vec *words = &loaded->replays.items[0]->source.header->command_line;
	SCOPED(text) struct text title = {};
	bool in_workload = false;
	vec_for_each(word, words) {
		if (in_workload)
			text_printf(&title, "%s%s", title.length ? " " : "", *word);
		in_workload |= !strcmp(*word, "--");
	}
	return title.length ? arena_strdup(&call->arena, text_string(&title)) : file_title(path);
}

static struct error *draw_recording(struct invocation *call, const struct flame_args *args)
{
	SCOPED(loaded) struct loaded new = {};
	SCOPED(loaded) struct loaded old = {};
	struct flame_source source = {
		.profile = &new.profile,
		.is_detailed = !draws_picture(args),
		.scale = 1,
		.text = args->text,
	};
	const char *path = args->load.paths.count ? args->load.paths.items[0] :
						    input_path(&args->load.input);

	struct load_args load = args->load;
	bool splits = load_splits_calls(&load), compares = args->old || splits;

	load_choose_calls(&load, true);
	new.collect.tells_noise = compares;
	TRY(load_stacks(call, &load, source.is_detailed && !compares, &new));
	source.text.header = new.replays.items[0]->source.header;
	source.text.recorded_at = reader_info(new.replays.items[0]->reader)->modified;
	TRY(choose_event(&new, args->load.event, file_title(path), &source.event));
	if (new.replays.count == 1)
		source.heap = heap_curve_of(&new.replays.items[0]->source);
	if (compares)
		TRY(load_old(call, args, &new, &old, &source));
	source.title = splits	 ? comparison_title(call, "fast calls", "slow calls") :
		       args->old ? comparison_title(call, args->old, path) :
				   recording_title(call, &new, path);
	return write_flame(call, args, &source);
}

/** Record the command into perf.data, and have @args read that. */
static struct error *record_first(struct invocation *call, struct flame_args *args)
{
	const char *words[12] = { "-o", "perf.data", "--call-graph", "auto" };
	size_t count = 4;
	if (starts_with(args->load.event ?: "", HEAP_EVENT "-")) {
		words[count++] = "--heap";
	} else if (args->load.event) {
		words[count++] = "-e";
		words[count++] = TAKE(args->load.event);
	}
	if (args->frequency) {
		words[count++] = "-F";
		words[count++] = args->frequency;
	}
	if (!notices_want(&call->terminal.notices, NOTICE_WARNING))
		words[count++] = "-q";
	words[count] = "--";
	args->load.input.path = "perf.data";
	return record_run(call, words, call->argv, NULL);
}

static struct error *run_flame(struct invocation *call)
{
	struct flame_args args = { .format = FORMAT_BY_NAME };
	TRY(options_parse(call, &args));
	TRY(check_choices(call, &args));
	if (args.old && call->argc && !strcmp(args.old, "perf.data"))
		args.old = "perf.data.old"; // Where recording will keep it.
	else if (args.old)
		output_spare(args.old);
	if (args.folded)
		return draw_folded(call, &args);
	if (call->argc)
		TRY(record_first(call, &args));
	return draw_recording(call, &args);
}

const struct command cmd_flame = {
	.name = "flame",
	.summary = "Draw a flame graph, as one offline page or a picture",
	.usage = "[-i FILE] [-o flame.html] [OPTIONS]\n"
		 "[OPTIONS] -- COMMAND [ARGS...]\n"
		 "--folded FILE [OPTIONS]",
	.description = "With a command, it records into perf.data first.\n"
		       "\n"
		       "    sonde flame -- make -j8\n"
		       "    sonde flame --source\n"
		       "    sonde flame -i after.data --diff before.data\n"
		       "    sonde flame --folded stacks.txt -o flame.svg",
	.options = flame_options,
	.operands = OPERANDS_COMMAND,
	.run = run_flame,
	.is_new = true,
};
