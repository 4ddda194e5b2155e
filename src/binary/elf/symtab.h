// All the symbols of one binary, sorted. Loading only copies and sorts: which of several aliases
// names an offset, and where a symbol without a size ends, is settled when that offset is asked
// for.
#pragma once

#include "base/containers/vec.h"
#include "binary/binary.h"

struct symtab_entry {
	uint64_t start;
	const char *name; // Borrowed.
	uint32_t size;
	uint8_t binding; // STB_*
	bool is_function;
	bool open_ended; // It ends at the next symbol, and .size is only a limit.
	bool is_nested;	 // Set by sorting: an earlier symbol reaches past its start.
};
DEFINE_VEC(symtab, struct symtab_entry);

/** Aliases keep their order. */
MUST_CHECK struct error *symtab_sort(struct symtab *symtab);
/** Fills all of @symbol but .shown. */
bool symtab_find(const struct symtab *symtab, uint64_t offset, struct symbol *symbol);
/** Of the first entry called @name, or 0. */
uint64_t symtab_start_of(const struct symtab *symtab, const char *name);
