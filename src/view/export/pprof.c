// pprof's profile.proto, compressed with gzip. Its ids are the profile's plus one.
#include <libdeflate.h>
#include <stdio.h>

#include "base/escape.h"
#include "binary/binary.h"
#include "view/export/export.h"
#include "view/export/protobuf.h"

#define GZIP_LEVEL 1

// The field numbers of each message.
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING, LABEL_NUMBER };
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_START_LINE };

struct pprof {
	const struct profile *profile;
	struct text whole, message, part; // Messages nest this deep.
	struct text name, escaped;
	struct interner strings;
	struct interner functions;  // pprof has one for each name and file.
	struct u32_vec start_lines; // Of those.
	struct error *failure;	    // The first, so that encoding need not check each step.
};

static void pprof_deinit(struct pprof *pprof)
{
	text_deinit(&pprof->whole);
	text_deinit(&pprof->message);
	text_deinit(&pprof->part);
	text_deinit(&pprof->name);
	text_deinit(&pprof->escaped);
	interner_deinit(&pprof->strings);
	interner_deinit(&pprof->functions);
	vec_deinit(&pprof->start_lines);
	error_destroy(pprof->failure);
}
DEFINE_SCOPED_VALUE(pprof);

static uint32_t intern(struct pprof *pprof, struct interner *interner, const void *bytes,
		       size_t size)
{
	uint32_t id = 0;

	pprof->failure = error_first(pprof->failure, intern_bytes(interner, bytes, size, &id));
	return id;
}

static uint32_t string_id(struct pprof *pprof, const char *string)
{
	pprof->escaped.length = 0;
	text_name(&pprof->escaped, string);
	return intern(pprof, &pprof->strings, text_string(&pprof->escaped), pprof->escaped.length);
}

static void put_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
	put_number(&pprof->message, TYPE_NAME, string_id(pprof, name));
	put_number(&pprof->message, TYPE_UNIT, string_id(pprof, unit));
	put_message(&pprof->whole, field, &pprof->message);
}

static void put_types(struct pprof *pprof, const struct export *export,
		      const struct profile_event *event)
{
	const char *unit = event->unit == UNIT_EVENTS || event->unit == UNIT_SAMPLES ?
				   "count" :
				   weight_unit_name(event->unit);

	put_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
	put_type(pprof, PROFILE_SAMPLE_TYPE, event->name, unit);
	put_type(pprof, PROFILE_PERIOD_TYPE, event->name, unit);
	put_number(&pprof->whole, PROFILE_PERIOD,
		   event->total.period / (event->total.samples ?: 1));
	put_number(&pprof->whole, PROFILE_DEFAULT_SAMPLE_TYPE,
		   string_id(pprof, export->by_samples ? "samples" : event->name));
}

static void put_heap_types(struct pprof *pprof, const struct export *export,
			   const struct profile_event *event)
{
	static const char *const columns[] = { "alloc_objects", "alloc_space", "inuse_objects",
					       "inuse_space" };
	size_t shown = 2 * (export->event == export->in_use) + !export->by_samples;
	char comment[96];

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		put_type(pprof, PROFILE_SAMPLE_TYPE, columns[i], i % 2 ? "bytes" : "count");
	put_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
	put_number(&pprof->whole, PROFILE_DEFAULT_SAMPLE_TYPE, string_id(pprof, columns[shown]));
	snprintf(comment, sizeof(comment), "In use: %s. The figures are %s.",
		 pprof->profile->events.items[export->in_use].name,
		 event->is_estimate ? "estimated by sampling" : "exact");
	put_number(&pprof->whole, PROFILE_COMMENT, string_id(pprof, comment));
}

static void put_preamble(struct pprof *pprof, const struct export *export)
{
	const struct profile *profile = pprof->profile;
	const struct profile_event *event = &profile->events.items[export->event];
	const struct clock_reference *clock = &export->header->clock;

	string_id(pprof, ""); // It has to be the first.
	(event->counts_blocks ? put_heap_types : put_types)(pprof, export, event);
	put_number(&pprof->whole, PROFILE_DURATION, profile->last_time - profile->first_time);
	if (clock->wall_ns)
		put_number(&pprof->whole, PROFILE_TIME,
			   clock->wall_ns + profile->first_time - clock->clock_ns);
}

