// The arguments of a "print fmt". They are evaluated as perf does it, so that the text is the
// same: on 64 bits without sign, with a cast only cutting bits off and an unknown name worth 0.
#pragma once

#include "tracefs/format/private.h"

enum operation {
	CONSTANT,
	FIELD,
	ELEMENT,
	LENGTH,
	CHOICE,
	FLAGS,
	SYMBOL,
	HEX,
	HEX_STRING,
	NUMBERS,
	BITMASK,
	NOT,
	COMPLEMENT,
	ADD,
	SUBTRACT,
	MULTIPLY,
	DIVIDE,
	REMAINDER,
	AND,
	OR,
	XOR,
	BOTH,
	EITHER,
	LEFT_SHIFT,
	RIGHT_SHIFT,
	LESS,
	AT_MOST,
	GREATER,
	AT_LEAST,
	EQUAL,
	UNEQUAL,
};

#define UNKNOWN_VALUE UINT64_MAX // Of a flag or a symbol.

struct expression {
	enum operation operation;
	uint64_t mask; // Of the bits that its field's size and its casts leave.
	uint64_t value;
	const char *text; // Of a constant, or between flags.
	bool is_name;	  // A constant that the kernel left as a name, which is its text.
	unsigned height;
	const struct trace_field *field;
	const struct named_value *names;
	const struct expression *operands[3];
};

static inline uint64_t mask_of_size(uint64_t size)
{
	return size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
}

/** Reads the C of a "print fmt". The first failure sticks, and ends the text. */
struct format_parser {
	const char *at;
	const struct trace_format *format;
	struct arena *arena;
	unsigned depth;
	bool failed;
};

/** Append the contents of adjacent string literals, with their escapes as they are. */
void format_parse_string(struct format_parser *parser, struct text *contents);
/** A comma and the expression behind it. NULL on failure. */
const struct expression *format_parse_argument(struct format_parser *parser);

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
