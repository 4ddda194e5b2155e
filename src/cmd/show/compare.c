#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "analysis/heap/profiles.h"
#include "analysis/runs/stopwatch.h"
#include "base/file.h"
#include "base/output.h"
#include "base/parse.h"
#include "cmd/cli/signals.h"
#include "cmd/record/record.h"
#include "cmd/show/load.h"
#include "profile/fill/build.h"
#include "view/diff/diff.h"
#include "view/diff/verdict.h"
#include "view/flame/flame.h"

enum { EXIT_SLOWER = 1, EXIT_CANNOT_TELL = 2 };
enum { PROFILED_RUNS_MAX = 8, TIMING_PERCENT = 80 }; // The rest of --max-time is for profiles.
#define ENOUGH_PROFILE_NS (500 * NS_PER_MS)
#define PROFILE_HZ "2999"

struct compare_args {
	double fail_above;
	unsigned runs;
	uint64_t max_time;
	const char *output;
	const char *event, *heap; // To compare memory. The second is an option of record.
	bool fail_above_given, limits_runs, json, markdown, wall;
};

static struct error *set_heap(const struct option_use *use)
{
	const char **option = use->field;

	*option = use->value ? arena_printf(&use->call->arena, "--heap=%s", use->value) : "--heap";
	return check_memory(*option);
}

static const struct option_type heap_option = { VALUE_ATTACHED, set_heap };

#define FIELD(member) offsetof(struct compare_args, member)
static const struct option compare_options[] = {
	{ "fail-above", 0, &option_double, FIELD(fail_above), "PERCENT",
	  "Exit with 1 if the interval shows more of a slowdown than this",
	  .given = GIVEN(FIELD(fail_above_given)) },
	{ "runs", 'r', &option_unsigned, FIELD(runs), "N",
	  "The most timed runs of each command (default 1000)",
	  .given = GIVEN(FIELD(limits_runs)) },
	{ "max-time", 0, &option_seconds, FIELD(max_time), "SECONDS",
	  "Start no more runs than fit in this time (default 60)",
	  .given = GIVEN(FIELD(limits_runs)) },
	{ "wall", 0, &option_flag, FIELD(wall), NULL, "Profile the time that threads wait, too" },
	{ "event", 'e', &option_string, FIELD(event), "NAME",
	  "Compare memory in place of time: heap-live, heap-allocated or heap-peak" },
	{ "heap", 0, &heap_option, FIELD(heap), "SIZE|all",
	  "Compare memory, sampled as by record --heap (default event: heap-live)" },
	{ "json", 0, &option_flag, FIELD(json), NULL, "Print JSON" },
	{ "markdown", 0, &option_flag, FIELD(markdown), NULL,
	  "Print Markdown, for a pull request" },
	{ "output", 'o', &option_string, FIELD(output), "FILE",
	  "Write the differential flame graph, as a page or .svg" },
	OPTION_GROUP(verbosity_options, 0),
	{},
};

struct compared_command {
	const char *typed;
	struct string_vec argv; // NULL-terminated.
	struct load_args load;	// Its paths are the recordings so far.
	struct loaded loaded;
	uint32_t event;
};

struct contest {
	struct invocation *call;
	struct compare_args args;
	struct compared_command sides[2];
	struct run_trial trial;
	uint64_t started;
	int stop_fd;
	const char *directory; // Of the recordings, or NULL.
	struct sort_keys keys;
	struct table tables[2];
	struct findings findings;
	struct error *growth; // Of memory, beyond --fail-above.
};

static void contest_deinit(struct contest *contest)
{
	for (size_t i = 0; i < 2; i++) {
		struct compared_command *side = &contest->sides[i];
		table_deinit(&contest->tables[i]);
		loaded_deinit(&side->loaded);
		vec_for_each(path, &side->load.paths)
			unlink(*path);
		vec_deinit(&side->load.paths);
		vec_deinit(&side->argv);
	}
	if (contest->directory)
		rmdir(contest->directory);
	vec_deinit(&contest->trial.rounds);
	vec_deinit(&contest->findings.culprits);
	error_destroy(contest->growth);
	fd_leave(&contest->stop_fd);
}
DEFINE_SCOPED_VALUE(contest);

static bool needs_shell(const char *command)
{
	return strpbrk(command, "|&;<>()$`\\\"'*?[#~{!\t\n") ||
	       command[strcspn(command, "= ")] == '=';
}

static struct error *choose_heap(struct compare_args *args)
{
	int index;

