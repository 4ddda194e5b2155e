#include "cmd/show/annotate.h"

#include "base/suggest.h"
#include "cmd/show/load.h"
#include "view/annotate/listing.h"
#include "view/tui/browser.h"

#define FIELD(member) offsetof(struct annotation_options, member)
const struct option annotation_options[] = {
	{ "disassembler-style", 'M', &option_choice, FIELD(syntax), "SYNTAX",
	  "The syntax of x86 instructions", .choices = CHOICES("att", "intel"),
	  .differs = "takes only att or intel, since no objdump is run" },
	{ "no-source", 0, &option_flag, FIELD(no_source), NULL,
	  "Show instructions without source" },
	{ "asm-raw", 0, &option_flag, FIELD(raw), NULL, "Show the bytes of each instruction" },
	{ "prefix", 0, &option_string, FIELD(prefix), "DIR", "Look for source files under DIR" },
	{ "prefix-strip", 0, &option_unsigned, FIELD(prefix_strip), "N",
	  "With --prefix, first drop N directories from each source path" },
	{ "percent-type", 0, &option_choice, FIELD(percent_type), "TYPE",
	  "Percent of the function or of all, by period or by samples",
	  .choices = CHOICES("local-period", "global-period", "local-hits", "global-hits") },
	REFUSED("objdump", 0, "sonde disassembles by itself, for x86 and arm64 on either host"),
	{},
};
#undef FIELD

