// A call chain as recordings store it: leaf first, with PERF_CONTEXT_* markers between the parts
// that ran in the kernel and in user space.
#pragma once

#include <linux/perf_event.h>

#include "base/compiler.h"

/** A frame that is only a name: see label_name(). The numbers are stored: only append. */
#define LABEL_ADDRESS(number) (UINT64_C(0xffffffffdead0000) + (number))
/** The last address of a chain that does not reach its root. */
#define TRUNCATED_ADDRESS LABEL_ADDRESS(0)
#define TRUNCATED_NAME "[truncated]"
// The whole stacks of time that has no other.
#define KERNEL_ADDRESS LABEL_ADDRESS(8)	     // On the CPU, where the user may not look.
#define NOT_SAMPLED_ADDRESS LABEL_ADDRESS(9) // On the CPU, after a thread's last sample.
#define NEW_THREAD_ADDRESS LABEL_ADDRESS(10)
#define WAITING_ADDRESS LABEL_ADDRESS(11)
#define PREEMPTED_ADDRESS LABEL_ADDRESS(12)
#define EXIT_ADDRESS LABEL_ADDRESS(13)
#define LOST_ADDRESS LABEL_ADDRESS(14)

#define PERHAPS_FREED_ADDRESS \
	LABEL_ADDRESS(20) // The leaf of a block whose free may have been lost.

struct chain {
	const uint64_t *entries;
	uint32_t length;
};

/**
 *	for (struct chain_frame frame = chain_start(chain, cpumode); chain_next(&frame);)
 *		space_locate(space, frame.cpumode, frame.address);
 */
struct chain_frame {
	uint64_t address;
	uint8_t cpumode; // PERF_RECORD_MISC_*
	/** Then the call is the instruction before, so lines and inlines belong to address - 1. */
	bool is_return_address;

	bool starts_context;
	const uint64_t *next, *end;
};

/** @cpumode, the sample's, holds until the first marker. */
static inline struct chain_frame chain_start(struct chain chain, unsigned cpumode)
{
	return (struct chain_frame){
		.cpumode = cpumode,
		.starts_context = true,
		.next = chain.entries,
		.end = chain.length ? chain.entries + chain.length : chain.entries,
	};
}

static inline uint8_t context_cpumode(uint64_t marker)
{
	switch (marker) {
	case PERF_CONTEXT_KERNEL:
		return PERF_RECORD_MISC_KERNEL;
	case PERF_CONTEXT_USER:
		return PERF_RECORD_MISC_USER;
	case PERF_CONTEXT_HV:
		return PERF_RECORD_MISC_HYPERVISOR;
	case PERF_CONTEXT_GUEST_KERNEL:
		return PERF_RECORD_MISC_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST_USER:
		return PERF_RECORD_MISC_GUEST_USER;
	default:
		return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	}
}

/** Step to the next address, over any markers. False at the end. */
static inline bool chain_next(struct chain_frame *frame)
{
	while (frame->next != frame->end) {
		uint64_t entry = *frame->next++;
		if (likely(entry < PERF_CONTEXT_MAX)) {
			frame->address = entry;
			frame->is_return_address = !frame->starts_context;
			frame->starts_context = false;
			return true;
		}
		frame->cpumode = context_cpumode(entry);
		frame->starts_context = true;
	}
	return false;
}

static inline bool chain_is_truncated(struct chain chain)
{
	return chain.length && chain.entries[chain.length - 1] == TRUNCATED_ADDRESS;
}

static inline bool chain_has_user_part(struct chain chain)
{
	for (uint32_t i = 0; i < chain.length; i++)
		if (chain.entries[i] == PERF_CONTEXT_USER)
			return true;
	return chain_is_truncated(chain);
}
