// mmap() and its kin. sonde keeps track of which addresses are anonymous, so every change is told.

#include <stdarg.h>
#include <sys/mman.h>

#include "analysis/heap/preload/preload.h"

// With 64-bit offsets, the header makes mmap another name for mmap64.
EXPORTED void *wrapped_mmap(void *at, size_t size, int protection, int flags, int fd,
			    off_t offset) __asm__("mmap");
EXPORTED void *wrapped_mmap64(void *at, size_t size, int protection, int flags, int fd,
			      off_t offset) __asm__("mmap64") __attribute__((alias("mmap")));

static bool is_told(struct call_origin origin)
{
	return is_observed() && !is_within_allocator(origin.caller);
}

static void note_range(enum heap_act act, const void *at, size_t size, uint64_t time)
{
	post((struct heap_deed){ (uintptr_t)at, size, act }, time);
}

static void note_growth(enum heap_act act, const void *at, size_t size, struct call_origin origin)
{
	uint32_t weight = passes_unseen(origin.site, size) ? 0 : pace_sample(origin.site, size);

	post((struct heap_deed){ (uintptr_t)at, size, act, weight }, 0);
}

void *wrapped_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *mapped = next.mmap(at, size, protection, flags, fd, offset);

	if (mapped == MAP_FAILED || !is_told(ORIGIN()))
		return mapped;
	if (flags & MAP_ANONYMOUS && protection == PROT_NONE)
		note_range(HEAP_RESERVE, mapped, size, 0);
	else if (flags & MAP_ANONYMOUS)
		note_growth(HEAP_MAP, mapped, size, ORIGIN());
	else if (flags & MAP_FIXED)
		note_range(HEAP_UNMAP, mapped, size, 0);
	return mapped;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
EXPORTED int munmap(void *at, size_t size)
{
	if (!is_told(ORIGIN()))
		return next.munmap(at, size);

	uint64_t time = post_now(); // Afterwards, another thread may be given the addresses.
	int result = next.munmap(at, size);
	if (!result)
		note_range(HEAP_UNMAP, at, size, time);
	return result;
}

EXPORTED int mprotect(void *at, size_t size, int protection)
{
	int result = next.mprotect(at, size, protection);

	if (result || !is_told(ORIGIN()))
		return result;
	if (protection == PROT_NONE)
		note_range(HEAP_FORBID, at, size, 0);
	else
		note_growth(HEAP_PROTECT, at, size, ORIGIN());
	return 0;
}

EXPORTED void *mremap(void *at, size_t old_size, size_t size, int flags, ...)
{
	va_list more;

	va_start(more, flags);
	void *to = va_arg(more, void *); // The kernel looks at it only if the flags say so.
	va_end(more);
	if (!next.mremap)
		return (void *)syscall(SYS_mremap, at, old_size, size, flags, to);
	if (!is_told(ORIGIN()))
		return next.mremap(at, old_size, size, flags, to);

	uint64_t time = post_now();
	void *moved = next.mremap(at, old_size, size, flags, to);
	if (moved != MAP_FAILED) {
		note_range(HEAP_REMAP_FROM, at, old_size, time);
		note_growth(HEAP_REMAP_INTO, moved, size, ORIGIN());
	}
	return moved;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