enum interface { INTERFACE_AUTO, INTERFACE_STDIO, INTERFACE_STDIO2 };
enum coloring { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

struct annotate_args {
	struct load_args load;
	struct annotation_options annotation;
	const char *symbol;
	enum interface interface;
	enum coloring coloring;
	double percent_limit;
	bool group, skip_missing;
};

#define FIELD(member) offsetof(struct annotate_args, member)
static const struct option annotate_options[] = {
	{ "symbol", 's', &option_string, FIELD(symbol), "NAME", "The function to annotate" },
	{ "stdio", 0, &option_constant, FIELD(interface), NULL, "Print, with addresses",
	  .constant = INTERFACE_STDIO,
	  .differs =
		  "a source line has its true number, and no lines that made no code around it" },
	{ "stdio2", 0, &option_constant, FIELD(interface), NULL,
	  "Print, with labels and jump arrows", .constant = INTERFACE_STDIO2 },
	{ "tui", 0, &option_constant, FIELD(interface), NULL, "Browse (the default on a terminal)",
	  .constant = INTERFACE_AUTO },
	{ "stdio-color", 0, &option_choice, FIELD(coloring), "WHEN",
	  "When to colour what is printed", .choices = CHOICES("auto", "always", "never") },
	{ "print-line", 'l', &option_flag, FIELD(annotation.hot_lines), NULL,
	  "Sum up the hottest source lines, and name them beside their instructions" },
	{ "full-paths", 'P', &option_flag, FIELD(annotation.full_paths), NULL,
	  "Show whole paths of files" },
	{ "show-nr-samples", 'n', &option_constant, FIELD(annotation.shown), NULL,
	  "Show numbers of samples in place of percentages", .constant = SHOW_SAMPLES },
	{ "show-total-period", 0, &option_constant, FIELD(annotation.shown), NULL,
	  "Show periods in place of percentages", .constant = SHOW_PERIOD },
	{ "percent-limit", 0, &option_double, FIELD(percent_limit), "PERCENT",
	  "Leave out functions that are lighter than this" },
	{ "group", 0, &option_flag, FIELD(group), NULL,
	  "Show the events of a group side by side (the default)" },
	{ "skip-missing", 0, &option_flag, FIELD(skip_missing), NULL,
	  "Say nothing of functions that cannot be annotated",
	  .differs = "without it, sonde names them and still goes on" },
	{ "modules", 'm', &option_already_so, 0, NULL,
	  "Load modules' symbols, as sonde always does" },
	OPTION_GROUP(annotation_options, FIELD(annotation)),
	REFUSED("dump-raw-trace", 'D', "use 'sonde report -D'"),
	REFUSED("itrace", 0, "sonde does not decode instruction traces"),
	REFUSED("gtk", 0, "use the terminal browser, or 'sonde flame' for a graphical view"),
	REFUSED("inline", 0, "the listing always names the origin of inlined code"),
	REFUSED("max-stack", 0, "annotate reads no stacks"),
	REFUSED("off-cpu", 0, "time off the CPU belongs to no instruction: use 'sonde report'"),
	OPTION_GROUP(load_options, FIELD(load)),
	{},
};

/** One run of the command. */
struct printer {
	struct invocation *call;
	const struct annotate_args *args;
	struct annotator annotator;
	struct spot_vec spots;
	size_t printed;
	VEC(struct error *) problems;
	struct map seen;
};

static void printer_deinit(struct printer *printer)
{
	annotator_deinit(&printer->annotator);
	vec_deinit(&printer->spots);
	vec_for_each(problem, &printer->problems)
		error_destroy(*problem);
	vec_deinit(&printer->problems);
	map_deinit(&printer->seen);
}
DEFINE_SCOPED_VALUE(printer);

/** Keep @problem for the end, unless @binary has had one with the same remedy. Consumes it. */
static struct error *note_problem(struct printer *printer, const struct binary *binary,
				  struct error *problem)
{
	SCOPED(error) struct error *err = problem;
	if (!err || err->code == ERROR_NO_MEMORY)
		return TAKE(err);
	const char *kind = err->hint ?: "";
	struct map_entry *seen = map_ensure(&printer->seen,
					    hash_bytes(kind, strlen(kind), (uintptr_t)binary));
	TRY(check_memory(seen));
	if (seen->value++)
		return NULL;
	TRY(vec_resize(&printer->problems, printer->problems.count + 1));
	*vec_last(&printer->problems) = TAKE(err);
	return NULL;
}

static struct error *print_function(struct printer *printer, const struct hot_function *function,
				    uint32_t event)
{
	const struct annotate_args *args = printer->args;
	struct terminal *terminal = &printer->call->terminal;
	SCOPED(annotation) struct annotation annotation = {};
	struct error *failure = annotation_init(&annotation, &printer->annotator, function->binary,
						function->symbol);
	if (failure && args->skip_missing && !args->symbol) {
		error_destroy(failure);
		return NULL;
	}
	if (failure)
		return note_problem(printer, function->binary, failure);
	TRY(annotation_weigh(&annotation, printer->annotator.profile, &printer->spots, event,
			     args->group));

	bool color = args->coloring == COLOR_AUTO ? terminal_has_color(terminal) :
						    args->coloring == COLOR_ALWAYS;
	struct pen pen = pen_on_text(&terminal->out, color, 0);
	printer->printed++;
	TRY((args->interface == INTERFACE_STDIO2 ? listing_write_compact : listing_write_plain)(
		&annotation, &printer->annotator, &pen));
	if (terminal->out.errnum)
		return text_flush(&terminal->out);
	return note_problem(printer, function->binary, TAKE(annotation.caveat));
}

/** Append the functions of @event that were asked for, heaviest first. */
static struct error *choose_functions(const struct printer *printer, uint32_t event,
				      struct suggestion *nearest, struct hot_function_vec *chosen)
{
	const struct annotate_args *args = printer->args;
	uint64_t total = printer->annotator.profile->events.items[event].total.period;
	SCOPED(vec) struct hot_function_vec all = {};
	TRY(spots_functions(&printer->spots, event, &all));
	bool is_known = !args->symbol;
	vec_for_each(function, &all) {
		if (args->symbol && !hot_function_is_called(function, args->symbol))
			continue;
		is_known = true;
		if (percent_of(function->weight.period, total) >= args->percent_limit)
			TRY(vec_push(chosen, *function));
	}
	for (size_t i = 0; !is_known && i < all.count; i++)
		suggestion_consider(nearest, all.items[i].name);
	return NULL;
}

static struct error *nothing_chosen(const struct annotate_args *args,
				    const struct suggestion *nearest)
{
	if (!args->symbol)
		return error_hint(
			error_new(ERROR_NOT_FOUND,
				  "no function that can be annotated has samples%s",
				  args->percent_limit ? " above the limit" : ""),
			"'sonde report' shows where the samples are, and why names are missing");
	struct error *err = error_new(ERROR_NOT_FOUND, "no function called '%s' has samples",
				      args->symbol);
	return suggestion_hint(nearest,
			       error_hint(err, "'sonde report --no-children' lists those that do"));
}

static struct error *print_all(struct printer *printer)
{
	const struct profile *profile = printer->annotator.profile;
	struct suggestion nearest = { printer->args->symbol };
	terminal_start_pager(&printer->call->terminal);
	for (uint32_t event = 0; event < profile->events.count; event++) {
		SCOPED(vec) struct hot_function_vec functions = {};
		if (printer->args->group && profile->events.items[event].leader != event)
			continue;
		TRY(choose_functions(printer, event, &nearest, &functions));
		vec_for_each(function, &functions)
			TRY(print_function(printer, function, event));
	}
	if (!printer->printed)
		return printer->problems.count ? TAKE(printer->problems.items[0]) :
						 nothing_chosen(printer->args, &nearest);
	TRY(text_flush(&printer->call->terminal.out));
	vec_for_each(problem, &printer->problems)
		notice_error(&printer->call->terminal.notices, NOTICE_WARNING, TAKE(*problem));
	return NULL;
}

/** Start in the function asked for, or in the heaviest with the list of all behind it. */
static struct error *browse(struct printer *printer, struct loaded *loaded, uint32_t event)
{
	const struct annotate_args *args = printer->args;
	struct suggestion nearest = { args->symbol };
	SCOPED(vec) struct hot_function_vec functions = {};
	SCOPED(free) struct sort_keys *keys = calloc(1, sizeof(*keys));
	SCOPED(browser) struct browser *browser = NULL;
	TRY(check_memory(keys));
	TRY(choose_functions(printer, event, &nearest, &functions));
	if (!functions.count)
		return nothing_chosen(args, &nearest);
	TRY(sort_keys_parse(keys, "dso,symbol", &loaded->profile, NULL));
	struct browser_options options = {
		.rows = { .profile = &loaded->profile,
			  .keys = keys,
			  .no_trees = true,
			  .group = args->group,
			  .percent_limit = args->percent_limit },
		.annotate = args->annotation,
		.header = printer->annotator.header,
		.color = terminal_has_color(&printer->call->terminal),
	};
	TRY(browser_create(&options, &browser));
	TRY(args->symbol ? browser_annotate(browser, functions.items, true) :
			   browser_try_annotate(browser, functions.items));
	return browser_loop(browser);
}

static struct error *run_annotate(struct invocation *call)
{
	struct annotate_args args = { .group = true };
	TRY(options_parse(call, &args));
	if (call->argc > 1 || (call->argc && args.symbol))
		return error_new(ERROR_USAGE, "give only one function to annotate");
	if (args.annotation.prefix_strip && !args.annotation.prefix)
		return error_new(ERROR_USAGE, "--prefix-strip needs --prefix");
	args.symbol = args.symbol ?: call->argv[0];

	bool browses = args.interface == INTERFACE_AUTO && browser_is_possible();
	SCOPED(loaded)
	struct loaded loaded = { .collect.language_callers = true, .naming.none = !browses };
	uint32_t first_event;
	TRY(load_profile(call, &args.load, &loaded));
	TRY(loaded_event(&loaded, NULL, &first_event));
	SCOPED(printer)
	struct printer printer = { call,
				   &args,
				   { args.annotation, &loaded.profile,
				     loaded.replays.items[0]->source.header } };
	TRY(spots_gather(&loaded.profile, NULL, &printer.spots));
	return browses ? browse(&printer, &loaded, first_event) : print_all(&printer);
}

const struct command cmd_annotate = {
	.name = "annotate",
	.summary = "Show the source and instructions of hot functions, with their weights",
	.usage = "[OPTIONS] [FUNCTION]",
	.description = "On a terminal it opens a browser; press ? there for the keys.\n"
		       "\n"
		       "    sonde annotate parse\n"
		       "    sonde annotate --stdio -l -M intel -d libc.so.6",
	.options = annotate_options,
	.operands = OPERANDS_ANYWHERE,
	.run = run_annotate,
};
