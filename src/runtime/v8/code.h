// From V8's bytecode and machine code to the functions that they were compiled from.
#pragma once

#include "runtime/v8/heap.h"

struct v8_bytecode {
	struct witness witness;
	uint32_t length;
	const struct v8_function *function; // NULL until a frame has shown whose it is.
	struct cursor positions;	    // Empty unless V8 has had a need for them.
};

/** NULL if @array is not one. @closure is its frame's, and may have been moved since. */
const struct v8_bytecode *v8_bytecode_at(struct v8_heap *v8, uint64_t array, uint64_t closure);
/** The address (process/language.h) of its function, at an @offset as a frame keeps it, or at 0. */
uint64_t v8_bytecode_frame(const struct v8_heap *v8, const struct v8_bytecode *bytecode,
			   uint64_t offset);

/** A place in generated code. */
struct v8_site {
	struct v8_code *code;
	uint64_t bytecode; // Of baseline code, which has no functions of its own here; else 0.
	uint32_t offset;   // In that, as a frame keeps it; or 0.
	bool is_stub;	   // It is no function's code.
	bool has_record; // For certain. Near the start and the end of a function it may have none.
	uint32_t count;
	uint64_t functions[]; // Innermost first.
};

/** NULL if there is no code of JavaScript's at @pc, which lies in a mapping from @start. */
const struct v8_site *v8_site_at(struct v8_heap *v8, uint64_t pc, uint64_t start);
