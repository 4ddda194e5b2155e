// The events behind `trace` and `trace record`, and running them.
#include <signal.h>
#include <stdio.h>

#include "analysis/syscalls/copier.h"
#include "analysis/syscalls/descriptor_calls.h"
#include "analysis/syscalls/ptrace/stepper.h"
#include "base/clock.h"
#include "cmd/cli/observe.h"
#include "cmd/cli/signals.h"
#include "cmd/record/record.h"
#include "cmd/record/record_options.h"
#include "cmd/trace/trace.h"
#include "system/procfs.h"

// The stack is taken at the entry, where even an exec or an exit still has its own.
#define SYSCALL_EVENTS \
	"raw_syscalls:sys_enter,raw_syscalls:sys_exit/call-graph=no,name=raw_syscalls:sys_exit/"

static const uint64_t flush_interval = 50 * NS_PER_MS;

static struct error *load_host_table(struct syscall_table *table)
{
	if (syscall_table_init(table, arch_host()->elf_machine))
		return NULL;
	return error_new(ERROR_UNSUPPORTED,
			 "sonde does not know the system calls of this architecture");
}

// Paths can be followed only if every thread that shares the descriptors is watched all the time.
static bool sees_all_descriptors(const struct trace_args *args)
{
	if (args->no_inherit || args->target.cpus.count || args->timetable.switches.count ||
	    args->cgroups)
		return false;
	vec_for_each(tid, &args->target.tids) {

		SCOPED(vec) struct int_vec threads = {};
		error_destroy(procfs_threads(*tid, &threads));
		if (threads.count != 1)
			return false;
	}
	return true;
}

/** A live trace. Its instrument completes the events that -e has named. */
struct tracing {
	struct instrument instrument;
	struct invocation *call;
	struct trace_args *args;
	struct tracer *tracer;
	struct syscall_table table;
	struct calls_options pairing;
	struct copier *copier;
	bool has_begun;
};

static bool looks_at_arguments(const struct trace_choices *choices)
{
	return choices->shows_lines || choices->paths;
}

static void make_wishes(const struct tracing *tracing, struct copy_wishes *wishes)
{
	const struct trace_choices *choices = &tracing->args->choices;
	const struct argument_style *style = &tracing->tracer->style.arguments;

	*wishes = (struct copy_wishes){ &tracing->table, .string_limit = style->string_limit,
					.as_perf = style->as_perf };
	for (int slot = 0; slot < SYSCALL_SLOTS; slot++) {
		wishes->wanted[slot] = choices->syscalls[slot] ||
				       (tracing->pairing.follows_descriptors &&
					descriptor_effect_of(tracing->table.by_number[slot]));
		wishes->only_paths[slot] = !choices->syscalls[slot] || !choices->shows_lines;
	}
}

static struct error *add_syscall_events(struct tracing *tracing, struct event_list *events)
{
	const struct trace_choices *choices = &tracing->args->choices;
	struct copier *copier = tracing->copier;
	SCOPED(text) struct text filter = {};

	make_wishes(tracing, &copier->wishes);
	text_syscall_filter(&filter, copier->wishes.wanted, choices->unknown_syscalls);
	TRY(event_list_parse(events, SYSCALL_EVENTS));
	copier->needed_by = choices->paths ? "-P" : NULL;
	if (looks_at_arguments(choices))
		copier_init(copier);
	return filter.length ? event_list_filter_last(events, text_string(&filter)) : NULL;
}

// The tracer drops these threads' samples anyway, but this spares the rings.
static struct error *hide_threads(struct trace_args *args)
{
	struct event_list *events = &args->selection.events;
	SCOPED(text) struct text filter = {};
	vec_for_each(tid, &args->choices.hidden_threads)
		text_printf(&filter, "%scommon_pid != %d", filter.length ? " && " : "", *tid);
	vec_for_each(event, events)
		if (filter.length && event->attr.type == PERF_TYPE_TRACEPOINT)
			TRY(event_add_filter(events, event, text_string(&filter)));
	return NULL;
}

