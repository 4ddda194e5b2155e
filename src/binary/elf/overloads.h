// Tells whether a C++ function shares its name with another, without demangling them all.
#pragma once

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "binary/elf/demangle.h"

struct mangled_name {
	uint64_t family; // Equal for overloads, and for few others.
	const char *raw;
};

/** A zeroed one is empty. Add all names before the first question. */
struct overloads {
	VEC(struct mangled_name) names;
	struct map sorted_families;
	bool has_families;
};

/** Borrows @raw, and passes over one that is not C++'s. */
MUST_CHECK struct error *overloads_add(struct overloads *overloads, const char *raw);
/** Whether one of the names differs from @raw in its parameters alone. */
bool is_overloaded(struct overloads *overloads, const char *raw, struct demangled_names *demangled);
void overloads_deinit(struct overloads *overloads);
