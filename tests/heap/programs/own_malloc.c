// An allocator to link into a program. It never uses a block again.
#include <errno.h>
#include <stdint.h>
#include <string.h>

static char arena[128 << 20], *next = arena;

void *memalign(size_t alignment, size_t size)
{
	char *block = (char *)(((uintptr_t)next + 16 + alignment - 1) & -alignment);

	if (size > (size_t)(arena + sizeof(arena) - block)) {
		errno = ENOMEM;
		return NULL;
	}
	((size_t *)block)[-1] = size;
	next = block + size;
	return block;
}

void *malloc(size_t size)
{
	return memalign(16, size);
}

void *calloc(size_t count, size_t size)
{
	return memalign(16, count * size);
}

void *realloc(void *old, size_t size)
{
	void *block = malloc(size);
	size_t had = old ? ((size_t *)old)[-1] : 0;

	return block && old ? memcpy(block, old, had < size ? had : size) : block;
}

void free(void *block)
{
}
