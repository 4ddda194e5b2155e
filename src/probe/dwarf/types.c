#include "probe/dwarf/types.h"

#include <inttypes.h>

#include "base/file.h"
#include "probe/dwarf/debug.h"

enum { TYPE_DEPTH_MAX = 32 };

static const struct type_system dwarf_types;

struct probe_type type_of_die(Dwarf_Die *die)
{
	struct probe_type type = {};
	if (die_reference(die, DW_AT_type, &type.die)) {
		type.system = &dwarf_types;
		die_reference(&type.die, DW_AT_signature, &type.die);
	}
	return type;
}

static bool peel(struct probe_type type, Dwarf_Die *bare)
{
	if (dwarf_peel_type(&type.die, bare))
		return false;
	die_reference(bare, DW_AT_signature, bare);
	return true;
}

/** All the dimensions of an array are children of its one DIE. */
static struct type_shape array_shape(Dwarf_Die *array, unsigned dimension)
{
	struct type_shape shape = { .kind = TYPE_ARRAY, .element = type_of_die(array) };
	if (!shape.element.system || dwarf_aggregate_size(&shape.element.die, &shape.size))
		shape.size = 0;
	unsigned count = 0;
	die_for_each_child(range, array)
		if (dwarf_tag(&range) == DW_TAG_subrange_type && count++ >= dimension)
			shape.size *= die_number(&range, DW_AT_count,
						 die_number(&range, DW_AT_upper_bound, -1) + 1);
	if (dimension + 1 < count)
		shape.element = (struct probe_type){ .system = &dwarf_types,
						     .die = *array,
						     .dimension = dimension + 1 };
	return shape;
}

static struct type_shape dwarf_shape(struct probe_type type)
{
	Dwarf_Die bare;
	if (!peel(type, &bare))
		return (struct type_shape){};
	struct type_shape shape = { .size = die_number(&bare, DW_AT_byte_size, 0) };
	uint64_t encoding = die_number(&bare, DW_AT_encoding, 0);
	int tag = dwarf_tag(&bare);
	switch (tag) {
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
		shape.kind = encoding == DW_ATE_float || encoding == DW_ATE_complex_float ?
				     TYPE_FLOAT :
				     TYPE_INTEGER;
		shape.is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
		return shape;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		shape.kind = TYPE_POINTER;
		shape.size = shape.size ?: sizeof(uint64_t);
		shape.is_reference = tag != DW_TAG_pointer_type;
		shape.element = type_of_die(&bare);
		return shape;
	case DW_TAG_array_type:
		return array_shape(&bare, type.dimension);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		shape.kind = TYPE_RECORD;
		return shape;
	default:
		return shape;
	}
}

/** False for a static member, and for a virtual base, whose place is computed at run time. */
static bool place_member(Dwarf_Die *die, struct type_member *member)
{
	bool has_offset = dwarf_hasattr(die, DW_AT_data_member_location);
	uint64_t bytes = die_number(die, DW_AT_data_member_location, has_offset ? UINT64_MAX : 0);
	*member = (struct type_member){
		.type = type_of_die(die),
		.bit_offset = die_number(die, DW_AT_data_bit_offset, 8 * bytes),
		.bit_size = die_number(die, DW_AT_bit_size, 0),
	};
	// Before DWARF 4, bits are counted from the top of their container.
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		member->bit_offset += 8 * die_number(die, DW_AT_byte_size,
						     type_shape(member->type).size) -
				      die_number(die, DW_AT_bit_offset, 0) - member->bit_size;
	return bytes != UINT64_MAX && !dwarf_hasattr(die, DW_AT_declaration);
}

