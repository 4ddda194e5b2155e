// Chooses the function of the script that each sample goes to, and its arguments.
#include "view/python/python.h"

#include <ctype.h>

#include "arch/syscalls.h"
#include "base/clock.h"
#include "view/python/child.h"
#include "view/python/values.h"

enum {
	BATCH_SIZE = 32 << 10, // What Python makes of one stays in the CPU's cache.
	COMMON_ARGUMENTS = 8,  // With common_callchain, which the oldest scripts do not take.
	UNHANDLED_ARGUMENTS = 3,
	NO_FUNCTION = -1,
};

// Stands for the one list that every handler gets as its context.
static const char python_context_mark[1];

enum call_form { CALL_UNCHOSEN, CALL_NOTHING, CALL_PROCESS_EVENT, CALL_HANDLER, CALL_UNHANDLED };

struct python_route {
	enum call_form form;
	const char *name; // Of a tracepoint, as that of its handler.
	const struct trace_format *format;
	const struct trace_field *pid, *flags, *preempt_count, *lock_depth;
	bool takes_chain, takes_sample;
};

struct python_calls {
	struct consumer consumer;
	struct replay *replay;
	struct python_child child;
	struct python_values values;
	struct text functions; // Of the script: "\nNAME ARGUMENTS" for each.
	VEC(struct python_route) routes;
	struct arena arena;
	bool is_in_batch, takes_switches;
};

static void python_calls_deinit(struct python_calls *calls)
{
	python_child_deinit(&calls->child);
	python_values_deinit(&calls->values);
	text_deinit(&calls->functions);
	vec_deinit(&calls->routes);
	arena_deinit(&calls->arena);
}
DEFINE_SCOPED_VALUE(python_calls);

void python_identifier(struct text *out, const char *name)
{
	if (isdigit((unsigned char)*name) || !*name)
		text_char(out, '_');
	for (; *name; name++)
		text_char(out, isalnum((unsigned char)*name) ? *name : '_');
}

void python_handler_name(struct text *out, const struct trace_format *format)
{
	SCOPED(text) struct text joined = {};

	text_printf(&joined, "%s__%s", format->system, format->name);
	python_identifier(out, text_string(&joined));
}

/** How many arguments the script's function @name declares, or NO_FUNCTION. */
static long arguments_of(struct python_calls *calls, const char *name)
{
	size_t length = strlen(name);

	for (const char *line = text_string(&calls->functions); (line = strchr(line, '\n'));)
		if (!strncmp(++line, name, length) && line[length] == ' ')
			return strtol(line + length, NULL, 10);
	return NO_FUNCTION;
}

static void end_batch(struct python_calls *calls)
{
	if (!calls->is_in_batch)
		return;
	pickle_close(&calls->child.out, PICKLE_LIST);
	pickle_end_message(&calls->child.out);
	calls->is_in_batch = false;
}

static struct error *send_batch(struct python_calls *calls)
{
	end_batch(calls);
	return python_child_send(&calls->child);
}

/** A batch is a list with three items for each call. The arguments are to follow. */
static struct pickle *begin_call(struct python_calls *calls, uint64_t context, const char *function)
{
	struct pickle *out = &calls->child.out;

	if (!calls->is_in_batch) {
		pickle_begin_message(out);
		pickle_open(out);
		calls->is_in_batch = true;
	}
	pickle_unsigned(out, context);
	pickle_name(out, function);
	pickle_open(out);
	return out;
}

static struct error *end_call(struct python_calls *calls)
{
	struct pickle *out = &calls->child.out;

	pickle_close(out, PICKLE_TUPLE);
	return out->bytes.length < BATCH_SIZE && !out->bytes.errnum ? NULL : send_batch(calls);
}

/** For flag_str() and symbol_str(). */
static void define_names(struct python_calls *calls, const struct python_route *route)
{
	struct pickle *out = &calls->child.out;

	for (size_t i = 0; i < route->format->field_count; i++) {
		const struct trace_field *field = &route->format->fields[i];
		struct trace_names names = trace_field_names(route->format, field);
		if (!names.names)
			continue;
		end_batch(calls);
		pickle_begin_message(out);
		pickle_open(out);
		pickle_name(out, route->name);
		pickle_string(out, field->name);
		pickle_string(out, names.delimiter);
		pickle_in(out, DICT) {
			for (const struct named_value *each = names.names; each->name; each++) {
				pickle_unsigned(out, each->value);
				pickle_string(out, each->name);
			}
		}
		pickle_close(out, PICKLE_TUPLE);
		pickle_end_message(out);
	}
}

