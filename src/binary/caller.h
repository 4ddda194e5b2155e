// Which function a return address belongs to.
#pragma once

#include "binary/binary.h"

/** The symbol of the call that returns to @offset, or NULL. */
static inline const struct symbol *binary_caller(struct binary *binary, uint64_t offset)
{
	// The kernel makes up return addresses that are a function's first byte, for new tasks and
	// for signal handlers, and glibc's loader has a label right behind its first call.
	const struct symbol *at = binary_symbol(binary, offset);
	if (at && (at->start < offset || binary_is_kernel(binary) ||
		   !strcmp(at->raw_name, "_dl_start_user")))
		return at;
	// But otherwise a call that never returns was the last thing in the function before.
	return binary_symbol(binary, offset - 1) ?: at;
}