	if (!args->event && !args->heap)
		return NULL;
	static const char *const events[] = { HEAP_LIVE_EVENT, HEAP_ALLOCATED_EVENT,
					      HEAP_PEAK_EVENT, NULL };
	TRY(error_wrap(choose(args->event ?: HEAP_LIVE_EVENT, events, &index), "--event"));
	args->event = events[index];
	args->heap = args->heap ?: "--heap";
	if (args->wall || args->limits_runs)
		return error_new(
			ERROR_USAGE,
			"memory is compared in one run of each, so without --wall, --runs and --max-time");
	return NULL;
}

/** A shell's own time would dilute the change, so there is one only if either command needs it. */
static struct error *take_commands(struct contest *contest)
{
	struct invocation *call = contest->call;
	const struct compare_args *args = &contest->args;

	if (call->argc != 2)
		return error_hint(error_new(ERROR_USAGE, "compare needs two commands"),
				  "quote each: sonde compare './old --flag' './new --flag'");
	if (args->runs < 2)
		return error_new(ERROR_USAGE, "--runs: a spread takes at least 2");
	if (args->fail_above < 0)
		return error_new(ERROR_USAGE, "--fail-above: the percentage is negative");
	if (args->json && args->markdown)
		return error_new(ERROR_USAGE, "give --json or --markdown, not both");
	if (args->output && !strcmp(args->output, "-"))
		return error_new(ERROR_USAGE,
				 "-o needs a file: the result goes to standard output");
	for (size_t i = 0; i < 2; i++) {
		struct compared_command *side = &contest->sides[i];
		const char *shell[] = { "/bin/sh", "-c", call->argv[i] };
		side->typed = contest->findings.commands[i] = call->argv[i];
		TRY(needs_shell(call->argv[0]) || needs_shell(call->argv[1]) ?
			    vec_append(&side->argv, shell, ARRAY_SIZE(shell)) :
			    split(side->typed, ' ', &call->arena, &side->argv));
		if (!side->typed[strspn(side->typed, " \t\n")])
			return error_new(ERROR_USAGE, "a command is empty");
		TRY(vec_push(&side->argv, NULL));
	}
	return NULL;
}

static struct error *check_status(const struct compared_command *side, int status)
{
	return status ? error_new(ERROR_SYSTEM, "'%s' failed, with exit status %d", side->typed,
				  status) :
			NULL;
}

static struct error *time_side(struct contest *contest, size_t index, struct run_times *times)
{
	const struct compared_command *side = &contest->sides[index];
	int status;

	TRY(time_command(side->argv.items, contest->stop_fd, times, &status));
	return check_status(side, status);
}

/** Each goes first in every other round, so that neither gains by its place. */
static struct error *time_round(struct contest *contest, struct trial_round *round)
{
	size_t first = contest->trial.rounds.count % 2;

	TRY(time_side(contest, first, first ? &round->new : &round->old));
	return time_side(contest, !first, first ? &round->old : &round->new);
}

static bool has_time_for_a_round(const struct contest *contest, uint64_t limit)
{
	struct estimate elapsed = contest->trial.estimates[RUN_ELAPSED];

	return (double)(monotonic_ns() - contest->started) + elapsed.old + elapsed.new <=
	       (double)limit;
}

static struct error *time_both(struct contest *contest)
{
	struct run_trial *trial = &contest->trial;
	struct trial_round round;

	TRY(time_round(contest, &round)); // To warm up.
	while (trial->rounds.count < 2 ||
	       (!trial->is_settled && trial->rounds.count < contest->args.runs &&
		has_time_for_a_round(contest, contest->args.max_time / 100 * TIMING_PERCENT))) {
		TRY(time_round(contest, &round));
		TRY(trial_add(trial, round));
	}
	return NULL;
}

/** Leaves the command's status in the call. */
static struct error *record_side(struct contest *contest, size_t index)
{
	struct invocation *call = contest->call;
	struct compared_command *side = &contest->sides[index];
	const char *path = arena_printf(&call->arena, "%s/%zu.%zu", contest->directory, index,
					side->load.paths.count);
	const char *words[] = { "-q",
				"-N",
				"-e",
				"cpu-clock",
				"-F",
				PROFILE_HZ,
				"-o",
				path,
				"--call-graph=auto",
				contest->args.wall ? "--wall" : "--no-wall",
				"--",
				NULL };
	const char *heap_words[] = { "-q", "-N", "-o", path, contest->args.heap, "--", NULL };
	int verbosity = call->terminal.notices.verbosity;

	TRY(path ? vec_push(&side->load.paths, path) : error_no_memory());
	struct error *err = record_run(call, contest->args.heap ? heap_words : words,
				       (char *const *)side->argv.items, NULL);
	call->terminal.notices.verbosity = verbosity;
	return err ?: call->exit_signal ? error_stop() : check_status(side, call->exit_status);
}