static bool find_member(struct probe_type record, struct suggestion *nearest,
			struct type_member *member, int depth)
{
	Dwarf_Die bare;
	if (!record.system || depth > TYPE_DEPTH_MAX || !peel(record, &bare))
		return false;
	die_for_each_child(child, &bare) {
		const char *name = dwarf_tag(&child) == DW_TAG_member ? dwarf_diename(&child) :
									NULL;
		if (name && !strcmp(name, nearest->typed))
			return place_member(&child, member);
		if (name)
			suggestion_consider(nearest, name);
	}
	die_for_each_child(child, &bare) {
		struct type_member part;
		int tag = dwarf_tag(&child);
		if ((tag == DW_TAG_inheritance ||
		     (tag == DW_TAG_member && !dwarf_diename(&child))) &&
		    place_member(&child, &part) &&
		    find_member(part.type, nearest, member, depth + 1)) {
			member->bit_offset += part.bit_offset;
			return true;
		}
	}
	return false;
}

/** The first member or base class of @record that has a bit of the byte at @offset. */
static bool member_at(struct probe_type record, uint64_t offset, struct type_member *member,
		      const char **name)
{
	Dwarf_Die bare;
	if (!peel(record, &bare))
		return false;
	die_for_each_child(child, &bare) {
		int tag = dwarf_tag(&child);
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    !place_member(&child, member))
			continue;
		struct type_shape shape = type_shape(member->type);
		uint64_t bits = member->bit_size ?: 8 * shape.size;
		bool is_flexible = shape.kind == TYPE_ARRAY && !bits;

		// An empty base class has a size of 1, and shares its place with a member.
		if (offset < member->bit_offset / 8 ||
		    (8 * offset >= member->bit_offset + bits && !is_flexible) ||
		    (tag == DW_TAG_inheritance && shape.size == 1))
			continue;
		*name = dwarf_diename(&child);
		return true;
	}
	return false;
}

uint64_t type_print_path(struct probe_type type, uint64_t offset, struct text *out)
{
	for (int depth = 0; depth < TYPE_DEPTH_MAX; depth++) {
		struct type_shape shape = type_shape(type);
		uint64_t stride = type_shape(shape.element).size;
		struct type_member member;
		const char *name;

		if (shape.kind == TYPE_ARRAY && stride) {
			text_printf(out, "[%" PRIu64 "]", offset / stride);
			offset %= stride;
			type = shape.element;
			continue;
		}
		if (shape.kind != TYPE_RECORD || !member_at(type, offset, &member, &name) ||
		    starts_with(name ?: "", "__")) // The insides of a mutex are no help,
			break;
		if (name && !starts_with(name, "_M_")) // nor those of a std::atomic.
			text_printf(out, ".%s", name);
		offset -= member.bit_offset / 8;
		type = member.type;
	}
	return offset;
}

static bool dwarf_member(struct probe_type record, struct suggestion *nearest,
			 struct type_member *member)
{
	return find_member(record, nearest, member, 0);
}

// What goes before a named type, or after the type that an unnamed one is made from.
static const struct type_spelling {
	int tag;
	const char *keyword, *suffix;
} spellings[] = {
	{ DW_TAG_structure_type, "struct " },
	{ DW_TAG_union_type, "union " },
	{ DW_TAG_enumeration_type, "enum " },
	{ DW_TAG_class_type, "class " },
	{ DW_TAG_pointer_type, NULL, "*" },
	{ DW_TAG_array_type, NULL, "*" },
	{ DW_TAG_reference_type, NULL, "&" },
	{ DW_TAG_rvalue_reference_type, NULL, "&&" },
	{ DW_TAG_subroutine_type, "(function_type)" },
};

static void print_nested(struct probe_type type, struct text *out, int depth)
{
	if (!type.system || depth > TYPE_DEPTH_MAX) {
		text_add(out, "void");
		return;
	}
	struct type_spelling spelling = {};
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (spellings[i].tag == dwarf_tag(&type.die))
			spelling = spellings[i];
	const char *name = dwarf_diename(&type.die);
	if (name || spelling.keyword) {
		text_printf(out, "%s%s", spelling.keyword ?: "", name ?: "");
		return;
	}
	print_nested(type_of_die(&type.die), out, depth + 1);
	text_add(out, spelling.suffix ?: "");
}

static void dwarf_print(struct probe_type type, struct text *out)
{
	print_nested(type, out, 0);
}

static const struct type_system dwarf_types = { dwarf_shape, dwarf_member, dwarf_print };
