#include "analysis/stack.h"

struct error *stack_place(struct placed_stack *stack, const struct space *space, struct chain chain,
			  unsigned cpumode, bool user_only)
{
	stack->count = 0;
	for (struct chain_frame frame = chain_start(chain, cpumode); chain_next(&frame);) {
		if (user_only && frame.cpumode == PERF_RECORD_MISC_KERNEL)
			continue;
		struct location place = space_locate(space, frame.cpumode, frame.address);
		TRY(vec_push(stack,
			     (struct placed_frame){ frame.address, place.binary, place.offset,
						    frame.is_return_address }));
	}
	return NULL;
}
