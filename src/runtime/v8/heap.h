// What is known of one running V8, and shared by the files of this folder.
//
// Its pointers to objects have their lowest bit set, and a small integer is the upper half of a
// word.
#pragma once

#include "base/cursor.h"
#include "runtime/witness.h"

/** In an interpreter's settings, whose version is V8's major one. */
enum v8_setting {
	V8_TYPE_BYTECODE,
	V8_TYPE_CODE,
	V8_TYPE_INSTRUCTIONS,
	V8_TYPE_SCOPE,
	V8_TYPE_SCRIPT,
	V8_TYPE_SHARED,
	V8_FUNCTION_SHARED,
	V8_BYTECODE_HEAD,
	V8_SCOPE_FIRST_NAME,
	V8_SIZES,   // Of the bytecodes, for each of three widths: its distance from the root.
	V8_OPCODES, // 0 without that table.
	V8_SETTINGS
};

#define V8_AT(setting) (v8->process->settings.at[V8_##setting])
#define V8_MAJOR (v8->process->settings.version)
#define V8_ARRAY_HEAD 16
#define V8_SHARED_DATA 8 // Where a function's shared part has its bytecode.

enum v8_finding {
	V8_TYPES = OWN_FINDINGS, // Of maps, which give objects theirs: those that never move.
	V8_SCRIPTS,
	V8_FUNCTIONS,
	V8_BYTECODES,
	V8_CODES,
	V8_SITES,
	V8_OWNERS, // Of bytecode arrays, by the last census.
};

struct v8_heap {
	struct interpreter *process;
	struct runtime_findings *found; // The process's.
	uint64_t instructions_map;
	uint64_t roots;			  // Of the isolate that the sample at hand is in, or 0.
	uint64_t scripts_root;		  // From there.
	uint64_t counted_at, rests_until; // The census, on CLOCK_MONOTONIC.
};

/** 0 on failure. */
static inline uint64_t v8_member(const struct v8_heap *v8, uint64_t object, uint64_t offset)
{
	return object & 1 ? interpreter_number(v8->process, (object & ~UINT64_C(3)) + offset, 8) :
			    0;
}

static inline uint64_t v8_element(const struct v8_heap *v8, uint64_t array, uint64_t index)
{
	return v8_member(v8, array, V8_ARRAY_HEAD + index * sizeof(uint64_t));
}

static inline uint32_t v8_integer(uint64_t word)
{
	return word >> 32;
}

/** Where code keeps its data; its positions come next. */
static inline uint64_t v8_code_data_offset(const struct v8_heap *v8)
{
	return V8_MAJOR >= 12 ? 8 : 16;
}

#define V8_NO_TYPE UINT32_MAX
uint32_t v8_type(struct v8_heap *v8, uint64_t object);
/** A copy of the bytes after an array's @head. It is empty if @object is no such array. */
struct cursor v8_bytes(struct v8_heap *v8, uint64_t object, size_t head);

struct v8_function {
	struct witness witness;
	uint32_t number;
	const struct v8_script *script; // May be NULL.
};

/** NULL if @shared is no function's shared part. */
const struct v8_function *v8_function_at(struct v8_heap *v8, uint64_t shared);
/** The address (process/language.h) of @function, which may be NULL, at a source position. */
uint64_t v8_function_frame(const struct v8_heap *v8, const struct v8_function *function,
			   uint64_t position);