static struct error *record_both(struct contest *contest)
{
	const char *parent = getenv("TMPDIR") ?: "/tmp";
	char *directory = arena_printf(&contest->call->arena, "%s/sonde-compare-XXXXXX", parent);
	struct estimate times =
		contest->trial.estimates[contest->args.wall ? RUN_ELAPSED : RUN_CPU];
	double each = (times.old + times.new) / 2;

	TRY(check_memory(directory));
	if (!(contest->directory = mkdtemp(directory)))
		return error_hint(error_os(errno, "cannot make a directory in %s", parent),
				  "set TMPDIR");
	for (size_t done = 0;
	     !done ||
	     (!contest->args.heap && done < min(contest->args.runs, (unsigned)PROFILED_RUNS_MAX) &&
	      each * (double)done < ENOUGH_PROFILE_NS &&
	      has_time_for_a_round(contest, contest->args.max_time));
	     done++) {
		TRY(record_side(contest, done % 2));
		TRY(record_side(contest, !(done % 2)));
	}
	return NULL;
}

/** The profile says how the time is shared out, and the many timed runs how much there is. */
static struct error *load_side(struct contest *contest, size_t index)
{
	struct compared_command *side = &contest->sides[index];
	struct loaded *loaded = &side->loaded;
	struct estimate cpu = contest->trial.estimates[RUN_CPU];
	struct grouping grouping = { &contest->keys, &side->event, 1, .unsorted = true,
				     .filter = own_work_filter };

	side->load.inlines_given = true; // What is inlined differs between builds.
	loaded->collect.stacks = loaded->collect.by_comm = true;
	loaded->naming = (struct naming){ .by_name = true, .no_addresses = true, .none = true };
	loaded->profile.field_mask = OWN_WORK_FIELDS;
	sort_keys_require(&contest->keys, &loaded->profile.field_mask, &loaded->naming);
	TRY(load_profile(contest->call, &side->load, loaded));

	double total = (double)loaded->profile.events.items[side->event].total.period;
	profile_scale(&loaded->profile, contest->args.wall || total == 0 ?
						1 / (double)side->load.paths.count :
						(index ? cpu.new : cpu.old) / total);
	return table_init(&contest->tables[index], &loaded->profile, &grouping);
}

static struct error *profile_both(struct contest *contest)
{
	SCOPED(comparison) struct comparison comparison = {};

	TRY(record_both(contest));
	TRY(sort_keys_parse(&contest->keys, "dso,symbol", NULL, NULL));
	TRY(load_side(contest, 0));
	TRY(load_side(contest, 1));
	TRY(comparison_init(&comparison, contest->tables, 2, true));
	return findings_blame(&contest->findings, contest->tables, &comparison);
}

static struct error *run_both(struct contest *contest)
{
	struct invocation *call = contest->call;

	TRY(time_both(contest));
	struct error *err = profile_both(contest);
	if (!err || call->exit_status || call->exit_signal || contest->args.output)
		return err;
	// The verdict stands where profiling is forbidden, as in many containers.
	notice_error(&call->terminal.notices, NOTICE_WARNING,
		     error_wrap(err, "no functions are named"));
	return NULL;
}

/** The commands inherit sonde's input and output, so for their runs both are /dev/null. */
static struct error *run_silently(struct contest *contest)
{
	SCOPED(fd) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	SCOPED(fd) int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (nothing < 0 || output < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
	    dup2(nothing, STDOUT_FILENO) < 0)
		return error_os(errno, "cannot send the commands' output to /dev/null");
	struct error *err = contest->args.heap ? record_both(contest) : run_both(contest);
	dup2(output, STDOUT_FILENO);
	return err;
}

static struct error *draw(struct contest *contest, struct output *output)
{
	const struct compared_command *old = &contest->sides[0], *new = &contest->sides[1];
	struct flame_source source = {
		.profile = &new->loaded.profile,
		.old = &old->loaded.profile,
		.title = arena_printf(&contest->call->arena, "%s → %s", old->typed, new->typed),
		.event = new->event,
		.old_event = old->event,
		.scale = 1,
	};
	SCOPED(flame) struct flame flame = {};
	SCOPED(text) struct text out = text_to_fd(output->fd, output->name);

	TRY(check_memory(source.title));
	TRY(flame_init(&flame, &source));
	TRY((ends_with(contest->args.output, ".svg") ? flame_write_svg : flame_write_html)(&flame,
											   &out));
	return text_flush(&out) ?: output_commit(output);
}

static struct error *load_heap(struct contest *contest, size_t index)
{
	struct compared_command *side = &contest->sides[index];
	struct loaded *loaded = &side->loaded;

