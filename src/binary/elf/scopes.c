#include "binary/elf/scopes.h"

#include <dwarf.h>

enum {
	DEPTH_LIMIT = 1000,
	OVERLAP_LIMIT = 8, // How far back to look for a range that reaches over later ones.
};

struct scope_range {
	uint64_t start, end;
	struct scope *scope;
};

/** How far a walk goes into what it meets. */
enum reach {
	REACH_BLOCKS, // Only as far as the next functions, inlined or not.
	REACH_ALL,
};

struct die_walk {
	struct body *body;
	struct scopes *scopes;
	enum reach reach;
	struct error *(*visit)(struct die_walk *walk, Dwarf_Die *die, int tag, bool in_function);
	struct scope *caller;
	VEC(struct scope_range) ranges;
};

void scopes_deinit(struct scopes *scopes)
{
	vec_deinit(&scopes->definitions);
	namesakes_deinit(&scopes->own_namesakes);
	namesakes_deinit(&scopes->all_namesakes);
	map_deinit(&scopes->callees);
	dwarf_end(scopes->packaged.dwarf);
	elf_end(scopes->packaged.elf);
}

bool is_live_code(const struct body *body, uint64_t start, uint64_t end)
{
	const struct image *image = body->file ?: body->debug_file;
	const struct segment *segment = segment_at_address(&image->segments, start);

	return start > 1 && start < end && segment && segment->is_code;
}

static bool is_entered(const struct die_walk *walk, int tag, bool in_function)
{
	switch (tag) {
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
		return true;
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
		return walk->reach == REACH_ALL;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return in_function ? walk->reach == REACH_ALL : walk->scopes->types_hold_code;
	default:
		return false;
	}
}

static struct error *walk_children(struct die_walk *walk, Dwarf_Die *parent, bool in_function,
				   unsigned depth)
{
	Dwarf_Die die;
	if (depth > DEPTH_LIMIT || dwarf_child(parent, &die))
		return NULL;

	do {
		int tag = dwarf_tag(&die);
		TRY(walk->visit(walk, &die, tag, in_function));
		if (is_entered(walk, tag, in_function))
			TRY(walk_children(walk, &die, in_function || tag == DW_TAG_subprogram,
					  depth + 1));
	} while (!dwarf_siblingof(&die, &die));
	return NULL;
}

