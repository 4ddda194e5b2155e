// Names the frames of a placed stack, one by one, inlined functions included.
#pragma once

#include "analysis/stack.h"
#include "binary/binary.h"

struct named_frame {
	const char *function; // NULL if unknown.
	const char *path;     // Of its binary; NULL if it has none.
	uint64_t address;
	uint64_t distance; // From the start of the function, unless that is inlined.
	bool is_inlined, is_kernel;
};

/**
 *	struct stack_walk walk = { .stack = stack };
 *	for (struct named_frame frame; stack_walk_next(&walk, &frame);)
 */
struct stack_walk {
	const struct placed_stack *stack;
	bool omits_inlines;
	size_t next;
	bool has_inlines; // Those of frame .next have been looked up.
	size_t inline_count, next_inline;
	struct source_frame inlines[SOURCE_FRAMES_MAX];
};

/** Leaf first. False at the end. */
bool stack_walk_next(struct stack_walk *walk, struct named_frame *named);

/** The name of the function at @offset of @binary, and how far into it that is; or NULL. */
const char *function_at(struct binary *binary, uint64_t offset, uint64_t *distance);
