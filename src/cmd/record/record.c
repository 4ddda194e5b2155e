#include "cmd/record/record.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>

#include "analysis/brief/brief.h"
#include "analysis/wall/wall.h"
#include "base/escape.h"
#include "cmd/cli/observe.h"
#include "cmd/cli/signals.h"
#include "cmd/record/record_options.h"
#include "process/jit/jit.h"
#include "source/live/aux_setup.h"
#include "view/diff/figure.h"

static void record_args_deinit(struct record_args *args)
{
	inside_deinit(&args->inside);
	heap_recording_deinit(&args->heap);
	target_deinit(&args->target);
	event_list_deinit(&args->events);
	timetable_deinit(&args->timetable);
}
DEFINE_SCOPED_VALUE(record_args);

static bool writes_to_stdout(const struct record_args *args)
{
	const char *path = args->recorder.path;
	return !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
}

static bool keeps_calls(const struct record_args *args)
{
	return args->function || args->inside.timer.choice.from;
}

/** The colon of BIN:FUNC stands alone, unlike those of a C++ name, and before any arguments. */
static struct error *choose_calls(struct invocation *call, struct record_args *args)
{
	struct call_choice *choice = &args->inside.timer.choice;
	const char *typed = args->function;
	const char *colon = typed ? strchr(typed, ':') : NULL;

	choice->is_in_observed = !typed || !starts_with(typed, "kprobe:");
	if (!choice->is_in_observed && choice->program)
		return error_new(ERROR_USAGE, "--inside kprobe:FUNC does not go with -x");
	if (!choice->is_in_observed) {
		args->function = colon + 1;
	} else if (colon && colon[1] != ':' && !choice->program &&
		   typed[strcspn(typed, "/ :")] != ' ') {
		choice->program = arena_copy(&call->arena, typed, colon - typed);
		TRY(check_memory(choice->program));
		args->function = colon + 1;
	}
	choice->names = (struct string_vec){ &args->function, !!typed };
	args->inside.timer.options.max_probes = DEFAULT_MAX_PROBES;
	args->inside.held_limit = args->held_given ? args->inside.held_limit : DEFAULT_HELD_BYTES;
	return call_choice_check(choice);
}

static void apply_defaults(struct invocation *call, struct record_args *args)
{
	struct recorder_options *recorder = &args->recorder;
	struct live_options *live = &recorder->live;
	struct stat output;

	if (!recorder->path)
		recorder->path = !fstat(STDOUT_FILENO, &output) && S_ISFIFO(output.st_mode) ?
					 "-" :
					 "perf.data";
	if (!live->sampling.default_frequency)
		live->sampling.default_frequency = call->persona->frequency;
	if (!args->stacks_given && !live->sampling.stacks.mode &&
	    (args->wall || args->has_heap || (call->persona->unwinds && !args->events.count)))
		live->sampling.stacks.mode = STACKS_AUTO;
	if (!args->inherit_given)
		live->no_inherit = args->target.tids.count && !args->target.pids.count;
	if (!args->embed_given)
		recorder->embed = recorder->no_build_ids ? EMBED_NONE : EMBED_NAMES;
	if (recorder->compressed2 && !recorder->compression_level)
		recorder->compression_level = 1;
	live->binaries.offline = true;
	live->binaries.cache_directory = call->buildid_dir;
	live->notices = &call->terminal.notices;
	if (!args->command_lines_given)
		live->reads_command_lines = call->persona->unwinds;
	recorder->no_cache |= recorder->no_build_ids;
	live->omits_tasks = args->synthesis >= SYNTH_NONE;
	live->omits_mappings = args->synthesis >= SYNTH_TASK;
}

static bool has_cgroups(const struct event_list *events)
{
	vec_for_each(event, events)
		if (event->cgroup)
			return true;
	return false;
}

static bool sees_every_switch(const struct record_args *args)
{
	return !args->recorder.live.aux.size && !args->target.cpus.count &&
	       !has_cgroups(&args->events) && !args->timetable.start_disabled && !args->control &&
	       !args->recorder.live.sampling.overwrite;
}

