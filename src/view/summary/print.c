#include <inttypes.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/json.h"
#include "view/diff/figure.h"
#include "view/export/export.h"
#include "view/summary/summary.h"

#define LEAST_SHOWN_PERCENT 0.5
#define LEAST_DOUBT_PERCENT 1
#define MOST_SHOWN_PARTS 6

static const char *const part_meanings[SUMMARY_PARTS] = {
	[PART_USER] = "running in user space",
	[PART_KERNEL] = "running in the kernel",
	[WAIT_CPU] = "waiting for a CPU",
	[WAIT_THROTTLED] = "throttled by a cgroup's quota",
	[WAIT_LOCK] = "waiting for a lock or a condition",
	[WAIT_PIPE] = "waiting for a pipe",
	[WAIT_NET] = "waiting for a socket",
	[WAIT_DISK] = "waiting for storage",
	[WAIT_POLL] = "waiting in poll, select or epoll",
	[WAIT_SLEEP] = "sleeping",
	[WAIT_CHILD] = "waiting for a child",
	[WAIT_FAULT] = "waiting in a page fault",
	[WAIT_OTHER] = "waiting for something else",
};

static const char *const basis_names[] = {
	[BASIS_PATH] = "critical_path",
	[BASIS_THREADS] = "threads",
	[BASIS_CPU] = "cpu",
	[BASIS_EVENT] = "event",
};

/** The heaviest first. Returns how many have any weight. */
static size_t order_parts(const struct summary *summary, unsigned order[SUMMARY_PARTS])
{
	size_t count = 0;

	for (unsigned part = 0; part < SUMMARY_PARTS; part++) {
		if (!summary->parts[part])
			continue;
		size_t at = count++;
		for (; at && summary->parts[order[at - 1]] < summary->parts[part]; at--)
			order[at] = order[at - 1];
		order[at] = part;
	}
	return count;
}

static bool knows_cpu_time(const struct summary *summary)
{
	return summary->basis != BASIS_EVENT && summary->event->unit == UNIT_NANOSECONDS;
}

/** Lines are made one at a time, and cut to the width. */
struct summary_page {
	const struct summary *summary;
	struct text line;
	struct text *out;
	size_t width;
};

static void end_line(struct summary_page *page)
{
	struct text *line = &page->line;
	size_t length = line->length > page->width ? page->width - strlen("...") : line->length;

	while (length < line->length && length && (line->data[length] & 0xc0) == 0x80)
		length--; // Not within a character.
	text_bytes(page->out, line->data, length);
	text_add(page->out, length < line->length ? "...\n" : "\n");
	line->length = 0;
}

static void add_share(struct summary_page *page, uint64_t weight)
{
	const struct summary *summary = page->summary;

	text_printf(&page->line, "%7.1f%% %7s  ", percent_of(weight, summary->total),
		    figure_amount(summary->event->unit, (double)weight, "").text);
}

static void print_head(struct summary_page *page)
{
	const struct summary *summary = page->summary;
	const struct run_facts *facts = &summary->facts;
	struct text *line = &page->line;

	if (facts->elapsed_ns)
		text_printf(line, "%s elapsed; ",
			    figure_amount(UNIT_NANOSECONDS, (double)facts->elapsed_ns, "").text);
	text_printf(line, "%zu thread%s", summary->threads, summary->threads == 1 ? "" : "s");
	if (knows_cpu_time(summary))
		text_printf(
			line, " used %s of CPU time",
			figure_amount(UNIT_NANOSECONDS, (double)summary->running.period, "").text);
	if (knows_cpu_time(summary) && facts->elapsed_ns)
		text_printf(line, " (%.2f CPUs)",
			    (double)summary->running.period / (double)facts->elapsed_ns);
	end_line(page);
	end_line(page);

	if (summary->basis == BASIS_PATH) {
		text_add(line, "What the end of the run depended on (the critical path):");
	} else if (summary->basis != BASIS_EVENT && facts->is_of_calls) {
		text_add(line, "Where the time within the calls went:");
	} else if (summary->basis == BASIS_THREADS) {
		text_add(line, "Where the threads' time went, idle ones included:");
	} else if (knows_cpu_time(summary)) {
		text_add(line, "Where the CPU time went (waits were not recorded):");
	} else {
		text_add(line, "Where ");
		text_name(line, summary->event_name);
		text_add(line, " went:");
	}
	end_line(page);
}

