// How to sample: the choices that hold for every event, unless its own terms say otherwise.
#pragma once

#include <linux/perf_event.h>
#include <time.h>

#include "base/notice.h"

struct event_list;

enum stack_mode {
	STACKS_NONE,
	STACKS_AUTO,  // Copy the stack, to be unwound at once and dropped.
	STACKS_FP,    // The kernel follows frame pointers.
	STACKS_DWARF, // Copy the stack and keep it.
	STACKS_LBR,
};

struct stack_options {
	enum stack_mode mode;
	uint32_t size;	    // Bytes to copy. 0: 8192 for dwarf; for auto, what the ring allows.
	uint16_t max_depth; // 0: the kernel's limit.
};

#define DEFAULT_FREQUENCY 999
#define FREQUENCY_MAX UINT64_MAX

/** Zeroed: 999 Hz (every hit of a tracepoint or breakpoint), no stacks, CLOCK_MONOTONIC. */
struct DESIGNATED sampling_options {
	uint64_t frequency, period; // The user's; either holds for tracepoints too.
	uint64_t default_frequency; // 0: DEFAULT_FREQUENCY.
	bool strict_frequency;	    // Above the kernel's limit, fail instead of lowering it.
	struct stack_options stacks;
	uint64_t sample_type; // PERF_SAMPLE_* beyond IP, TID, TIME, PERIOD and those implied.
	uint64_t branch_sample_type, intr_regs, user_regs;
	bool has_clock;
	bool has_kernels_clock; // Its own, the only one that a hardware trace can be matched with.
	clockid_t clock;
	bool all_user, all_kernel, user_callchains, kernel_callchains;
	bool no_samples, no_period, thread_counts, running_time, overwrite;
	bool exit_counts; // Have each exiting task's count of CPU time, for an instrument.
	bool switch_events, namespaces, cgroups, no_bpf_events;
};

/** @text is auto, none, fp[,DEPTH], dwarf[,SIZE] or lbr. */
MUST_CHECK struct error *stack_options_parse(const char *text, struct stack_options *stacks);
/** @text is a number or max. */
MUST_CHECK struct error *frequency_parse(const char *text, uint64_t *frequency);
/** @text is a number of pages, or a size with B, K, M or G; rounded up to a power of two. */
MUST_CHECK struct error *ring_size_parse(const char *text, size_t *bytes);

/** What was decided for one event, beyond its attr. */
struct event_plan {
	enum stack_mode stacks;
	const char *stored_name;  // If it must not follow what the event fell back to.
	bool gains_raw;		  // A stage gives its samples raw data.
	bool is_reweighed;	  // A stage gives its samples their periods.
	bool sizes_stack_by_ring; // attr.sample_stack_user is the most; lower it for a small ring.
};

/**
 * Complete the attr of each of @events, and fill in the entry of @plans for it. The records of
 * tasks and mappings are left to an event of their own: see sampling_tracker().
 */
MUST_CHECK struct error *sampling_configure(struct event_list *events,
					    const struct sampling_options *options, bool cpu_wide,
					    struct notices *notices, struct event_plan *plans);
/**
 * Turn on in @attr the records of tasks, mappings and runtime kernel code. It does not ask for
 * build ids: many kernels would then spoil the mappings of every other profiler.
 */
void sampling_add_tracking(const struct sampling_options *options, struct perf_event_attr *attr);
/** An event that yields only those records, at once, and lays them out as @first would. */
struct perf_event_attr sampling_tracker(const struct sampling_options *options,
					const struct perf_event_attr *first);
/**
 * Give an empty list cycles. Where no PMU can sample them, cpu-clock takes their place. If switches
 * are wanted, the list gets an event that runs on every CPU.
 */
MUST_CHECK struct error *sampling_choose_events(struct event_list *events,
						const struct sampling_options *options,
						struct notices *notices);
