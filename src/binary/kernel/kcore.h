// The code of the running kernel and its modules, as patched and relocated.
#pragma once

#include "base/containers/map.h"
#include "binary/binary.h"

/** A zeroed one is ready. */
struct kcore {
	struct map symbols; // Hashes of the names and addresses in /proc/kallsyms, read once.
};

static inline void kcore_deinit(struct kcore *kcore)
{
	map_deinit(&kcore->symbols);
}

/**
 * Append the bytes of @symbol, which is in the kernel's @binary, to the in-memory @bytes. It fails
 * unless the same build is running, with the symbol where the recording has it.
 */
MUST_CHECK struct error *kcore_code(struct kcore *kcore, const struct binary *binary,
				    const struct symbol *symbol, struct text *bytes);

/** The run-time address of @offset in a binary of the kernel. */
static inline uint64_t kernel_address(const struct binary *binary, uint64_t offset)
{
	return binary->kind == BINARY_KERNEL ? offset : binary->base + offset;
}
