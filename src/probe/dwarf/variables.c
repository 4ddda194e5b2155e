#include "probe/dwarf/variables.h"

#include "base/file.h"
#include "probe/dwarf/btf.h"
#include "probe/dwarf/mentions.h"

/** Follows the C calling convention through a function's parameters, as far as it is sure. */
struct argument_registers {
	const struct probe_machine *machine;
	unsigned used;
	bool lost;
};

static const char *next_argument_register(struct argument_registers *registers,
					  struct probe_type type)
{
	struct type_shape shape = type_shape(type);
	if (shape.kind == TYPE_FLOAT)
		return NULL;
	const struct probe_machine *machine = registers->machine;
	registers->lost |= !machine || registers->used == machine->integer_argument_count ||
			   shape.size > sizeof(uint64_t) || shape.kind == TYPE_OPAQUE;
	if (registers->lost)
		return NULL;
	return probe_register(machine, machine->integer_arguments[registers->used++]);
}

static struct error *add_btf_parameters(struct probe_target *target, const struct probe_site *site,
					struct variables *variables)
{
	const struct probe_symbol *symbol = probe_symbol_at(target, site->address);
	if (target->kind == PROBE_PROGRAM || target->is_offline || !symbol || !site->is_entry)
		return probe_needs_debug_info(target, "a variable");
	SCOPED(vec) struct btf_parameters parameters = {};
	SCOPED(error) struct error *err = btf_parameters_of(target, symbol, &parameters);
	if (err && err->code == ERROR_NOT_FOUND)
		return error_wrap(probe_needs_debug_info(target, "a variable"), "%s", err->message);
	TRY(TAKE(err));
	struct argument_registers registers = { .machine = target->machine };
	vec_for_each(parameter, &parameters) {
		struct variable variable = { parameter->name, parameter->type,
					     .is_parameter = true };
		variable.location.base = next_argument_register(&registers, parameter->type);
		if (!variable.location.base)
			variable.obstacle =
				"BTF does not say where a parameter past the registers is";
		TRY(vec_push(variables, variable));
	}
	return NULL;
}

static struct variable *variable_named(const struct variables *variables, const char *name)
{
	vec_for_each(variable, variables)
		if (!strcmp(variable->name, name))
			return variable;
	return NULL;
}

/** A declaration has the type, and the symbol table has the address. */
static void place_by_symbol(const struct probe_target *target, struct variable *variable)
{
	const char *name = variable->die.addr ? die_raw_name(&variable->die) : variable->name;
	const struct probe_symbol *symbol = probe_symbol_named(target, name, NULL);
	variable->die.addr = NULL;
	if (!symbol || symbol->is_function) {
		variable->obstacle = "another binary defines it, or it is thread-local";
		return;
	}
	variable->location = (struct value_location){ .offset = symbol->address,
						      .is_address = true,
						      .in_memory = true };
}

/** Go lists a function's results among its parameters. */
static bool is_result(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	dwarf_formflag(dwarf_attr_integrate(die, DW_AT_variable_parameter, &attribute), &flag);
	return flag && dwarf_srclang(dwarf_diecu(die, &(Dwarf_Die){}, NULL, NULL)) == DW_LANG_Go;
}

static bool describe(Dwarf_Die *die, Dwarf_Die *scope, struct variable *variable)
{
	int tag = dwarf_tag(die);
	if (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter)
		return false;
	*variable = (struct variable){ .name = dwarf_diename(die),
				       .type = type_of_die(die),
				       .die = *die,
				       .scope = *scope,
				       .is_parameter = tag == DW_TAG_formal_parameter &&
						       !is_result(die) };
	return variable->name != NULL;
}

