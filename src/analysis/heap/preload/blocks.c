// malloc() and its kin.

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/heap/preload/preload.h"

static bool is_starting; // What is allocated meanwhile is the library's own doing.

void *note_block(void *block, size_t size, struct call_origin origin)
{
	// Bytes that do not count must pass too, or their sample would fall to the next block.
	uint32_t weight = !block || is_starting ? 0 : pace_sample(origin.site, size);

	if (weight && !is_within_allocator(origin.caller)) {
		track(block);
		post((struct heap_deed){ (uintptr_t)block, size, HEAP_ALLOCATE, weight }, 0);
	}
	return block;
}

// Once it is freed, another thread may be given its address.
void note_free(const void *block)
{
	if (untrack(block))
		post((struct heap_deed){ (uintptr_t)block, .act = HEAP_FREE }, 0);
}

#define LIST(...) __VA_ARGS__

/** The slow half is a function of its own, so that the quick half needs no frame. */
#define WRAP(name, parameters, arguments, bytes)                                                \
	static OUT_OF_LINE void *noted_##name(LIST parameters, struct call_origin origin)       \
	{                                                                                       \
		return library_start() ? note_block(next.name arguments, bytes, origin) : NULL; \
	}                                                                                       \
	EXPORTED void *name parameters                                                          \
	{                                                                                       \
		if (passes_unseen(ORIGIN().site, bytes))                                        \
			return next.name arguments;                                             \
		return noted_##name(LIST arguments, ORIGIN());                                  \
	}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
WRAP(malloc, (size_t size), (size), size)
WRAP(calloc, (size_t count, size_t size), (count, size), (count * size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
WRAP(memalign, (size_t alignment, size_t size), (alignment, size), size)
WRAP(valloc, (size_t size), (size), size)

static OUT_OF_LINE void noted_free(void *block)
{
	note_free(block);
	next.free(block);
}

EXPORTED void free(void *block)
{
	if (may_be_tracked(block))
		noted_free(block);
	else
		next.free(block);
}

EXPORTED void *pvalloc(size_t size)
{
	void *(*real)(size_t) = library_start() ? look_up(RTLD_NEXT, "pvalloc") : NULL;
	void *block = real ? real(size) : NULL;

	return passes_unseen(ORIGIN().site, size) ? block : note_block(block, size, ORIGIN());
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
	if (passes_unseen(ORIGIN().site, size))
		return next.posix_memalign(block, alignment, size);

	int errnum = library_start() ? next.posix_memalign(block, alignment, size) : ENOMEM;
	if (!errnum)
		note_block(*block, size, ORIGIN());
	return errnum;
}

/** It counts as a free and an allocation, whether or not the block moves. */
static OUT_OF_LINE void *noted_realloc(void *old, size_t size, struct call_origin origin)
{
	if (!library_start())
		return NULL;

	bool was_tracked = may_be_tracked(old) && untrack(old);
	uint64_t time = was_tracked ? post_now() : 0;
	void *block = next.realloc(old, size);

	if (was_tracked && !block && size)
		track(old);
	else if (was_tracked)
		post((struct heap_deed){ (uintptr_t)old, .act = HEAP_FREE }, time);
	return passes_unseen(origin.site, size) ? block : note_block(block, size, origin);
}

EXPORTED void *realloc(void *old, size_t size)
{
	if (!may_be_tracked(old) && passes_unseen(ORIGIN().site, size))
		return next.realloc(old, size);
	return noted_realloc(old, size, ORIGIN());
}

// An allocator may have its own of these three, which would pass the others by. They may be called
// before the constructor, and must match the program's free().

static bool has_own_malloc(void)
{
	static enum { UNKNOWN, NO, YES } answer;

	if (unlikely(!answer) && library_start())
		answer = comes_first("malloc") ? NO : YES;
	return answer == YES;
}

EXPORTED void *reallocarray(void *old, size_t count, size_t size)
{
	if (has_own_malloc())
		return next.reallocarray(old, count, size);
	if (__builtin_mul_overflow(count, size, &size)) {
		errno = ENOMEM;
		return NULL;
	}
	return noted_realloc(old, size, ORIGIN());
}

static char *duplicate(const char *string, size_t length, struct call_origin origin)
{
	char *copy = passes_unseen(origin.site, length + 1) ? next.malloc(length + 1) :
							      noted_malloc(length + 1, origin);

	if (!copy)
		return NULL;
	copy[length] = '\0';
	return memcpy(copy, string, length);
}

EXPORTED char *strdup(const char *string)
{
	return has_own_malloc() ? next.strdup(string) : duplicate(string, strlen(string), ORIGIN());
}

EXPORTED char *strndup(const char *string, size_t limit)
{
	return has_own_malloc() ? next.strndup(string, limit) :
				  duplicate(string, strnlen(string, limit), ORIGIN());
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static __attribute__((constructor)) void arrive(void)
{
	int errnum = errno;

	library_start();
	is_starting = true;
	true_time_start();
	operators_start();
	post_arrival((has_own_malloc() ? HEAP_HAS_OWN_MALLOC : 0) |
		     (look_up(RTLD_DEFAULT, "_cgo_topofstack") ? HEAP_HAS_GO : 0));
	is_starting = false;
	errno = errnum;
}
