// Has the kernel walk interpreters' frames, at each sample of the events with copied stacks.
//
// The walkers take a while to load and most runs never need them. So they go into their slot of the
// hooks when the first interpreter is seen.
#pragma once

#include "base/containers/vec.h"
#include "capture/bpf/hooks.h"
#include "runtime/peek/peek.h"

struct kernel_peeks;

struct peek_sink {
	void (*take)(void *context, const struct peek_result *result);
	void *context;
};

/** For these @events, whose counters and @hooks must outlive it. Destroy *@ret even on failure. */
MUST_CHECK struct error *kernel_peeks_create(const struct open_event *const *events, size_t count,
					     const struct hooks *hooks, struct peek_sink sink,
					     struct kernel_peeks **ret);
/** Accepts NULL. */
void kernel_peeks_destroy(struct kernel_peeks *peeks);

/** Load the walkers. It takes Linux 5.17, and tens of milliseconds. */
MUST_CHECK struct error *kernel_peeks_load(struct kernel_peeks *peeks);

// The rest needs them loaded.

/** With NULL @settings, the process is left alone from now on. */
void kernel_peeks_watch(struct kernel_peeks *peeks, pid_t pid,
			const struct peek_settings *settings);
/** Readable when results should not wait. */
int kernel_peeks_fd(const struct kernel_peeks *peeks);
/** Hand the results so far to the sink. One thread at a time. */
void kernel_peeks_collect(struct kernel_peeks *peeks);
