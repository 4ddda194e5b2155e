// The types of variables, seen the same way whether DWARF or BTF describes them.
#pragma once

#include <elfutils/libdw.h>

#include "base/suggest.h"
#include "base/text.h"

struct probe_type {
	const struct type_system *system; // NULL for void, or where the type is unknown.
	union {
		struct {
			Dwarf_Die die;
			unsigned dimension; // How many of an array's indexes are applied.
		};
		struct {
			const struct kernel_btf *btf;
			uint32_t id;
		};
	};
};

enum type_kind { TYPE_OPAQUE, TYPE_INTEGER, TYPE_FLOAT, TYPE_POINTER, TYPE_ARRAY, TYPE_RECORD };

/** What is left of a type without its typedefs and qualifiers. */
struct type_shape {
	enum type_kind kind;
	uint64_t size;
	bool is_signed, is_reference;
	struct probe_type element; // Of a pointer or an array.
};

struct type_member {
	struct probe_type type;
	uint64_t bit_offset;
	unsigned bit_size; // 0 unless it is a bit field.
};

struct type_system {
	struct type_shape (*shape)(struct probe_type type);
	/** Finds the member @nearest->typed, in unnamed members and base classes too. */
	bool (*member)(struct probe_type record, struct suggestion *nearest,
		       struct type_member *member);
	/** As perf does: without qualifiers, and with an array as a pointer. */
	void (*print)(struct probe_type type, struct text *out);
};

/** The type of a variable, a member, or a type that is made from another. */
struct probe_type type_of_die(Dwarf_Die *die);

static inline struct type_shape type_shape(struct probe_type type)
{
	return type.system ? type.system->shape(type) : (struct type_shape){};
}

static inline void type_print(struct probe_type type, struct text *out)
{
	if (type.system)
		type.system->print(type, out);
	else
		text_add(out, "void");
}

/**
 * Append the way to the byte at @offset of a type of DWARF's, such as "[2].lock.owner". Returns how
 * far that byte lies within the last part named.
 */
uint64_t type_print_path(struct probe_type type, uint64_t offset, struct text *out);
