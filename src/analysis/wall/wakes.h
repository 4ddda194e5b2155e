// Has the kernel tell of each wake-up of the target's threads, in samples of two private events.
#pragma once

#include "analysis/wall/wakes_abi.h"
#include "arch/syscalls.h"
#include "source/live/live.h"

/** Starts zeroed. */
struct wakes {
	struct wakes_bpf *bpf;
	const struct recorded_event *plain, *with_stack;
};

/** One of those samples, from which it borrows. */
struct wake_report {
	struct wake wake;
	const unaligned_u64 *kernel_stack;
	size_t kernel_depth;
	const char *path_names;
};

/** Fails where BPF is not allowed. */
MUST_CHECK struct error *wakes_load(struct wakes *wakes, struct live *live,
				    const struct syscall_table *calls);
// These are for the hooks of an instrument, once that has succeeded.
MUST_CHECK struct error *wakes_add_events(struct live *live);
MUST_CHECK struct error *wakes_attach(struct wakes *wakes, const struct live *live);
void wakes_deinit(struct wakes *wakes);

bool wake_decode(const struct sample *sample, struct wake_report *report);
/** Append the path of the file that the thread's call was about, if there is one. */
void wake_path(const struct wake_report *report, struct text *path);
