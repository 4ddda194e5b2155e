// The Firefox Profiler's "processed" format, version 47, which later releases upgrade on loading.
// Unlike its Gecko format, this one gives samples weights. A table is an object of equally long
// columns, and each thread has its own tables. Here a thread has one frame for each function, at
// the same position in both of their tables.
#include "base/clock.h"
#include "base/containers/map.h"
#include "base/json.h"
#include "view/export/export.h"

#define PROCESSED_VERSION 47
#define GECKO_VERSION 27

enum category { CATEGORY_OTHER, CATEGORY_USER, CATEGORY_KERNEL, CATEGORY_WAITING };

static const struct {
	const char *name, *color;
} categories[] = {
	[CATEGORY_OTHER] = { "Other", "grey" }, // The profiler's default is the grey one.
	[CATEGORY_USER] = { "User", "yellow" },
	[CATEGORY_KERNEL] = { "Kernel", "orange" },
	[CATEGORY_WAITING] = { "Off CPU", "blue" },
};

struct stack_step {
	uint32_t frame; // The profile's; PROFILE_NONE for the leaf of a wait.
	int position;
};

struct thread_tables {
	const struct export *export;
	struct map frame_positions, stack_positions, stacks_done; // Values are positions plus one.
	VEC(struct stack_step) path; // The last new stack, root first: the next shares most.
	VEC(const struct profile_function *) functions;
	struct int_vec frame_categories, stack_frames, stack_prefixes, stack_categories, samples;
};

static void thread_tables_deinit(struct thread_tables *tables)
{
	map_deinit(&tables->frame_positions);
	map_deinit(&tables->stack_positions);
	map_deinit(&tables->stacks_done);
	vec_deinit(&tables->path);
	vec_deinit(&tables->functions);
	vec_deinit(&tables->frame_categories);
	vec_deinit(&tables->stack_frames);
	vec_deinit(&tables->stack_prefixes);
	vec_deinit(&tables->stack_categories);
	vec_deinit(&tables->samples);
}
DEFINE_SCOPED_VALUE(thread_tables);

static enum category category_of(const struct profile_function *function, bool off_cpu)
{
	if (off_cpu)
		return CATEGORY_WAITING;
	if (function->truncated)
		return CATEGORY_OTHER;
	return function->level == LEVEL_KERNEL ? CATEGORY_KERNEL : CATEGORY_USER;
}

static struct error *find_frame(struct thread_tables *tables, uint32_t frame, bool off_cpu,
				int *position)
{
	const struct profile *profile = tables->export->profile;
	const struct profile_function *function = profile_function_of(profile, frame);
	// Addresses without a symbol share a frame. An aligned string's lowest bit is free.
	const char *name = function->resolved ? function->name :
						profile_module_of(profile, frame)->name;
	struct map_entry *entry = map_ensure(&tables->frame_positions, (uintptr_t)name | off_cpu);

	TRY(check_memory(entry));
	if (!entry->value) {
		TRY(vec_push(&tables->functions, function));
		TRY(vec_push(&tables->frame_categories, category_of(function, off_cpu)));
		entry->value = tables->functions.count;
	}
	*position = (int)entry->value - 1;
	return NULL;
}

/** From the stack at *@position, or from -1, to the one that adds @frame. */
static struct error *descend(struct thread_tables *tables, int frame, int *position)
{
	struct map_entry *entry = map_ensure(&tables->stack_positions,
					     (uint64_t)(*position + 1) << 32 | (uint32_t)frame);

	TRY(check_memory(entry));
	if (!entry->value) {
		TRY(vec_push(&tables->stack_frames, frame));
		TRY(vec_push(&tables->stack_prefixes, *position));
		TRY(vec_push(&tables->stack_categories, tables->frame_categories.items[frame]));
		entry->value = tables->stack_frames.count;
	}
	*position = (int)entry->value - 1;
	return NULL;
}

static struct error *walk_stack(struct thread_tables *tables, const struct profile_tally *tally)
{
	struct profile_stack stack = profile_stack_of(tables->export->profile, tally);
	size_t shared = 0;

	while (shared < tables->path.count && shared + 1 < stack.depth &&
	       tables->path.items[shared].frame == stack.frames[stack.depth - 1 - shared])
		shared++;
	tables->path.count = shared;
	int position = shared ? vec_last(&tables->path)->position : -1, frame;
	for (size_t i = stack.depth - shared; i--;) {
		bool waits = tally->off_cpu && !i;

		TRY(find_frame(tables, stack.frames[i], waits, &frame));
		TRY(descend(tables, frame, &position));
		TRY(vec_push(&tables->path,
			     (struct stack_step){ waits ? PROFILE_NONE : stack.frames[i],
						  position }));
	}
	return NULL;
}

