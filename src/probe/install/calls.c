#include "probe/install/calls.h"

#include "probe/dwarf/variables.h"
#include "probe/install/install.h"
#include "probe/plan/arguments.h"
#include "probe/plan/define.h"
#include "probe/sites/linkage.h"
#include "probe/sites/sites.h"

enum {
	CALLEES_MAX = 64,	     // For each function that is timed.
	KERNEL_CALLS_AT_ONCE = 4096, // The most that a return probe can be asked to follow.
};

void call_probes_deinit(struct call_probes *probes)
{
	vec_deinit(&probes->functions);
	vec_deinit(&probes->tracepoints);
}

struct probed_callee {
	struct callee code;
	uint32_t function, roles;
	const char *arguments; // With CALL_HAS_ARGUMENTS: in the kernel's syntax.
};

struct call_plan {
	struct probe_target *target;   // Of the function in hand.
	const struct probe_spec *spec; // Likewise.
	struct call_probes *probes;
	VEC(struct probed_callee) sites;
	struct callees watched; // The code of the function in hand, and of what it tail-calls.
	uint32_t function;
	size_t first_site; // Of that function.
};

static void call_plan_deinit(struct call_plan *plan)
{
	vec_deinit(&plan->sites);
	vec_deinit(&plan->watched);
}
DEFINE_SCOPED_VALUE(call_plan);

static bool is_same_code(struct callee a, struct callee b)
{
	return a.target == b.target && a.address == b.address;
}

/** Of the function in hand, or NULL. */
static struct probed_callee *site_of(const struct call_plan *plan, struct callee code)
{
	for (size_t i = plan->first_site; i < plan->sites.count; i++)
		if (is_same_code(plan->sites.items[i].code, code))
			return &plan->sites.items[i];
	return NULL;
}

/** Two probes on one instruction would fire in either order, so a function has just one there. */
static struct error *add_role(struct call_plan *plan, struct callee code, uint32_t roles)
{
	struct probed_callee *site = site_of(plan, code);
	if (!site)
		return vec_push(&plan->sites,
				(struct probed_callee){ code, plan->function, roles });
	site->roles |= roles;
	return NULL;
}

static bool is_watched(const struct call_plan *plan, struct callee code)
{
	vec_for_each(known, &plan->watched)
		if (is_same_code(*known, code))
			return true;
	return false;
}

static struct error *watch_exits(struct call_plan *plan, struct callee code, uint32_t in_callee);

/** Watch where a tail call goes. Any error means that the call's end may be missed. */
static struct error *follow(struct call_plan *plan, struct probe_target *target,
			    const struct function_exit *exit)
{
	SCOPED(vec) struct callees callees = {};
	TRY(find_callees(target, exit, &callees));
	if (!callees.count)
		return error_new(ERROR_NOT_FOUND, "its destination is known only at run time");
	vec_for_each(callee, &callees) {
		if (is_watched(plan, *callee))
			continue;
		if (plan->watched.count >= CALLEES_MAX)
			return error_new(ERROR_LIMIT, "it leads to more than %d functions",
					 CALLEES_MAX);
		TRY(vec_push(&plan->watched, *callee));
		TRY(watch_exits(plan, *callee, CALL_IN_CALLEE));
	}
	return NULL;
}

static struct error *watch_exits(struct call_plan *plan, struct callee code, uint32_t in_callee)
{
	struct probe_target *target = code.target;
	SCOPED(vec) struct function_exits exits = {};
	TRY(find_exits(target, code.address, in_callee ? 0 : call_entry(target, code.address),
		       &exits));
	vec_for_each(exit, &exits) {
		uint32_t role = exit->kind == EXIT_RETURN ? CALL_RETURNS : CALL_LOOPS;
		if (exit->kind == EXIT_TAIL_CALL) {
			struct error *lost = follow(plan, target, exit);
			if (!lost)
				continue;
			notice_error(target->prober->options.notices, NOTICE_VERBOSE,
				     error_wrap(lost, "cannot follow the tail call at %s",
						probe_address_name(target, exit->address)));
			role = CALL_LEAVES;
		}
		TRY(add_role(plan, (struct callee){ target, exit->address }, role | in_callee));
		if (exit->fallthrough)
			TRY(add_role(plan,
				     (struct callee){ target,
						      first_probeable(target, exit->fallthrough) },
				     CALL_STAYS | in_callee));
	}
	return NULL;
}