static struct error *add_block(const struct probe_site *site, Dwarf_Die *block, int depth,
			       struct variables *variables)
{
	die_for_each_child(child, block) {
		struct variable variable;
		if (!describe(&child, block, &variable) || dwarf_hasattr(&child, DW_AT_declaration))
			continue;
		struct variable *hidden = variable_named(variables, variable.name);
		if (hidden)
			*hidden = variable;
		else
			TRY(vec_push(variables, variable));
	}
	die_for_each_child(child, block) {
		// GCC leaves the addresses out of a block that covers all of its parent.
		if (depth < DIE_DEPTH_MAX && dwarf_tag(&child) == DW_TAG_lexical_block &&
		    (dwarf_haspc(&child, site->address) > 0 ||
		     (!dwarf_hasattr(&child, DW_AT_low_pc) &&
		      !dwarf_hasattr(&child, DW_AT_ranges) &&
		      dwarf_hasattr(&child, DW_AT_abstract_origin))))
			TRY(add_block(site, &child, depth + 1, variables));
	}
	return NULL;
}

static bool is_in_own_frame(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;
	return !dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &attribute), &operations,
				  &count) &&
	       count && operations->atom == DW_OP_fbreg && (int64_t)operations->number < 0;
}

/** At a function's first instruction, nothing has been stored in its frame. */
static void place_at_entry(const struct probe_target *target, const struct probe_site *site,
			   struct variables *variables)
{
	const struct probe_symbol *symbol = probe_symbol_at(target, site->address);
	struct argument_registers registers = {
		.machine = target->machine,
		.lost = target->is_go || !symbol || strchr(symbol->name, '.') ||
			dwarf_srclang(&site->unit->die) == DW_LANG_Rust ||
			dwarf_hasattr(&site->scope->die, DW_AT_calling_convention) ||
			type_shape(type_of_die(&site->scope->die)).kind == TYPE_RECORD,
	};
	Dwarf_Die origin = die_origin(&site->scope->die);
	die_for_each_child(parameter, &origin) {
		if (dwarf_tag(&parameter) != DW_TAG_formal_parameter)
			continue;
		struct probe_type type = type_of_die(&parameter);
		registers.lost |= type_shape(type).kind == TYPE_RECORD;
		const char *passed_in = next_argument_register(&registers, type);
		struct variable *variable = variable_named(variables,
							   dwarf_diename(&parameter) ?: "");
		if (passed_in && variable && variable->is_parameter &&
		    is_in_own_frame(&variable->die)) {
			variable->die.addr = NULL;
			variable->location.base = passed_in;
		}
	}
	vec_for_each(variable, variables)
		if (variable->die.addr && is_in_own_frame(&variable->die)) {
			variable->die.addr = NULL;
			variable->obstacle = "the function has not stored it yet";
		}
}

struct error *local_variables(struct probe_target *target, const struct probe_site *site,
			      struct variables *variables)
{
	if (!site->scope)
		return add_btf_parameters(target, site, variables);
	// The origin has the order of the source, and the variables that this copy lost.
	Dwarf_Die origin = die_origin(&site->scope->die);
	if (origin.addr != site->scope->die.addr)
		TRY(add_block(site, &origin, DIE_DEPTH_MAX, variables));
	TRY(add_block(site, &site->scope->die, 0, variables));
	if (site->address == site->scope->entry && !site->is_inlined)
		place_at_entry(target, site, variables);
	return NULL;
}

struct global_search {
	const char *wanted; // NULL for all.
	struct arena *arena;
	struct map by_declaration; // Positions in .variables.
	struct variables *variables;
};

static bool is_called(const char *scoped, const char *wanted)
{
	size_t front = strlen(scoped) - strlen(wanted);
	return ends_with(scoped, wanted) && (!front || scoped[front - 1] == ':');
}