static struct error *check_heap(const struct invocation *call, const struct record_args *args)
{
	const struct live_options *live = &args->recorder.live;
	const struct sampling_options *sampling = &live->sampling;
	const struct target *target = &args->target;
	const struct {
		bool found;
		const char *why;
	} conflicts[] = {
		{ args->events.count || args->wall || keeps_calls(args) || args->instrument ||
			  sampling->frequency || sampling->period || sampling->no_samples,
		  "is a profile of its own, so it cannot be used with -e, -F, -c, -n, --wall, --inside or --from" },
		{ !sees_every_switch(args) || args->recorder.rotation.enabled || live->no_inherit ||
			  live->per_thread || target->tids.count,
		  "must see every free, so it cannot be used with -t, -i, -C, -D, --per-thread, --control, --overwrite or --switch-output" },
		{ target->all_cpus || target->by_user || !(call->argc || target->pids.count),
		  "needs a command or -p, and not -a or -u" },
		{ sampling->stacks.mode != STACKS_AUTO || sampling->stacks.size ||
			  sampling->all_kernel || sampling->kernel_callchains,
		  "always has whole user stacks, so it cannot be used with --call-graph, --all-kernel or --kernel-callchains" },
		{ sampling->sample_type &
				  ~(uint64_t)(PERF_SAMPLE_PERIOD | PERF_SAMPLE_IDENTIFIER) ||
			  sampling->no_period || sampling->branch_sample_type ||
			  sampling->user_regs || sampling->intr_regs,
		  "chooses what its samples hold, so it cannot be used with --sample-cpu, -d, -b, --user-regs and their like" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++)
		if (conflicts[i].found)
			return error_new(ERROR_USAGE, "--heap %s", conflicts[i].why);
	return NULL;
}

static struct error *check_conflicts(const struct invocation *call, const struct record_args *args)
{
	const struct recorder_options *recorder = &args->recorder;
	const struct sampling_options *sampling = &recorder->live.sampling;
	const struct call_choice *calls = &args->inside.timer.choice;
	bool renames = recorder->rotation.enabled || recorder->stamps_name;
	struct stat output;
	bool is_special = writes_to_stdout(args) ||
			  (!stat(recorder->path, &output) && !S_ISREG(output.st_mode));
	const struct {
		bool found;
		const char *why;
	} conflicts[] = {
		{ recorder->live.aux.size && (recorder->compression_level || args->wall ||
					      args->has_heap || keeps_calls(args)),
		  "a hardware trace cannot be recorded with -z, --wall, --heap, --inside or --from" },
		{ sampling->frequency && sampling->period,
		  "give a frequency (-F) or a period (-c), not both" },
		{ sampling->all_user && sampling->all_kernel,
		  "--all-user and --all-kernel leave nothing" },
		{ sampling->user_callchains && sampling->kernel_callchains,
		  "--user-callchains and --kernel-callchains leave nothing" },
		{ recorder->no_build_ids && (recorder->embed || recorder->all_build_ids),
		  "--embed and --buildid-all need the build ids that -B leaves out" },
		{ renames && is_special,
		  "--switch-output and --timestamp-filename need a file: give -o" },
		{ recorder->rotation.max_files && !recorder->rotation.enabled,
		  "--switch-max-files needs --switch-output" },
		{ writes_to_stdout(args) && call->terminal.is_tty,
		  "a recording is not for a terminal: pipe it, or give -o FILE" },
		{ recorder->live.per_thread && !target_has_tasks(&args->target) &&
			  (args->target.all_cpus || args->target.cpus.count || !call->argc),
		  "--per-thread needs a command, -p or -t, and not whole CPUs" },
		{ !keeps_calls(args) &&
			  (calls->has_threshold || calls->program || args->held_given),
		  "--slower-than, --exec and --max-held need --inside, or --from and --to" },
		{ keeps_calls(args) && (!sees_every_switch(args) || sampling->no_samples ||
					sampling->all_kernel),
		  "--inside and --from must see every call, so they cannot be used with -C, -G, -D, -n, "
		  "--control, --overwrite or --all-kernel" },
		{ args->wall && !sees_every_switch(args),
		  "--wall must see every switch, so it cannot be used with -C, -G, -D, --control or "
		  "--overwrite" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++)
		if (conflicts[i].found)
			return error_new(ERROR_USAGE, "%s", conflicts[i].why);
	return args->has_heap ? check_heap(call, args) : NULL;
}

static struct error *become_realtime(int priority)
{
	if (!priority || !sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }))
		return NULL;
	return error_hint(error_os(errno, "cannot take the realtime priority %d", priority),
			  "it must be from 1 to 99, and needs CAP_SYS_NICE or 'ulimit -r'");
}