static struct error *add_sample(struct thread_tables *tables, const struct profile_tally *tally)
{
	struct map_entry *done = map_ensure(&tables->stacks_done,
					    (uint64_t)tally->stack << 1 | tally->off_cpu);

	TRY(check_memory(done));
	if (!done->value) {
		TRY(walk_stack(tables, tally));
		done->value = vec_last(&tables->path)->position + 1;
	}
	return vec_push(&tables->samples, (int)done->value - 1);
}

static void open_table(struct json *json, const char *name, size_t length)
{
	json->line_break = "\n";
	json_open(json, name, '{');
	json_unsigned(json, "length", length);
}

/** Of @numbers, with null for a negative one; or without them, of the positions themselves. */
static void write_numbers(struct json *json, const char *name, const int *numbers, size_t count)
{
	json_in_array(json, name) {
		for (size_t i = 0; i < count; i++) {
			if (numbers && numbers[i] < 0)
				json_verbatim(json, NULL, "null");
			else
				json_unsigned(json, NULL, numbers ? (size_t)numbers[i] : i);
		}
	}
}

static void write_constant(struct json *json, const char *name, const char *value, size_t count)
{
	json_in_array(json, name)
		for (size_t i = 0; i < count; i++)
			json_verbatim(json, NULL, value);
}

static void write_milliseconds(struct json *json, const char *key, uint64_t ns)
{
	json_unsigned(json, key, ns / NS_PER_MS);
	text_char(json->out, '.');
	text_zero_filled(json->out, ns % NS_PER_MS, 6);
}

static void write_samples(struct json *json, const struct thread_tables *tables,
			  const struct timeline *timeline)
{
	const struct profile *profile = tables->export->profile;
	enum weight_unit unit = export_unit(tables->export);
	bool is_time = unit == UNIT_NANOSECONDS;
	// The format has no unit for cycles and their like, so they are scaled to add up to the
	// samples.
	struct weight total = profile->events.items[tables->export->event].total;
	bool is_scaled = unit == UNIT_EVENTS && total.period > total.samples;

	open_table(json, "samples", timeline->count);
	write_numbers(json, "stack", tables->samples.items, timeline->count);
	json_in_array(json, "time") {
		for (size_t i = 0; i < timeline->count; i++) {
			uint64_t time = profile_field(profile, timeline->tallies[i], FIELD_TIME);
			write_milliseconds(json, NULL, time - min(time, profile->first_time));
		}
	}
	json_quoted(json, "weightType",
		    is_time	       ? "tracing-ms" :
		    unit == UNIT_BYTES ? "bytes" :
					 "samples");
	json_in_array(json, "weight") {
		for (size_t i = 0; i < timeline->count; i++) {
			uint64_t weight = export_weight(tables->export, timeline->tallies[i]);
			if (is_time)
				write_milliseconds(json, NULL, weight);
			else if (is_scaled)
				json_printf(json, NULL, "%.6g",
					    (double)weight * (double)total.samples /
						    (double)total.period);
			else
				json_unsigned(json, NULL, weight);
		}
	}
	json_close(json, '}');
}

static void write_code(struct json *json, const struct thread_tables *tables)
{
	size_t stacks = tables->stack_frames.count, frames = tables->functions.count;

	open_table(json, "stackTable", stacks);
	write_numbers(json, "frame", tables->stack_frames.items, stacks);
	write_numbers(json, "prefix", tables->stack_prefixes.items, stacks);
	write_numbers(json, "category", tables->stack_categories.items, stacks);
	write_constant(json, "subcategory", "0", stacks);
	json_close(json, '}');
	open_table(json, "frameTable", frames);
	write_numbers(json, "func", NULL, frames);
	write_numbers(json, "category", tables->frame_categories.items, frames);
	write_constant(json, "address", "-1", frames);
	write_constant(json, "inlineDepth", "0", frames);
	write_constant(json, "subcategory", "0", frames);
	write_constant(json, "nativeSymbol", "null", frames);
	write_constant(json, "innerWindowID", "null", frames);
	write_constant(json, "implementation", "null", frames);
	write_constant(json, "line", "null", frames);
	write_constant(json, "column", "null", frames);
	json_close(json, '}');
	open_table(json, "funcTable", frames);
	write_numbers(json, "name", NULL, frames);
	write_constant(json, "isJS", "false", frames);
	write_constant(json, "relevantForJS", "false", frames);
	write_constant(json, "resource", "-1", frames);
	write_constant(json, "fileName", "null", frames);
	write_constant(json, "lineNumber", "null", frames);
	write_constant(json, "columnNumber", "null", frames);
	json_close(json, '}');
	json->line_break = "\n";
	json_in_array(json, "stringArray")
		vec_for_each(function, &tables->functions)
			export_function_json(json_next(json, NULL), tables->export->profile,
					     *function);
}

