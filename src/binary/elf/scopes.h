// The functions of one compilation unit, and what is inlined in them. Each is read when an address
// first falls in it, since a profile meets few of them.
#pragma once

#include "binary/body.h"
#include "binary/elf/namesakes.h"

/** A function with code, or one inlined copy of a function. */
struct scope {
	Dwarf_Die die;
	struct scope *caller;	     // NULL for a function with code.
	const char *name, *distinct; // Set by scopes_name().
	// What is inlined in it directly, in the order of the starts. NULL until it is read.
	const struct scope_range *inner;
	size_t inner_count;
};

/** Set .skeleton, and zero the rest. */
struct scopes {
	Dwarf_Die skeleton; // The unit itself, unless its DWARF is split.
	struct packaged_unit packaged;
	struct scope top, nested; // These stand for the unit, and hold its functions.
	bool is_cxx, types_hold_code, has_callees;
	VEC(Dwarf_Die) definitions; // Of C++, until .own_namesakes has them.
	struct namesakes own_namesakes, all_namesakes;
	struct map callees; // Raw names, by return address.
};

void scopes_deinit(struct scopes *scopes);
/** The innermost scope at @address, or NULL. Narrows @site to where that answer holds. */
MUST_CHECK struct error *scopes_find(struct body *body, struct scopes *scopes, uint64_t address,
				     struct source_site *site, struct scope **found);
MUST_CHECK struct error *scopes_name(struct body *body, struct scopes *scopes, struct scope *scope);
/** The raw name of what is called from before @address, or NULL. */
MUST_CHECK struct error *scopes_callee(struct body *body, struct scopes *scopes, uint64_t address,
				       const char **callee);

/** Linkers leave the ranges of the functions that they drop, at or near address 0. */
bool is_live_code(const struct body *body, uint64_t start, uint64_t end);

#define die_for_each_range(start, end, die)           \
	for (Dwarf_Addr base_, start, end, next_ = 0; \
	     (ptrdiff_t)(next_ = dwarf_ranges(die, (ptrdiff_t)next_, &base_, &start, &end)) > 0;)

static inline void site_narrow(struct source_site *site, uint64_t start, uint64_t end)
{
	site->start = max(site->start, start);
	site->end = min(site->end, end);
}
