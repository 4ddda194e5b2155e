// The machine code of a JIT-compiled BPF function, with the source lines that BTF holds for it.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/vec.h"
#include "binary/binary.h"

struct header;

struct bpf_source_line {
	uint64_t address; // It lasts until that of the next.
	const char *file, *text;
	uint32_t number;
};
DEFINE_VEC(bpf_line_vec, struct bpf_source_line);

/** Where a function is read to. */
struct bpf_function {
	struct text *code;
	struct bpf_line_vec *lines; // In order. None if the program has no BTF.
	struct arena *strings;
};

static inline bool binary_is_bpf_function(const struct binary *binary, const struct symbol *symbol)
{
	return binary->kind == BINARY_KERNEL_RUNTIME && !strncmp(symbol->raw_name, "bpf_prog_", 9);
}

/**
 * Find the function that the kernel calls @name and put at @address: among the programs that perf
 * stored in @header, which may be NULL, or else among those that are loaded now.
 */
MUST_CHECK struct error *bpf_function_read(const struct bpf_function *function, const char *name,
					   uint64_t address, const struct header *header);
