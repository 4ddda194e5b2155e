// A trace in perf's line format.
#include <sys/mman.h>

#include "base/clock.h"
#include "base/escape.h"
#include "view/trace/arguments.h"
#include "view/trace/layout.h"
#include "view/trace/signals.h"

enum { TIME_WIDTH = 10, DURATION_WIDTH = 6, CALL_WIDTH = 69, STACK_INDENT = 39 };

static void add_milliseconds(struct text *out, uint64_t ns, int width)
{
	uint64_t us = (ns + NS_PER_US / 2) / NS_PER_US;
	text_unsigned(out, us / 1000, width - (int)strlen(".000"));
	text_char(out, '.');
	text_zero_filled(out, us % 1000, 3);
}

// @time and @duration are NULL where they are unknown.
static void add_head(struct trace_style *style, const uint64_t *time, const uint64_t *duration,
		     const char *comm, int32_t tid)
{
	struct text *out = style->out;
	if (time)
		add_milliseconds(out, *time - min(*time, style->start_time), TIME_WIDTH);
	else
		text_padded(out, "?", TIME_WIDTH);
	if (duration) {
		text_add(out, " (");
		add_milliseconds(out, *duration, DURATION_WIDTH);
		text_add(out, " ms):");
	} else if (style->has_durations) {
		text_add(out, " (         ):");
	}
	text_char(out, ' ');
	if (tid && tid == style->unlabelled_tid)
		return;
	if (!style->hides_comm) {
		text_name(out, comm);
		text_char(out, '/');
	}
	text_signed(out, tid, 0);
	text_char(out, ' ');
}

static void end_line(const struct trace_style *style, const struct place_vec *stack)
{
	struct text *out = style->out;
	struct place_frame frames[PLACE_FRAMES_MAX];
	unsigned left = style->max_stack;
	text_char(out, '\n');
	vec_for_each(place, stack) {
		size_t count = left ? place_frames(place, WITH_INLINES, frames) : 0;
		const char *path = place->binary ? place->binary->path : "[unknown]";
		for (size_t i = 0; i < count && left; i++, left--) {
			text_repeat(out, ' ', STACK_INDENT);
			if (frames[i].function)
				text_name(out, frames[i].function);
			else
				text_printf(out, "[%#lx]", place->address);
			text_add(out, " (");
			text_name(out, frames[i].is_inlined ? "inlined" : path);
			text_add(out, ")\n");
		}
	}
}

static void add_result(struct text *out, const struct call *call)
{
	int errnum = call_errno(call);
	if (!call->has_exit) {
		text_add(out,
			 call->syscall && call->syscall->result == RESULT_NEVER ? "= ?" : "...");
	} else if (errnum && errno_name(errnum)) {
		text_printf(out, "= -1 %s (%s)", errno_name(errnum), errno_description(errnum));
	} else if (!errnum && call->syscall && call->syscall->result == RESULT_ADDRESS) {
		text_add(out, "= 0x");
		text_hex(out, call->result, 0);
	} else {
		text_add(out, "= ");
		text_signed(out, call->result, 0);
		if (call->result_comm[0]) {
			text_add(out, " (");
			text_name(out, call->result_comm);
			text_char(out, ')');
		}
	}
}

static void print_call(struct trace_style *style, const struct call *call,
		       const struct place_vec *stack)
{
	struct text *line = &style->line;
	line->length = 0;
	if (!call->has_entry)
		text_add(line, " ... [continued]: ");
	text_syscall_name(line, call->syscall, call->number);
	text_char(line, '(');
	const char *name, *separator = "";
	for (int i = 0; (name = argument_name(call, i)); i++) {
		if (!argument_is_shown(call, i))
			continue;
		text_add(line, separator);
		text_add(line, name);
		text_add(line, ": ");
		text_argument(line, &style->arguments, call, i);
		separator = ", ";
	}
	text_add(line, call->has_entry ? ")" : "))");

	uint64_t duration = call->exit_time - call->entry_time;
	add_head(style, call->has_entry ? &call->entry_time : NULL,
		 call_has_duration(call) ? &duration : NULL, call->comm, call->tid);
	text_bytes(style->out, line->data, line->length);
	text_repeat(style->out, ' ', 1 + max(CALL_WIDTH - (ptrdiff_t)line->length, 0));
	add_result(style->out, call);
	end_line(style, stack);
}

static void print_event(struct trace_style *style, const struct trace_event *event)
{
	const struct observation *seen = event->seen;
	const struct trace_format *format = event->seen->event->format;
	struct text *out = style->out;
	add_head(style, &seen->sample->time, NULL, seen->task.comm, seen->task.tid);
	text_name(out, seen->sample->event->name);
	text_char(out, '(');
	const char *separator = "";
	for (size_t i = 0; format && i < format->field_count; i++) {
		const struct trace_field *field = &format->fields[i];
		if (field->is_common)
			continue;
		text_add(out, separator);
		text_name(out, field->name);
		text_add(out, ": ");
		if (field->kind == TRACE_FIELD_STRING) {
			struct trace_data string = trace_field_bytes(field, event->data);
			style->line.length = 0;
			text_bytes(&style->line, string.bytes, string.size);
			text_quoted(out, text_string(&style->line));
		} else {
			trace_field_print(out, field, event->data);
		}
		separator = ", ";
	}
	text_char(out, ')');
	end_line(style, event->stack);
}