static void print_parts(struct summary_page *page)
{
	const struct summary *summary = page->summary;
	unsigned order[SUMMARY_PARTS];
	size_t count = order_parts(summary, order);
	uint64_t rest = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t weight = summary->parts[order[i]];
		const char *meaning = part_meanings[order[i]];

		if (i >= MOST_SHOWN_PARTS - (count > MOST_SHOWN_PARTS) ||
		    percent_of(weight, summary->total) < LEAST_SHOWN_PERCENT) {
			rest += weight;
			continue;
		}
		add_share(page, weight);
		if (summary->basis == BASIS_EVENT && starts_with(meaning, "running "))
			meaning += strlen("running ");
		text_add(&page->line, meaning);
		end_line(page);
	}
	if (percent_of(rest, summary->total) < LEAST_SHOWN_PERCENT)
		return;
	add_share(page, rest);
	text_add(&page->line, "all the rest");
	end_line(page);
}

static void add_function(struct text *out, const struct summary *summary, uint32_t function,
			 void (*escape)(struct text *, const char *))
{
	SCOPED(text) struct text name = {};

	export_function_name(&name, summary->profile, &summary->profile->functions.items[function]);
	escape(out, text_string(&name));
}

static void print_stack(struct summary_page *page, const struct summary_stack *stack)
{
	struct text *line = &page->line;

	add_share(page, stack->weight);
	text_padded(line, summary_part_name(stack->part), -(int)strlen("kernel"));
	text_add(line, "  ");
	for (uint32_t i = 0; i < stack->depth; i++) {
		text_add(line, i ? " < " : stack->has_callees ? "... < " : "");
		add_function(line, page->summary, stack->functions[i], text_name);
	}
	if (stack->on) {
		text_add(line, ", on ");
		text_name(line, stack->on);
	}
	if (stack->waker && *stack->waker != '[') {
		text_add(line, ", woken by ");
		text_name(line, stack->waker);
	}
	end_line(page);
}

/** By weight; but among all threads, where the idle may outweigh any work, the work comes first. */
static const struct summary_stack *next_stack(const struct summary *summary, size_t taken[2])
{
	const struct summary_stack *busy = taken[0] < summary->busy.count ?
						   &summary->busy.items[taken[0]] :
						   NULL;
	const struct summary_stack *waiting = taken[1] < summary->waiting.count ?
						      &summary->waiting.items[taken[1]] :
						      NULL;
	bool is_busy = busy && (!waiting || summary_may_have_idlers(summary) ||
				busy->weight >= waiting->weight);

	taken[!is_busy]++;
	return is_busy ? busy : waiting;
}

static void print_stacks(struct summary_page *page)
{
	const struct summary *summary = page->summary;
	size_t taken[2] = {};

	end_line(page);
	text_add(&page->line, "The heaviest stacks, callers last:");
	end_line(page);
	for (const struct summary_stack *stack; (stack = next_stack(summary, taken));)
		if (summary_may_have_idlers(summary) ||
		    percent_of(stack->weight, summary->total) >= LEAST_SHOWN_PERCENT)
			print_stack(page, stack);
}

static void add_doubt(struct text *line, uint64_t part, uint64_t whole, const char *what)
{
	if (percent_of(part, whole) >= LEAST_DOUBT_PERCENT)
		text_printf(line, "%s%.0f%% %s", line->length ? ", " : "       ",
			    percent_of(part, whole), what);
}

static void print_trust(struct summary_page *page)
{
	const struct summary *summary = page->summary;
	const struct run_facts *facts = &summary->facts;
	const struct totals *totals = &facts->totals;
	struct text *line = &page->line;

	end_line(page);
	text_printf(line, "Trust: %" PRIu64 " sample%s", summary->samples,
		    summary->samples == 1 ? "" : "s");
	if (summary->basis != BASIS_EVENT && summary->samples)
		text_printf(line, " (a share may be off by %.1f points)", summary_margin(summary));
	text_printf(line, ", %" PRIu64 " lost", totals_lost(totals));
	if (totals->throttles)
		text_add(line, ", throttled");
	end_line(page);

	add_doubt(line, facts->unknown_on_path_ns, summary->total,
		  "of the path has no known cause");
	add_doubt(line, totals->truncated, totals->stacks, "of stacks are cut");
	add_doubt(line, summary->unnamed, summary->total, "has no names");
	if (line->length)
		end_line(page);
	if (facts->exit.signal)
		text_printf(line, "       the command died of signal %u", facts->exit.signal);
	else if (facts->exit.code)
		text_printf(line, "       the command failed, with status %u", facts->exit.code);
	if (line->length)
		end_line(page);
}

