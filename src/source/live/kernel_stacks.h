// Has the kernel walk the default stacks, where it may: see unwind/kernel/abi.h. The events are
// opened to copy stacks all the same, so whatever is not walked is unwound as without it.
#pragma once

#include "base/text.h"
#include "capture/bpf/hooks.h"
#include "source/live/instrument.h"
#include "unwind/kernel/reports.h"

struct bpf_object;

struct kernel_stacks {
	struct instrument instrument;
	struct hooks hooks;
	bool has_hooks; // On every event whose stacks are unwound, but for tracepoints.
	struct tutor *tutor;
	struct error *lack; // Why there is none.
	bool is_walking;    // Or is expected to, until it .was_awaited.
	bool was_awaited, is_shared;
	struct reports reports;
};

struct instrument *kernel_stacks_init(struct kernel_stacks *stacks);
/** Accepts one that is zeroed. No record may be on its way to the instrument. */
void kernel_stacks_deinit(struct kernel_stacks *stacks);

/**
 * From an instrument's .add_events: let the program in @object, which includes walk.bpf.h and is
 * not loaded yet, walk stacks too. False if it cannot.
 */
bool kernel_stacks_share(struct live *live, struct bpf_object *object);

/** Dispatch the sample that a @record of the carrier stands in for. */
MUST_CHECK struct error *kernel_stacks_deliver(struct live *live, const struct record *record);

/** Wait until the walker is in use, or has been refused. */
void kernel_stacks_await(struct live *live);
/** Which way is in use, and why. */
void kernel_stacks_describe(const struct kernel_stacks *stacks, struct text *text);
/** For -v, at the end. */
void kernel_stacks_explain(const struct live *live);