static struct error *add_global(struct global_search *search, struct variable *variable,
				const char *scopes)
{
	Dwarf_Die declaration;
	struct map_entry *declared =
		die_reference(&variable->die, DW_AT_specification, &declaration) ?
			map_find(&search->by_declaration, (uintptr_t)declaration.addr) :
			NULL;
	if (declared) {
		search->variables->items[declared->value].die = variable->die;
		return NULL;
	}
	if (scopes[0])
		variable->name = arena_printf(search->arena, "%s%s", scopes, variable->name);
	TRY(check_memory(variable->name));
	if (search->wanted && !is_called(variable->name, search->wanted))
		return NULL;
	variable->is_global = true;
	TRY(map_set(&search->by_declaration, (uintptr_t)variable->die.addr,
		    search->variables->count));
	return vec_push(search->variables, *variable);
}

static struct error *add_globals(struct global_search *search, Dwarf_Die *parent,
				 const char *scopes, int depth)
{
	die_for_each_child(child, parent) {
		struct variable variable;
		if (describe(&child, parent, &variable)) {
			TRY(add_global(search, &variable, scopes));
		} else if (dwarf_tag(&child) == DW_TAG_namespace && depth < DIE_DEPTH_MAX) {
			const char *name = dwarf_diename(&child);
			const char *inner =
				name ? arena_printf(search->arena, "%s%s::", scopes, name) : scopes;
			TRY(inner ? add_globals(search, &child, inner, depth + 1) :
				    error_no_memory());
		}
	}
	return NULL;
}

static struct error *globals_of(struct probe_target *target, Dwarf_Die *unit_die,
				const char *wanted, struct variables *variables)
{
	struct global_search search = { wanted, &target->prober->arena, .variables = variables };
	struct error *err = add_globals(&search, unit_die, "", 0);
	map_deinit(&search.by_declaration);
	return err;
}

struct error *unit_variables(struct probe_target *target, const struct probe_site *site,
			     struct variables *variables)
{
	if (!site->scope)
		return probe_needs_debug_info(target, "a list of global variables");
	return globals_of(target, &site->unit->die, NULL, variables);
}

static struct error *find_global(struct probe_target *target, const struct probe_site *site,
				 const char *name, struct variables *found)
{
	if (site->scope)
		TRY(globals_of(target, &site->unit->die, name, found));
	const struct probe_symbol *symbol = probe_symbol_named(target, name, NULL);
	bool is_object = symbol && !symbol->is_function;
	Dwarf *dwarf = debug_dwarf(target);
	if (dwarf && !found->count && (is_object || strstr(name, "::"))) {
		struct mentions mentions;
		mentions_of_name(&mentions, dwarf, name);
		Dwarf_Die unit_die;
		for (Dwarf_CU *at = NULL; !found->count && debug_next_unit(dwarf, &at, &unit_die);)
			if (!unit_is_plain_c(&unit_die) || unit_may_mention(&mentions, &unit_die))
				TRY(globals_of(target, &unit_die, name, found));
	}
	if (!found->count && is_object)
		TRY(vec_push(found, (struct variable){ .name = name,
						       .size = symbol->size,
						       .is_global = true }));
	return NULL;
}

static bool declares(Dwarf_Die *block, const char *name, int depth)
{
	die_for_each_child(child, block) {
		struct variable variable;
		if (describe(&child, block, &variable) ?
			    !strcmp(variable.name, name) :
			    dwarf_tag(&child) == DW_TAG_lexical_block && depth < DIE_DEPTH_MAX &&
				    declares(&child, name, depth + 1))
			return true;
	}
	return false;
}

static struct error *unknown_variable(const struct probe_target *target,
				      const struct probe_site *site, const char *name,
				      const struct variables *locals)
{
	Dwarf_Die origin = site->scope ? die_origin(&site->scope->die) : (Dwarf_Die){};
	if (origin.addr && declares(&origin, name, 0))
		return error_new(ERROR_NOT_FOUND, "it is out of scope or optimised out");
	struct error *err = error_new(ERROR_NOT_FOUND, "no variable of that name is in scope");
	if (!site->scope) {
		SCOPED(error) struct error *missing = probe_needs_debug_info(target, "");
		err = error_hint(err, "BTF has only parameters; for the rest, %s",
				 missing->hint ?: "");
	} else {
		err = error_hint(err, "'sonde probe -V' lists the variables at a point");
	}
	struct suggestion nearest = { .typed = name };
	vec_for_each(local, locals)
		suggestion_consider(&nearest, local->name);
	return suggestion_hint(&nearest, err);
}

