#include "cmd/trace/trace.h"

#include <limits.h>

#include "base/parse.h"
#include "cmd/cli/observe.h"

enum { DEFAULT_STRING_LIMIT = 32 };

struct error *string_limit_parse(const char *text, unsigned *limit)
{
	uint64_t bytes;

	TRY(parse_unsigned(text, COPY_MOST_BYTES, &bytes));
	*limit = bytes;
	return NULL;
}

static struct error *set_string_limit(const struct option_use *use)
{
	return string_limit_parse(use->value, use->field);
}

static struct error *add_path(const struct option_use *use)
{
	return path_set_add(use->field, use->value);
}

static const struct option_type option_string_limit = { VALUE_REQUIRED, set_string_limit };
static const struct option_type option_path = { VALUE_REQUIRED, add_path };

#define FIELD(member) offsetof(struct trace_args, member)
static const struct option trace_options[] = {
	{ "event", 'e', &option_trace_list, FIELD(selection), "LIST",
	  "System calls, classes such as %file, and other events; globs work, and ! leaves calls out" },
	{ "expr", 0, &option_trace_list, FIELD(selection), "LIST" },
	{ "filter", 0, &option_trace_filter, FIELD(selection), "FILTER",
	  "Filter the tracepoints of the -e before it" },
	{ "path", 'P', &option_path, FIELD(paths), "PATH",
	  "Only calls that touch this path; may be repeated", .is_new = true },
	{ "string-limit", 0, &option_string_limit, FIELD(string_limit), "N",
	  "Show this many bytes of each buffer and word of argv (default 32)",
	  .given = GIVEN(FIELD(has_string_limit)), .is_new = true },
	{ "filter-pids", 0, &option_string, FIELD(hidden_pids), "PID,...",
	  "Leave out these processes" },
	{ "syscalls", 0, &option_flag, FIELD(choices.shows_syscalls), NULL,
	  "Show system calls (the default, unless -e names only other events)",
	  .given = GIVEN(FIELD(has_syscalls)) },
	{ "pf", 'F', &option_optional_choice, FIELD(faults), "KIND",
	  "Show page faults, major ones by default", CHOICES("min", "maj", "all"),
	  .preset = "maj" },
	OPTION_GROUP(target_options, FIELD(target)),
	{ "cgroup", 'G', &option_string, FIELD(cgroups), "NAME",
	  "Observe only the tasks of a cgroup",
	  .differs = "one cgroup holds for all events, wherever -G stands" },
	{ "no-inherit", 0, &option_flag, FIELD(no_inherit), NULL,
	  "Do not follow new threads and children" },
	{ "delay", 'D', &option_timetable, FIELD(timetable), "MS",
	  "Start after this many milliseconds" },
	{ "mmap-pages", 'm', &option_ring_size, FIELD(ring_size), "PAGES",
	  "The size of each CPU's ring" },
	{ "input", 'i', &option_string, FIELD(input.path), "FILE",
	  "Read a recording made by 'trace record'" },
	OPTION_GROUP(input_options, FIELD(input)),
	{ "output", 'o', &option_string, FIELD(output), "FILE",
	  "Write here (- for standard output), not to standard error" },
	{ "json", 0, &option_flag, FIELD(json), NULL, "Write one JSON object a line",
	  .is_new = true },
	{ "through", 0, &option_list, FIELD(input.filter.through), "NAME,...",
	  "Show only what has one of these functions anywhere in its stack", .is_new = true },
	{ "failure", 0, &option_flag, FIELD(choices.shows_failures_only), NULL,
	  "Show only calls that failed" },
	{ "duration", 0, &option_milliseconds, FIELD(choices.least_duration), "MS",
	  "Show only calls that took this long" },
	{ "max-events", 0, &option_u64, FIELD(choices.max_events), "N",
	  "Stop after this many lines" },
	{ "time", 'T', &option_flag, FIELD(choices.absolute_times), NULL,
	  "Show the clock's time, not that since the first event" },
	{ "comm", 0, &option_flag, FIELD(comm), NULL,
	  "Show each thread's name beside its id (the default)", .given = GIVEN(FIELD(has_comm)),
	  .differs =
		  "where only other events are shown, the command's first thread is labelled only if --comm is given" },
	{ "summary", 's', &option_flag, FIELD(summary_only), NULL,
	  "Show only counts and times, by thread and in all",
	  .differs =
		  "a child's return from fork or clone is counted in the parent alone, as strace does" },
	{ "with-summary", 'S', &option_flag, FIELD(choices.shows_summary), NULL,
	  "Show the calls, then the summary" },
	{ "errno-summary", 0, &option_flag, FIELD(by_errno), NULL,
	  "Count each errno in the summary" },
	{ "call-graph", 0, &option_call_graph, FIELD(stacks), "HOW",
	  "Show stacks: auto, dwarf[,SIZE], fp or lbr",
	  .differs =
		  "dwarf without a size gives complete stacks, and a call's stack is that of its entry" },
	OPTION_GROUP(runtime_options, FIELD(live)),
	{ "max-stack", 0, &option_unsigned, FIELD(max_stack), "N", "Show stacks, to this depth",
	  .given = GIVEN(FIELD(has_max_stack)) },
	{ "min-stack", 0, &option_unsigned, FIELD(choices.min_stack), "N",
	  "Show only what has a stack this deep" },
	{ "kernel-syscall-graph", 0, &option_flag, FIELD(kernel_stacks), NULL,
	  "Keep the kernel's frames in the stacks of calls" },
	{ "sort-events", 0, &option_already_so,
	  .help = "Put events in time order, as is always done" },
	REFUSED("sched", 0, "'sonde sched latency' gives each thread's run time"),
	REFUSED("switch-on", 0, "select by time instead, with -D"),
	REFUSED("switch-off", 0, "stop with --max-events instead"),
	REFUSED("show-on-off-events", 0, "--switch-on and --switch-off are not supported"),
	REFUSED("libtraceevent_print", 0,
		"'sonde script' prints tracepoints in the kernel's own format"),
	REFUSED("print-sample", 0, "'sonde report -D' dumps the records of a recording"),
	REFUSED("proc-map-timeout", 0, "sonde always reads a process's maps to the end"),
	REFUSED("map-dump", 0, "sonde loads no BPF programs of the user's"),
	REFUSED("tool_stats", 0, "use -v"),
	{},
};