/** Unoptimised code has its parameters in place only after its prologue. */
static struct error *plan_fetches(struct call_plan *plan, struct probe_site site,
				  struct planned_sites *fetches)
{
	static const struct probe_argument all = { .expression = "$params", .type = "string" };
	static const struct probe_spec parameters = { .arguments = &all, .argument_count = 1 };
	struct probe_target *target = plan->target;
	bool adds_parameters = plan->probes->wants_parameters;

	if (target->kind == PROBE_PROGRAM) {
		if (!plan->spec->argument_count || spec_names_variables(plan->spec))
			skip_prologue(&site);
		else if (skip_prologue(&(struct probe_site[]){ site }[0]))
			adds_parameters = false;
		site.address = call_entry(target, site.address);
	}
	TRY(vec_push(fetches, (struct planned_site){ .address = site.address }));
	TRY(plan_arguments(target, plan->spec, &site, SITE_PLAIN, vec_last(fetches)));
	if (adds_parameters) // There are none without debug information.
		error_destroy(
			plan_arguments(target, &parameters, &site, SITE_PLAIN, vec_last(fetches)));
	return NULL;
}

static struct error *add_arguments(struct call_plan *plan, const char *name,
				   const struct probe_sites *entries, const char *only)
{
	SCOPED(planned_sites) struct planned_sites fetches = {};
	vec_for_each(entry, entries)
		if (!only || !strcmp(entry->function, only))
			TRY(plan_fetches(plan, *entry, &fetches));

	const char **texts = arena_array(&plan->target->prober->arena, fetches.count,
					 sizeof(*texts));
	TRY(check_memory(texts));
	TRY(unify_fields(plan->target, name, &fetches, texts));
	for (size_t i = 0; i < fetches.count && *texts[i]; i++) {
		struct callee code = { plan->target, fetches.items[i].address };
		TRY(add_role(plan, code, CALL_HAS_ARGUMENTS));
		site_of(plan, code)->arguments = texts[i];
	}
	return NULL;
}

static struct error *plan_function(struct call_plan *plan, const char *name,
				   const struct probe_sites *entries, const char *only)
{
	vec_for_each(known, &plan->probes->functions)
		if (!strcmp(*known, name))
			return NULL;
	plan->function = plan->probes->functions.count;
	plan->first_site = plan->sites.count;
	plan->watched.count = 0;

	vec_for_each(entry, entries)
		if (!only || !strcmp(entry->function, only))
			TRY(vec_push(&plan->watched,
				     (struct callee){ plan->target, entry->address }));
	for (size_t i = 0, own = plan->watched.count; i < own; i++) {
		struct callee code = plan->watched.items[i];
		if (plan->target->kind == PROBE_PROGRAM) {
			struct error *err = watch_exits(plan, code, 0);
			if (err) {
				plan->sites.count = plan->first_site;
				return error_wrap(err, "cannot time %s", name);
			}
			code.address = call_entry(code.target, code.address);
		}
		TRY(add_role(plan, code, CALL_ENTERS));
	}
	struct error *err = plan->probes->wants_parameters || plan->spec->argument_count ?
				    add_arguments(plan, name, entries, only) :
				    NULL;
	if (err)
		plan->sites.count = plan->first_site;
	return err ?: vec_push(&plan->probes->functions, name);
}

static struct error *plan_name(struct call_plan *plan, struct prober *prober,
			       struct probe_target *target, const char *name)
{
	struct probe_spec spec;
	TRY(probe_spec_parse(name, &prober->arena, &spec));
	if (spec.point.kind != POINT_ENTRY || spec.event)
		return error_hint(error_new(ERROR_USAGE, "'%s' is more than a function", name),
				  "a command to run goes after '--'");
	if (!target)
		TRY(kernel_target_of(prober, spec.point.function, &target));
	if (!target->machine)
		return error_new(ERROR_UNSUPPORTED, "calls can be timed on x86-64 and arm64 only");
	TRY(check_installable(&(struct probe_event){ .target = target }));
	plan->target = target;
	plan->spec = arena_copy(&prober->arena, &spec, sizeof(spec));
	TRY(check_memory(plan->spec));
	SCOPED(vec) struct probe_sites entries = {};
	TRY(find_called_entries(plan->target, &spec.point, &entries));
	if (!is_glob(spec.point.function) ||
	    !strcmp(entries.items[0].function, spec.point.function) ||
	    strchr(spec.point.function, '('))
		return plan_function(plan, spec.point.text, &entries, NULL);
	vec_for_each(entry, &entries)
		TRY(skip_if_swept(target, &spec.point,
				  plan_function(plan, entry->function, &entries, entry->function)));
	return NULL;
}