struct error *find_variable(struct probe_target *target, const struct probe_site *site,
			    const char *name, struct variable *variable)
{
	SCOPED(vec) struct variables locals = {};
	SCOPED(vec) struct variables globals = {};
	SCOPED(error) struct error *no_locals = local_variables(target, site, &locals);
	const struct variable *found = variable_named(&locals, name);
	if (!found)
		TRY(find_global(target, site, name, &globals));
	if (!found && !globals.count)
		return no_locals ? TAKE(no_locals) : unknown_variable(target, site, name, &locals);
	*variable = found ? *found : globals.items[0];
	return NULL;
}

struct error *variable_location(struct probe_target *target, const struct probe_site *site,
				const struct variable *variable, uint64_t byte_offset,
				struct value_location *location)
{
	struct variable placed = *variable;
	if (placed.is_global &&
	    (!placed.die.addr || (dwarf_hasattr(&placed.die, DW_AT_declaration) &&
				  !dwarf_hasattr(&placed.die, DW_AT_const_value))))
		place_by_symbol(target, &placed);
	if (placed.die.addr)
		return locate_variable(target, site, &placed.die, byte_offset, location);
	if (placed.obstacle)
		return error_new(ERROR_NOT_FOUND, "%s", placed.obstacle);
	*location = placed.location;
	if (location->in_memory)
		location->offset += byte_offset;
	else
		location->low_bits = 8 * byte_offset;
	return NULL;
}

static bool is_unoptimised(const struct probe_site *site)
{
	for (const char *at = die_string(&site->unit->die, DW_AT_producer) ?: "";
	     (at = strstr(at, " -O")); at++)
		if (at[strlen(" -O")] != '0')
			return false;
	bool has_frame = false;
	die_for_each_child(child, &site->scope->die) {
		Dwarf_Attribute attribute;
		Dwarf_Op *operations;
		size_t count;
		if (!dwarf_attr(&child, DW_AT_location, &attribute))
			continue;
		// A list of locations, or a register, follows a value from the entry on.
		if (dwarf_getlocation(&attribute, &operations, &count) ||
		    (count && operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31))
			return false;
		has_frame |= count && operations->atom == DW_OP_fbreg;
	}
	return has_frame;
}

/** Where the compiler says that the prologue ends; or the second line; or the second row. */
static uint64_t prologue_end(const struct probe_site *site)
{
	Dwarf_Lines *rows;
	size_t count;
	if (dwarf_getsrclines(&site->unit->die, &rows, &count))
		return site->address;
	uint64_t second_row = 0, second_line = 0;
	for (int i = 0, first_line = 0, line; (size_t)i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		Dwarf_Addr address;
		bool ends_prologue, ends_sequence;
		if (dwarf_lineaddr(row, &address) || address < site->address ||
		    dwarf_lineno(row, &line) || dwarf_lineprologueend(row, &ends_prologue) ||
		    dwarf_lineendsequence(row, &ends_sequence) || ends_sequence)
			continue;
		if (unit_function_at(site->unit, address) != site->scope)
			break;
		if (ends_prologue)
			return address;
		if (address == site->address)
			first_line = line;
		else if (line != first_line)
			second_line = second_line ?: address;
		else
			second_row = second_row ?: address;
	}
	return second_line ?: second_row ?: site->address;
}

bool skip_prologue(struct probe_site *site)
{
	if (!site->scope || site->is_inlined || site->address != site->scope->entry ||
	    !is_unoptimised(site))
		return false;
	site->address = prologue_end(site);
	return site->address != site->scope->entry;
}
