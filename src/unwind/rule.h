// How to get from a frame to its caller's, worked out once for each address.
#pragma once

#include <elfutils/libdw.h>

#include "base/containers/arena.h"
#include "unwind/expression.h"

enum rule_kind {
	RULE_FRAME_POINTER, // The code has no CFI.
	RULE_OFFSETS,	    // The CFA is a register plus a constant, and saved registers lie by it.
	RULE_EXPRESSIONS,   // Any other CFI.
	RULE_GUESS,	    // As RULE_OFFSETS, but read off the instructions: check its result.
	RULE_TRAMPOLINE,    // As RULE_OFFSETS, unless the frame pointer shows that it was set up.
	RULE_SIGNAL_RETURN, // The kernel's signal frame is on the stack.
	RULE_NARROW_SIGNAL, // 32-bit x86's, if one is on the stack; else the frame pointer.
	RULE_STACK_SWITCH,  // The caller is on another stack, where the frame pointer leads.
	RULE_ROOT,	    // There is no caller.
	RULE_UNKNOWABLE,    // The code's file is missing.
};

enum rule_flag {
	RULE_IS_INFERRED = 1 << 0,   // From the instructions, so its result is checked.
	RULE_NEVER_RETURNS = 1 << 1, // So no epilogue told the size of the frame.
	RULE_KEEPS_RECORD = 1 << 2,  // The frame pointer is this frame's, whatever finds the CFA.
	RULE_WAS_INJECTED = 1 << 3,  // By a signal handler, so its caller was interrupted.
	// These are about the return address at which the frame has stopped.
	RULE_AFTER_NO_CALL = 1 << 4,
	RULE_IS_PLANTED = 1 << 5, // Nor is a frame open there: it was put under a fiber's first.
	RULE_IS_PLAIN = 1 << 6,	  // See rule_is_plain().
};

#define RULE_MAX_SLOTS 12

struct rule_expressions {
	struct cfi_expression cfa,
		registers[ARCH_DWARF_REGISTERS]; // Empty for one that is not saved.
	bool is_signal_frame;
};

/** It has no padding, so equal rules have equal bytes. */
struct rule {
	uint8_t kind;
	uint8_t cfa_register;
	uint8_t slot_count;
	uint8_t flags;
	int32_t cfa_offset;
	struct rule_slot {
		int32_t offset : 24; // From the CFA.
		uint32_t number : 8;
	} slots[RULE_MAX_SLOTS];
	const struct rule_expressions *expressions;
};

/** False if @cfi, which may be NULL, does not cover @address. Expressions go into @arena. */
bool rule_from_cfi(const struct arch_frames *frames, Dwarf_CFI *cfi, uint64_t address,
		   struct arena *arena, struct rule *rule);
/** The same, but returns for how many bytes from @address on the rule holds, or 0. */
uint64_t rule_from_cfi_row(const struct arch_frames *frames, Dwarf_CFI *cfi, uint64_t address,
			   struct arena *arena, struct rule *rule);

static inline bool rule_lacks_cfi(const struct rule *rule)
{
	return rule->kind == RULE_FRAME_POINTER || rule->kind == RULE_GUESS ||
	       rule->flags & (RULE_IS_INFERRED | RULE_NEVER_RETURNS);
}

#define PLAIN_REACH 128
/**
 * Whether it is the commonest kind: 64-bit CFI without any doubt, by the stack or the frame
 * pointer, whose slots lie within PLAIN_REACH bytes below the CFA, and end with the return address.
 */
bool rule_is_plain(const struct arch_frames *frames, const struct rule *rule);

/** A guess for a frame that has @extra bytes on the stack beside what the call put there. */
struct rule rule_for_fixed_frame(const struct arch_frames *frames, unsigned extra);
/** For the innermost frame, stopped before the four bytes @code. False if they tell nothing. */
bool rule_from_instruction(const struct arch_frames *frames, const uint8_t *code,
			   struct rule *rule);

/** Whether the four bytes @code start a thread's outermost frame. */
bool starts_outermost_frame(const struct arch_frames *frames, const uint8_t *code);
/** False if there is no room, or @offset is too far from the CFA. */
bool rule_add_slot(struct rule *rule, unsigned number, int64_t offset);

enum step {
	STEP_TO_CALLER,	     // Its pc is a return address.
	STEP_TO_INTERRUPTED, // Its pc is the next instruction to run.
	STEP_TO_ZERO,	     // The return address is 0: a root's, or a slot that has been reused.
	STEP_AT_ROOT,
	STEP_FAILED,
};

/** Turn @registers into those of the frame above. After a failure they mean nothing. */
enum step rule_apply(const struct rule *rule, const struct arch_frames *frames,
		     struct stack_copy *stack, struct registers *registers);
