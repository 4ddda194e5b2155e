// Where each process has its binaries right now. The machine knows that only when the turn of the
// records has come, which is too late for the kernel's walk. It has no lock of its own.
#pragma once

#include "base/containers/map.h"
#include "binary/binaries.h"
#include "perfdata/side.h"
#include "unwind/kernel/abi.h"

/** Set the first two members and zero the rest. */
struct layouts {
	struct binaries *binaries;
	int published; // The BPF map.
	struct map by_pid;
	size_t count_after_sweep;
	uint64_t serial;
};

void layouts_deinit(struct layouts *layouts);

/**
 * Take in an MMAP2, a FORK or a COMM, and withdraw from the kernel what it makes untrue. Those of
 * different CPUs may come out of order.
 */
MUST_CHECK struct error *layouts_apply(struct layouts *layouts, const struct side_record *side);

/** See that the kernel has the layout of @pid, and find @address in it. NULL if no file is there.
 */
struct binary *layouts_publish(struct layouts *layouts, int32_t pid, uint64_t address,
			       uint64_t *offset);

/** Drop the processes that have ended, and whatever points to a binary that .is_forgotten. */
void layouts_forget(struct layouts *layouts);
