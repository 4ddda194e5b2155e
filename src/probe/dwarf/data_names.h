// From an address in a binary's data to the variable and the member that lie there.
#pragma once

#include "base/containers/arena.h"
#include "binary/binary.h"

struct data_name {
	struct binary *binary;
	// It lies so far past that offset of the binary: the start of a mapping of its code, or any
	// address in a kernel.
	uint64_t code_offset, distance;
	const char *name; // "queues[2].head", or without DWARF "queues+0x88". NULL if unknown.

	// Private.
	const char *symbol;
	uint64_t address, start; // Link-time.
};

/**
 * Set the names, in @arena. This reads each binary's symbols and DWARF once, so ask for all
 * together. @wanted is put in another order.
 */
MUST_CHECK struct error *data_names_find(struct data_name **wanted, size_t count,
					 struct arena *arena);
