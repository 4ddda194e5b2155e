// The unwinder's rules, in the form that the kernel's walk takes.
#pragma once

#include "unwind/kernel/abi.h"
#include "unwind/rules.h"

/** Fill in all that the tables of @binary say of the block that holds @offset. */
void block_survey(struct hop_block *block, struct rule_book *book, struct binary *binary,
		  uint64_t offset);

/**
 * Add the rule of one place, whatever it takes to find. With @needs_cfi, a frame that has none is
 * left to the copy, for a runtime to read.
 */
void block_add_place(struct hop_block *block, struct rule_book *book, struct binary *binary,
		     uint64_t offset, bool is_return_address, bool needs_cfi);

static inline bool block_knows(const struct hop_block *block, uint64_t offset,
			       bool is_return_address)
{
	return block->choices[offset % BLOCK_BYTES] & FOR_INSTRUCTION << is_return_address;
}
