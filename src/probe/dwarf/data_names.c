#include "probe/dwarf/data_names.h"

#include <gelf.h>
#include <inttypes.h>

#include "binary/elf/demangle.h"
#include "binary/handles.h"
#include "probe/dwarf/debug.h"
#include "probe/dwarf/types.h"

/** Those of one binary, by address. */
struct data_search {
	struct data_name **wanted;
	size_t count, left_to_describe;
	struct arena *arena;
};

static int by_binary_and_address(const void *left, const void *right)
{
	const struct data_name *a = *(struct data_name *const *)left;
	const struct data_name *b = *(struct data_name *const *)right;

	return compare(a->binary->id, b->binary->id) ?: compare(a->address, b->address);
}

static size_t first_from(const struct data_search *search, uint64_t address)
{
	size_t low = 0;

	for (size_t high = search->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (search->wanted[middle]->address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct error *match_symbol(void *context, const struct elf_symbol *symbol)
{
	struct data_search *search = context;

	for (size_t at = first_from(search, symbol->address);
	     symbol->type == STT_OBJECT && at < search->count &&
	     search->wanted[at]->address - symbol->address < symbol->size;
	     at++) {
		struct data_name *data = search->wanted[at];
		if (data->symbol)
			continue;
		data->start = symbol->address;
		data->symbol = arena_strdup(search->arena, symbol->name);
		TRY(check_memory(data->symbol));
		search->left_to_describe++;
	}
	return NULL;
}

/** @variable is NULL where DWARF has none. */
static struct error *set_name(struct data_search *search, struct data_name *data,
			      Dwarf_Die *variable)
{
	SCOPED(text) struct text name = {};
	uint64_t offset = data->address - data->start;

	// A function's static variable has a symbol such as "calls.0".
	if (!demangle(data->symbol, DEMANGLE_NAME, &name))
		text_add(&name,
			 (variable ? die_string(variable, DW_AT_name) : NULL) ?: data->symbol);
	if (variable)
		offset = type_print_path(type_of_die(variable), offset, &name);
	if (offset)
		text_printf(&name, "+%#" PRIx64, offset);
	TRY(text_flush(&name));
	data->name = arena_strdup(search->arena, text_string(&name));
	search->left_to_describe--;
	return check_memory(data->name);
}

static bool has_fixed_address(Dwarf_Die *variable, uint64_t *address)
{
	Dwarf_Attribute location, indexed;
	Dwarf_Op *operations;
	size_t count;

	if (!dwarf_attr(variable, DW_AT_location, &location) ||
	    dwarf_getlocation(&location, &operations, &count) || count != 1)
		return false;
	*address = operations->number;
	if (operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index)
		return !dwarf_getlocation_attr(&location, operations, &indexed) &&
		       !dwarf_formaddr(&indexed, address);
	return operations->atom == DW_OP_addr;
}

static struct error *match_scope(struct data_search *search, Dwarf_Die *scope, int depth)
{
	die_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);
		uint64_t start;

		if (depth < DIE_DEPTH_MAX && (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
					      tag == DW_TAG_lexical_block))
			TRY(match_scope(search, &child, depth + 1));
		if (tag != DW_TAG_variable || !has_fixed_address(&child, &start))
			continue;
		for (size_t at = first_from(search, start);
		     at < search->count && search->wanted[at]->symbol &&
		     search->wanted[at]->start == start;
		     at++)
			if (!search->wanted[at]->name)
				TRY(set_name(search, search->wanted[at], &child));
	}
	return NULL;
}

static struct error *search_binary(struct data_search *search, struct binary *binary)
{
	Dwarf_Die unit;

	// A binary that cannot be had has no names, as a notice has said.
	struct error *err = binary_each_symbol(binary, match_symbol, search);
	if (err && err->code == ERROR_NO_MEMORY)
		return err;
	error_destroy(err);

	Dwarf *dwarf = search->left_to_describe ? binary_dwarf(binary, NULL) : NULL;
	for (Dwarf_CU *at = NULL;
	     dwarf && search->left_to_describe && debug_next_unit(dwarf, &at, &unit);)
		TRY(match_scope(search, &unit, 0));
	for (size_t at = 0; at < search->count; at++)
		if (search->wanted[at]->symbol && !search->wanted[at]->name)
			TRY(set_name(search, search->wanted[at], NULL));
	return NULL;
}

/** A mapping starts at a page, which may be before its segment does. */
static uint64_t link_address(struct binary *binary, uint64_t code_offset)
{
	Elf *elf = binary->kind == BINARY_FILE ? binary_elf(binary) : NULL;
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    code_offset < segment.p_offset + segment.p_filesz)
			return code_offset - segment.p_offset + segment.p_vaddr;
	return binary_address(binary, code_offset);
}

struct error *data_names_find(struct data_name **wanted, size_t count, struct arena *arena)
{
	for (size_t i = 0; i < count; i++)
		wanted[i]->address = link_address(wanted[i]->binary, wanted[i]->code_offset) +
				     wanted[i]->distance;
	if (count)
		qsort(wanted, count, sizeof(struct data_name *), by_binary_and_address);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && wanted[end]->binary == wanted[first]->binary)
			end++;
		TRY(search_binary(&(struct data_search){ wanted + first, end - first,
							 .arena = arena },
				  wanted[first]->binary));
	}
	return NULL;
}
