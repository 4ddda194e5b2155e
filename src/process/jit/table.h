// The functions that one process generated, and where each of them lay from when.
// A zeroed table is empty. It has no lock of its own.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/containers/vec.h"

#define JIT_MAX_FUNCTION_SIZE (UINT32_C(1) << 28)
/** Each function has offsets of its own from here on. Below it, an offset is an unnamed address. */
#define JIT_FIRST_OFFSET (UINT64_C(1) << 62)

struct jit_line {
	uint32_t offset; // In the function. Ascending.
	uint32_t line;
	const char *file;
};

/** What only a jitdump has. */
struct jit_details {
	bool is_embedded; // From a recording, which keeps only code and lines.
	uint64_t index;	  // The runtime's number for the function.
	const uint8_t *code;
	const struct jit_line *lines;
	uint32_t line_count;
	// An .eh_frame that lies at the next multiple of 8 after the code, then its .eh_frame_hdr.
	uint32_t eh_frame_size, eh_frame_header_size;
	const uint8_t *eh_frame;
};

struct jit_function {
	const char *name;
	uint64_t offset;
	uint32_t size;
	const struct jit_details *details; // May be NULL.
	uint64_t first_address;
};

struct jit_placement {
	uint64_t start;
	uint64_t time; // On the recording's clock; 0 if unknown.
	const struct jit_function *function;
	uint64_t reach;	   // The highest end of this placement and those before it.
	uint32_t sequence; // 0, 1, 2... as they were added.
};

struct jit_moment {
	uint64_t time;
};

struct jit_table {
	VEC(const struct jit_function *) functions;
	VEC(struct jit_placement) placements; // By start, up to .sorted.
	size_t sorted;
	VEC(struct jit_moment) times; // Of the sorted placements that have one, ascending.
	struct map ambiguities;	      // The functions made up for addresses with several names.
	struct arena arena;
};

void jit_table_deinit(struct jit_table *table);
DEFINE_SCOPED_VALUE(jit_table);

/** @start is its first address. Copies @name; @details is borrowed. NULL when memory runs out. */
const struct jit_function *jit_table_add(struct jit_table *table, const char *name, uint64_t start,
					 uint32_t size, const struct jit_details *details);
/** @function may be NULL, for a failed jit_table_add(). It is found after jit_table_sort(). */
MUST_CHECK struct error *jit_table_place(struct jit_table *table,
					 const struct jit_function *function, uint64_t start,
					 uint64_t time);
MUST_CHECK struct error *jit_table_sort(struct jit_table *table);

/** Whether @size bytes at @start could be a function. */
static inline bool jit_range_is_sound(uint64_t start, uint64_t size)
{
	return size <= JIT_MAX_FUNCTION_SIZE && start < JIT_FIRST_OFFSET - size;
}

/** The placement before @previous (NULL for the first) of those that overlap [@start, @end). */
struct jit_placement *jit_table_overlapping(const struct jit_table *table, uint64_t start,
					    uint64_t end, struct jit_placement *previous);
#define for_each_overlapping(placement, table, start, end) \
	for (struct jit_placement *placement = NULL;       \
	     (placement = jit_table_overlapping(table, start, end, placement));)

/** The offset of what ran at @address at @time; @address itself if nothing is known yet. */
uint64_t jit_table_offset(struct jit_table *table, uint64_t address, uint64_t time);
/** For an address that was looked up before its name was known, and whose time is lost. */
uint64_t jit_table_late_offset(struct jit_table *table, uint64_t address);
/** The function that has @offset, or NULL. */
const struct jit_function *jit_table_function(const struct jit_table *table, uint64_t offset);
/** How many placements had been made by @time. */
size_t jit_table_placed_by(const struct jit_table *table, uint64_t time);