// What the format requires of a thread, and a profile has nothing to say about.
static const char unused_members[] =
	"\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
	"\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],"
	"\"markers\":{\"length\":0,\"data\":[],\"name\":[],\"startTime\":[],"
	"\"endTime\":[],\"phase\":[],\"category\":[]},"
	"\"resourceTable\":{\"length\":0,\"lib\":[],\"name\":[],\"host\":[],\"type\":[]},"
	"\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],\"name\":[],"
	"\"functionSize\":[]}";

static struct error *write_thread(struct json *json, const struct export *export,
				  const struct timeline *timeline, const char *process_name)
{
	SCOPED(thread_tables) struct thread_tables tables = { export };
	const struct profile_thread *thread = timeline->thread;

	for (size_t i = 0; i < timeline->count; i++)
		TRY(add_sample(&tables, timeline->tallies[i]));
	json->line_break = "\n";
	json_in_object(json, NULL) {
		json_quoted(json, "name", thread->comm);
		json_quoted(json, "processName", process_name);
		json_printf(json, "pid", "\"%d\"", thread->pid);
		json_signed(json, "tid", thread->tid);
		json_bool(json, "isMainThread", thread->pid == thread->tid);
		json_verbatim(json, NULL, unused_members);
		write_samples(json, &tables, timeline);
		write_code(json, &tables);
	}
	return NULL;
}

/** The time between samples, which the profiler draws its graphs by. */
static uint64_t sampling_interval(const struct export *export)
{
	const struct profile_event *event = &export->profile->events.items[export->event];

	if (event->unit != UNIT_NANOSECONDS || event->is_wall_clock || !event->total.samples)
		return NS_PER_MS;
	return max(event->total.period / event->total.samples, UINT64_C(1));
}

static void write_meta(struct json *json, const struct export *export)
{
	const struct clock_reference *clock = &export->header->clock;
	uint64_t start = clock->wall_ns + export->profile->first_time - clock->clock_ns;

	json_unsigned(json, "version", GECKO_VERSION);
	json_unsigned(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	write_milliseconds(json, "interval", sampling_interval(export));
	write_milliseconds(json, "startTime", clock->wall_ns ? start : 0);
	json_quoted(json, "product", export->profile->events.items[export->event].name);
	json_quoted(json, "importedFrom", "sonde");
	json_unsigned(json, "processType", 0);
	json_unsigned(json, "stackwalk", 1);
	json_bool(json, "symbolicated", true);
	json_verbatim(json, "markerSchema", "[]");
	json_in_array(json, "categories") {
		for (size_t i = 0; i < ARRAY_SIZE(categories); i++) {
			json_in_object(json, NULL) {
				json_quoted(json, "name", categories[i].name);
				json_quoted(json, "color", categories[i].color);
				json_verbatim(json, "subcategories", "[\"Other\"]");
			}
		}
	}
}

struct error *export_firefox(const struct export *export)
{
	SCOPED(vec) struct tally_vec tallies = {};
	SCOPED(vec) struct timeline_vec timelines = {};
	const struct profile_thread *first = NULL; // Of the process.
	struct json *json = &(struct json){ export->out };

	TRY(export_timelines(export, &tallies, &timelines));
	json_in_object(json, NULL) {
		json_in_object(json, "meta")
			write_meta(json, export);
		json_verbatim(json, "libs", "[]");
		json_verbatim(json, "pages", "[]");
		json_in_array(json, "threads") {
			vec_for_each(timeline, &timelines) {
				if (!first || first->pid != timeline->thread->pid)
					first = timeline->thread;
				TRY(write_thread(json, export, timeline, first->comm));
			}
		}
	}
	return NULL;
}
