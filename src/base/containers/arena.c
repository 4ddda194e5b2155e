#include "base/containers/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_BLOCK_SIZE = 1024, LARGEST_BLOCK_SIZE = 1 << 20 };

struct arena_block {
	struct arena_block *older;
	uint64_t memory[];
};

static void *add_block(struct arena *arena, size_t size)
{
	struct arena_block *block = calloc(1, sizeof(*block) + size);
	if (!block)
		return NULL;
	block->older = arena->blocks;
	arena->blocks = block;
	return block->memory;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > PTRDIFF_MAX / 2)
		return NULL;
	size = align_up(size ?: 1, sizeof(uint64_t));
	if (unlikely(size > arena->left)) {
		size_t block_size = arena->next_block_size ?: FIRST_BLOCK_SIZE;
		arena->next_block_size = min(block_size * 2, (size_t)LARGEST_BLOCK_SIZE);
		// A large request gets its own block, so the rest of the current one stays in use.
		if (size > block_size / 4)
			return add_block(arena, size);
		char *memory = add_block(arena, block_size);
		if (!memory)
			return NULL;
		arena->next = memory;
		arena->left = block_size;
	}
	void *memory = arena->next;
	arena->next += size;
	arena->left -= size;
	return memory;
}

void *arena_array(struct arena *arena, size_t count, size_t item_size)
{
	size_t size;
	return __builtin_mul_overflow(count, item_size, &size) ? NULL : arena_alloc(arena, size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size + 1);
	return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *string)
{
	return arena_copy(arena, string, strlen(string));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;
	char *string;
	va_start(args, format);
	int length = vasprintf(&string, format, args);
	va_end(args);
	if (length < 0)
		return NULL;
	char *copy = arena_copy(arena, string, length);
	free(string);
	return copy;
}

void arena_deinit(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->older;
		free(block);
	}
	*arena = (struct arena){};
}
