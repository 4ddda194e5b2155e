// Many small allocations that never move and are freed together. A zeroed arena is empty.
#pragma once

#include "base/compiler.h"
#include "base/scope.h"

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left, next_block_size;
};

/** All of these return NULL when memory runs out. Memory is zeroed and aligned to 8 bytes. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((malloc));
void *arena_array(struct arena *arena, size_t count, size_t item_size) __attribute__((malloc));
/** The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strdup(struct arena *arena, const char *string);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
#define arena_new(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/** Leaves the arena empty and usable. */
void arena_deinit(struct arena *arena);
DEFINE_SCOPED_VALUE(arena);