static struct error *add_site(struct call_plan *plan, struct temporary_events *temporary,
			      const struct probed_callee *site, struct dynamic_event event)
{
	struct probe_target *target = site->code.target;
	const struct probe_machine *machine = target->machine;
	struct arena *arena = &target->prober->arena;
	const char *goroutine = plan->target->is_go ? probe_register(machine, machine->goroutine) :
						      NULL;
	event.arguments = arena_printf(
		arena,
		CALL_FIELD_WHAT "=\\%u:u32 " CALL_FIELD_STACK "=%%sp " CALL_FIELD_CALLER "=%s",
		site->function << CALL_ROLE_BITS | site->roles,
		event.kind == DYNAMIC_UPROBE ? machine->return_address : "\\0");
	if (goroutine && event.arguments)
		event.arguments = arena_printf(arena,
					       "%s " CALL_FIELD_GOROUTINE
					       "=%s " CALL_FIELD_STACK_TOP "=+8(%s)",
					       event.arguments, goroutine, goroutine);
	if (site->arguments && event.arguments) {
		event.arguments = arena_printf(arena, "%s %s", event.arguments, site->arguments);
		event.name = arena_printf(arena, "arguments%u", site->function);
	}
	TRY(check_memory(event.arguments && event.name));
	TRY(probe_place(target, site->code.address, 0, &event.place));
	TRY(temporary_events_add(temporary, &event));
	vec_for_each(known, &plan->probes->tracepoints)
		if (!strcmp(known->name.name, event.name)) {
			known->roles |= site->roles;
			return NULL;
		}
	return vec_push(&plan->probes->tracepoints,
			(struct call_tracepoint){ { temporary_events_group(temporary), event.name },
						  site->roles });
}

static struct error *add_program_sites(struct call_plan *plan, struct temporary_events *temporary,
				       const struct probed_callee *site)
{
	bool wants_stacks = plan->probes->wants_stacks;
	const char *name = wants_stacks && site->roles & CALL_ENTERS ? "entry" : "call";

	TRY(add_site(plan, temporary, site,
		     (struct dynamic_event){ DYNAMIC_UPROBE, .name = name }));
	if (!wants_stacks || !(site->roles & (CALL_RETURNS | CALL_LEAVES)))
		return NULL;
	struct probed_callee twin = { site->code, site->function,
				      CALL_HAS_STACK | (site->roles & CALL_IN_CALLEE) };
	return add_site(plan, temporary, &twin,
			(struct dynamic_event){ DYNAMIC_UPROBE, .name = "stack" });
}

static struct error *add_kernel_sites(struct call_plan *plan, struct temporary_events *temporary,
				      const struct probed_callee *entry)
{
	struct probed_callee start = *entry;
	start.roles |= plan->probes->wants_stacks ? CALL_HAS_STACK : 0;
	struct error *err = add_site(plan, temporary, &start,
				     (struct dynamic_event){ DYNAMIC_KPROBE, .name = "call" });
	TRY(error_wrap(err, "cannot time %s", plan->probes->functions.items[entry->function]));
	struct probed_callee exit = { entry->code, entry->function, CALL_RETURNS | CALL_POPPED };
	return add_site(plan, temporary, &exit,
			(struct dynamic_event){ DYNAMIC_KPROBE, .at_return = true,
						.max_active = KERNEL_CALLS_AT_ONCE,
						.name = "return" });
}

struct error *call_probes_add(struct prober *prober, struct probe_target *target,
			      const struct string_vec *names, struct temporary_events *temporary,
			      struct call_probes *probes)
{
	SCOPED(call_plan) struct call_plan plan = { .probes = probes };
	vec_for_each(name, names)
		TRY(plan_name(&plan, prober, target, *name));
	if (!plan.sites.count)
		return error_new(ERROR_UNSUPPORTED, "none of these functions can be timed");
	probes->are_in_go = plan.target->is_go;
	vec_for_each(site, &plan.sites)
		TRY(plan.target->kind == PROBE_PROGRAM ? add_program_sites(&plan, temporary, site) :
							 add_kernel_sites(&plan, temporary, site));
	return NULL;
}
