#include "cmd/show/report.h"

#include "analysis/syscalls/calls.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/parse.h"
#include "profile/group/callees.h"
#include "view/dump/recording.h"
#include "view/processes/processes.h"
#include "view/processes/tasks.h"
#include "view/tui/browser.h"

#define DEFAULT_SORT "comm,dso,symbol"
#define BRANCH_SORT "comm,dso_from,symbol_from,symbol_to,cycles"
#define MEMORY_SORT \
	"local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat"
#define DEFAULT_PARENT "^sys_|^do_page_fault"
#define DEFAULT_THRESHOLD 0.5
#define DEFAULT_TIME_QUANTUM (100 * NS_PER_MS)
#define WIDTH_LIMIT 10000

#define BRANCH_FIELDS \
	(FIELD_BIT(FIELD_BRANCH_FROM) | FIELD_BIT(FIELD_BRANCH_TO) | FIELD_BIT(FIELD_BRANCH_FLAGS))

struct report_run {
	struct invocation *call;
	struct report_args args;
	struct loaded loaded;
	struct layout layout;
	struct int_vec widths;
	regex_t parent, ignored_callees;
	bool has_parent, ignores_callees;
	VEC(bool) is_parent; // By function, for --exclude-other.
};

static void report_run_deinit(struct report_run *run)
{
	loaded_leave(&run->loaded);
	vec_deinit(&run->widths);
	vec_deinit(&run->is_parent);
	if (run->has_parent)
		regfree(&run->parent);
	if (run->ignores_callees)
		regfree(&run->ignored_callees);
}
DEFINE_SCOPED_VALUE(report_run);

static struct error *parse_widths(struct report_run *run)
{
	SCOPED(vec) struct string_vec parts = {};
	uint64_t width;

	TRY(split(run->args.widths ?: "", ',', &run->call->arena, &parts));
	vec_for_each(part, &parts) {
		TRY(error_wrap(parse_unsigned(*part, WIDTH_LIMIT, &width), "--column-widths"));
		TRY(vec_push(&run->widths, (int)width));
	}
	return NULL;
}

static struct error *compile(const char *option, const char *pattern, regex_t *regex,
			     bool *is_compiled)
{
	int failure = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
	char cause[128];

	*is_compiled = !failure;
	if (!failure)
		return NULL;
	regerror(failure, regex, cause, sizeof(cause));
	return error_new(ERROR_USAGE, "%s: %s", option, cause);
}

/** Whether something was asked for that the browser cannot show. */
static bool needs_text(const struct report_args *args)
{
	bool is_tree = args->chains.form == CHAINS_GRAPH || args->chains.form == CHAINS_NONE;

	return args->layout.fields || args->separator || args->widths || args->hierarchy ||
	       args->header || args->layout.show_levels || args->sort_event || !args->skip_empty ||
	       !is_tree || args->chains.value != CHAIN_PERCENT || args->chains.limit ||
	       args->chains.tree.key != TREE_BY_FUNCTION;
}

static void choose_face(struct report_run *run)
{
	struct report_args *args = &run->args;

	if (args->face == FACE_TEXT || args->face == FACE_JSON)
		return;
	bool browses = run->call->terminal.is_tty && browser_is_possible() && !needs_text(args);
	if (!browses && args->face == FACE_BROWSER)
		notice(&run->call->terminal.notices, "printing text: the browser %s",
		       needs_text(args) ? "cannot show all that was asked for" :
					  "needs a terminal");
	args->face = browses ? FACE_BROWSER : FACE_TEXT;
}

static struct error *check_args(struct report_run *run)
{
	const struct report_args *args = &run->args;

	if (args->hierarchy && args->layout.fields)
		return error_new(ERROR_USAGE, "--hierarchy and --fields cannot be used together");
	if (args->branches && args->memory)
		return error_new(ERROR_USAGE,
				 "--branch-stack and --mem-mode cannot be used together");
	if (args->separator && !strcmp(args->separator, "."))
		return error_new(ERROR_USAGE, "'.' cannot be the separator: it stands in for one");
	if (args->face == FACE_JSON &&
	    (args->hierarchy || args->group || args->widths || args->separator || args->header ||
	     args->header_only || args->stats || args->dump))
		return error_new(ERROR_USAGE,
				 "--json does not go with --hierarchy, --group, -w, -t, "
				 "--header, --stats or -D");
	TRY(parse_widths(run));
	if (args->ignored_callees)
		TRY(compile("--ignore-callees", args->ignored_callees, &run->ignored_callees,
			    &run->ignores_callees));
	return compile("--parent", args->parent ?: DEFAULT_PARENT, &run->parent, &run->has_parent);
}

