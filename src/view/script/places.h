// The text that `script` prints for an address. Each is made once, and copied from then on.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "base/text.h"
#include "process/place.h"

enum place_form {
	PLACE_INLINE,	     // " symbol+0x10 (dso)", to follow an address.
	PLACE_FRAME,	     // Whole lines of a call chain.
	PLACE_BRANCH,	     // "0x401000(dso)", with the dso only if that field is shown.
	PLACE_BRANCH_SYMBOL, // "symbol+0x10(dso)"
	PLACE_BRANCH_OFFSET, // "0x1000(dso)"
	PLACE_INSTRUCTION,   // " ilen: 3 insn: 48 01 c2"
};

/** Eight bytes without padding, so that it can be compared as a number. */
struct place_style {
	uint32_t fields; // SHOW_* bits.
	uint8_t form;	 // enum place_form
	uint8_t cpumode;
	bool with_inlines;
	enum __attribute__((packed)) {
		NOT_A_RETURN,
		RETURN_AS_IS,	// A return address,
		RETURN_TO_CALL, // or one that is shown as the last byte of its call.
	} returning;
};

struct place_text {
	uint32_t length;
	bool ends_chain; // By --stop-bt.
	char bytes[];
};

struct recent_place {
	uint64_t address, generation, style;
	const struct place_text *text;
};

#define RECENT_PLACES ((size_t)1 << 15)

struct places {
	// Set by the owner.
	bool full_source_paths, kernel_path;
	const struct string_vec *last_symbols;
	struct error *failure; // The first one. The owner looks at it after each sample.

	struct recent_place *recent; // By address and space: spares the search of the mappings.
	struct map known;	     // By binary and offset: spares the search of the symbols.
	struct arena arena;
	size_t bytes;
	struct text scratch;
	struct disassembler *disassembler;
};

MUST_CHECK struct error *places_init(struct places *places);
void places_deinit(struct places *places);

const struct place_text *places_make(struct places *places, const struct space *space,
				     uint64_t address, struct place_style style);

/** Never NULL; valid until the next call. */
static inline const struct place_text *place_text(struct places *places, const struct space *space,
						  uint64_t address, struct place_style style)
{
	uint64_t bits;
	memcpy(&bits, &style, sizeof(bits));
	struct recent_place *slot =
		&places->recent[hash_u64(address + (space->generation << 40) + (bits >> 32 << 20)) %
				RECENT_PLACES];
	if (unlikely(slot->address != address || slot->generation != space->generation ||
		     slot->style != bits))
		*slot = (struct recent_place){ address, space->generation, bits,
					       places_make(places, space, address, style) };
	return slot->text;
}

/** Append it. Returns whether a chain ends there. */
static inline bool place_print(struct text *out, struct places *places, const struct space *space,
			       uint64_t address, struct place_style style)
{
	const struct place_text *text = place_text(places, space, address, style);
	text_bytes(out, text->bytes, text->length);
	return text->ends_chain;
}

/** Fill the empty @code with one instruction, if it can be had. *@disassembler is made if NULL. */
MUST_CHECK struct error *instruction_at(struct disassembler **disassembler, struct binary *binary,
					uint64_t offset, struct text *code);
