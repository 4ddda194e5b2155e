// The commands that answer the next question. COMMAND stands for the one that was recorded.
#include "base/clock.h"
#include "base/escape.h"
#include "view/summary/summary.h"

#define NOTEWORTHY_PERCENT 10
#define ENOUGH_SAMPLES 100

/** What to ask about each kind of wait. */
static const struct advice {
	const char *command, *why;
} advice[WAIT_REASONS] = {
	[WAIT_CPU] = { "report --sort comm,wait --no-children -g none",
		       "more threads were ready than CPUs were free" },
	[WAIT_THROTTLED] = { "report --sort comm,wait --no-children -g none",
			     "the cgroup's quota, cpu.max, is too small" },
	[WAIT_LOCK] = { "flame --off-cpu --wakers", "who held the locks" },
	[WAIT_PIPE] = { "flame --off-cpu --wakers", "who was at the other end" },
	[WAIT_NET] = { "flame --off-cpu --wakers", "who waited for which peer" },
	[WAIT_POLL] = { "flame --off-cpu --wakers", "what ended the waits" },
	[WAIT_CHILD] = { "report --sort cmdline --no-children -g none",
			 "which processes took the time" },
	[WAIT_SLEEP] = { "flame --off-cpu", "who chose to sleep" },
	[WAIT_DISK] = { "report --off-cpu --sort waits_on --no-children -g none", "which files" },
	[WAIT_FAULT] = { "flame --off-cpu --kernel-waits",
			 "which code met pages that were not in memory" },
	[WAIT_OTHER] = { "flame --off-cpu --kernel-waits", "where the kernel made them wait" },
};

/** A name that cannot be printed as it is cannot be typed either. */
static void add_word(struct text *command, const char *word)
{
	static const char plain[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_./:@+-";
	SCOPED(text) struct text quoted = {};

	text_char(command, ' ');
	if (*word && !word[strspn(word, plain)])
		return text_add(command, word);
	text_char(&quoted, '\'');
	for (; *word; word++)
		text_bytes(&quoted, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
	text_char(&quoted, '\'');
	text_name(command, text_string(&quoted));
}

static struct error *add_step(struct summary *summary, const char *command, const char *why)
{
	command = arena_printf(&summary->arena, "sonde %s", command);
	return command ? vec_push(&summary->steps, (struct summary_step){ command, why }) :
			 error_no_memory();
}

/** A command that reads the same recordings. @name, if any, is its last word. */
static struct error *add_reading(struct summary *summary, const char *start, const char *name,
				 const char *why)
{
	SCOPED(text) struct text command = {};

	text_add(&command, start);
	if (name)
		add_word(&command, name);
	if (summary->basis == BASIS_PATH && !name)
		text_add(&command, " --critical-path");
	if (summary->basis == BASIS_EVENT && !name) {
		text_add(&command, " --event");
		add_word(&command, summary->event_name);
	}
	vec_for_each(path, &summary->facts.paths) {
		text_add(&command, " -i");
		add_word(&command, *path);
	}
	TRY(text_flush(&command));
	return add_step(summary, text_string(&command), why);
}

static struct error *advise_on_running(struct summary *summary)
{
	const struct summary_stack *top = summary->busy.items;
	const struct profile_function *function =
		&summary->profile->functions.items[top->functions[0]];
	uint64_t running = summary->parts[PART_USER] + summary->parts[PART_KERNEL];

	if (summary->basis != BASIS_EVENT && summary->samples < ENOUGH_SAMPLES)
		return add_step(summary,
				summary->basis == BASIS_CPU ? "record -F 9999 COMMAND" :
							      "record --wall -F 9999 COMMAND",
				"more samples");
	if (summary->basis != BASIS_EVENT && 2 * summary->parts[PART_KERNEL] > running)
		return add_step(summary, "trace -s COMMAND", "which system calls take the time");
	if (top->part == PART_USER && !top->has_callees && function->resolved &&
	    *function->name != '[' && percent_of(top->weight, running) >= NOTEWORTHY_PERCENT &&
	    summary->facts.paths.count < 2 && summary->basis != BASIS_EVENT)
		return add_reading(summary, "annotate -s", function->name,
				   "its lines and instructions");
	return add_reading(summary, "flame", NULL, "all the stacks");
}

static struct error *advise_on_waits(struct summary *summary)
{
	unsigned most = summary->waiting.items->part;

	for (unsigned part = 0; part < WAIT_REASONS; part++)
		if (part != PART_USER && summary->parts[part] > summary->parts[most])
			most = part;
	if (!summary->has_wakers && strstr(advice[most].command, "--wakers"))
		return add_step(summary, "record --wall COMMAND",
				"as root, it also tells who ended the waits");
	return add_reading(summary, advice[most].command, NULL, advice[most].why);
}

/** Whether no thread was on a CPU for half of the run. */
static bool mostly_waited(const struct summary *summary)
{
	const struct run_facts *facts = &summary->facts;
	double ns = (double)summary->running.period;

	if (summary->event->unit != UNIT_NANOSECONDS && !facts->frequency)
		return false;
	if (summary->event->unit != UNIT_NANOSECONDS)
		ns = (double)summary->running.samples * NS_PER_SECOND / (double)facts->frequency;
	return 2 * ns < (double)facts->elapsed_ns;
}

struct error *summary_advise(struct summary *summary)
{
	uint64_t running = summary->parts[PART_USER] + summary->parts[PART_KERNEL];
	uint64_t waiting = summary->total - running;
	bool asks_of_waits = percent_of(waiting, summary->total) >= NOTEWORTHY_PERCENT;
	// Idle threads can make any work look small.
	uint64_t scale = summary->basis == BASIS_THREADS && summary->facts.elapsed_ns ?
				 min(summary->total, summary->facts.elapsed_ns) :
				 summary->total;

	if (summary->basis == BASIS_CPU && mostly_waited(summary))
		return add_step(summary, "record --wall COMMAND",
				"most of the time was spent off the CPU");
	if (asks_of_waits && waiting > running)
		TRY(advise_on_waits(summary));
	if (summary->busy.count &&
	    (!asks_of_waits || percent_of(running, scale) >= NOTEWORTHY_PERCENT))
		TRY(advise_on_running(summary));
	return asks_of_waits && waiting <= running ? advise_on_waits(summary) : NULL;
}
