// SDT (USDT) markers, as the .note.stapsdt section of a binary describes them.
#pragma once

#include <libelf.h>

#include "base/containers/arena.h"
#include "base/containers/vec.h"
#include "probe/sites/machine.h"

/** One site of a marker. The strings are borrowed from the notes. */
struct sdt_site {
	const char *provider, *name, *arguments;
	uint64_t address, semaphore; // The semaphore's address is 0 if there is none.
};
DEFINE_VEC(sdt_sites, struct sdt_site);

MUST_CHECK struct error *sdt_read(Elf *elf, struct sdt_sites *sites);
/** @base is the address of .stapsdt.base, which tells how far a prelinker moved things; or 0. */
MUST_CHECK struct error *sdt_parse_notes(const void *notes, size_t size, bool is_64_bit,
					 uint64_t base, struct sdt_sites *sites);

/** An argument, SIZE@OPERAND, as the assembler had it. Its value is base + symbol + offset. */
struct sdt_operand {
	const char *text;
	const char *obstacle; // Why no probe can fetch it, or NULL.
	const char *base;     // A register, by the kernel's name; or NULL.
	const char *symbol;   // Or NULL.
	int64_t offset;
	bool in_memory;	     // That value is the argument's address.
	bool is_second_byte; // %ah and its kin.
	bool is_signed, is_float;
	unsigned size;
};
DEFINE_VEC(sdt_operands, struct sdt_operand);

/** Append one operand for each of a site's @arguments, with the strings in @arena. */
MUST_CHECK struct error *sdt_parse_arguments(const struct probe_machine *machine,
					     const char *arguments, struct arena *arena,
					     struct sdt_operands *operands);
