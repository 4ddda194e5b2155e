// The walkers as sonde runs them itself, on a thread that stands still.
#include "system/remote.h"
#include "runtime/peek/stops.h"
#include "runtime/walkers.h"

int peek_read(struct peek *peek, void *to, __u32 size, __u64 address)
{
	return address >= PEEK_LOWEST && remote_read(peek->memory, to, size, address);
}

int peek_is_new(struct peek *peek, __u64 key)
{
	return false;
}

void peek_keep(struct peek *peek, __u64 address, __u64 size)
{
}

void peek_from_outside(struct peek *peek)
{
	peek->result.size = 0;
	peek->stack_end = 0;
	walk_language(peek);
}