static struct error *route_tracepoint(struct python_calls *calls, struct python_route *route)
{
	const struct trace_format *format = route->format;
	SCOPED(text) struct text name = {};
	long usual = COMMON_ARGUMENTS;

	python_handler_name(&name, format);
	TRY(text_flush(&name));
	TRY(check_memory((route->name = arena_strdup(&calls->arena, text_string(&name)))));
	route->pid = trace_format_field(format, "common_pid");
	route->flags = trace_format_field(format, "common_flags");
	route->preempt_count = trace_format_field(format, "common_preempt_count");
	route->lock_depth = trace_format_field(format, "common_lock_depth");
	for (size_t i = 0; i < format->field_count; i++)
		usual += !format->fields[i].is_common;
	define_names(calls, route);

	long declared = arguments_of(calls, route->name);
	route->form = CALL_HANDLER;
	route->takes_chain = declared != usual - 1;
	if (declared == NO_FUNCTION) {
		declared = arguments_of(calls, "trace_unhandled");
		route->form = declared == NO_FUNCTION ? CALL_NOTHING : CALL_UNHANDLED;
		usual = UNHANDLED_ARGUMENTS;
	}
	route->takes_sample = declared == usual + 1;
	return NULL;
}

static struct error *choose_route(struct python_calls *calls, const struct recorded_event *event,
				  struct python_route *route)
{
	route->format = trace_format_of(calls->replay->source.formats, event);
	if (route->format)
		return route_tracepoint(calls, route);
	if (event->attr.type == PERF_TYPE_TRACEPOINT)
		notice(calls->replay->source.notices,
		       "the recording lacks the format of %s, so its samples go to process_event",
		       event->name);
	route->form = arguments_of(calls, "process_event") == NO_FUNCTION ? CALL_NOTHING :
									    CALL_PROCESS_EVENT;
	return NULL;
}

static void put_tracepoint(struct python_calls *calls, const struct python_route *route,
			   const struct observation *seen, struct trace_data data)
{
	const struct sample *sample = seen->sample;
	struct pickle *out = &calls->child.out;
	bool is_dict = route->form == CALL_UNHANDLED;

#define ARGUMENT(key, put) ((is_dict ? pickle_name(out, key) : (void)0), put)
	pickle_name(out, route->name);
	pickle_name(out, python_context_mark);
	if (is_dict)
		pickle_open(out);
	ARGUMENT("common_cpu", pickle_signed(out, sample->cpu));
	ARGUMENT("common_s", pickle_unsigned(out, sample->time / NS_PER_SECOND));
	ARGUMENT("common_ns", pickle_unsigned(out, sample->time % NS_PER_SECOND));
	ARGUMENT("common_pid",
		 pickle_signed(out, route->pid ? (int64_t)trace_field_number(route->pid, data) :
						 sample->tid));
	ARGUMENT("common_comm", pickle_name(out, seen->task.comm));
	if (route->takes_chain)
		ARGUMENT("common_callchain", python_chain(&calls->values, seen));
	for (size_t i = 0; i < route->format->field_count; i++) {
		const struct trace_field *field = &route->format->fields[i];
		if (!field->is_common)
			ARGUMENT(field->name, python_field(&calls->values, field, data));
	}
	if (is_dict)
		pickle_close(out, PICKLE_DICT);
}