// In the form of perf's closing lines, which people and scripts look for.
static PRINTF_LIKE(2, 3) void announce(const struct invocation *call, const char *format, ...)
{
	SCOPED(text) struct text message = {}, line = text_to_fd(STDERR_FILENO, "standard error");
	va_list arguments;

	if (!notices_want(&call->terminal.notices, NOTICE_WARNING))
		return;
	va_start(arguments, format);
	text_vprintf(&message, format, arguments);
	va_end(arguments);
	text_printf(&line, "[ %s record: ", call->persona->name);
	text_name(&line, text_string(&message));
	text_add(&line, " ]\n");
	error_destroy(text_flush(&line));
}

static void announce_file(void *call, const struct finished_file *file)
{
	if (file->totals.aux_bytes && !file->totals.samples)
		announce(call, "Captured and wrote %.3f MB %s",
			 (double)file->totals.file_bytes / (1 << 20), file->path);
	else
		announce(call, "Captured and wrote %.3f MB %s (%" PRIu64 " samples)",
			 (double)file->totals.file_bytes / (1 << 20), file->path,
			 file->totals.samples);
}

static bool unwinds(const struct live *live)
{
	for (size_t at = 0; at < live->source.header->events.count; at++)
		if (live->sampler.plans[at].stacks == STACKS_AUTO ||
		    live->sampler.plans[at].stacks == STACKS_DWARF)
			return true;
	return false;
}

static void announce_trust(struct invocation *call, const struct live *live)
{
	const struct totals *totals = &live->source.totals;
	uint64_t lost = totals_lost(totals);

	if (totals->stacks && unwinds(live)) {
		// Rounded down, so that 100% means all.
		uint64_t per_mille = (totals->stacks - totals->truncated) * 1000 / totals->stacks;
		announce(call, "%.1f%% of stacks complete, %" PRIu64 " samples lost",
			 (double)per_mille / 10, lost);
	} else if (lost) {
		announce(call, "%" PRIu64 " samples lost", lost);
	}
	jits_explain(machine_jits(live->source.machine));
	totals_explain(totals, &call->terminal.notices);
}

static struct error *announce_heap(const struct invocation *call, struct heap_recording *heap)
{
	struct heap_summary bytes;

	TRY(heap_recording_conclude(heap, &bytes));
	announce(call, "%s allocated, %s at the peak, %s not freed (%s)",
		 figure_amount(UNIT_BYTES, (double)bytes.allocated, "").text,
		 figure_amount(UNIT_BYTES, (double)bytes.peak, "").text,
		 figure_amount(UNIT_BYTES, (double)bytes.live, "").text,
		 heap->distance == HEAP_EXACT ? "exact" : "estimates");
	return NULL;
}

/** Its instrument does what the command, which is forked first, must not inherit. */
struct record_run {
	struct instrument instrument;
	struct record_args *args;
	struct control *control;
	struct recorder *recorder;
	struct live *live;
	int rotation_fd;
};

static struct error *prepare_process(struct instrument *instrument, struct live *live)
{
	struct record_run *run = container_of(instrument, struct record_run, instrument);

	TRY(signal_open(SIGUSR2, &run->rotation_fd));
	if (run->args->control)
		TRY(control_create(run->args->control, &run->control));
	live->options.control = run->control;
	return become_realtime(run->args->realtime_priority);
}

static struct error *on_rotation_signal(void *context)
{
	const struct record_run *run = context;

	signal_take(run->rotation_fd);
	return run->args->recorder.rotation.enabled ? recorder_rotate(run->recorder) :
						      live_flush(run->live);
}

static struct error *record_live(void *context, struct live *live)
{
	struct record_run *run = context;
	SCOPED(recorder) struct recorder *recorder = NULL;

	TRY(recorder_create(&run->args->recorder, live, &recorder));
	run->recorder = recorder;
	run->live = live;
	if (run->args->recorder.rotation.enabled || live->options.aux.snapshots)
		TRY(vec_push(&live->watches,
			     (struct live_watch){ run->rotation_fd, on_rotation_signal, run }));
	TRY(recorder_run(recorder));
	announce_trust(run->args->call, live);
	if (keeps_calls(run->args))
		inside_explain(&run->args->inside);
	return run->args->has_heap ? announce_heap(run->args->call, &run->args->heap) : NULL;
}