/** A branch stack that holds the call stack has been made a call chain. */
static bool has_branches(const struct header *header)
{
	vec_for_each(event, &header->events)
		if ((*event)->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
		    !((*event)->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
			return true;
	return false;
}

static bool has_only_tracepoints(const struct profile *profile)
{
	vec_for_each(event, &profile->events)
		if (!event->format)
			return false;
	return profile->events.count;
}

static bool has_stacks(const struct profile *profile)
{
	vec_for_each(event, &profile->events)
		if (event->has_stacks)
			return true;
	return false;
}

static struct error *not_recorded(const char *what, const char *flags)
{
	return error_hint(error_new(ERROR_NOT_FOUND, "the recording has no %s", what),
			  "record with %s", flags);
}

static bool chooses_by_leaf(const struct report_args *args)
{
	return filter_options_choose_by_leaf(&args->load.input.filter) || args->symbol_part;
}

static struct error *choose_mode(struct report_run *run)
{
	const struct header *header = run->loaded.replays.items[0]->source.header;
	struct report_args *args = &run->args;

	if (!args->branches_given)
		args->branches = !args->memory && has_branches(header);
	if (args->branches && !(header_sample_types(header) & PERF_SAMPLE_BRANCH_STACK))
		return not_recorded("branches", "-b");
	if (args->memory && !(header_sample_types(header) & PERF_SAMPLE_DATA_SRC))
		return not_recorded("memory accesses", "'sonde mem record', or -d -W");
	if (args->memory && !args->load.event && spe_has_events(header))
		run->loaded.collect.event = SPE_MEMORY_EVENT;
	if (args->socket_given && !(header_sample_types(header) & PERF_SAMPLE_CPU))
		return not_recorded("CPU numbers to tell sockets by", "--sample-cpu or -a");

	args->layout.default_sort = DEFAULT_SORT;
	if (args->branches)
		args->layout.default_sort = BRANCH_SORT;
	else if (args->memory)
		args->layout.default_sort = MEMORY_SORT;
	else if (has_only_tracepoints(&run->loaded.profile))
		args->layout.default_sort = "trace";
	else if (args->load.event && !strcmp(args->load.event, SYSCALL_TIME_EVENT) &&
		 !has_stacks(&run->loaded.profile))
		args->layout.default_sort = "comm,syscall"; // Every sample is at one instruction.

	bool stacks = has_stacks(&run->loaded.profile) && !args->branches;
	if (!args->chains.order_given)
		args->chains.tree.order = args->children ? ORDER_CALLER : ORDER_CALLEE;
	if (args->percent_limit_given && !args->chains.threshold_given)
		args->chains.threshold = args->percent_limit;
	if (!stacks)
		args->chains.form = CHAINS_NONE;
	args->children &= stacks && !args->hierarchy && !args->memory;
	if (args->children && chooses_by_leaf(args)) {
		notice(&run->call->terminal.notices,
		       "this filter looks only at the sampled instruction, so there is no Children "
		       "column: for a function with all that it calls, use --through");
		args->children = false;
		if (!args->chains.order_given)
			args->chains.tree.order = ORDER_CALLEE;
	}
	return NULL;
}

static struct error *choose_layout(struct report_run *run)
{
	struct layout_request *request = &run->args.layout;

	if (has_exact_fields(request) &&
	    (request->show_samples || request->show_period || request->show_levels))
		notice(&run->call->terminal.notices,
		       "--fields names every column; add sample, period or overhead_sys there");
	request->children = run->args.children;
	request->add_parent = run->args.parent || run->args.exclude_other;
	request->settings.parent_pattern = &run->parent;
	request->settings.verbose = notices_want(&run->call->terminal.notices, NOTICE_VERBOSE);
	TRY(layout_init(&run->layout, request, &run->loaded.profile));
	for (size_t i = 0; chooses_by_leaf(&run->args) && i < run->layout.shown.count; i++) {
		struct column column = run->layout.shown.items[i];
		if (!column.is_key && column.index == MEASURE_CHILDREN)
			return error_hint(
				error_new(
					ERROR_USAGE,
					"overhead_children needs the samples that -S, -d and --symbol-filter leave out"),
				"use --through");
	}
	return NULL;
}

/** Collect and name no more than will be shown. */
static struct error *choose_collection(struct report_run *run)
{
	const struct report_args *args = &run->args;
	struct loaded *loaded = &run->loaded;
	bool draws = args->chains.form != CHAINS_NONE;
	bool has_parent = sort_keys_find(&run->layout.keys, "parent") >= 0;

	if (has_parent && !has_stacks(&loaded->profile))
		return not_recorded("stacks to find a parent in", "-g");
	if (run->ignores_callees && (!has_stacks(&loaded->profile) || args->branches))
		return not_recorded("stacks to find callees in", "-g, and without -b");
	loaded->collect.stacks = draws || args->children || has_parent || run->ignores_callees;
	loaded->collect.by_comm = args->face != FACE_BROWSER &&
				  !sort_keys_tell_threads(&run->layout.keys);
	loaded->collect.branches = args->branches;
	loaded->collect.by_latency = args->memory;
	loaded->naming.none = !draws && !args->hide_unresolved && !args->symbol_part &&
			      !run->ignores_callees && args->face != FACE_BROWSER;
	loaded->naming.lines = draws && args->chains.tree.key != TREE_BY_FUNCTION;
	loaded->profile.time_quantum = args->time_quantum;
	loaded->profile.field_mask = args->socket_given ? FIELD_BIT(FIELD_SOCKET) : 0;
	sort_keys_require(&run->layout.keys, &loaded->profile.field_mask, &loaded->naming);
	if (loaded->profile.field_mask & BRANCH_FIELDS && !args->branches)
		return error_hint(error_new(ERROR_USAGE,
					    "the keys of branches need --branch-stack"),
				  "that needs a recording made with -b");
	return NULL;
}

static struct error *mark_parents(struct report_run *run)
{
	vec_for_each(function, &run->loaded.profile.functions)
		TRY(vec_push(&run->is_parent, !regexec(&run->parent, function->name, 0, NULL, 0)));
	return NULL;
}

static bool has_a_parent(const struct report_run *run, const struct profile *profile,
			 const struct profile_tally *tally)
{
	struct profile_stack stack = profile_stack_of(profile, tally);

	for (uint32_t i = 0; i < stack.depth; i++)
		if (run->is_parent.items[profile->frames.items[stack.frames[i]].function])
			return true;
	return false;
}

static bool keep_tally(void *context, const struct profile *profile,
		       const struct profile_tally *tally)
{
	const struct report_run *run = context;
	const struct report_args *args = &run->args;

	if (args->socket_given && (int)profile_field(profile, tally, FIELD_SOCKET) != args->socket)
		return false;
	if (args->symbol_part &&
	    !strstr(profile_function_of(profile, tally->leaf)->name, args->symbol_part))
		return false;
	return !args->exclude_other || has_a_parent(run, profile, tally);
}

/** A filter of one name makes its column the same in every row: say it once. */
static void hoist_filter(struct report_run *run, const char *key, const struct string_vec *names)
{
	struct terminal *terminal = &run->call->terminal;

	if (names->count != 1 || list_file(names->items[0]))
		return;
	if (!layout_hide(&run->layout, key))
		return;
	if (!notices_want(&terminal->notices, NOTICE_WARNING))
		return;
	text_printf(&terminal->out, "# %s: ", key);
	text_name(&terminal->out, names->items[0]);
	text_char(&terminal->out, '\n');
}

static struct error *print_text(struct report_run *run, struct report *report)
{
	const struct report_args *args = &run->args;
	const struct filter_options *filter = &args->load.input.filter;
	struct terminal *terminal = &run->call->terminal;

	report->hierarchy = args->hierarchy;
	report->quiet = !notices_want(&terminal->notices, NOTICE_WARNING);
	report->color = args->color == COLOR_AUTO ? terminal_has_color(terminal) :
						    args->color == COLOR_ALWAYS;
	report->exact_fields = has_exact_fields(&args->layout);
	report->times = filter->time;
	report->separator = args->separator;
	report->widths = &run->widths;
	report->terminal_width = terminal_columns(terminal);
	if (args->memory)
		report->memory_sort = args->layout.sort ?: MEMORY_SORT ",local_p_stage_cyc";

	terminal_start_pager(terminal);
	if (args->header)
		print_header(&terminal->out, run->loaded.replays.items[0]->reader,
			     args->more_header);
	else if (!report->quiet)
		text_add(&terminal->out, "# To display the perf.data header info, please use "
					 "--header/--header-only options.\n#\n");
	hoist_filter(run, "comm", &filter->comms);
	hoist_filter(run, "dso", &filter->dsos);
	hoist_filter(run, "symbol", &filter->symbols);
	return report_text(report, &terminal->out);
}

static struct error *browse(struct report_run *run, const struct report *report)
{
	const struct report_args *args = &run->args;
	struct terminal *terminal = &run->call->terminal;
	struct browser_options options = {
		.rows = { .profile = report->profile,
			  .keys = &run->layout.keys,
			  .filter = report->filter,
			  .children = args->children,
			  .lacks_callees = chooses_by_leaf(args),
			  .callers = args->chains.tree.order == ORDER_CALLEE,
			  .no_trees = args->chains.form == CHAINS_NONE,
			  .group = report->grouping != EVENTS_APART,
			  .hide_unresolved = args->hide_unresolved,
			  .show_samples = args->layout.show_samples,
			  .show_period = args->layout.show_period,
			  .percent_limit = args->percent_limit,
			  .branch_limit = args->chains.threshold_given ? args->chains.threshold : 0,
			  .full_paths = args->layout.settings.verbose },
		.annotate = args->annotate,
		.header = run->loaded.replays.items[0]->source.header,
		.color = terminal_has_color(terminal),
	};

	terminal->notices.progress = NULL;
	return browser_run(&options);
}

static enum event_grouping choose_grouping(const struct report_run *run)
{
	if (!run->args.group)
		return run->args.group_given ? EVENTS_APART : EVENTS_AS_RECORDED;
	vec_for_each(event, &run->loaded.profile.events)
		if (event->group_name)
			return EVENTS_AS_RECORDED;
	return EVENTS_TOGETHER;
}

static struct error *show(struct report_run *run)
{
	const struct report_args *args = &run->args;
	struct report report = {
		.profile = &run->loaded.profile,
		.layout = &run->layout,
		.chains = args->chains,
		.filter = { keep_tally, run },
		.grouping = choose_grouping(run),
		.sort_event = args->sort_event,
		.percent_limit = args->percent_limit,
		.children = args->children,
		.hide_unresolved = args->hide_unresolved,
		.relative = args->percentage == PERCENTAGE_RELATIVE,
		.show_empty = !args->skip_empty,
	};

	if (!report.profile->tallies.count)
		notice(&run->call->terminal.notices, "the recording has no samples%s",
		       reader_info(run->loaded.replays.items[0]->reader)
				       ->counts[PERF_RECORD_SAMPLE] ?
			       " that pass the filters" :
			       "");
	if (args->face == FACE_JSON)
		return report_json(&report, &run->call->terminal.out);
	if (args->face == FACE_BROWSER && report.profile->tallies.count)
		return browse(run, &report);
	return print_text(run, &report);
}

/** --header-only, --stats and -D, which need no profile. */
static struct error *show_records(struct report_run *run, const char *path)
{
	const struct report_args *args = &run->args;
	struct terminal *terminal = &run->call->terminal;
	SCOPED(reader) struct reader *reader = NULL;
	struct input_args input = args->load.input;

	input.path = path;
	TRY(input_open_reader(run->call, &input, &reader));
	terminal_start_pager(terminal);
	if (args->header || args->header_only)
		print_header(&terminal->out, reader, args->more_header);
	if (args->header_only)
		return NULL;
	return args->dump ? print_dump(&terminal->out, reader) :
			    print_record_stats(&terminal->out, reader);
}

static struct error *show_processes(struct report_run *run)
{
	const struct report_args *args = &run->args;
	struct terminal *terminal = &run->call->terminal;
	SCOPED(process_tree) struct process_tree tree = {};

	if (args->layout.sort || args->layout.fields || args->hierarchy ||
	    args->load.paths.count > 1)
		return error_new(
			ERROR_USAGE,
			"--processes takes one recording, and none of --sort, --fields and --hierarchy");
	TRY(load_open(run->call, &args->load, &run->loaded));
	TRY(process_tree_read(&tree, &run->loaded.replays.items[0]->source));
	if (args->face != FACE_JSON)
		terminal_start_pager(terminal);
	(args->face == FACE_JSON ? processes_print_json : processes_print)(&tree, &terminal->out);
	return text_flush(&terminal->out);
}

static struct error *show_tasks(struct report_run *run)
{
	const struct report_args *args = &run->args;
	struct terminal *terminal = &run->call->terminal;
	SCOPED(task_tree) struct task_tree tree = {};

	if (args->processes || args->face == FACE_JSON || args->layout.sort ||
	    args->layout.fields || args->load.paths.count > 1 ||
	    !filter_options_select_all(&args->load.input.filter))
		return error_new(ERROR_USAGE,
				 "--tasks and --mmaps take one whole recording, and none of "
				 "--processes, --json, --sort and --fields");
	TRY(load_open(run->call, &args->load, &run->loaded));
	TRY(task_tree_read(&tree, &run->loaded.replays.items[0]->source));
	terminal_start_pager(terminal);
	if (args->header)
		print_header(&terminal->out, run->loaded.replays.items[0]->reader,
			     args->more_header);
	tasks_print(&tree, args->mappings, &terminal->out);
	return NULL;
}

struct report_args report_defaults(void)
{
	return (struct report_args){ .chains.threshold = DEFAULT_THRESHOLD,
				     .time_quantum = DEFAULT_TIME_QUANTUM,
				     .children = true,
				     .skip_empty = true };
}

struct error *report_show(struct invocation *call, const struct report_args *given)
{
	SCOPED(report_run) struct report_run run = { call, *given, .loaded.takes_one_event = true };
	struct report_args *args = &run.args;

	TRY(check_args(&run));
	if (args->header_only || args->stats || args->dump) {
		vec_for_each(path, &args->load.paths)
			TRY(show_records(&run, *path));
		return args->load.paths.count ? NULL : show_records(&run, NULL);
	}
	if (args->tasks || args->mappings)
		return show_tasks(&run);
	if (args->processes)
		return show_processes(&run);
	choose_face(&run);
	run.loaded.keeps_core_kinds = !args->load.event;
	TRY(load_open(call, &args->load, &run.loaded));
	TRY(choose_mode(&run));
	TRY(choose_layout(&run));
	TRY(choose_collection(&run));
	TRY(load_samples(&run.loaded));
	if (run.ignores_callees)
		TRY(profile_ignore_callees(&run.loaded.profile, &run.ignored_callees));
	if (args->exclude_other)
		TRY(mark_parents(&run));
	return show(&run);
}

static struct error *run_report(struct invocation *call)
{
	struct report_args args = report_defaults();

	int verbosity = call->terminal.notices.verbosity;
	char **words = arena_copy(&call->arena, call->argv, (call->argc + 1) * sizeof(*words));
	TRY(check_memory(words));
	TRY(options_parse(call, &args));
	if (args.summary) {
		call->terminal.notices.verbosity = verbosity;
		return command_run(call, &cmd_report_summary, words);
	}
	return report_show(call, &args);
}

const struct command cmd_report = {
	.name = "report",
	.summary = "Show where the samples of a recording fell",
	.usage = "[OPTIONS]",
	.description =
		"Sort keys:\n"
		"  comm cmdline pid tid tgid cpu socket time state cgroup cgroup_id parent\n"
		"  dso symbol symoff srcline srcfile addr symbol_size dso_size code_page_size\n"
		"  weight ins_lat p_stage_cyc (each also with local_ before it) transaction\n"
		"  for tracepoints: trace trace_fields [EVENT.]FIELD[/raw]\n"
		"  for waits:       wait waits_on waker\n"
		"  for made events: call syscall allocator\n"
		"  for branches:    dso_from dso_to symbol_from symbol_to srcline_from srcline_to\n"
		"                   addr_from addr_to mispredict abort in_tx cycles\n"
		"  for memory:      symbol_daddr dso_daddr symbol_iaddr dcacheline phys_daddr\n"
		"                   data_page_size mem snoop tlb locked blocked\n"
		"\n"
		"Examples:\n"
		"  sonde report --summary                       # where the time went\n"
		"  sonde report --stdio --no-children -g none    # the hottest functions\n"
		"  sonde report --stdio -g callee -S malloc     # who calls one of them\n"
		"  sonde report --sort srcline --no-children    # the hottest lines",
	.options = report_options,
	.run = run_report,
};
