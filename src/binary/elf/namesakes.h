// Tells apart the functions of one C++ unit that are inlined under the same name.
#pragma once

#include "base/containers/arena.h"
#include "binary/elf/overloads.h"
#include "binary/handles.h"

/** A zeroed one is empty. Add all functions before the first question. */
struct namesakes {
	struct map added; // By the address of the entry.
	struct overloads mangled;
	struct map lines; // Of the others' declarations, by the hash of the name.
};

/** The name that the linker has for @function, or else the one in the source. May be NULL. */
const char *die_symbol_name(Dwarf_Die *function);

/** Of an inlined call or a function with code, add the definition, unless it was added so before.
 */
MUST_CHECK struct error *namesakes_add_call(struct namesakes *namesakes, Dwarf_Die *call);
MUST_CHECK struct error *namesakes_add(struct namesakes *namesakes, Dwarf_Die *function);
/** For source_frame.distinct. @skeleton has the unit's files: it may be the unit itself. */
const char *namesakes_distinct(struct namesakes *namesakes, Dwarf_Die *function,
			       Dwarf_Die *skeleton, struct demangled_names *names);
void namesakes_deinit(struct namesakes *namesakes);
