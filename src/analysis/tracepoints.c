#include "analysis/tracepoints.h"

static struct error *bind_event(struct tracepoints *tracepoints, const struct recorded_event *event)
{
	if (event->index >= tracepoints->by_event.count)
		TRY(vec_resize(&tracepoints->by_event, event->index + 1));
	struct tracepoint_hit *hit = &tracepoints->by_event.items[event->index];
	*hit = (struct tracepoint_hit){ .use = -1, .is_bound = true };
	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		return NULL;
	// Not sooner: in a pipe, the formats follow the events.
	if (!tracepoints->formats) {
		const struct feature_body *body =
			&tracepoints->header->features[FEATURE_TRACING_DATA];
		TRY(trace_formats_create(body->bytes, body->size, &tracepoints->formats));
	}
	hit->format = trace_formats_find(tracepoints->formats, event->attr.config);
	for (const struct tracepoint_use *use = tracepoints->uses; hit->format && use->name;
	     use++) {
		if (strcmp(use->system, hit->format->system) != 0 ||
		    strcmp(use->name, hit->format->name) != 0)
			continue;
		hit->use = (int)(use - tracepoints->uses);
		for (int i = 0; i < TRACEPOINT_FIELDS; i++)
			if (use->fields[i])
				hit->fields[i] = trace_format_field(hit->format, use->fields[i]);
	}
	return NULL;
}

struct error *tracepoints_match(struct tracepoints *tracepoints, const struct sample *sample,
				const struct tracepoint_hit **hit)
{
	unsigned index = sample->event->index;
	if (unlikely(index >= tracepoints->by_event.count ||
		     !tracepoints->by_event.items[index].is_bound))
		TRY(bind_event(tracepoints, sample->event));
	tracepoints->by_event.items[index].data = (struct trace_data){ sample->raw,
								       sample->raw_size };
	*hit = &tracepoints->by_event.items[index];
	return NULL;
}

struct error *tracepoints_has(struct tracepoints *tracepoints, int use, bool *has)
{
	*has = false;
	vec_for_each(event, &tracepoints->header->events) {
		TRY(bind_event(tracepoints, *event));
		*has |= tracepoints->by_event.items[(*event)->index].use == use;
	}
	return NULL;
}

void tracepoints_deinit(struct tracepoints *tracepoints)
{
	trace_formats_destroy(tracepoints->formats);
	vec_deinit(&tracepoints->by_event);
}

const char *hit_string(const struct tracepoint_hit *hit, int field, char *buffer, size_t size)
{
	struct trace_data string = {};
	if (hit->fields[field])
		string = trace_field_bytes(hit->fields[field], hit->data);
	size = min(string.size, size - 1);
	if (size)
		memcpy(buffer, string.bytes, size);
	buffer[size] = '\0';
	return buffer;
}

char *hit_printed(const struct tracepoint_hit *hit, const char *label, struct arena *arena)
{
	SCOPED(text) struct text printed = {};
	trace_format_print(&printed, hit->format, hit->data);
	// The last match, since a task's name, which may hold anything, comes earlier.
	const char *word = "?";
	for (const char *at = text_string(&printed); (at = strstr(at, label)); at++)
		if (at[strlen(label)] == '=')
			word = at + strlen(label) + 1;
	return arena_copy(arena, word, strcspn(word, " "));
}