	side->load.event = contest->args.event;
	side->load.inlines_given = true;
	loaded->takes_one_event = loaded->collect.stacks = loaded->collect.by_comm = true;
	loaded->naming = (struct naming){ .by_name = true, .no_addresses = true, .none = true };
	sort_keys_require(&contest->keys, &loaded->profile.field_mask, &loaded->naming);
	TRY(load_profile(contest->call, &side->load, loaded));
	return table_init(&contest->tables[index], &loaded->profile,
			  &(struct grouping){ &contest->keys, &side->event, 1, .children = true,
					      .unsorted = true });
}

/** Memory does not vary from run to run as time does, so this is a diff of one of each. */
static struct error *show_heaps(struct contest *contest)
{
	const struct compare_args *args = &contest->args;
	struct terminal *terminal = &contest->call->terminal;
	SCOPED(comparison) struct comparison comparison = {};
	struct diff diff = { contest->tables,
			     .paths = contest->findings.commands,
			     .count = 2,
			     .comparison = &comparison,
			     .color = !args->markdown && terminal_has_color(terminal),
			     .terminal_width = terminal_columns(terminal),
			     .out = &terminal->out };

	TRY(sort_keys_parse(&contest->keys, "dso,symbol", NULL, NULL));
	TRY(load_heap(contest, 0));
	TRY(load_heap(contest, 1));
	TRY(comparison_init(&comparison, contest->tables, 2, true));
	if (args->fail_above_given)
		TRY(diff_check_growth(&diff, args->fail_above, &terminal->notices,
				      &contest->growth));
	if (args->json) {
		diff_json(&diff);
		return NULL;
	}
	text_add(diff.out,
		 args->markdown ? "```\n" : ""); // No line of the table starts with a name.
	TRY(diff_text(&diff));
	text_add(diff.out, args->markdown ? "```\n" : "");
	return NULL;
}

static void show_times(const struct contest *contest)
{
	const struct compare_args *args = &contest->args;

	(args->json	? findings_json :
	 args->markdown ? findings_markdown :
			  findings_text)(&contest->findings, &contest->call->terminal.out);
}

static struct error *hold_contest(struct contest *contest)
{
	const struct compare_args *args = &contest->args;
	struct terminal *terminal = &contest->call->terminal;
	SCOPED(output) struct output *output = NULL;

	TRY(choose_heap(&contest->args));
	TRY(take_commands(contest));
	if (args->output)
		TRY(output_open(args->output, (struct output_options){ .mode = OUTPUT_WHOLE },
				&output));
	TRY(stop_signals_open(&contest->stop_fd));
	signal(SIGCHLD, SIG_DFL); // Were it ignored, the commands' status would be lost.
	contest->trial = (struct run_trial){ args->fail_above, args->fail_above_given };
	contest->findings.trial = &contest->trial;
	contest->started = monotonic_ns();
	TRY(run_silently(contest));

	if (args->heap)
		TRY(show_heaps(contest));
	else
		show_times(contest);
	TRY(text_flush(&terminal->out));
	if (!args->heap && !contest->trial.is_settled && !contest->trial.fails)
		notice(&terminal->notices,
		       "the runs ended before the answer was settled: raise --runs or --max-time");
	return output ? draw(contest, output) : NULL;
}

static struct error *run_compare(struct invocation *call)
{
	SCOPED(contest)
	struct contest contest = { call,
				   { .runs = 1000, .max_time = 60 * NS_PER_SECOND },
				   .stop_fd = -1 };

	TRY(options_parse(call, &contest.args));
	struct error *err = hold_contest(&contest);
	if (contest.stop_fd >= 0)
		call->exit_signal = signal_take(contest.stop_fd) ?: call->exit_signal;
	call->exit_status = err					  ? EXIT_CANNOT_TELL :
			    contest.trial.fails || contest.growth ? EXIT_SLOWER :
								    0;
	return err ?: TAKE(contest.growth);
}

const struct command cmd_compare = {
	.name = "compare",
	.summary = "Run two commands, and say which is slower and why",
	.usage = "[OPTIONS] 'OLD COMMAND' 'NEW COMMAND'",
	.description =
		"Warms up, runs the two in turn until the answer is clear, and profiles them. Prints\n"
		"the change in elapsed and CPU time with its interval, and the functions behind it.\n"
		"An error, or a command that fails, exits with 2.\n"
		"\n"
		"    sonde compare './app-v1 input' './app-v2 input'\n"
		"    sonde compare --event heap-peak './app-v1 input' './app-v2 input'\n"
		"    sonde compare --fail-above 5 --markdown -o change.html main/app branch/app",
	.options = compare_options,
	.operands = OPERANDS_ANYWHERE,
	.run = run_compare,
	.is_new = true,
};
