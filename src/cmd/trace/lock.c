#include <limits.h>

#include "analysis/lock/kernel_locks.h"
#include "analysis/wall/wall.h"
#include "cmd/cli/input.h"
#include "cmd/cli/observe.h"
#include "cmd/cli/target.h"
#include "cmd/record/record.h"
#include "view/lock/lock.h"

#define FIGURES CHOICES("contended", "wait_total", "wait_max", "wait_min", "avg_wait")
#define TYPES                                                                                  \
	CHOICES("semaphore", "spinlock", "rwlock", "rwlock:R", "rwlock:W", "rwsem", "rwsem:R", \
		"rwsem:W", "rt-mutex", "rwlock-rt", "rwlock-rt:R", "rwlock-rt:W", "pcpu-sem",  \
		"pcpu-sem:R", "pcpu-sem:W", "mutex", "cond", "barrier", "join", "futex")

enum { USUAL_DEPTH = 8, USUAL_STACKS = 2 };

struct lock_args {
	struct invocation *call;
	struct input_args input;
	struct target target;
	struct event_list events;
	struct live_options live;
	struct wall wall;
	struct contention contention;
	struct lock_layout layout;
	enum lock_figure key;
	const char *fields, *output;
	bool is_live, by_thread, by_lock;
};

static void lock_args_deinit(struct lock_args *args)
{
	contention_deinit(&args->contention);
	vec_deinit(&args->layout.figures);
	wall_deinit(&args->wall);
	event_list_deinit(&args->events);
	target_deinit(&args->target);
}
DEFINE_SCOPED_VALUE(lock_args);

#define FIELD(member) offsetof(struct lock_args, member)

static const struct option lock_options[] = {
	OPTION_GROUP(input_options, FIELD(input)),
	OPTION_GROUP(naming_options, FIELD(input)),
	REFUSED("dump-raw-trace", 'D', "use 'sonde report -D'"),
	{},
};

static const struct option contention_options[] = {
	{ "user", 0, &option_flag, FIELD(contention.of_futexes), NULL,
	  "A program's futexes, with the stacks that waited and that released", .is_new = true },
	{ "key", 'k', &option_choice, FIELD(key), "KEY", "What to sort by (default: wait_total)",
	  .choices = FIGURES },
	{ "field", 'F', &option_string, FIELD(fields), "KEY,...",
	  "The columns (default: all but wait_min)" },
	{ "threads", 't', &option_flag, FIELD(by_thread), NULL, "A row for each thread" },
	{ "lock-addr", 'l', &option_flag, FIELD(by_lock), NULL, "A row for each lock" },
	{ "entries", 'E', &option_unsigned, FIELD(layout.most_rows), "N",
	  "Show only so many rows" },
	{ "type-filter", 'Y', &option_list, FIELD(contention.types), "TYPE,...",
	  "Only locks of these types, such as spinlock, mutex or rwsem:W" },
	{ "lock-filter", 'L', &option_list, FIELD(contention.locks), "LOCK,...",
	  "Only these locks, by address or name" },
	{ "callstack-filter", 'S', &option_list, FIELD(contention.callers), "TEXT,...",
	  "Only waits below a function whose name has this text" },
	{ "through", 0, &option_list, FIELD(input.filter.through), "NAME,...",
	  "Only waits with one of these functions anywhere in their stack", .is_new = true },
	{ "max-stack", 0, &option_unsigned, FIELD(contention.max_stack), "N",
	  "Show this many frames (default: 8)" },
	{ "stack-skip", 0, &option_unsigned, FIELD(contention.stack_skip), "N",
	  "Skip this many frames beyond the kernel's locking functions",
	  .differs = "counts from the caller of the locking functions, and is 0 by default" },
	{ "field-separator", 'x', &option_string, FIELD(layout.separator), "TEXT",
	  "Print plain numbers, with this between them" },
	{ "output", 0, &option_string, FIELD(output), "FILE", "Where to write",
	  .differs = "the default is standard output" },
	{ "use-bpf", 'b', &option_flag, FIELD(is_live), NULL,
	  "Observe now; a command or a target implies it",
	  .differs = "it reads the tracepoints, so it needs no BPF" },
	OPTION_GROUP(target_options, FIELD(target)),
	{ "stop-after", 0, &option_seconds, FIELD(live.stop_after_ns), "SECONDS",
	  "Stop after this long", .is_new = true },
	{ "mmap-pages", 'm', &option_ring_size, FIELD(live.ring_size), "PAGES",
	  "The size of each CPU's buffer, in pages or with K, M or G", .is_new = true },
	REFUSED("map-nr-entries", 'M', "the table has no limit"),
	REFUSED("lock-owner", 'o',
		"'sonde record --wall' and --wakers show who ends a sleeping lock's waits"),
	REFUSED("lock-cgroup", 0, "choose the tasks with -p PID --tree"),
	REFUSED("cgroup-filter", 'G', "choose the tasks with -p PID --tree"),
	OPTION_GROUP(lock_options, 0),
	{},
};

static struct error *check_args(struct lock_args *args)
{
	struct invocation *call = args->call;
	struct contention *contention = &args->contention;
	const struct target *target = &args->target;
	bool is_verbose = notices_want(&call->terminal.notices, NOTICE_VERBOSE);
	int type;

