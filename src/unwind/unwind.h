// Gives a sample its final call chain. One thread at a time may use an unwinder.
#pragma once

#include "arch/arch.h"
#include "base/notice.h"
#include "perfdata/header.h"
#include "perfdata/sample.h"
#include "process/chain.h"
#include "process/space.h"

/** So that a sample with its chain still fits in a record. */
#define CHAIN_MAX_LENGTH 7680

/** The attr.sample_max_stack of an event whose chains were unwound before they were stored. */
#define UNWOUND_MAX_STACK UINT16_MAX

/**
 * Whether a recording's stacks come from unwinding, now or earlier. That is when views show inlined
 * functions unasked: as in perf, chains that the kernel or the CPU made are shown as they are.
 */
bool stacks_are_unwound(const struct header *header);

struct frame_reader;
struct runtime;
struct unwinder;

/** Borrows the NULL-terminated @runtimes. */
MUST_CHECK struct error *unwinder_create(const struct arch *arch,
					 const struct runtime *const *runtimes,
					 struct unwinder **ret);
/** Accepts NULL. */
void unwinder_destroy(struct unwinder *unwinder);
/** So that each rule is worked out once. The two may be on different threads, and must forget
 * nothing.
 */
void unwinder_borrow_rules(struct unwinder *unwinder, struct unwinder *lender);

/** Whether the samples' processes are running here, now, so that their memory may be read. */
void unwinder_set_live(struct unwinder *unwinder, bool is_live);

enum stack_end {
	STACK_ABSENT,	   // The sample has no user stack.
	STACK_AS_RECORDED, // By the kernel or the CPU, and not known to be cut.
	STACK_COMPLETE,	   // Unwound to the thread's entry.
	STACK_CUT,	   // It could not be followed, or met the limit that it was recorded with.
	STACK_BEYOND_COPY, // It is deeper than the kernel copied.
};

/** *@chain borrows from @sample and from @unwinder, until the next call. */
enum stack_end unwind_sample(struct unwinder *unwinder, const struct sample *sample,
			     const struct space *space, struct chain *chain);
/** For the stacks that are unwound from now on. @reader is borrowed, and may be NULL. */
void unwinder_use_reader(struct unwinder *unwinder, struct frame_reader *reader);

/** Drop what was worked out for @binary, which no space has any more. */
void unwinder_forget(struct unwinder *unwinder, const struct binary *binary);
/** The stack pointer of each user frame of the last chain, at its index; 0 beyond the copy. */
const uint64_t *unwinder_stack_pointers(const struct unwinder *unwinder);
/** For -v: how the rules were found. */
void unwinder_explain(const struct unwinder *unwinder, struct notices *notices);
