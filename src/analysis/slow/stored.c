#include "analysis/slow/stored.h"

#include "analysis/latency/call.h"

enum { STORED_CALL_VERSION = 1 };
enum { CALL_FLAG_UNFINISHED = 1, CALL_FLAG_GOROUTINE = 2, CALL_FLAG_ONE_SAMPLE = 4 };

struct record *stored_call_encode(const struct stored_call *call, union record_buffer *buffer)
{
	const uint64_t times[] = { call->since, call->start, call->end };

	private_encode(&(struct private_data){ PRIVATE_CALL, STORED_CALL_VERSION, times,
					       sizeof(times) },
		       buffer);
	struct record_builder out = { buffer, buffer->record.size };
	record_put_u32(&out, call->pid);
	record_put_u32(&out, call->tid);
	record_put_u32(&out, call->is_unfinished * CALL_FLAG_UNFINISHED |
				     call->is_goroutine * CALL_FLAG_GOROUTINE |
				     call->is_of_one_sample * CALL_FLAG_ONE_SAMPLE);
	record_put_bytes(&out, call->name, strlen(call->name) + 1);
	record_put_string(&out, call->arguments);
	return record_end(&out);
}

bool stored_call_decode(const struct record *record, struct stored_call *call)
{
	struct private_data data;

	if (!private_decode(record, &data) || data.kind != PRIVATE_CALL ||
	    data.version != STORED_CALL_VERSION)
		return false;
	struct cursor in = cursor_over(data.bytes, data.size, false);
	call->since = cursor_u64(&in);
	call->start = cursor_u64(&in);
	call->end = cursor_u64(&in);
	call->pid = (int32_t)cursor_u32(&in);
	call->tid = (int32_t)cursor_u32(&in);
	uint32_t flags = cursor_u32(&in);
	call->is_unfinished = flags & CALL_FLAG_UNFINISHED;
	call->is_goroutine = flags & CALL_FLAG_GOROUTINE;
	call->is_of_one_sample = flags & CALL_FLAG_ONE_SAMPLE;
	call->name = cursor_string(&in);
	call->arguments = cursor_string(&in);
	return !in.failed && call->start <= call->since && call->since <= call->end;
}

struct call_reader {
	struct stage stage;
	struct source *source;
	struct call_range range;
	const struct source_event *event; // NULL unless call-time is to be made.
	struct map verdicts; // By tid: the end of its outermost call << 1 | whether that passes.
	uint64_t calls, selected;
	bool is_optional;
	struct text label;
};

static bool selects(const struct call_range *range, const struct stored_call *call)
{
	uint64_t duration = call->end - call->start;

	return (!range->has_slower || duration > range->slower_than) &&
	       (!range->has_faster || (duration < range->faster_than && !call->is_unfinished));
}

static struct error *make_call_time(struct call_reader *reader, const struct stored_call *call)
{
	struct kept_stack place = { .cpumode = PERF_RECORD_MISC_USER };
	struct sample sample = { reader->source->header->events.items[0], .time = call->end,
				 .cpu = -1 };
	const char *labels[LABEL_COUNT] = {};

	machine_task(reader->source->machine, call->pid, call->tid, call->since, &place.task);
	reader->label.length = 0;
	text_add(&reader->label, call->name);
	text_add(&reader->label, call->arguments);
	TRY(text_flush(&reader->label));
	labels[LABEL_CALL] = text_string(&reader->label);

	struct observation made = kept_stack_observe(&place, &sample, reader->event, call->since);
	made.labels = labels;
	made.detail = call;
	return stage_pass(&reader->stage, &made);
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct call_reader *reader = stage_of(consumer, struct call_reader);
	struct stored_call call;

	if (!stored_call_decode(seen->record, &call) || !reader->source->header->events.count)
		return NULL;
	struct map_entry *verdict = map_ensure(&reader->verdicts, (uint32_t)call.tid);
	TRY(check_memory(verdict));
	bool passes = selects(&reader->range, &call);
	bool is_outermost = call.is_goroutine || call.end > verdict->value >> 1;

	reader->calls++;
	if (!is_outermost)
		passes = verdict->value & 1;
	else if (!call.is_goroutine || call.is_of_one_sample)
		verdict->value = call.end << 1 | passes;
	if (!passes || call.is_of_one_sample)
		return NULL;
	reader->selected += is_outermost && (call.since == call.start || !call.is_unfinished);
	return reader->event ? make_call_time(reader, &call) : NULL;
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct call_reader *reader = stage_of(consumer, struct call_reader);
	const struct map_entry *verdict = map_find(&reader->verdicts, (uint32_t)seen->task.tid);
	bool passes = verdict && verdict->value & 1 && seen->end <= verdict->value >> 1;

	return passes || reader->is_optional ? stage_pass(&reader->stage, seen) : NULL;
}

static struct error *on_begin(struct consumer *consumer, struct source *source)
{
	struct call_reader *reader = stage_of(consumer, struct call_reader);

	map_deinit(&reader->verdicts);
	reader->calls = reader->selected = 0;
	return NULL;
}

static struct error *on_end(struct consumer *consumer)
{
	const struct call_reader *reader = stage_of(consumer, struct call_reader);

	if (reader->calls || reader->is_optional)
		return NULL;
	return error_hint(error_new(ERROR_NOT_FOUND, "the recording holds no timed calls"),
			  "make one with 'sonde record --inside BIN:FUNC'");
}

static void release(struct stage *stage)
{
	struct call_reader *reader = container_of(stage, struct call_reader, stage);

	map_deinit(&reader->verdicts);
	text_deinit(&reader->label);
	free(reader);
}

static struct call_reader *reader_of(const struct source *source)
{
	vec_for_each(stage, &source->stages)
		if ((*stage)->release == release)
			return container_of(*stage, struct call_reader, stage);
	return NULL;
}

static struct error *ensure_reader(struct source *source)
{
	if (reader_of(source))
		return NULL;
	struct call_reader *reader = calloc(1, sizeof(*reader));
	TRY(check_memory(reader));
	reader->source = source;
	reader->stage = (struct stage){
		.consumer = { .begin = on_begin,
			      .sample = on_sample,
			      .side = on_side,
			      .end = on_end,
			      .ignores_chains = true },
		.release = release,
	};
	return source_add_stage(source, &reader->stage);
}

struct error *stored_calls_select(struct source *source, struct call_range range)
{
	if (!range.has_slower && !range.has_faster)
		return NULL;
	if (range.has_slower && range.has_faster && range.faster_than <= range.slower_than)
		return error_hint(
			error_new(ERROR_USAGE, "no call is both that slow and that fast"),
			"'sonde diff' and 'sonde flame' take both, to compare the two kinds");
	TRY(ensure_reader(source));
	reader_of(source)->range = range;
	return NULL;
}

uint64_t stored_calls_selected(const struct source *source)
{
	return reader_of(source) ? reader_of(source)->selected : 0;
}

struct error *call_time_add_stage(struct source *source)
{
	struct source_event event = { CALL_TIME_EVENT, UNIT_NANOSECONDS,
				      .labels = LABEL_BIT(LABEL_CALL) };

	TRY(ensure_reader(source));
	return source_events_make(&source->events, &event, &reader_of(source)->event);
}

struct error *call_time_offer(struct source *source)
{
	bool has_range = reader_of(source);

	TRY(call_time_add_stage(source));
	reader_of(source)->is_optional = !has_range;
	return NULL;
}