static void print_fault(struct trace_style *style, const struct trace_event *event, bool is_major)
{
	const struct observation *seen = event->seen;
	const struct sample *sample = seen->sample;
	struct text *out = style->out;
	add_head(style, &sample->time, &(uint64_t){ 0 }, seen->task.comm, seen->task.tid);
	text_add(out, is_major ? "majfault [" : "minfault [");
	struct place_frame code = holder_at(&seen->task.space, sample->cpumode, sample->ip);
	if (code.function) {
		text_name(out, code.function);
		text_char(out, '+');
	}
	text_printf(out, "0x%lx] => ", code.function ? code.distance : sample->ip);

	const struct mapping *mapping = space_locate_any(&seen->task.space, sample->addr).mapping;
	uint64_t place = sample->addr;
	if (mapping) {
		text_name(out, mapping->path);
		text_char(out, '@');
		if (mapping->binary && mapping->binary->kind == BINARY_FILE)
			place += mapping->offset - mapping->start;
	}
	text_printf(out, "0x%lx (%c%c)", place,
		    !mapping		      ? '?' :
		    mapping->prot & PROT_EXEC ? 'x' :
						'd',
		    sample->cpumode == PERF_RECORD_MISC_KERNEL ? 'k' : '.');
	end_line(style, event->stack);
}

static void print_fate(struct trace_style *style, const struct observation *seen,
		       const struct fate *fate)
{
	struct text *out = style->out;
	add_head(style, &seen->sample->time, NULL, seen->task.comm, seen->task.tid);
	if (fate->is_death) {
		text_add(out, "+++ ");
		text_wait_status(out, fate->value);
		text_add(out, " +++\n");
		return;
	}
	struct signal_facts facts = signal_facts_of(fate);
	text_add(out, "--- SIG");
	text_signal(out, fate->value);
	text_add(out, " { .code: ");
	text_constants(out, facts.code_names, facts.code);
	if (facts.has_sender)
		text_printf(out, ", .pid: %d, .uid: %u", facts.pid, facts.uid);
	if (facts.has_status)
		text_printf(out, ", .status: %d", facts.status);
	if (facts.has_address)
		text_printf(out, ", .addr: 0x%lx", facts.address);
	text_add(out, " } ---\n");
}

static void print_lost(struct trace_style *style, uint64_t time, uint64_t count)
{
	text_printf(style->out, "LOST %lu events!\n", count);
}

static void print_statistics(struct trace_style *style, const struct call_statistics *statistics)
{
	const struct timings *durations = &statistics->durations;
	const double ms = NS_PER_MS;
	style->line.length = 0;
	text_syscall_name(&style->line, statistics->syscall, statistics->number);
	text_printf(style->out, "   %-15s %8lu %6lu %9.3f %9.3f %9.3f %9.3f %9.2f%%\n",
		    text_string(&style->line), statistics->calls, statistics->errors,
		    (double)durations->total / ms, (double)durations->least / ms,
		    durations->spread.mean / ms, (double)durations->most / ms,
		    spread_percent(&durations->spread));
	size_t left = style->by_errno ? statistics->by_errno.count : 0;
	for (int errnum = 1; left; errnum++) {
		const struct map_entry *count = map_find(&statistics->by_errno, errnum);
		if (count && errno_name(errnum))
			text_printf(style->out, "\t\t\t\t%s: %lu\n", errno_name(errnum),
				    count->value);
		else if (count)
			text_printf(style->out, "\t\t\t\terrno %d: %lu\n", errnum, count->value);
		left -= !!count;
	}
}

static void print_table(struct trace_style *style, const struct thread_calls *thread,
			uint64_t all_events)
{
	text_printf(style->out, ", %lu events, %.1f%%\n\n", thread->events,
		    100.0 * (double)thread->events / (double)all_events);
	text_add(
		style->out,
		"   syscall            calls  errors  total       min       avg       max       stddev\n"
		"                                     (msec)    (msec)    (msec)    (msec)        (%)\n"
		"   --------------- --------  ------ -------- --------- --------- ---------     ------\n");
	vec_for_each(statistics, &thread->statistics)
		print_statistics(style, statistics);
	text_add(style->out, "\n\n");
}

static void print_summary(struct trace_style *style, const struct call_summary *summary)
{
	struct text *out = style->out;
	text_add(out, "\n Summary of events:\n\n");
	vec_for_each(thread, &summary->threads) {
		text_char(out, ' ');
		text_name(out, thread->comm);
		text_printf(out, " (%d)", thread->tid);
		print_table(style, thread, summary->all.events);
	}
	if (summary->threads.count > 1 && !style->arguments.as_perf) {
		text_printf(out, " All %zu%s threads", summary->threads.count,
			    summary->is_full ? " and more" : "");
		print_table(style, &summary->all, summary->all.events);
	}
}

const struct trace_layout trace_lines = { print_call, print_event, print_fault,
					  print_fate, print_lost,  print_summary };