static void trace_args_deinit(struct trace_args *args)
{
	target_deinit(&args->target);
	trace_selection_deinit(&args->selection);
	timetable_deinit(&args->timetable);
	path_set_deinit(&args->paths);
	vec_deinit(&args->choices.hidden_threads);
}
DEFINE_SCOPED_VALUE(trace_args);

static struct error *settle(struct trace_args *args)
{
	struct trace_choices *choices = &args->choices;
	const struct trace_selection *selection = &args->selection;
	bool names_syscalls = selection->wanted.count || selection->unwanted.count;
	args->summary_only |= args->by_errno && !choices->shows_summary;
	choices->shows_summary |= args->summary_only;
	choices->shows_lines = !args->summary_only;
	choices->shows_minor_faults = args->faults == FAULTS_MINOR || args->faults == FAULTS_ALL;
	choices->shows_major_faults = args->faults == FAULTS_MAJOR || args->faults == FAULTS_ALL;

	choices->paths = args->paths.names.entries.count ? &args->paths : NULL;

	bool needs_syscalls = names_syscalls || choices->paths || args->has_string_limit ||
			      choices->shows_summary || choices->shows_failures_only ||
			      choices->least_duration;
	if (!args->has_syscalls)
		args->choices.shows_syscalls = needs_syscalls || !selection->events.count;
	if (!args->choices.shows_syscalls && needs_syscalls)
		return error_new(
			ERROR_USAGE,
			"--no-syscalls leaves nothing for -s, -S, -P, --failure, --duration, --string-limit or the calls in -e");
	if (!args->choices.shows_syscalls && !selection->events.count &&
	    args->faults == FAULTS_NONE && !args->input.path)
		return error_hint(error_new(ERROR_USAGE, "there is nothing to trace"),
				  "name events with -e, or faults with -F");

	bool implies_stacks = (args->has_max_stack && args->max_stack) || choices->min_stack ||
			      args->kernel_stacks || args->input.filter.through.count;
	if ((args->stacks.mode == STACKS_NONE && implies_stacks) ||
	    (args->stacks.mode == STACKS_DWARF && !args->stacks.size))
		args->stacks.mode = STACKS_AUTO;
	if (args->hidden_pids)
		TRY(error_wrap(parse_ranges(args->hidden_pids, 1 << 22, &choices->hidden_threads),
			       "--filter-pids"));
	return NULL;
}

// Signals and exits go with their classes, and no choice among calls can be made of them.
static void choose_fates(struct trace_args *args, bool as_perf)
{
	struct trace_choices *choices = &args->choices;

	if (as_perf || !choices->shows_lines || choices->shows_failures_only ||
	    choices->least_duration || choices->min_stack || choices->paths)
		return;
	choices->shows_signals = trace_selection_has_class(&args->selection, "%signal");
	choices->shows_exits = trace_selection_has_class(&args->selection, "%process");
}

