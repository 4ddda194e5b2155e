// Which symbols a function's name, as somebody typed it, stands for.
//
// A C++ or Rust name may leave out its leading scopes, its template arguments and its parameters,
// and then covers all that fit. A name also covers the compiler's clones, such as NAME.isra.0, but
// not the fragments NAME.cold and NAME.part.0, where no call begins.
#pragma once

#include "base/containers/arena.h"
#include "base/text.h"
#include "binary/elf/demangle.h"

struct function_pattern {
	const char *text;
	const char *name, *parameters; // Without spaces. The parameters may be NULL.
	const char *word;	       // Part of every mangled name that can match.
	bool is_glob;
	bool raw_only; // Set it when a symbol has this very name, so that "open" is not File::open.
	bool lenient;  // Set it to overlook where "const" stands.
};

MUST_CHECK struct error *function_pattern_init(struct function_pattern *pattern, const char *text,
					       struct arena *arena);
bool function_pattern_matches(const struct function_pattern *pattern, const char *raw_name);
/** For a name with its scopes but without parameters, where no mangled one is known. */
bool function_pattern_matches_readable(const struct function_pattern *pattern, const char *name);

/** The length of @raw_name without the suffix of a clone or fragment. */
size_t name_stem_length(const char *raw_name);
bool is_cold_part(const char *raw_name);
bool is_fragment(const char *raw_name);

// These return NULL when memory runs out.
/** Demangled, without parameters or a clone's suffix. */
const char *readable_name(const char *raw_name, struct arena *arena);
/** Demangled, with parameters. */
const char *readable_signature(const char *raw_name, struct arena *arena);
/** @name made into what the kernel accepts for an event: "Cart::add(int)" gives "Cart_add_int". */
char *identifier_from(const char *name, size_t length_limit, struct arena *arena);