static struct error *add_fault_events(struct trace_args *args)
{
	if (args->choices.shows_major_faults)
		TRY(event_list_parse(&args->selection.events, "major-faults/period=1/"));
	if (args->choices.shows_minor_faults)
		TRY(event_list_parse(&args->selection.events, "minor-faults/period=1/"));
	return NULL;
}

static struct error *add_events(struct instrument *instrument, struct live *live)
{
	struct tracing *tracing = container_of(instrument, struct tracing, instrument);
	struct trace_args *args = tracing->args;
	struct event_list *events = live->options.events;
	bool has_child = target_is_workload(&args->target);

	live->options.excludes_self = !has_child;
	tracing->pairing = (struct calls_options){
		.follows_descriptors = looks_at_arguments(&args->choices) &&
				       sees_all_descriptors(args),
		.sees_strangers = args->cgroups || args->timetable.switches.count,
		.child = has_child ? workload_pid(args->target.workload) : 0,
		.other_events = events->count,
		.keeps_kernel_frames = args->kernel_stacks,
	};
	if (args->choices.shows_syscalls)
		TRY(add_syscall_events(tracing, events));
	TRY(add_fault_events(args));
	TRY(hide_threads(args));
	return args->cgroups ? event_list_set_cgroups(events, args->cgroups) : NULL;
}

static struct error *look_at_targets(struct instrument *instrument, struct live *live)
{
	const struct tracing *tracing = container_of(instrument, struct tracing, instrument);
	struct calls *calls = tracing->tracer->calls;
	pid_t last = tracing->pairing.child;

	vec_for_each(task, &live->sampler.capture->tasks) {
		if (calls && task->pid != last)
			TRY(calls_look_at(calls, task->pid));
		last = task->pid;
	}
	return NULL;
}

static struct error *flush_lines(void *out)
{
	return text_flush(out);
}

static struct error *run_tracer(void *context, struct live *live)
{
	struct tracing *tracing = context;
	const struct trace_args *args = tracing->args;
	struct trace_style *style = &tracing->tracer->style;

	tracing->has_begun = true;
	if (args->choices.paths && !tracing->pairing.follows_descriptors)
		notice(live->source.notices,
		       "not every thread is watched all the time, so -P finds only the calls that name the path");
	if (!args->choices.shows_syscalls && !args->has_comm && args->faults == FAULTS_NONE)
		style->unlabelled_tid = tracing->pairing.child;
	live->ticker = (struct live_ticker){ flush_lines, style->out, flush_interval };
	struct error *err = tracer_run(tracing->tracer, &live->source, tracing->pairing);
	totals_explain(&live->source.totals, live->source.notices);
	return err;
}

static struct error *step_workload(struct tracing *tracing, const struct live_options *live,
				   int stop_fd)
{
	const struct trace_args *args = tracing->args;
	struct copy_wishes wishes;
	SCOPED(fd) int child_fd = -1;
	SCOPED(stepper) struct stepper *stepper = NULL;

	tracing->pairing = (struct calls_options){
		.follows_descriptors = looks_at_arguments(&args->choices) &&
				       sees_all_descriptors(args),
		.child = workload_pid(args->target.workload),
	};
	make_wishes(tracing, &wishes);
	TRY(signal_open(SIGCHLD, &child_fd));
	struct stepper_options options = {
		.workload = args->target.workload,
		.wishes = &wishes,
		.stacks = args->stacks,
		.binaries = live->binaries,
		.filter = live->filter,
		.with_runtimes = live->runtimes == RUNTIMES_ON && args->stacks.mode == STACKS_AUTO,
		.no_inherit = args->no_inherit,
		.stop_fd = stop_fd,
		.child_fd = child_fd,
		.tick = flush_lines,
		.context = tracing->tracer->style.out,
		.notices = &tracing->call->terminal.notices,
	};
	TRY(stepper_create(&options, &stepper));
	TRY(tracer_run(tracing->tracer, stepper_source(stepper), tracing->pairing));
	totals_explain(&stepper_source(stepper)->totals, options.notices);
	return NULL;
}

