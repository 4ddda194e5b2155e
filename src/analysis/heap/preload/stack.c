// How much of the stack can be copied without a fault. pthread_getattr_np() would allocate and
// lock.

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>

#include "analysis/heap/preload/preload.h"

#define SMALLEST_PAGE 4096
#define DEEPEST_STACK (64 << 20)

static PER_THREAD struct {
	uintptr_t bottom, top; // All between them has been found readable.
	uintptr_t hole;	       // What lies below this is another stack, such as a coroutine's.
} own;

/** The kernel reads the mask before it finds that there is no such thing to do with it. */
static bool is_readable(uintptr_t address)
{
	return syscall(SYS_rt_sigprocmask, -1, address, NULL, _NSIG / 8) && errno == EINVAL;
}

/** A new thread's descriptor is at the top of its stack, and these bytes at that of the first. */
static uintptr_t find_top(uintptr_t pointer)
{
	uintptr_t first = getauxval(AT_RANDOM), other = (uintptr_t)pthread_self();

	if (first - pointer < DEEPEST_STACK)
		return first;
	// In a forked child, any thread may have become the first.
	return other - pointer < DEEPEST_STACK ? other : 0;
}

size_t stack_above(uintptr_t pointer)
{
	if (pointer >= own.bottom && pointer < own.top)
		return own.top - pointer;

	uintptr_t top = find_top(pointer) / 16 * 16, page = pointer / SMALLEST_PAGE * SMALLEST_PAGE;
	if (!top || pointer < own.hole)
		return 0;
	for (uintptr_t at = page; at < (top == own.top ? own.bottom : top); at += SMALLEST_PAGE) {
		if (!is_readable(at)) {
			own.hole = at;
			return 0;
		}
	}
	own.top = 0; // For a signal's handler.
	atomic_signal_fence(memory_order_seq_cst);
	own.bottom = page;
	atomic_signal_fence(memory_order_seq_cst);
	own.top = top;
	return top - pointer;
}