struct error *record_with(struct invocation *call, struct instrument *instrument,
			  record_preparation *prepare)
{
	SCOPED(record_args) struct record_args args = {
		.call = call,
		.instrument = instrument,
		.recorder = {
			.live = {
				.events = &args.events,
				.target = &args.target,
				.timetable = &args.timetable,
				
			},
			.command_line = call->command_line,
			.finished = announce_file,
			.context = call,
		},
	};
	struct record_run run = { { .add_events = prepare_process }, &args, .rotation_fd = -1 };
	struct instrument **instruments = args.recorder.live.instruments;
	SCOPED(wall) struct wall wall = {};
	struct brief_tasks brief;

	TRY(options_parse(call, &args));
	if (prepare)
		TRY(prepare(call, &args));
	apply_defaults(call, &args);
	TRY(aux_setup(&args.recorder.live));
	// Which code a trace has passed through is known only once it is decoded.
	args.recorder.all_build_ids |= args.recorder.live.aux.size && !args.recorder.no_build_ids;
	TRY(choose_calls(call, &args));
	TRY(check_conflicts(call, &args));
	if (args.dry_run)
		return NULL;
	*instruments++ = &run.instrument;
	*instruments++ = instrument;
	struct workload_options launch = { writes_to_stdout(&args) };
	if (args.has_heap)
		TRY(heap_recording_init(&args.heap, args.target.pids.count ? NULL : call->argv[0],
					&args.recorder.live, &launch, instruments));
	else if (args.wall)
		*instruments++ = wall_init(&wall);
	else if (call->persona->unwinds && sees_every_switch(&args))
		*instruments++ = wall_init_without_waits(&wall);
	if (keeps_calls(&args))
		*instruments++ = inside_init(&args.inside);
	args.recorder.live.only_adds_up = !args.wall && !args.has_heap && !keeps_calls(&args) &&
					  !args.recorder.live.aux.size;
	if (args.recorder.live.only_adds_up && call->persona->unwinds)
		*instruments++ = brief_tasks_init(&brief);
	struct error *err = observe(call, &args.recorder.live, &launch, record_live, &run);
	control_destroy(run.control);
	fd_leave(&run.rotation_fd);
	return err;
}

static struct error *run_record(struct invocation *call)
{
	return record_with(call, NULL, NULL);
}

const struct command cmd_record = {
	.name = "record",
	.summary = "Sample a command or a running system into perf.data",
	.usage = "[OPTIONS] [--] COMMAND [ARGS...]\n"
		 "[OPTIONS] -p PID|-t TID|-u USER|-a|-C CPUS [-- COMMAND [ARGS...]]",
	.description =
		"With no -e, it samples cycles (or cpu-clock) 999 times a second, with complete\n"
		"stacks. Beside a target, the command only says how long to record.\n"
		"\n"
		"    sonde record ./server --port 80\n"
		"    sonde record -p 1234 --stop-after 10\n"
		"    sonde record --wall make\n"
		"    sonde record --heap python3 job.py\n"
		"    sonde record -a -g -e sched:sched_switch -- sleep 1",
	.options = record_options,
	.operands = OPERANDS_COMMAND,
	.run = run_record,
};

struct error *record_run(struct invocation *call, const char *const *fixed, char *const *typed,
			 struct instrument *instrument)
{
	return record_run_as(call, &cmd_record, fixed, typed, instrument);
}

struct error *record_run_as(struct invocation *call, const struct command *command,
			    const char *const *fixed, char *const *typed,
			    struct instrument *instrument)
{
	SCOPED(vec) struct string_vec words = {};
	const struct command *outer = call->command;

	for (; *fixed; fixed++)
		TRY(vec_push(&words, *fixed));
	for (; typed && *typed; typed++)
		TRY(vec_push(&words, *typed));
	TRY(vec_push(&words, NULL));
	call->argv = arena_copy(&call->arena, words.items, words.count * sizeof(*call->argv));
	TRY(check_memory(call->argv));
	call->argc = (int)words.count - 1;
	call->command = command;
	struct error *err = record_with(call, instrument, NULL);
	call->command = outer;
	return err;
}
