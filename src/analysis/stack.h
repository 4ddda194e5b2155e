// A call chain that outlives its sample: its addresses are already places in binaries.
#pragma once

#include "base/vec.h"
#include "process/space.h"
#include "unwind/chain.h"

struct placed_frame {
	uint64_t address;
	struct binary *binary; // NULL if nothing was mapped there.
	uint64_t offset;
	bool is_return_address;
};
DEFINE_VEC(placed_stack, struct placed_frame);

/** Replace the contents of @stack. @cpumode is the sample's. */
MUST_CHECK struct error *stack_place(struct placed_stack *stack, const struct space *space,
				     struct chain chain, unsigned cpumode, bool user_only);