static struct error *as_words(const struct int_vec *numbers, struct invocation *call,
			      struct string_vec *words)
{
	vec_for_each(number, numbers) {
		const char *word = arena_printf(&call->arena, "%d", *number);
		TRY(word ? option_list_add(call, words, word) : error_no_memory());
	}
	return NULL;
}

static struct error *trace_recording(struct invocation *call, struct trace_args *args,
				     struct tracer *tracer)
{
	const struct target *target = &args->target;
	if (call->argc || args->selection.events.count || target->all_cpus || target->cpus.count ||
	    target->by_user || target->with_descendants || args->cgroups || args->no_inherit ||
	    args->ring_size || args->timetable.switches.count)
		return error_hint(
			error_new(
				ERROR_USAGE,
				"-i takes no command, no events but system calls, and none of -a, -C, -u, -G, -D, -m, --tree and --no-inherit"),
			"give them to 'sonde trace record'");
	TRY(as_words(&target->pids, call, &args->input.filter.pids));
	TRY(as_words(&target->tids, call, &args->input.filter.tids));
	SCOPED(replay) struct replay *replay = NULL;
	TRY(input_open(call, &args->input, &replay));
	TRY(terminal_redirect(&call->terminal, args->output, OUTPUT_WHOLE));

	const struct arch *arch = arch_by_name(replay->source.header->host.arch);
	struct syscall_table table;
	if (!syscall_table_init(&table, arch->elf_machine))
		notice(&call->terminal.notices,
		       "the system calls of this recording's architecture are shown by number");
	args->choices.unknown_syscalls = trace_selection_mark(&args->selection, &table,
							      args->choices.syscalls);
	tracer->style.arguments.table = &table;
	TRY(tracer_run(tracer, &replay->source,
		       (struct calls_options){ .follows_descriptors = true,
					       .keeps_kernel_frames = args->kernel_stacks }));
	bool has_tracepoints = header_sample_types(replay->source.header) & PERF_SAMPLE_RAW;
	if (!has_tracepoints && args->faults == FAULTS_NONE)
		notice(&call->terminal.notices,
		       "%s has no system calls: record with 'sonde trace record'",
		       args->input.path);
	return NULL;
}

static struct error *run_trace(struct invocation *call)
{
	SCOPED(trace_args)
	struct trace_args args = { .faults = FAULTS_NONE, .comm = true, .max_stack = UINT_MAX };
	TRY(options_parse(call, &args));
	TRY(settle(&args));
	bool as_perf = call->persona->traces_tersely && !args.has_string_limit;
	choose_fates(&args, as_perf);
	if (!args.has_string_limit) // A recording holds what was asked for when it was made.
		args.string_limit = args.input.path ? COPY_MOST_BYTES : DEFAULT_STRING_LIMIT;

	// As in perf and strace: standard output is the command's.
	SCOPED(text) struct text standard_error = text_to_fd(STDERR_FILENO, "standard error");
	if (!args.input.path)
		TRY(terminal_redirect(&call->terminal, args.output, OUTPUT_LIVE));
	SCOPED(tracer) struct tracer tracer = {
		.layout = args.json ? &trace_json : &trace_lines,
		.choices = &args.choices,
		.style = {
			.out = args.output ? &call->terminal.out : &standard_error,
			.arguments = { .string_limit = args.string_limit, .as_perf = as_perf },
			.has_durations = args.choices.shows_syscalls || args.faults != FAULTS_NONE,
			.hides_comm = !args.comm,
			.max_stack = args.max_stack,
			.by_errno = args.by_errno,
		},
	};
	return args.input.path ? trace_recording(call, &args, &tracer) :
				 trace_live(call, &args, &tracer);
}

const struct command cmd_trace = {
	.name = "trace",
	.summary = "Show system calls and other events as they happen",
	.usage = "[OPTIONS] [COMMAND]\n[OPTIONS] -i FILE",
	.description = "Examples:\n"
		       "  sonde trace -e 'open*' --failure -- make\n"
		       "  sonde trace -e %network --string-limit 200 curl localhost\n"
		       "  sonde trace -s -p 1234 -- sleep 10\n"
		       "  sonde trace --no-syscalls -e sched:sched_process_exec -a\n",
	.options = trace_options,
	.operands = OPERANDS_COMMAND,
	.subcommands = (const struct command *const[]){ &cmd_trace_record, NULL },
	.run = run_trace,
};