struct error *summary_print(const struct summary *summary, int width, struct text *out)
{
	struct summary_page page = { summary, .out = out, .width = max(width, 40) };

	print_head(&page);
	if (summary->total) {
		print_parts(&page);
		print_stacks(&page);
	}
	print_trust(&page);
	vec_for_each(step, &summary->steps)
		text_printf(out, "%-7s%s  # %s\n", step == summary->steps.items ? "Next:" : "",
			    step->command, step->why);

	struct error *err = text_flush(&page.line);
	text_deinit(&page.line);
	return err;
}

static void json_share(struct json *json, const struct summary *summary, unsigned part,
		       uint64_t weight)
{
	json_quoted(json, "part", summary_part_name(part));
	json_unsigned(json, "weight", weight);
	json_printf(json, "percent", "%.2f", percent_of(weight, summary->total));
}

static void json_stack(struct json *json, const struct summary *summary,
		       const struct summary_stack *stack)
{
	json_share(json, summary, stack->part, stack->weight);
	if (stack->on)
		json_quoted(json, "waits_on", stack->on);
	if (stack->waker)
		json_quoted(json, "waker", stack->waker);
	json_bool(json, "with_callees", stack->has_callees);
	json_in_array(json, "stack")
		for (uint32_t i = 0; i < stack->depth; i++)
			add_function(json_next(json, NULL), summary, stack->functions[i],
				     text_json);
}

static void json_trust(struct json *json, const struct summary *summary)
{
	const struct run_facts *facts = &summary->facts;
	const struct totals *totals = &facts->totals;

	json_unsigned(json, "samples", summary->samples);
	if (summary->basis != BASIS_EVENT)
		json_printf(json, "margin", "%.2f", summary_margin(summary));
	json_unsigned(json, "lost", totals_lost(totals));
	json_unsigned(json, "throttles", totals->throttles);
	json_printf(json, "truncated_percent", "%.2f",
		    percent_of(totals->truncated, totals->stacks));
	json_printf(json, "unnamed_percent", "%.2f", percent_of(summary->unnamed, summary->total));
	if (summary->basis == BASIS_PATH)
		json_printf(json, "unknown_percent", "%.2f",
			    percent_of(facts->unknown_on_path_ns, summary->total));
	if (facts->exit.time)
		json_unsigned(json, facts->exit.signal ? "signal" : "status",
			      facts->exit.signal ?: facts->exit.code);
}

void summary_print_json(const struct summary *summary, struct text *out)
{
	struct json *json = &(struct json){ out };
	unsigned order[SUMMARY_PARTS];
	size_t count = order_parts(summary, order), taken[2] = {};

	json_in_object(json, NULL) {
		json_quoted(json, "event", summary->event_name);
		json_quoted(json, "unit", weight_unit_name(summary->event->unit));
		json_quoted(json, "basis", basis_names[summary->basis]);
		json_unsigned(json, "total", summary->total);
		if (summary->facts.elapsed_ns)
			json_unsigned(json, "elapsed_ns", summary->facts.elapsed_ns);
		if (knows_cpu_time(summary))
			json_unsigned(json, "cpu_ns", summary->running.period);
		json_unsigned(json, "threads", summary->threads);
		json_in_array(json, "parts")
			for (size_t i = 0; i < count; i++)
				json_in_object(json, NULL)
					json_share(json, summary, order[i],
						   summary->parts[order[i]]);
		json_in_array(json, "stacks")
			for (const struct summary_stack *stack;
			     (stack = next_stack(summary, taken));)
				json_in_object(json, NULL)
					json_stack(json, summary, stack);
		json_in_object(json, "trust")
			json_trust(json, summary);
		json_in_array(json, "next") {
			vec_for_each(step, &summary->steps) {
				json_in_object(json, NULL) {
					json_quoted(json, "command", step->command);
					json_quoted(json, "why", step->why);
				}
			}
		}
	}
}