static uint8_t common_byte(const struct trace_field *field, struct trace_data data)
{
	return field ? trace_field_number(field, data) : 0;
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct python_calls *calls = container_of(consumer, struct python_calls, consumer);
	const struct sample *sample = seen->sample;
	struct trace_data data = { sample->raw, sample->raw_size };
	uint32_t place_id;

	if (unlikely(sample->event->index >= calls->routes.count))
		TRY(vec_resize(&calls->routes, sample->event->index + 1));
	struct python_route *route = &calls->routes.items[sample->event->index];
	if (unlikely(route->form == CALL_UNCHOSEN))
		TRY(choose_route(calls, sample->event, route));
	if (route->form == CALL_NOTHING)
		return NULL;

	struct place place = place_at(&seen->task.space, sample->cpumode, sample->ip, false, NULL);
	TRY(python_child_place(&calls->child, &place, &place_id));
	// As perf_trace_context.py takes it apart.
	uint64_t context = ((uint64_t)place_id + 1) << 24 |
			   common_byte(route->lock_depth, data) << 16 |
			   common_byte(route->flags, data) << 8 |
			   common_byte(route->preempt_count, data);
	begin_call(calls, context,
		   route->form == CALL_HANDLER	 ? route->name :
		   route->form == CALL_UNHANDLED ? "trace_unhandled" :
						   "process_event");
	if (route->format)
		put_tracepoint(calls, route, seen, data);
	if (!route->format || route->takes_sample)
		python_sample(&calls->values, seen);
	return end_call(calls);
}

static struct error *call_context_switch(struct python_calls *calls, const struct side_record *side)
{
	const struct side_switch *change = &side->context_switch;
	bool knows_other = side->type == PERF_RECORD_SWITCH_CPU_WIDE;
	struct pickle *out = begin_call(calls, 0, "context_switch");

	pickle_unsigned(out, side->time);
	pickle_signed(out, side->cpu);
	pickle_signed(out, side->pid);
	pickle_signed(out, side->tid);
	pickle_signed(out, knows_other ? change->other_pid : -1);
	pickle_signed(out, knows_other ? change->other_tid : -1);
	pickle_signed(out, -1); // The machine is the host,
	pickle_bool(out, change->is_out);
	pickle_bool(out, change->is_out && change->is_preempted);
	pickle_signed(out, 0);	// so there is no pid of a guest,
	pickle_signed(out, -1); // and no virtual CPU.
	return end_call(calls);
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct python_calls *calls = container_of(consumer, struct python_calls, consumer);
	uint32_t type = seen->side->type;

	if (calls->takes_switches &&
	    (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE))
		return call_context_switch(calls, seen->side);
	// A recorder may be at the other end of the pipe, with someone watching the script.
	if (type == RECORD_FINISHED_ROUND && !reader_can_seek(calls->replay->reader))
		return send_batch(calls);
	return NULL;
}

static struct error *send_setup(struct python_calls *calls)
{
	struct pickle *out = &calls->child.out;
	struct syscall_table table;

	syscall_table_init(&table, machine_arch(calls->replay->source.machine)->elf_machine);
	pickle_begin_message(out);
	pickle_open(out);
	python_child_add_modules(&calls->child);
	pickle_member(out, "is_stream", bool, !reader_can_seek(calls->replay->reader));
	pickle_name(out, "context");
	pickle_shared_list(out, python_context_mark);
	pickle_name(out, "syscalls");
	pickle_in(out, DICT) {
		for (int number = 0; number < SYSCALL_NUMBERS; number++) {
			if (table.by_number[number]) {
				pickle_signed(out, number);
				pickle_string(out, table.by_number[number]->name);
			}
		}
	}
	pickle_close(out, PICKLE_DICT);
	pickle_end_message(out);
	return python_child_send(&calls->child);
}

static struct error *feed(struct python_calls *calls)
{
	struct pickle *out = &calls->child.out;

	TRY(send_setup(calls));
	TRY(python_child_greeting(&calls->child, &calls->functions));
	calls->takes_switches = arguments_of(calls, "context_switch") != NO_FUNCTION;
	TRY(source_run(&calls->replay->source, &calls->consumer));
	TRY(text_flush(&calls->values.scratch));
	end_batch(calls);
	pickle_begin_message(out);
	pickle_none(out);
	pickle_end_message(out);
	return python_child_send(&calls->child);
}

struct error *python_run(struct replay *replay, const struct python_options *options, int *status)
{
	SCOPED(python_calls)
	struct python_calls calls = {
		.consumer = { .sample = on_sample, .side = on_side },
		.replay = replay,
		.child = PYTHON_CHILD_NONE,
		.values = { &calls.child.out, &replay->source, options->max_stack },
	};

	TRY(python_child_start(&calls.child, options->argv));
	TRY(error_unless_stop(feed(&calls)));
	return python_child_finish(&calls.child, status);
}
