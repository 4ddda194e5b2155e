// Fills the page's template. The profile goes in as JSON, which profile.js reads.
#include <math.h>

#include "analysis/heap/curve.h"
#include "base/embed.h"
#include "base/file.h"
#include "profile/group/compare.h"
#include "view/flame/code.h"
#include "view/flame/column.h"
#include "view/flame/palette.h"

// The parts of the script, in the order in which they are joined: what knows nothing of the
// document, then what shows it.
// clang-format off
#define FOR_EACH_SCRIPT(X)								\
	X(format) X(profile) X(stacks) X(selection) X(tree) X(search) X(code) X(activity)	\
	X(flame_layout) X(time_layout) X(address) X(state) X(scene) X(wording)			\
	X(dom) X(canvas) X(rows) X(palette) X(graph) X(status) X(timeline) X(heap) X(lanes)	\
	X(heat_map) X(table) X(details) X(listing) X(controls) X(keys) X(main)
// clang-format on

#define EMBED_SCRIPT(name) EMBED_FILE(flame_##name##_js, "view/flame/page/" #name ".js");
FOR_EACH_SCRIPT(EMBED_SCRIPT)
EMBED_FILE(flame_template, "view/flame/page/index.html");
EMBED_FILE(flame_style, "view/flame/page/style.css");

static void write_color(struct json *json, struct hsl color)
{
	json_unsigned(json, NULL, color.hue);
	json_unsigned(json, NULL, color.saturation);
	json_unsigned(json, NULL, color.lightness);
}

static void write_reasons(struct json *json)
{
	for (enum wait_reason reason = 0; reason < WAIT_REASONS; reason++) {
		json_in_object(json, NULL) {
			json_quoted(json, "name", wait_reason_name(reason));
			json_in_array(json, "color")
				write_color(json, reason_colors[reason]);
		}
	}
}

static void write_functions(const struct flame *flame, struct json *json)
{
	json_in_array(json, "names")
		vec_for_each(function, &flame->functions)
			json_quoted(json, NULL, function->name);
	json_in_array(json, "kinds")
		vec_for_each(function, &flame->functions)
			json_unsigned(json, NULL, function->kind);
	json_in_array(json, "firstLines")
		vec_for_each(function, &flame->functions)
			json_unsigned(json, NULL, function->first_line);
	json_in_array(json, "functionColors")
		vec_for_each(function, &flame->functions)
			write_color(json, function_color(function));
}

static struct error *write_modules(const struct flame *flame, struct json *json)
{
	SCOPED(interner) struct interner modules = {};
	json_in_array(json, "moduleOf") {
		vec_for_each(function, &flame->functions) {
			uint32_t id;
			TRY(intern_bytes(&modules, function->module, strlen(function->module),
					 &id));
			json_unsigned(json, NULL, id);
		}
	}
	json_in_array(json, "modules")
		vec_for_each(module, &modules.entries)
			json_quoted(json, NULL, module->bytes);
	return NULL;
}

static void write_events(const struct flame *flame, struct json *json)
{
	const struct flame_source *source = &flame->source;
	for (uint32_t id = 0; id < source->profile->events.count; id++) {
		const struct profile_event *event = &source->profile->events.items[id];
		json_in_object(json, NULL) {
			json_quoted(json, "name", event->name);
			json_quoted(json, "unit", flame_unit(flame, id));
			json_unsigned(json, "scale", source->scale);
			json_bool(json, "isEmpty",
				  id != source->event && (source->old || !event->total.samples));
			json_bool(json, "countsBlocks", event->counts_blocks);
			json_bool(json, "isEstimate", event->is_estimate);
			json_bool(json, "isWallClock", event->is_wall_clock && !source->old);
		}
	}
}

static void write_heap(const struct flame *flame, struct json *json)
{
	const struct heap_curve *curve = flame->source.heap;

	json_unsigned(json, "startNs", curve->start - flame->start_ns);
	json_unsigned(json, "stepNs", curve->step_ns);
	json_in_array(json, "bytes")
		for (size_t i = 0; i < curve->count; i++)
			json_unsigned(json, NULL, curve->steps[i].bytes);
}

static void write_threads(const struct flame *flame, struct json *json)
{
	if (flame->source.old || flame->source.is_folded)
		return;
	vec_for_each(thread, &flame->source.profile->threads) {
		json_in_object(json, NULL) {
			json_quoted(json, "name", thread->comm);
			json_signed(json, "pid", thread->pid);
			json_signed(json, "tid", thread->tid);
		}
	}
}

/** Each as the number of sites that it shares with the one before, that of its others, and those.
 */
static void write_stacks(const struct flame *flame, struct json *json)
{
	struct packed_column column = packed_column_open(json, "stacks");
	size_t length = 0;
	vec_for_each(stack, &flame->stacks) {
		packed_column_add(&column, stack->shared);
		packed_column_add(&column, stack->depth - stack->shared);
		for (uint32_t i = stack->shared; i < stack->depth; i++)
			packed_column_add(&column, stack->sites[i]);
		length += 2 + stack->depth - stack->shared;
	}
	packed_column_close(&column);
	json_unsigned(json, "stacksLength", length);
}

