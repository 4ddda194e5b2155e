// libsonde-heap.so, which `record --heap` preloads. It is no part of sonde's own program.
//
// It runs within somebody else's malloc(), so nothing in it allocates, takes a lock, changes errno
// or waits for ever. It uses only what glibc 2.28 and musl both have, since any child may load it.
// An allocation that is not sampled costs a subtraction, and a free a load, before a jump to the
// real function.
#pragma once

#include <spawn.h>
#include <stddef.h>
#include <sys/types.h>

#include "analysis/heap/mailbox.h"
#include "base/compiler.h"

#define EXPORTED __attribute__((visibility("default")))
#define OUT_OF_LINE __attribute__((noinline))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

#pragma GCC visibility push(hidden)

// next.c: what the program would have called without the library.

extern struct next_functions {
	void *(*malloc)(size_t size);
	void (*free)(void *block);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*reallocarray)(void *block, size_t count, size_t size);
	char *(*strdup)(const char *string);
	char *(*strndup)(const char *string, size_t limit);
	void *(*mmap)(void *at, size_t size, int protection, int flags, int fd, off_t offset);
	int (*munmap)(void *at, size_t size);
	int (*mprotect)(void *at, size_t size, int protection);
	void *(*mremap)(void *at, size_t old_size, size_t size, int flags, ...);
	int (*execve)(const char *program, char *const *arguments, char *const *environment);
	int (*execvpe)(const char *program, char *const *arguments, char *const *environment);
	typeof(posix_spawn) *posix_spawn, *posix_spawnp;
} next;

extern const char *library_path; // As LD_PRELOAD has it.

/** Fill in .next, and open the mailbox. False for a call that comes from doing so. */
bool library_start(void);
/** The true time, even if the program has a library that fakes it. */
uint64_t true_time(clockid_t clock);
/** Have that be quick. It calls the loader, so not from within malloc(). */
void true_time_start(void);
/** dlsym() that leaves no error behind for the program to find. */
void *look_up(void *handle, const char *name);
/** Whether calls of the function @name reach this library first. */
bool comes_first(const char *name);
/** Whether @code is in the allocator's library or in this one, whose calls count only once. */
bool is_within_allocator(const void *code);

// pace.c: which allocations are sampled.

#define SITES 256

/** Where a call came from. Calls of one function from different depths have different sites. */
struct call_origin {
	const void *caller;
	unsigned site;
};

/** Also in a function that is always inlined. */
#define ORIGIN()                                                                                   \
	((struct call_origin){                                                                     \
		__builtin_return_address(0),                                                       \
		((uintptr_t)__builtin_return_address(0) + (uintptr_t)__builtin_dwarf_cfa() / 16) % \
			SITES })

extern PER_THREAD uint32_t bytes_to_go[SITES]; // Until pace.c must see each site. At first 0.

/** Count @size bytes, unless they may reach a sample. */
static inline bool passes_unseen(unsigned site, size_t size)
{
	if (unlikely(size >= bytes_to_go[site]))
		return false;
	bytes_to_go[site] -= size;
	return true;
}

/** For @size bytes that did not pass: their weight in a struct heap_deed. */
uint32_t pace_sample(unsigned site, size_t size);
// What a sample costs the program and sonde together. They are not measured, so that a busy machine
// gives as good a profile as an idle one.
#define SAMPLE_COST_NS 2000
#define STACK_BYTES_PER_NS 8
#define WAITING_COST_NS 130000

/** What the last sample cost. */
void pace_charge(uint32_t cost_ns);
/** In a forked child, which is not to draw the same distances as its siblings. */
void pace_reseed(void);

// tracked.c: the blocks that were sampled, and whose frees are therefore told.

#define SUSPECTS (1 << 16)

extern _Atomic uint8_t suspects[SUSPECTS]; // How many tracked blocks share each slot.

/** Neighbours share a cache line. */
static inline _Atomic uint8_t *suspects_like(const void *block)
{
	return &suspects[((uintptr_t)block >> 4 ^ (uintptr_t)block >> 22) % SUSPECTS];
}

static inline bool may_be_tracked(const void *block)
{
	return unlikely(atomic_load_explicit(suspects_like(block), memory_order_relaxed));
}

void track(const void *block);
/** Whether it was tracked. */
bool untrack(const void *block);
/** From now on every block counts as tracked. */
void track_all(void);

// post.c: telling sonde.

extern struct mailbox *mailbox;	  // NULL if there is none.
extern char mailbox_variable[64]; // As it was in the environment, with its name.

void post_open(void);
/** Tell of this program, once its libraries can be asked about. */
void post_arrival(uint64_t traits);
uint64_t post_now(void);
/** Send @deed, which happened at @time or with 0 now. A sampled one gets the caller's stack. */
void post(struct heap_deed deed, uint64_t time);

static inline bool is_observed(void)
{
	return mailbox && !atomic_load_explicit(&mailbox->is_closed, memory_order_relaxed);
}

// stack.c

/** How many bytes above @pointer are known to be the thread's stack; 0 on any other stack. */
size_t stack_above(uintptr_t pointer);

// blocks.c: malloc() and its kin.

/** For a @block, perhaps NULL, whose @size did not pass unseen. Returns @block. */
void *note_block(void *block, size_t size, struct call_origin origin);
/** Before a block that may be tracked is freed. */
void note_free(const void *block);

// operators.c: C++'s new and delete.

void operators_start(void);

#pragma GCC visibility pop
