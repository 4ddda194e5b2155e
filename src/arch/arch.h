// What sonde knows of each processor architecture. A recording picks its table, so all are built
// on every host.
#pragma once

#include "base/compiler.h"

/** One more than the highest DWARF number of a register that the unwinder follows. */
#define ARCH_DWARF_REGISTERS 32

/** In a sample that is made of a sleeping thread. No address, and not the 0 that ends frames. */
#define UNREAD_REGISTER 1

struct arch_register {
	const char *name; // As `script -F iregs` prints it. NULL if the bit has no register.
	int8_t dwarf;	  // Its DWARF number, or -1.
};

/** What an instruction tells of the frame around it. */
enum arch_frame_state {
	FRAME_UNTOUCHED,      // As at the call: nothing is pushed yet, or all has been popped.
	FRAME_POINTER_PUSHED, // The caller's frame pointer is saved, and still in its register.
	FRAME_OUTERMOST,      // The frame pointer is cleared, as at an entry point.
};

struct arch_instruction {
	uint32_t mask, bits; // Of its first four bytes, read as a little-endian number.
	enum arch_frame_state state;
};

struct arch_code {
	const char *bytes;
	size_t size;
};

#define ARCH_MAX_CALL_SIZE 7

/** How frames are chained together. Registers go by DWARF number. */
struct arch_frames {
	uint8_t word_size;
	uint8_t stack_pointer, frame_pointer;
	uint8_t return_address; // The CFI column; a real register only with a link register.
	bool has_link_register;
	uint32_t callee_saved; // A bit for each.

	// The prologues, returns and PLT entries to look for in code without CFI. Ends in zeros.
	const struct arch_instruction *telltales;
	// If the PLT's own start looks like an entry: what it pushes two words with, just before
	// that.
	struct arch_code lazy_binding;

	/** @displacement gets a direct call's distance from the end of @code, or else 0. */
	bool (*ends_in_call)(const uint8_t code[ARCH_MAX_CALL_SIZE], int64_t *displacement);
	struct arch_code system_call;

	struct arch_code signal_return; // What a signal handler returns to.
	uint16_t signal_context;	// From the stack pointer there to the saved registers,
	const int8_t *signal_registers; // which are these, then -1 for the program counter.
};

struct arch {
	const char *name; // As uname gives it.
	uint16_t elf_machine;
	uint8_t word_size;

	const struct arch_register *registers; // By bit of sample_regs_user and sample_regs_intr.
	uint8_t register_count;
	uint8_t ip_bit, sp_bit;
	uint64_t sample_mask; // Every register that the kernel can sample.

	const struct arch_frames *frames; // NULL if sonde cannot unwind it.
	uint64_t unwind_mask;		  // The registers to sample for unwinding.
	uint64_t code_address_mask;	  // Strips a return address of its signature.
	uint16_t narrow_machine; // The EM_* of its 32-bit processes, if sonde can unwind those.
};

/** These three never fail: an architecture that sonde does not know has no registers. */
const struct arch *arch_host(void);
/** @name is a recording's ARCH feature, or NULL for the host. */
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf_machine(uint16_t machine);

/** The name of the register at @bit of a sample mask, or NULL. */
const char *arch_register_name(const struct arch *arch, unsigned bit);
/** The bit of the register that can be sampled as @name, in any letter case, or -1. */
int arch_register_bit(const struct arch *arch, const char *name);
