#include "view/export/jsonl.h"

#include "base/escape.h"
#include "view/export/export.h"

struct jsonl_writer {
	struct consumer consumer;
	const struct jsonl_export *export;
	const struct header *header;
	struct profile profile;
	struct collector *collector;
	struct text constants; // The members that every line has alike.
	struct text scratch;
	// JSON strings, made once.
	VEC(struct interned) functions, modules;
	struct arena arena;
};

static void jsonl_writer_deinit(struct jsonl_writer *writer)
{
	collector_destroy(writer->collector);
	profile_deinit(&writer->profile);
	text_deinit(&writer->constants);
	text_deinit(&writer->scratch);
	vec_deinit(&writer->functions);
	vec_deinit(&writer->modules);
	arena_deinit(&writer->arena);
}
DEFINE_SCOPED_VALUE(jsonl_writer);

static struct error *keep_scratch(struct jsonl_writer *writer, struct interned *kept)
{
	TRY(text_flush(&writer->scratch));
	kept->size = writer->scratch.length;
	kept->bytes = arena_copy(&writer->arena, writer->scratch.data, kept->size);
	writer->scratch.length = 0;
	return kept->bytes ? NULL : error_no_memory();
}

static struct error *quote_new_names(struct jsonl_writer *writer)
{
	const struct profile *profile = &writer->profile;
	struct interned quoted;

	while (writer->functions.count < profile->functions.count) {
		export_function_json(&writer->scratch, profile,
				     &profile->functions.items[writer->functions.count]);
		TRY(keep_scratch(writer, &quoted));
		TRY(vec_push(&writer->functions, quoted));
	}
	while (writer->modules.count < profile->modules.count) {
		text_json(&writer->scratch, profile->modules.items[writer->modules.count].name);
		TRY(keep_scratch(writer, &quoted));
		TRY(vec_push(&writer->modules, quoted));
	}
	return NULL;
}

static void write_stack(const struct jsonl_writer *writer, struct profile_stack stack, bool modules)
{
	struct text *out = writer->export->out;

	text_add(out, modules ? ",\"dsos\":" : ",\"stack\":");
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct profile_frame *frame = &writer->profile.frames.items[stack.frames[i]];
		struct interned name = modules ? writer->modules.items[frame->module] :
						 writer->functions.items[frame->function];
		text_char(out, i ? ',' : '[');
		text_bytes(out, name.bytes, name.size);
	}
	text_char(out, ']');
}

static void write_sample(const struct jsonl_writer *writer, const struct observation *seen,
			 const struct profile_tally *tally)
{
	const struct profile_event *event = &writer->profile.events.items[tally->event];
	const struct clock_reference *clock = &writer->header->clock;
	struct text *out = writer->export->out;

	text_add(out, "{\"time\":");
	text_unsigned(out, seen->sample->time, 0);
	if (clock->wall_ns) {
		text_add(out, ",\"unix_time\":");
		text_unsigned(out, clock->wall_ns + seen->sample->time - clock->clock_ns, 0);
	}
	text_bytes(out, writer->constants.data, writer->constants.length);
	text_add(out, ",\"comm\":");
	text_json(out, seen->task.comm);
	text_add(out, ",\"pid\":");
	text_signed(out, seen->task.pid, 0);
	text_add(out, ",\"tid\":");
	text_signed(out, seen->task.tid, 0);
	if (seen->sample->cpu >= 0) {
		text_add(out, ",\"cpu\":");
		text_signed(out, seen->sample->cpu, 0);
	}
	text_add(out, ",\"event\":");
	text_json(out, event->name);
	if (event->is_wall_clock)
		text_add(out, tally->off_cpu ? ",\"state\":\"off-cpu\"" : ",\"state\":\"on-cpu\"");
	text_add(out, ",\"period\":");
	text_unsigned(out, tally->weight.period, 0);
	text_add(out, ",\"unit\":");
	text_json(out, weight_unit_name(event->unit));
	write_stack(writer, profile_stack_of(&writer->profile, tally), false);
	write_stack(writer, profile_stack_of(&writer->profile, tally), true);
	text_add(out, "}\n");
}

static struct error *take_sample(struct consumer *consumer, const struct observation *seen)
{
	struct jsonl_writer *writer = container_of(consumer, struct jsonl_writer, consumer);
	const struct jsonl_export *export = writer->export;
	struct profile_tally tally;

	TRY(collector_describe(writer->collector, seen, &tally));
	if (!cpu_states_include(export->collect.states, tally.off_cpu) ||
	    (export->event &&
	     strcmp(export->event, writer->profile.events.items[tally.event].name) != 0))
		return NULL;
	TRY(profile_name(&writer->profile, &export->naming));
	TRY(quote_new_names(writer));
	write_sample(writer, seen, &tally);
	return export->out->errnum ? text_flush(export->out) : NULL;
}

static struct error *make_constants(struct jsonl_writer *writer)
{
	const struct string_vec *labels = writer->export->labels;
	struct text *out = &writer->constants;

	text_add(out, ",\"host\":");
	text_json(out, writer->header->host.name ?: "");
	for (size_t i = 0; i < labels->count; i++) {
		size_t length = strcspn(labels->items[i], "=");
		const char *key = arena_copy(&writer->arena, labels->items[i], length);

		if (!key)
			return error_no_memory();
		text_add(out, i ? "," : ",\"labels\":{");
		text_json(out, key);
		text_char(out, ':');
		text_json(out, labels->items[i] + length + 1);
	}
	text_add(out, labels->count ? "}" : "");
	return text_flush(out);
}

struct error *export_jsonl(const struct jsonl_export *export, struct replay *replay)
{
	SCOPED(jsonl_writer)
	struct jsonl_writer writer = {
		.consumer.sample = take_sample,
		.export = export,
		.header = replay_header(replay),
	};

	TRY(make_constants(&writer));
	TRY(collector_create(writer.header, &export->collect, &writer.profile, &writer.collector));
	return replay_in_order(replay, &writer.consumer);
}