	args->is_live |= call->argc || target_has_tasks(target) || target->all_cpus ||
			 target->cpus.count;
	if (args->is_live && args->input.path)
		return error_new(ERROR_USAGE,
				 "-i reads a recording: it takes no command, target or -b");
	if (!args->is_live &&
	    (args->live.stop_after_ns || args->live.ring_size || target->with_descendants))
		return error_new(ERROR_USAGE,
				 "--stop-after, -m and --tree need a command or a target");
	if (args->by_thread && args->by_lock)
		return error_new(ERROR_USAGE, "give --threads or --lock-addr, not both");
	if (contention->of_futexes && target->cpus.count)
		return error_new(ERROR_USAGE,
				 "--user must see every switch, so it cannot be used with -C");
	vec_for_each(typed, &contention->types) {
		TRY(error_wrap(choose(*typed, TYPES, &type), "--type-filter"));
		*typed = TYPES[type];
	}
	contention->grouping = args->by_thread			       ? BY_THREAD :
			       args->by_lock || contention->of_futexes ? BY_LOCK :
									 BY_CALLER;
	args->layout.has_header = notices_want(&call->terminal.notices, NOTICE_WARNING);
	if (!args->layout.separator)
		args->layout.most_stacks = is_verbose		  ? UINT_MAX :
					   contention->of_futexes ? USUAL_STACKS :
								    0;
	return error_wrap(choose_each(args->fields, FIGURES, &args->layout.figures), "--field");
}

static struct error *show(struct lock_args *args, struct source *source)
{
	struct terminal *terminal = &args->call->terminal;

	TRY(terminal_redirect(terminal, args->output, OUTPUT_WHOLE));
	TRY(contention_read(&args->contention, source, args->key));
	contention_print(&args->contention, &args->layout, &terminal->out);
	if (!args->contention.rows.count)
		notice(&terminal->notices, "no wait for a lock was seen");
	return text_flush(&terminal->out);
}

static struct error *show_live(void *args, struct live *live)
{
	TRY(show(args, &live->source));
	totals_explain(&live->source.totals, live->source.notices);
	return NULL;
}

static struct error *run_contention(struct invocation *call)
{
	SCOPED(lock_args)
	struct lock_args args = {
		.call = call,
		.live = { .events = &args.events, .target = &args.target },
		.contention.max_stack = USUAL_DEPTH,
		.key = LOCK_TOTAL,
		.fields = "contended,wait_total,wait_max,avg_wait",
	};
	SCOPED(replay) struct replay *replay = NULL;

	TRY(options_parse(call, &args));
	TRY(check_args(&args));
	if (!args.is_live) {
		TRY(input_open(call, &args.input, &replay));
		return show(&args, &replay->source);
	}
	args.live.binaries = args.input.binaries;
	args.live.filter = args.input.filter;
	args.live.excludes_self = true;
	args.live.no_inherit = args.target.tids.count && !args.target.pids.count;
	args.live.sampling.stacks.mode = args.contention.of_futexes ? STACKS_AUTO : STACKS_FP;
	if (args.contention.of_futexes)
		args.live.instruments[0] = wall_init(&args.wall);
	// The wall's instrument wants a clock, whose samples are of no use here.
	TRY(event_list_parse(&args.events, args.contention.of_futexes ?
						   "cpu-clock/freq=1,call-graph=no/" :
						   LOCK_TRACEPOINTS));
	return observe(call, &args.live, NULL, show_live, &args);
}

static struct error *run_record(struct invocation *call)
{
	return record_run(call, CHOICES("-e", LOCK_TRACEPOINTS, "--call-graph", "fp"), call->argv,
			  NULL);
}

static struct error *run_script(struct invocation *call)
{
	const struct command *script;

	TRY(command_find("script", &script));
	return command_run(call, script, call->argv);
}

static struct error *run_lock(struct invocation *call)
{
	return command_run_subcommand(call, &(struct lock_args){});
}

static const struct command lock_record = {
	.name = "lock record",
	.summary = "Record the waits for the kernel's locks",
	.usage = "[OPTIONS OF record] [COMMAND]",
	.run = run_record,
};

static const struct command lock_contention = {
	.name = "lock contention",
	.summary = "Show which locks were waited for, by whom and for how long",
	.usage = "[OPTIONS] [-i FILE]\n[OPTIONS] [-a|-p PID] [--] [COMMAND [ARGS...]]",
	.description = "Examples:\n"
		       "  sonde lock contention -a -- sleep 5     # the kernel's locks\n"
		       "  sonde lock contention --user ./server   # a program's",
	.options = contention_options,
	.operands = OPERANDS_COMMAND,
	.run = run_contention,
};

static const struct command lock_script = {
	.name = "lock script",
	.summary = "Print the recorded events, as 'script' does",
	.usage = "[OPTIONS OF script]",
	.run = run_script,
};

const struct command cmd_lock = {
	.name = "lock",
	.summary = "Measure contention for the kernel's locks, or a program's",
	.usage = "record [COMMAND]\n[-i FILE] contention|script [OPTIONS]",
	.options = lock_options,
	.operands = OPERANDS_COMMAND,
	.subcommands = (const struct command *const[]){ &lock_record, &lock_contention,
							&lock_script, NULL },
	.run = run_lock,
};