/** For the command that is still held after tracepoints have failed with @refusal. */
static struct error *trace_by_ptrace(struct tracing *tracing, const struct live_options *live,
				     struct error *refusal)
{
	struct trace_args *args = tracing->args;
	struct notices *notices = &tracing->call->terminal.notices;
	SCOPED(fd) int stop_fd = -1;

	if (args->stacks.mode == STACKS_LBR || args->kernel_stacks || args->faults != FAULTS_NONE ||
	    args->cgroups || args->ring_size || args->timetable.switches.count ||
	    args->timetable.start_disabled)
		return error_wrap(
			refusal,
			"ptrace cannot stand in, with -F, -G, -D, -m, --call-graph lbr or --kernel-syscall-graph");
	notice(notices,
	       "tracepoints cannot be used here, so this goes through ptrace, which is slower");
	notice_error(notices, NOTICE_VERBOSE, refusal);
	TRY(stop_signals_open(&stop_fd));
	struct error *err = step_workload(tracing, live, stop_fd);
	target_conclude(tracing->call, &args->target, signal_take(stop_fd));
	return err;
}

struct error *trace_live(struct invocation *call, struct trace_args *args, struct tracer *tracer)
{
	SCOPED(copier) struct copier copier = {};
	struct tracing tracing = { { .add_events = add_events, .start = look_at_targets },
				   call,
				   args,
				   tracer,
				   .copier = &copier };
	struct live_options options = {
		.events = &args->selection.events,
		.target = &args->target,
		.sampling = {
			.stacks = args->stacks,
			.sample_type = args->faults == FAULTS_NONE ? 0 : PERF_SAMPLE_ADDR,
		},
		.instruments = { &tracing.instrument, &copier.instrument },
		.ring_size = args->ring_size,
.filter = args->input.filter,
		.no_inherit = args->no_inherit,
.runtimes = args->live.runtimes,
.has_chosen_runtimes = args->live.has_chosen_runtimes,
		.timetable = &args->timetable,
	};

	TRY(load_host_table(&tracing.table));
	args->choices.unknown_syscalls = trace_selection_mark(&args->selection, &tracing.table,
							      args->choices.syscalls);
	tracer->style.arguments.table = &tracing.table;
	bool has_only_syscalls = !args->selection.events.count;
	struct error *err = observe(call, &options, NULL, run_tracer, &tracing);
	if (err && err->code != ERROR_USAGE && !tracing.has_begun && has_only_syscalls &&
	    target_is_workload(&args->target))
		return trace_by_ptrace(&tracing, &options, err);
	return err;
}

static struct error *set_recorded_limit(const struct option_use *use)
{
	struct instrument **instrument = use->field;
	struct copy_wishes *wishes = &container_of(*instrument, struct copier, instrument)->wishes;

	wishes->as_perf = false;
	return string_limit_parse(use->value, &wishes->string_limit);
}

static const struct option trace_record_options[] = {
	{ "string-limit", 0, &(const struct option_type){ VALUE_REQUIRED, set_recorded_limit },
	  offsetof(struct record_args, instrument), "N",
	  "Also keep this many bytes of each buffer and word of argv" },
	OPTION_GROUP(record_options, 0),
	{},
};

static struct error *run_trace_record(struct invocation *call)
{
	struct syscall_table table;
	TRY(load_host_table(&table));
	SCOPED(copier)
	struct copier copier = { .wishes = { &table, .as_perf = call->persona->traces_tersely } };
	memset(copier.wishes.wanted, true, sizeof(copier.wishes.wanted));

	struct command as_record = cmd_trace_record;
	as_record.options = trace_record_options;
	as_record.operands = OPERANDS_COMMAND;
	return record_run_as(call, &as_record,
			     (const char *const[]){ "-e", SYSCALL_EVENTS, "--exclude-perf",
						    "--no-cmdlines", NULL },
			     call->argv, copier_init(&copier));
}

const struct command cmd_trace_record = {
	.name = "trace record",
	.summary = "Record system calls and their strings, for 'trace -i'",
	.usage = "[--string-limit N] [OPTIONS OF record] [COMMAND]",
	.run = run_trace_record,
};
