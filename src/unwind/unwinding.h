// What the parts of the unwinder share.
#pragma once

#include "unwind/managed.h"
#include "unwind/recall.h"
#include "unwind/rules.h"
#include "unwind/unwind.h"

struct unwinder {
	const struct arch *arch;
	uint32_t length;
	uint64_t entries[CHAIN_MAX_LENGTH];
	uint64_t stack_pointers[CHAIN_MAX_LENGTH];
	struct frame_reader *reader;
	struct managed_frame managed;
	struct rule_book book, narrow_book; // The second is for 32-bit processes.
	bool is_live;
	struct recollections recollections;
};

struct unwinding {
	struct unwinder *unwinder;
	uint64_t code_address_mask;
	bool has_older_registers; // Than its stack.
	const struct arch *arch;  // Of the process.
	struct rule_book *book;
	const struct sample *sample;
	uint64_t first_record; // The frame pointer that was sampled.
	const struct space *space;
	struct stack_copy stack;
	struct registers registers;
	const struct rule *rule; // Of the frame that .registers are in.
	// The frames from this entry on rest on a search, and stand only if they reach the root.
	uint32_t searched_from;
};

/** False if there is no room, but for the mark. */
static inline bool add_entry(struct unwinder *unwinder, uint64_t entry)
{
	if (unlikely(unwinder->length >= CHAIN_MAX_LENGTH - 1))
		return false;
	unwinder->stack_pointers[unwinder->length] = 0;
	unwinder->entries[unwinder->length++] = entry;
	return true;
}

/**
 * The next frame record returns to @outer. If the frame at @pc keeps none of its own, add the
 * caller that lies between. False if that is unknown.
 */
bool bridge_to_record(struct unwinding *walk, const struct rule *rule, uint64_t pc, uint64_t outer);

/** Add the frames above the one at @pc, with the frame pointer @record. False short of the root. */
bool walk_beyond_copy(struct unwinding *walk, const struct rule *rule, uint64_t pc,
		      uint64_t record);
