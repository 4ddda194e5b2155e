#include "analysis/latency/latency.h"

#include <stdio.h>

static void slow_call_deinit(struct slow_call *call)
{
	free((void *)call->arguments.data.bytes);
	vec_for_each(place, &call->stack)
		binary_release(place->binary);
	vec_deinit(&call->stack);
}

static int compare_slow_calls(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;
	return compare(b->duration, a->duration) ?: compare(a->start, b->start);
}

static void keep_the_slowest(struct latency *latency)
{
	vec_sort(&latency->slow, compare_slow_calls);
	for (; latency->slow.count > latency->slow_limit; latency->slow.count--)
		slow_call_deinit(vec_last(&latency->slow));
}

static struct error *add_slow_call(struct latency *latency, const struct observation *seen,
				   uint32_t row)
{
	const struct timed_call *call = seen->detail;
	struct trace_data raw = call->arguments.data;

	latency->slow_count++;
	if (latency->slow.count > 2 * latency->slow_limit)
		keep_the_slowest(latency);
	TRY(vec_push(&latency->slow,
		     (struct slow_call){ call->start, seen->weight, row, call->tid, call->name }));

	struct slow_call *slow = vec_last(&latency->slow);
	snprintf(slow->comm, sizeof(slow->comm), "%s", seen->task.comm);
	if (raw.size) {
		void *copy = malloc(raw.size);
		TRY(check_memory(copy));
		raw.bytes = memcpy(copy, raw.bytes, raw.size);
		slow->arguments = (struct call_arguments){ call->arguments.format, raw };
	}
	struct error *err = chain_places(&slow->stack, &seen->task.space, seen->chain,
					 seen->sample->cpumode, false);
	vec_for_each(place, &slow->stack)
		binary_hold(place->binary);
	return err;
}

/** A call whose argument is unknown, or one value too many, stays in its function's own row. */
static struct error *find_row(struct latency *latency, const struct timed_call *call, uint32_t *row)
{
	const struct trace_format *format = call->arguments.format;
	const struct trace_field *by = latency->by && format ?
					       trace_format_field(format, latency->by) :
					       NULL;
	struct trace_data data = call->arguments.data;
	struct text *key = &latency->scratch;

	*row = call->function;
	if (!by)
		return NULL;
	struct trace_data value = trace_field_bytes(by, data);
	key->length = 0;
	text_bytes(key, &call->function, sizeof(call->function));
	text_bytes(key, value.bytes, value.size);
	TRY(text_flush(key));

	uint32_t id = interner_find(&latency->values, key->data, key->length);
	if (id == INDEX_NONE && latency->values.entries.count == LATENCY_VALUES_MAX) {
		latency->has_too_many_values = true;
		return NULL;
	}
	if (id == INDEX_NONE) {
		data.bytes = arena_copy(&latency->arena, data.bytes, data.size);
		TRY(check_memory(data.bytes));
		TRY(intern_bytes(&latency->values, key->data, key->length, &id));
		TRY(vec_push(&latency->rows,
			     (struct call_row){ call->name, call->function, by, data }));
	}
	*row = latency->timer->probes.functions.count + id;
	return NULL;
}

static struct error *add_call(struct consumer *consumer, const struct observation *seen)
{
	struct latency *latency = container_of(consumer, struct latency, consumer);
	const struct call_choice *choice = &latency->timer->choice;
	const struct timed_call *call = seen->detail;
	uint32_t id;

	if (seen->event != latency->timer->event || call->state == CALL_IS_OPEN)
		return NULL;
	TRY(find_row(latency, call, &id));
	struct call_row *row = &latency->rows.items[id];
	row->calls++;
	if (call->state == CALL_WAS_ABANDONED || !seen->weight) {
		++*(call->state == CALL_WAS_ABANDONED ? &row->unreturned : &row->untimed);
		return NULL;
	}
	row->cut_short += call->state == CALL_WAS_CUT_SHORT;
	if (choice->has_threshold && call_is_slow(choice, seen->weight))
		TRY(add_slow_call(latency, seen, id));
	return durations_add(&row->times, seen->weight);
}

static struct error *check_argument(const struct latency *latency, const struct source *source)
{
	SCOPED(text) struct text known = {};

	size_t at = latency->timer->first_event;

	vec_for_each(tracepoint, &latency->timer->probes.tracepoints) {
		const struct trace_format *format = source->events.routes.items[at++].event->format;
		if (!format || !(tracepoint->roles & CALL_HAS_ARGUMENTS))
			continue;
		for (size_t i = 0; i < format->field_count; i++) {
			const struct trace_field *field = &format->fields[i];
			if (!is_call_argument(field))
				continue;
			if (!strcmp(field->name, latency->by))
				return NULL;
			text_printf(&known, "%s%s", known.length ? ", " : "", field->name);
		}
	}
	struct error *err = error_new(ERROR_NOT_FOUND, "--by: there is no argument '%s'",
				      latency->by);
	return known.length ? error_hint(err, "there are: %s", text_string(&known)) :
			      error_hint(err, "without debug information, write --by '$arg1'");
}

static struct error *begin(struct consumer *consumer, struct source *source)
{
	struct latency *latency = container_of(consumer, struct latency, consumer);

	vec_for_each(name, &latency->timer->probes.functions)
		TRY(vec_push(&latency->rows, (struct call_row){ *name, latency->rows.count }));
	return latency->by ? check_argument(latency, source) : NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct call_row *a = left, *b = right;
	return compare(a->function, b->function)	       ?:
		       compare(b->times.total, a->times.total) ?:
								 compare(b->calls, a->calls);
}

static struct error *end(struct consumer *consumer)
{
	struct latency *latency = container_of(consumer, struct latency, consumer);
	size_t kept = 0;

	keep_the_slowest(latency);
	vec_for_each(call, &latency->slow)
		TRY(vec_push(&latency->rows.items[call->row].slow, call));
	vec_sort(&latency->rows, compare_rows);
	// A function needs no empty row beside those of its values.
	vec_for_each(row, &latency->rows)
		if (row->calls || !kept || latency->rows.items[kept - 1].function != row->function)
			latency->rows.items[kept++] = *row;
	latency->rows.count = kept;

	return NULL;
}

/** So that the programs of calls which are no longer among the slowest can go. */
static struct error *forget(struct consumer *consumer, const struct binary_vec *binaries)
{
	struct latency *latency = container_of(consumer, struct latency, consumer);

	if (latency->slow.count > latency->slow_limit + latency->slow_limit / 8)
		keep_the_slowest(latency);
	return NULL;
}

struct consumer *latency_init(struct latency *latency)
{
	latency->consumer = (struct consumer){ .begin = begin,
					       .sample = add_call,
					       .end = end,
					       .forget = forget,
					       .ignores_chains = true };
	return &latency->consumer;
}

void latency_deinit(struct latency *latency)
{
	vec_for_each(row, &latency->rows) {
		map_deinit(&row->times.counts);
		vec_deinit(&row->slow);
	}
	vec_for_each(call, &latency->slow)
		slow_call_deinit(call);
	vec_deinit(&latency->rows);
	vec_deinit(&latency->slow);
	interner_deinit(&latency->values);
	text_deinit(&latency->scratch);
	arena_deinit(&latency->arena);
}
