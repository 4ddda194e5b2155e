// gcc gives no mangled name to a lambda or a static function, so those go by their place.
#include "binary/elf/namesakes.h"

#include <dwarf.h>

#include "base/containers/hash.h"
#include "base/file.h"
#include "binary/elf/demangle.h"

#define SEVERAL_LINES UINT64_MAX

const char *die_symbol_name(Dwarf_Die *function)
{
	return die_string(function, DW_AT_linkage_name)		     ?:
		       die_string(function, DW_AT_MIPS_linkage_name) ?:
		       die_string(function, DW_AT_name);
}

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
	Dwarf_Attribute attribute;
	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

static uint64_t name_key(const char *name)
{
	return hash_bytes(name, strlen(name), 0);
}

/** die_string() for the commonest case, without searching for attributes that are absent. */
static const char *own_linkage_name(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Die declaration = *function;

	if (!dwarf_hasattr(function, DW_AT_linkage_name) &&
	    !dwarf_formref_die(dwarf_attr(function, DW_AT_specification, &attribute), &declaration))
		return NULL;
	return dwarf_formstring(dwarf_attr(&declaration, DW_AT_linkage_name, &attribute));
}

struct error *namesakes_add_call(struct namesakes *namesakes, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin = *call;
	dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin);
	if (map_find(&namesakes->added, (uintptr_t)origin.addr))
		return NULL;
	TRY(map_set(&namesakes->added, (uintptr_t)origin.addr, true));
	return namesakes_add(namesakes, &origin);
}

struct error *namesakes_add(struct namesakes *namesakes, Dwarf_Die *function)
{
	const char *name = own_linkage_name(function);
	if (name || ((name = die_symbol_name(function)) && is_mangled(name)))
		return overloads_add(&namesakes->mangled, name);

	int line;
	if (!name || dwarf_decl_line(function, &line))
		return NULL;
	struct map_entry *seen = map_ensure(&namesakes->lines, name_key(name));
	TRY(check_memory(seen));
	seen->value = !seen->value || seen->value == (uint64_t)line ? (uint64_t)line :
								      SEVERAL_LINES;
	return NULL;
}

/** The type of the lambda whose body @function is. */
static bool find_closure(Dwarf_Die *function, const char *name, Dwarf_Die *closure)
{
	return starts_with(name, "operator()") &&
	       dwarf_hasattr_integrate(function, DW_AT_artificial) &&
	       follow(function, DW_AT_object_pointer, closure) &&
	       follow(closure, DW_AT_type, closure) && !dwarf_peel_type(closure, closure) &&
	       follow(closure, DW_AT_type, closure) && !dwarf_peel_type(closure, closure);
}

// libdw knows the files of a unit in a package only through its skeleton.
static const char *declared_in(Dwarf_Die *die, const Dwarf_CU *unit, Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Files *files;
	const char *path = NULL;
	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number))
		return "";
	if (attribute.cu != unit)
		path = dwarf_decl_file(die);
	else if (!dwarf_getsrcfiles(skeleton, &files, NULL))
		path = dwarf_filesrc(files, number, NULL, NULL);
	return path ? basename(path) : "";
}

const char *namesakes_distinct(struct namesakes *namesakes, Dwarf_Die *function,
			       Dwarf_Die *skeleton, struct demangled_names *names)
{
	struct arena *arena = &names->arena;
	const char *name = die_symbol_name(function);
	if (!name || is_mangled(name))
		return name && is_overloaded(&namesakes->mangled, name, names) ? name : NULL;
	Dwarf_Die closure;
	int line = 0, column = 0;
	if (find_closure(function, name, &closure) && !dwarf_decl_line(&closure, &line)) {
		dwarf_decl_column(&closure, &column);
		return arena_printf(arena, "{lambda at %s:%d:%d}::%s",
				    declared_in(&closure, function->cu, skeleton), line, column,
				    name);
	}
	const struct map_entry *seen = map_find(&namesakes->lines, name_key(name));
	if (!seen || seen->value != SEVERAL_LINES || dwarf_decl_line(function, &line))
		return NULL;
	return arena_printf(arena, "%s at %s:%d", name,
			    declared_in(function, function->cu, skeleton), line);
}

void namesakes_deinit(struct namesakes *namesakes)
{
	map_deinit(&namesakes->added);
	overloads_deinit(&namesakes->mangled);
	map_deinit(&namesakes->lines);
}
