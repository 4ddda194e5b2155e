// speedscope's own format: shared frames, and a "sampled" profile for each thread.
#include <inttypes.h>

#include "base/escape.h"
#include "view/export/export.h"

/** Addresses without a symbol share one frame for each module. */
static struct error *write_frames(const struct export *export, struct u32_vec *frame_of_function)
{
	const struct profile *profile = export->profile;
	SCOPED(interner) struct interner frames = {};

	vec_for_each(function, &profile->functions) {
		const struct profile_module *module = &profile->modules.items[function->module];
		const char *key[] = { function->resolved ? function->name : NULL, module->name };
		size_t known = frames.entries.count;
		uint32_t id;

		TRY(intern_bytes(&frames, key, sizeof(key), &id));
		TRY(vec_push(frame_of_function, id));
		if (id < known)
			continue;
		text_add(export->out, id ? ",\n{\"name\":" : "\n{\"name\":");
		export_function_json(export->out, profile, function);
		text_add(export->out, ",\"file\":");
		text_json(export->out, module->path);
		text_char(export->out, '}');
	}
	return NULL;
}

static void write_stack(const struct export *export, const struct profile_tally *tally,
			const uint32_t *frame_of_function)
{
	const struct profile_frame *frames = export->profile->frames.items;
	struct profile_stack stack = profile_stack_of(export->profile, tally);

	text_char(export->out, '[');
	for (uint32_t i = stack.depth; i--;) {
		text_unsigned(export->out, frame_of_function[frames[stack.frames[i]].function], 0);
		text_char(export->out, i ? ',' : ']');
	}
}

static struct error *write_thread(const struct export *export, const struct timeline *timeline,
				  const uint32_t *frame_of_function)
{
	const struct profile_thread *thread = timeline->thread;
	SCOPED(text) struct text name = {};
	struct text *out = export->out;
	uint64_t total = 0;

	text_printf(&name, "%s (pid %d, tid %d)", thread->comm, thread->pid, thread->tid);
	text_add(out, "{\"type\":\"sampled\",\"name\":");
	text_json(out, text_string(&name));
	text_printf(out, ",\"unit\":\"%s\",\"samples\":[",
		    export_unit(export) == UNIT_NANOSECONDS ? "nanoseconds" : "none");
	for (size_t i = 0; i < timeline->count; i++) {
		text_add(out, i ? "," : "");
		write_stack(export, timeline->tallies[i], frame_of_function);
	}
	text_add(out, "],\"weights\":[");
	for (size_t i = 0; i < timeline->count; i++) {
		text_add(out, i ? "," : "");
		text_unsigned(out, export_weight(export, timeline->tallies[i]), 0);
		total += export_weight(export, timeline->tallies[i]);
	}
	text_printf(out, "],\"startValue\":0,\"endValue\":%" PRIu64 "}", total);
	return text_flush(&name);
}

struct error *export_speedscope(const struct export *export)
{
	SCOPED(vec) struct tally_vec tallies = {};
	SCOPED(vec) struct timeline_vec timelines = {};
	SCOPED(vec) struct u32_vec frame_of_function = {};
	struct text *out = export->out;
	size_t busiest = 0;

	TRY(export_timelines(export, &tallies, &timelines));
	text_add(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
		      "\"exporter\":\"sonde\",\"name\":");
	text_json(out, export->profile->events.items[export->event].name);
	text_add(out, ",\"shared\":{\"frames\":[");
	TRY(write_frames(export, &frame_of_function));
	text_add(out, "]},\"profiles\":[");
	for (size_t i = 0; i < timelines.count; i++) {
		text_add(out, i ? ",\n" : "\n");
		TRY(write_thread(export, &timelines.items[i], frame_of_function.items));
		if (timelines.items[i].count > timelines.items[busiest].count)
			busiest = i;
	}
	text_printf(out, "],\"activeProfileIndex\":%zu}\n", busiest);
	return NULL;
}