/** Write @value, an expression in `tally`, for each of them. */
#define WRITE_COLUMN(key, value)                                             \
	do {                                                                 \
		struct packed_column column = packed_column_open(json, key); \
		vec_for_each(tally, &flame->tallies)                         \
			packed_column_add(&column, value);                   \
		packed_column_close(&column);                                \
	} while (0)

static void write_tallies(const struct flame *flame, struct json *json)
{
	uint64_t tick_ns = flame->tick_ns ?: 1;
	const struct flame_tally *first = flame->tallies.items;
	json_unsigned(json, "count", flame->tallies.count);
	WRITE_COLUMN("ticksLater",
		     tally->time / tick_ns - (tally > first ? tally[-1].time / tick_ns : 0));
	WRITE_COLUMN("intoTick", tally->time % tick_ns);
	WRITE_COLUMN("isSpan", tally->is_span);
	WRITE_COLUMN("stack", tally->stack);
	WRITE_COLUMN("spot", tally->spot);
	WRITE_COLUMN("event", tally->event);
	WRITE_COLUMN("thread", tally->thread);
	WRITE_COLUMN("side", tally->side);
	WRITE_COLUMN("reason", tally->reason);
	WRITE_COLUMN("weight", tally->weight.period);
	WRITE_COLUMN("samples", tally->weight.samples);
	WRITE_COLUMN("rootOfSquares", (uint64_t)sqrt(tally->weight.squares));
}

static struct error *write_code(const struct flame *flame, struct json *json)
{
	json_bool(json, "hasText", flame->source.text.wanted);
	json_in_array(json, "files")
		vec_for_each(file, &flame->files.entries)
			json_quoted(json, NULL, file->bytes);
	json_in_array(json, "lines") {
		vec_for_each(line, &flame->lines) {
			json_in_array(json, NULL) {
				json_unsigned(json, NULL, line->function);
				json_unsigned(json, NULL, line->file);
				json_unsigned(json, NULL, line->number);
			}
		}
	}
	json_in_array(json, "spotSites")
		vec_for_each(spot, &flame->spots)
			json_unsigned(json, NULL, spot->site);
	json_in_array(json, "sources")
		TRY(flame_write_sources(flame, json));
	json_in_array(json, "listings")
		TRY(flame_write_listings(flame, json));
	return NULL;
}

static struct error *write_profile(const struct flame *flame, struct json *json)
{
	json_in_object(json, NULL) {
		json_quoted(json, "title", flame->source.title);
		json_quoted(json, "warning", flame->warning);
		json_unsigned(json, "firstEvent", flame->source.event);
		json_bool(json, "compared", flame->source.old);
		json_printf(json, "noiseSigmas", "%g", (double)NOISE_SIGMAS);
		json_unsigned(json, "tickCount", flame->tick_count);
		json_unsigned(json, "tickNs", flame->tick_ns);
		json_in_object(json, "colors")
			for (size_t i = 0; i < SWATCH_COUNT; i++)
				json_in_array(json, swatches[i].name)
					write_color(json, swatches[i].color);
		json_in_array(json, "reasons")
			write_reasons(json);
		json_in_array(json, "events")
			write_events(flame, json);
		json_in_array(json, "threads")
			write_threads(flame, json);
		if (flame->source.heap && flame->tick_count)
			json_in_object(json, "heap")
				write_heap(flame, json);
		write_functions(flame, json);
		TRY(write_modules(flame, json));
		write_stacks(flame, json);
		json_in_object(json, "tallies")
			write_tallies(flame, json);
		json_in_object(json, "code")
			TRY(write_code(flame, json));
	}
	return NULL;
}

/** With no "<" at all, a name is no markup even to a tool that does not know it is in a script. */
static struct error *write_inert_profile(const struct flame *flame, struct text *out)
{
	SCOPED(text) struct text json = {};
	TRY(write_profile(flame, &(struct json){ &json }));
	const char *rest = text_string(&json);
	for (const char *angle; (angle = strchr(rest, '<')); rest = angle + 1) {
		text_bytes(out, rest, angle - rest);
		text_add(out, "\\u003c");
	}
	text_add(out, rest);
	return text_flush(&json);
}

static void write_script(struct text *out)
{
#define ADD_SCRIPT(name) text_add(out, flame_##name##_js);
	FOR_EACH_SCRIPT(ADD_SCRIPT)
}

struct error *flame_write_html(const struct flame *flame, struct text *out)
{
	const char *rest = flame_template;
	for (const char *slot; (slot = strstr(rest, "{{")); rest = strstr(slot, "}}") + 2) {
		text_bytes(out, rest, slot - rest);
		if (starts_with(slot, "{{title}}"))
			text_xml(out, flame->source.title);
		else if (starts_with(slot, "{{style}}"))
			text_add(out, flame_style);
		else if (starts_with(slot, "{{script}}"))
			write_script(out);
		else
			TRY(write_inert_profile(flame, out));
	}
	text_add(out, rest);
	return NULL;
}
