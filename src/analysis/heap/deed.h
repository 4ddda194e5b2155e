// What a program can do to its heap, as the preloaded library and the probes both tell it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum heap_act {
	// These may be sampled, and then have a stack.
	HEAP_ALLOCATE,
	HEAP_MAP,	 // Anonymous memory that can be used at once.
	HEAP_PROTECT,	 // It counts where it makes a reservation usable.
	HEAP_REMAP_INTO, // It counts if what the thread's HEAP_REMAP_FROM left was anonymous.

	HEAP_FREE,
	HEAP_UNMAP,
	HEAP_RESERVE, // Anonymous addresses with no access, which hold nothing yet.
	HEAP_FORBID,  // Access is taken away.
	HEAP_REMAP_FROM,

	HEAP_ARRIVE, // A program has loaded the library. The size is its heap_traits.
	HEAP_ACTS,
};

enum heap_trait {
	HEAP_HAS_OWN_MALLOC = 1 << 0, // It comes before the library's.
	HEAP_HAS_GO = 1 << 1,
};

/** As a mean distance, every block is taken. As a weight, the block stands for itself. */
#define HEAP_EXACT 1
#define HEAP_MAX_DISTANCE (64 << 20)

struct heap_deed {
	uint64_t address, size;
	uint32_t act;
	uint32_t weight; // The bytes that it stands for, if more than itself; 0 unless sampled.
};