static bool has_code(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

static struct error *add_scope(struct die_walk *walk, Dwarf_Die *die)
{
	struct scope *scope = arena_new(&walk->body->arena, struct scope);
	uint64_t base = walk->scopes->packaged.base;

	TRY(check_memory(scope));
	*scope = (struct scope){ *die, walk->caller };
	die_for_each_range(start, end, die)
		if (is_live_code(walk->body, base + start, base + end))
			TRY(vec_push(&walk->ranges,
				     (struct scope_range){ base + start, base + end, scope }));
	return NULL;
}

static struct error *visit_top(struct die_walk *walk, Dwarf_Die *die, int tag, bool in_function)
{
	if (tag != DW_TAG_subprogram)
		return NULL;
	bool is_concrete = has_code(die);
	if (walk->scopes->is_cxx && (is_concrete ? !dwarf_hasattr(die, DW_AT_abstract_origin) :
						   dwarf_hasattr(die, DW_AT_inline)))
		TRY(vec_push(&walk->scopes->definitions, *die));
	return is_concrete ? add_scope(walk, die) : NULL;
}

static struct error *visit_nested(struct die_walk *walk, Dwarf_Die *die, int tag, bool in_function)
{
	return tag == DW_TAG_subprogram && in_function && has_code(die) ? add_scope(walk, die) :
									  NULL;
}

static struct error *visit_inlined(struct die_walk *walk, Dwarf_Die *die, int tag, bool in_function)
{
	return tag == DW_TAG_inlined_subroutine ? add_scope(walk, die) : NULL;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct scope_range *a = left, *b = right;
	return compare(a->start, b->start) ?:
		       compare((uintptr_t)a->scope->die.addr, (uintptr_t)b->scope->die.addr);
}

/** Give @scope the ranges that @walk finds in it, unless it has them. */
static struct error *read_inner(struct scope *scope, struct die_walk walk)
{
	if (scope->inner)
		return NULL;

	struct error *err = walk_children(&walk, &scope->die, walk.caller, 0);
	vec_sort(&walk.ranges, compare_ranges);
	scope->inner = arena_copy(&walk.body->arena, walk.ranges.items,
				  walk.ranges.count * sizeof(*scope->inner));
	scope->inner_count = scope->inner ? walk.ranges.count : 0;
	vec_deinit(&walk.ranges);
	return err ?: check_memory(scope->inner);
}

static struct scope *find_inner(const struct scope *scope, uint64_t address,
				struct source_site *site)
{
	size_t after = count_at_most(scope->inner, scope->inner_count, start, address);

	if (after < scope->inner_count)
		site_narrow(site, 0, scope->inner[after].start);
	for (size_t at = after; at && after - at < OVERLAP_LIMIT; at--) {
		const struct scope_range *range = &scope->inner[at - 1];
		if (address < range->end) {
			site_narrow(site, range->start, range->end);
			return range->scope;
		}
		site_narrow(site, range->end, UINT64_MAX);
	}
	return NULL;
}

static struct error *find_root(struct body *body, struct scopes *scopes, Dwarf_Die *root)
{
	uint8_t type;
	Dwarf_Die split = {};

	*root = scopes->skeleton;
	if (dwarf_cu_info(root->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) ||
	    type != DW_UT_skeleton)
		return NULL;
	if (!split.addr)
		TRY(package_open_unit(body, &scopes->skeleton, &scopes->packaged));
	Dwarf_CU *packaged;
	if (scopes->packaged.dwarf)
		dwarf_get_units(scopes->packaged.dwarf, NULL, &packaged, NULL, NULL, &split, NULL);
	if (split.addr)
		*root = split;
	return NULL;
}

static struct error *read_top(struct body *body, struct scopes *scopes)
{
	if (scopes->top.die.addr)
		return NULL;
	TRY(find_root(body, scopes, &scopes->top.die));
	scopes->nested.die = scopes->top.die;

	int language = dwarf_srclang(&scopes->top.die);
	scopes->is_cxx = language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
			 language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
	// C++ defines its methods outside their classes, which are most of a unit.
	scopes->types_hold_code = language == DW_LANG_Rust;
	return read_inner(&scopes->top, (struct die_walk){ body, scopes, REACH_BLOCKS, visit_top });
}

struct error *scopes_find(struct body *body, struct scopes *scopes, uint64_t address,
			  struct source_site *site, struct scope **found)
{
	*found = NULL;
	TRY(read_top(body, scopes));
	struct scope *scope = find_inner(&scopes->top, address, site);
	if (!scope && scopes->nested.die.addr) {
		// A lambda, say, may be described inside another function, though its code is
		// apart.
		TRY(read_inner(&scopes->nested,
			       (struct die_walk){ body, scopes, REACH_ALL, visit_nested }));
		scope = find_inner(&scopes->nested, address, site);
	}
	for (unsigned depth = 0; scope && depth < DEPTH_LIMIT; depth++) {
		*found = scope;
		TRY(read_inner(scope, (struct die_walk){ body, scopes, REACH_BLOCKS, visit_inlined,
							 scope }));
		scope = find_inner(scope, address, site);
	}
	return NULL;
}

static struct error *visit_namesake(struct die_walk *walk, Dwarf_Die *die, int tag,
				    bool in_function)
{
	bool is_used = tag == DW_TAG_inlined_subroutine ||
		       (tag == DW_TAG_subprogram && has_code(die));
	return is_used ? namesakes_add_call(&walk->scopes->all_namesakes, die) : NULL;
}

/**
 * A unit lists the functions that it inlines at its top. After LTO or dwz they are defined in other
 * units, and only a walk through all of its code finds them.
 */
static struct error *find_namesakes(struct body *body, struct scopes *scopes, struct scope *scope,
				    struct namesakes **namesakes)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;
	bool is_own = dwarf_formref_die(dwarf_attr(&scope->die, DW_AT_abstract_origin, &attribute),
					&origin) &&
		      origin.cu == scope->die.cu;

	*namesakes = is_own ? &scopes->own_namesakes : &scopes->all_namesakes;
	if (!is_own && !scopes->all_namesakes.added.count)
		return walk_children(&(struct die_walk){ body, scopes, REACH_ALL, visit_namesake },
				     &scopes->top.die, false, 0);
	vec_for_each(function, &scopes->definitions)
		TRY(namesakes_add(&scopes->own_namesakes, function));
	vec_deinit(&scopes->definitions);
	return NULL;
}

struct error *scopes_name(struct body *body, struct scopes *scopes, struct scope *scope)
{
	struct namesakes *namesakes;

	if (scope->name || !(scope->name = die_symbol_name(&scope->die)) || !scopes->is_cxx)
		return NULL;
	if (body_has_overload(body, scope->name)) {
		scope->distinct = scope->name;
		return NULL;
	}
	TRY(find_namesakes(body, scopes, scope, &namesakes));
	scope->distinct = namesakes_distinct(namesakes, &scope->die, &scopes->skeleton,
					     &body->demangled);
	return NULL;
}

static struct error *visit_call(struct die_walk *walk, Dwarf_Die *call, int tag, bool in_function)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;
	Dwarf_Die callee;
	bool is_standard = tag == DW_TAG_call_site;
	unsigned returns_to = is_standard ? DW_AT_call_return_pc : DW_AT_low_pc;
	unsigned origin = is_standard ? DW_AT_call_origin : DW_AT_abstract_origin;

	if ((!is_standard && tag != DW_TAG_GNU_call_site) ||
	    dwarf_formaddr(dwarf_attr(call, returns_to, &attribute), &address) ||
	    !dwarf_formref_die(dwarf_attr(call, origin, &attribute), &callee))
		return NULL;
	return map_set_pointer(&walk->scopes->callees, walk->scopes->packaged.base + address,
			       (char *)die_symbol_name(&callee));
}

struct error *scopes_callee(struct body *body, struct scopes *scopes, uint64_t address,
			    const char **callee)
{
	TRY(read_top(body, scopes));
	if (!scopes->has_callees) {
		scopes->has_callees = true;
		TRY(walk_children(&(struct die_walk){ body, scopes, REACH_ALL, visit_call },
				  &scopes->top.die, false, 0));
	}
	*callee = map_pointer(&scopes->callees, address);
	return NULL;
}
