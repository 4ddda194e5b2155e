#include "view/export/jsonl.h"

#include "base/json.h"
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

static void write_stack(const struct jsonl_writer *writer, struct json *json,
			struct profile_stack stack, bool modules)
{
	json_in_array(json, modules ? "dsos" : "stack") {
		for (uint32_t i = 0; i < stack.depth; i++) {
			const struct profile_frame *frame =
				&writer->profile.frames.items[stack.frames[i]];
			struct interned name = modules ? writer->modules.items[frame->module] :
							 writer->functions.items[frame->function];
			text_bytes(json_next(json, NULL), name.bytes, name.size);
		}
	}
}

static void write_sample(const struct jsonl_writer *writer, const struct observation *seen,
			 const struct profile_tally *tally)
{
	const struct profile_event *event = &writer->profile.events.items[tally->event];
	const struct clock_reference *clock = &writer->header->clock;
	struct json *json = &(struct json){ writer->export->out };

	json_in_object(json, NULL) {
		json_unsigned(json, "time", seen->end);
		if (clock->wall_ns)
			json_unsigned(json, "unix_time",
				      clock->wall_ns + seen->end - clock->clock_ns);
		text_bytes(json_next(json, NULL), writer->constants.data, writer->constants.length);
		json_quoted(json, "comm", seen->task.comm);
		json_signed(json, "pid", seen->task.pid);
		json_signed(json, "tid", seen->task.tid);
		if (seen->sample->cpu >= 0)
			json_signed(json, "cpu", seen->sample->cpu);
		json_quoted(json, "event", event->name);
		if (event->is_wall_clock)
			json_quoted(json, "state", tally->off_cpu ? "off-cpu" : "on-cpu");
		for (enum label label = 0; seen->labels && label < LABEL_COUNT; label++)
			if (seen->labels[label])
				json_quoted(json, label_key(label), seen->labels[label]);
		json_unsigned(json, "period", tally->weight.period);
		json_quoted(json, "unit", weight_unit_name(event->unit));
		if (event->counts_blocks) {
			json_unsigned(json, "blocks", tally->weight.samples);
			json_bool(json, "estimated", event->is_estimate);
		}

		write_stack(writer, json, profile_stack_of(&writer->profile, tally), false);

		write_stack(writer, json, profile_stack_of(&writer->profile, tally), true);
	}
}

static struct error *take_sample(struct consumer *consumer, const struct observation *seen)
{
	struct jsonl_writer *writer = container_of(consumer, struct jsonl_writer, consumer);
	const struct jsonl_export *export = writer->export;
	struct profile_tally tally;

	TRY(collector_describe(writer->collector, seen, &tally));
	if (tally.event == PROFILE_NONE)
		return NULL;
	TRY(profile_name(&writer->profile, &export->naming));
	TRY(quote_new_names(writer));
	write_sample(writer, seen, &tally);
	return export->out->errnum ? text_flush(export->out) : NULL;
}

static struct error *make_constants(struct jsonl_writer *writer)
{
	struct json *json = &(struct json){ &writer->constants, .depth = 1 };

	json_quoted(json, "host", writer->header->host.name ?: "");
	if (writer->export->labels->count) {
		json_in_object(json, "labels") {
			vec_for_each(label, writer->export->labels) {
				size_t length = strcspn(*label, "=");
				const char *key = arena_copy(&writer->arena, *label, length);

				TRY(check_memory(key));
				text_json(json_key(json, key), *label + length + 1);
			}
		}
	}
	return text_flush(json->out);
}

struct error *export_jsonl(const struct jsonl_export *export, struct source *source)
{
	SCOPED(jsonl_writer)
	struct jsonl_writer writer = {
		.consumer = { .sample = take_sample,
			      .explains_waits = true,
			      .keeps_kernel_of_waits = export->collect.kernel_of_waits },
		.export = export,
		.header = source->header,
	};

	TRY(make_constants(&writer));
	TRY(collector_create(source, &export->collect, &writer.profile, &writer.collector));
	return source_run(source, &writer.consumer);
}
