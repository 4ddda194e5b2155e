// C++, Rust and OCaml names as people write them.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/text.h"

enum demangle_style {
	DEMANGLE_NAME,	    // shop::Cart::add
	DEMANGLE_SIGNATURE, // shop::Cart::add(int) const
	DEMANGLE_OVERLOAD,  // The same, without a template's result or the mark of a clone.
};

/** Append the readable form of @raw to the in-memory @name. If it has none, append nothing. */
bool demangle(const char *raw, enum demangle_style style, struct text *name);

/** Whether it is in the scheme of C++ or of Rust. */
static inline bool is_mangled(const char *raw)
{
	return raw[0] == '_' &&
	       (raw[1] == 'Z' || (raw[1] == 'R' && raw[2] >= 'A' && raw[2] <= 'Z'));
}

/** Whether both name one function of the source, as clones and the forms of a constructor do. */
bool is_same_function(const char *raw, const char *other);

/** Remembers by the address of a raw name, which must outlive it. A zeroed one is empty. */
struct demangled_names {
	struct map by_address;
	struct arena arena;
};

/** demangle() once for each @raw and @style. @raw itself if it is not mangled. */
const char *demangle_once(struct demangled_names *names, const char *raw,
			  enum demangle_style style);
void demangled_names_deinit(struct demangled_names *names);