static void put_label(struct pprof *pprof, const char *key, unsigned field, uint64_t value)
{
	put_number(&pprof->part, LABEL_KEY, string_id(pprof, key));
	put_number(&pprof->part, field, value);
	put_message(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

/** The profile has so many @pairs of columns, and the tally fills its @own. */
static void put_sample(struct pprof *pprof, const struct profile_tally *tally, size_t own,
		       size_t pairs)
{
	const struct profile *profile = pprof->profile;
	const struct profile_thread *thread = &profile->threads.items[tally->thread];
	struct profile_stack stack = profile_stack_of(profile, tally);

	for (uint32_t i = 0; i < stack.depth; i++)
		if (!profile->frames.items[stack.frames[i]].inlined)
			text_uleb128(&pprof->part, stack.frames[i] + 1);
	put_message(&pprof->message, SAMPLE_LOCATIONS, &pprof->part);
	for (size_t pair = 0; pair < pairs; pair++) {
		text_uleb128(&pprof->part, pair == own ? tally->weight.samples : 0);
		text_uleb128(&pprof->part, pair == own ? tally->weight.period : 0);
	}
	put_message(&pprof->message, SAMPLE_VALUES, &pprof->part);
	put_label(pprof, "comm", LABEL_STRING, string_id(pprof, thread->comm));
	put_label(pprof, "pid", LABEL_NUMBER, (uint64_t)(int64_t)thread->pid);
	put_label(pprof, "tid", LABEL_NUMBER, (uint64_t)(int64_t)thread->tid);
	if (profile->events.items[tally->event].is_wall_clock)
		put_label(pprof, "state", LABEL_STRING,
			  string_id(pprof, tally->off_cpu ? "off-cpu" : "on-cpu"));
	for (enum label label = 0; label < LABEL_COUNT; label++)
		if (profile_label(profile, tally, label))
			put_label(pprof, label_key(label), LABEL_STRING,
				  string_id(pprof, profile_label(profile, tally, label)));
	put_message(&pprof->whole, PROFILE_SAMPLE, &pprof->message);
}

/** Addresses are offsets, so every mapping starts at 0. The flags keep pprof from naming again. */
static void put_mapping(struct pprof *pprof, uint32_t id)
{
	const struct profile_module *module = &pprof->profile->modules.items[id];

	put_number(&pprof->message, MAPPING_ID, id + 1);
	put_number(&pprof->message, MAPPING_LIMIT, UINT64_MAX);
	put_number(&pprof->message, MAPPING_FILE, string_id(pprof, module->path));
	if (module->binary)
		put_number(&pprof->message, MAPPING_BUILD_ID,
			   string_id(pprof, build_id_text(&module->binary->build_id).hex));
	for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
		put_number(&pprof->message, flag, true);
	put_message(&pprof->whole, PROFILE_MAPPING, &pprof->message);
}

/** pprof takes the first mapping for the program's own. */
static void put_mappings(struct pprof *pprof)
{
	const struct profile *profile = pprof->profile;
	uint32_t program = 0;

	for (uint32_t id = profile->modules.count; id--;) {
		const struct profile_module *module = &profile->modules.items[id];
		if (module->binary && module->binary->kind == BINARY_FILE &&
		    !strstr(module->name, ".so"))
			program = id;
	}
	put_mapping(pprof, program);
	for (uint32_t id = 0; id < profile->modules.count; id++)
		if (id != program)
			put_mapping(pprof, id);
}

/** Go's profile-guided optimisation knows a call by its distance from this line. */
static uint32_t start_line_of(const struct profile *profile, const struct profile_frame *frame)
{
	const struct profile_function *function = &profile->functions.items[frame->function];
	struct binary *binary = profile->modules.items[frame->module].binary;
	struct source_frame frames[SOURCE_FRAMES_MAX];
	if (function->inlined || !function->resolved || !frame->line || !binary)
		return function->start_line;
	size_t count = binary_source_frames(binary, function->start, frames);
	return count ? frames[count - 1].line : 0;
}

static void put_line(struct pprof *pprof, const struct profile_frame *frame)
{
	pprof->name.length = 0;
	export_function_name(&pprof->name, pprof->profile,
			     &pprof->profile->functions.items[frame->function]);
	uint32_t function[2];
	function[0] = string_id(pprof, text_string(&pprof->name));
	function[1] = string_id(pprof, frame->file ?: "");
	uint32_t id = intern(pprof, &pprof->functions, function, sizeof(function));
	if (id == pprof->start_lines.count)
		pprof->failure = error_first(pprof->failure,
					     vec_push(&pprof->start_lines,
						      start_line_of(pprof->profile, frame)));
	put_number(&pprof->part, LINE_FUNCTION, id + 1);
	put_number(&pprof->part, LINE_NUMBER, frame->line);
	put_message(&pprof->message, LOCATION_LINE, &pprof->part);
}

static void put_location(struct pprof *pprof, uint32_t id)
{
	const struct profile_frame *frames = pprof->profile->frames.items, *frame = &frames[id];

	put_number(&pprof->message, LOCATION_ID, id + 1);
	put_number(&pprof->message, LOCATION_MAPPING, frame->module + 1);
	put_number(&pprof->message, LOCATION_ADDRESS, frame->offset);
	for (uint32_t i = 0; i < frame->inlined_count; i++)
		put_line(pprof, &frames[frame->first_inlined + i]);
	put_line(pprof, frame);
	put_message(&pprof->whole, PROFILE_LOCATION, &pprof->message);
}

static void put_tables(struct pprof *pprof)
{
	for (uint32_t id = 0; id < pprof->start_lines.count; id++) {
		const uint32_t *function = interner_bytes(&pprof->functions, id);

		put_number(&pprof->message, FUNCTION_ID, id + 1);
		put_number(&pprof->message, FUNCTION_NAME, function[0]);
		put_number(&pprof->message, FUNCTION_FILE, function[1]);
		put_number(&pprof->message, FUNCTION_START_LINE, pprof->start_lines.items[id]);
		put_message(&pprof->whole, PROFILE_FUNCTION, &pprof->message);
	}
	vec_for_each(string, &pprof->strings.entries)
		put_bytes(&pprof->whole, PROFILE_STRING, string->bytes, string->size);
}

static struct error *write_gzip(struct text *out, const struct text *plain)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);

	TRY(check_memory(compressor));
	size_t size = libdeflate_gzip_compress_bound(compressor, plain->length);
	char *room = text_reserve(out, size);
	if (room)
		out->length += libdeflate_gzip_compress(compressor, plain->data, plain->length,
							room, size);
	libdeflate_free_compressor(compressor);
	return NULL;
}

struct error *export_pprof(const struct export *export)
{
	const struct profile *profile = export->profile;
	bool is_heap = profile->events.items[export->event].counts_blocks;
	SCOPED(pprof) struct pprof pprof = { .profile = profile };

	put_preamble(&pprof, export);
	vec_for_each(tally, &profile->tallies) {
		if (!is_heap && tally->event == export->event)
			put_sample(&pprof, tally, 0, 1);
		else if (is_heap &&
			 (tally->event == export->allocated || tally->event == export->in_use))
			put_sample(&pprof, tally, tally->event == export->in_use, 2);
	}
	put_mappings(&pprof);
	for (uint32_t id = 0; id < profile->frames.count; id++)
		if (!profile->frames.items[id].inlined)
			put_location(&pprof, id);
	put_tables(&pprof);

	TRY(TAKE(pprof.failure));
	TRY(text_flush(&pprof.name));
	TRY(text_flush(&pprof.escaped));
	TRY(text_flush(&pprof.whole));
	return write_gzip(export->out, &pprof.whole);
}
