// What the format_*.c files share. libtraceevent parses a format; its tree is then compiled, once,
// into the forms below. The library's own printer is slow, and trusts the data's offsets.
#pragma once

#include "tracefs/format.h"

struct tep_event;
struct tep_print_arg;

struct trace_formats {
	struct tep_handle *parser;
	struct map by_id;	   // To struct compiled_format.
	struct map kernel_strings; // By address, for %s of a pointer.
	struct arena arena;
	bool swapped;
	uint8_t long_size;
	uint32_t page_size;
	trace_symbol_fn *resolve;
	void *resolve_context;
};

struct compiled_format {
	struct trace_format format;
	struct trace_formats *owner;
	const struct print_step *steps; // NULL if the "print fmt" is beyond us.
};

struct expression;

/** NULL if @arg cannot be evaluated, or memory runs out. */
const struct expression *expression_compile(const struct compiled_format *format,
					    const struct tep_print_arg *arg);
uint64_t expression_number(const struct expression *node, struct trace_data data);
/** Most expressions are no more than this: a word of 4 or 8 bytes at a fixed place. */
struct direct_load {
	uint32_t offset, size; // The size is 0 for any other expression.
	uint64_t mask;
};
struct direct_load expression_as_load(const struct expression *node);
/** Append what %s makes of it. */
void expression_print(struct text *out, const struct expression *node,
		      const struct trace_formats *formats, struct trace_data data);
/** The bytes of the field that it names; empty for any other expression. */
struct trace_data expression_bytes(const struct expression *node, struct trace_data data);

/** Sets format->steps if it can. */
MUST_CHECK struct error *print_steps_compile(struct compiled_format *format,
					     const struct tep_event *event);

/** All the bytes of a field, even past the end of a string. */
struct trace_data trace_field_extent(const struct trace_field *field, struct trace_data data);
/** Append @data up to its first NUL, if it has one, escaped. */
void print_untrusted(struct text *out, struct trace_data data);

MUST_CHECK struct error *tracing_data_read(struct trace_formats *formats, struct cursor *in);
