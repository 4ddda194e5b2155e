// The functions of allocators, and the probes that see them called.
//
// All are plain probes, on an entry or on an instruction that returns, so that an operator new may
// throw. Each tracepoint has the same fields.
#pragma once

#include "analysis/heap/deed.h"
#include "probe/sites/target.h"
#include "tracefs/temporary.h"

enum allocator_shape {
	SHAPE_ALLOCATE,
	SHAPE_ALLOCATE_INTO, // Its first argument points to where the block's address goes.
	SHAPE_REALLOCATE,
	SHAPE_MMAP,
	SHAPE_MPROTECT,
	SHAPE_MREMAP,
	// These are done with at their entry.
	SHAPE_FREE,
	SHAPE_MUNMAP,
};

/** The first four are hit at an entry, take its stack, and say which argument is the size. */
enum heap_tracepoint {
	SIZED_BY_FIRST,
	SIZED_BY_SECOND,
	SIZED_BY_THIRD,
	SIZED_BY_PRODUCT, // Of the first two.
	AT_CALL_OR_RETURN,
	AT_RETURN_WITH_FRAME, // Takes a little of the stack, for SHAPE_ALLOCATE_INTO.
	HEAP_TRACEPOINTS,
};

extern const char *const heap_tracepoint_names[HEAP_TRACEPOINTS];

enum heap_field {
	HEAP_WHAT,
	HEAP_STACK_POINTER,
	HEAP_RESULT,
	HEAP_ARGUMENTS,
	HEAP_FIELDS = HEAP_ARGUMENTS + 4
};

extern const char *const heap_field_names[HEAP_FIELDS];

/** HEAP_WHAT is one of these, or else the number of the function that is entered. */
enum { WHAT_RETURNS = 1000, WHAT_LEAVES };

struct allocator_function {
	const char *name;
	enum allocator_shape shape;
	enum heap_tracepoint size;
};

/** NULL for a number that is none's. */
const struct allocator_function *allocator_function(uint64_t number);

/** Whether a function of this @name is some allocator's malloc(). */
bool is_malloc(const char *name);

bool has_malloc(const struct probe_target *target);

/** Probe the functions that @target has. Sets a bit of *@used for each tracepoint that gets one. */
MUST_CHECK struct error *allocator_probes_add(struct probe_target *target,
					      struct temporary_events *temporary, unsigned *used);
