#include "runtime/witness.h"

#include <errno.h>

#include "system/namespaces.h"

struct witness witness_take(const struct interpreter *process, uint64_t address, size_t size)
{
	uint64_t now = host_monotonic_ns();
	return (struct witness){ address, interpreter_number(process, address, size), now, size };
}

bool witness_holds(const struct interpreter *process, struct witness *witness)
{
	uint64_t value = 0;
	if (witness->checked_at && witness->checked_at < process->sampled_at) {
		uint64_t now = host_monotonic_ns();
		bool holds = interpreter_read(process, &value, witness->size, witness->address) ?
				     value == witness->value :
				     errno == ESRCH;
		witness->checked_at = holds ? now : 0;
	}
	return witness->checked_at;
}
