// A profile as a flame graph has it: stacks of names, root first, in the order of those names.
#pragma once

#include "base/text.h"
#include "process/language_numbers.h"
#include "profile/profile.h"
#include "source/wait.h"

// The page has these numbers too, in profile.js.
enum flame_kind {
	FLAME_USER,
	FLAME_KERNEL,
	FLAME_INLINED,
	FLAME_JIT,
	FLAME_LANGUAGES, // One for each, in their order.
	FLAME_TRUNCATED = FLAME_LANGUAGES + LANGUAGE_LIMIT - 1,
	FLAME_COMMAND, // The thread's name, under all of its stacks.
};

#define FLAME_LANGUAGE(language) (FLAME_LANGUAGES + (language)-1)

struct header;
struct heap_curve;

enum flame_side { FLAME_ON_CPU, FLAME_OFF_CPU, FLAME_OLD };

struct flame_function {
	const char *name, *module;
	enum flame_kind kind;
	uint32_t first_line; // In a managed language, where a file has many an "(anonymous)"; else
			     // 0.
};

/** A line of a hot function. */
struct flame_line {
	uint32_t function, file, number;
	uint32_t first;	       // The line at which the function starts in that file; 0 if unknown.
	struct binary *binary; // That it was compiled into.
};

/**
 * A site is a function, or a line of one: the lines are numbered on from the functions. The leaf
 * is always a function, since its line is in the tally's spot.
 */
struct flame_stack {
	const uint32_t *sites;
	uint32_t depth;
	uint32_t shared; // How many of them the stack before starts with too.
};

/** Where in its leaf a sample fell. Spot 0 says nothing. */
struct flame_spot {
	uint32_t site;
	uint32_t frame, holder; // The instruction in the profile, or PROFILE_NONE; its function.
};

struct flame_tally {
	uint64_t time; // Since the flame's start. That of a tick, unless it is a span.
	uint32_t stack, spot, event, thread;
	uint8_t side;	// enum flame_side
	uint8_t reason; // enum wait_reason, in a wall-clock event.
	bool is_span; // A wait or a call that lasts from .time, for its weight, into a later tick.
	struct weight weight;
};

/** Whether the page gets the text of source lines and instructions, and where that is found. */
struct flame_text_options {
	bool wanted;
	const char *prefix; // As in struct sources.
	unsigned prefix_strip;
	const struct header *header; // May be NULL.
	int64_t recorded_at; // Seconds since 1970, or 0. A script that is newer is in doubt.
};

/** All is borrowed for the life of the flame. The profiles are named. */
struct flame_source {
	const struct profile *profile;
	const struct profile *old;     // To colour by change; may be NULL.
	uint32_t event, old_event;     // The one that is shown first, or alone.
	const struct heap_curve *heap; // Of a heap profile, to draw as its overview; may be NULL.
	const char *title;
	bool is_folded;	  // There are no threads or modules, and names may end in marks.
	bool is_detailed; // Keep times, lines and spots, which only the page shows.
	const char *unit; // In place of the event's; may be NULL.
	uint64_t scale;	  // The weights are this many times the true ones.
	struct flame_text_options text;
};

/** A zeroed one is empty. */
struct flame {
	struct flame_source source;
	VEC(struct flame_function) functions;
	VEC(struct flame_line) lines;
	VEC(struct flame_stack) stacks;
	VEC(struct flame_spot) spots;
	VEC(struct flame_tally) tallies; // By time, and then by stack.
	struct interner files;

	uint64_t start_ns, tick_ns; // In the recording's clock.
	uint64_t tick_count;	    // 0 without a timeline.
	char warning[160];	    // What the picture lacks, or "".

	struct interner stack_store;
	struct arena arena;
};

MUST_CHECK struct error *flame_init(struct flame *flame, const struct flame_source *source);
void flame_deinit(struct flame *flame);
DEFINE_SCOPED_VALUE(flame);

/** A time quantum for a recording of @duration_ns and @size bytes; either is 0 if unknown. */
uint64_t flame_time_quantum(uint64_t duration_ns, uint64_t size);
/** "samples", "nanoseconds"... */
const char *flame_unit(const struct flame *flame, uint32_t event);

/** One page that needs nothing else. */
MUST_CHECK struct error *flame_write_html(const struct flame *flame, struct text *out);
/** A picture without scripts, of a flame that is not detailed. */
MUST_CHECK struct error *flame_write_svg(const struct flame *flame, struct text *out);
