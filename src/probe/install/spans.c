#include "probe/install/spans.h"

#include <unistd.h>

#include "base/file.h"
#include "probe/sites/machine.h"

struct span_plan {
	struct run_probes *run;
	const struct tracefs *tracefs;
	struct span_ends ends;
	struct arena *arena;
	struct call_probes *probes;
};

/** One of the two: a probe to define, or a tracepoint that exists. */
struct span_end {
	const char *probe;
	struct tracepoint_name tracepoint;
};

static struct error *spell_out(const struct span_plan *plan, const char *text, struct span_end *end)
{
	struct arena *arena = plan->arena;
	const char *marker = text + (text[0] == '%');
	size_t first = strcspn(text, ": ");
	bool has_colon = text[first] == ':';
	const char *group = arena_copy(arena, text, first);

	TRY(check_memory(group));
	if (starts_with(marker, "sdt_") && plan->ends.markers_in)
		end->probe = arena_printf(arena, "usdt:\"%s\":%s", plan->ends.markers_in,
					  marker + strlen("sdt_"));
	else if (starts_with(marker, "sdt_"))
		end->probe = arena_printf(arena, "%%%s", marker);
	else if (marker != text || run_probe_has_kind(text))
		end->probe = text;
	else if (has_colon && tracefs_has(plan->tracefs, group, text + first + 1))
		end->tracepoint = (struct tracepoint_name){ group, text + first + 1 };
	else if (has_colon && strchr(group, '/') && !access(group, X_OK))
		end->probe = arena_printf(arena, "uprobe:%s", text);
	else if (plan->ends.points_in)
		end->probe = arena_printf(arena, "uprobe:\"%s\":%s", plan->ends.points_in, text);
	else if (has_colon)
		return tracefs_unknown(plan->tracefs, group, text + first + 1);
	else
		end->probe = arena_printf(arena, "kprobe:%s", text);
	return check_memory(end->probe || end->tracepoint.name);
}

static struct error *add_end(const struct span_plan *plan, struct span_end end, uint32_t roles)
{
	SCOPED(vec) struct run_tracepoints found = {};

	TRY(end.probe ? run_probes_add(plan->run, end.probe, &found) :
			vec_push(&found, (struct run_tracepoint){ .name = end.tracepoint }));
	vec_for_each(each, &found)
		TRY(vec_push(&plan->probes->tracepoints,
			     (struct call_tracepoint){ each->name, roles }));
	return NULL;
}

static struct error *add_start(const struct span_plan *plan, struct span_end end, uint32_t roles)
{
	if (!end.probe || !plan->probes->wants_parameters)
		return add_end(plan, end, roles);

	// A marker has no parameters, nor has code without debug information.
	struct span_end fuller = { arena_printf(plan->arena, "%s $params:string", end.probe) };
	TRY(check_memory(fuller.probe));
	SCOPED(error) struct error *has_none = add_end(plan, fuller, roles);
	return has_none ? add_end(plan, end, roles) : NULL;
}

/** A goroutine may change its thread between the two ends, so they say which one it is. */
static struct error *fetch_goroutines(const struct span_plan *plan, struct span_end *ends[2])
{
	const struct probe_machine *machine = NULL;

	for (int i = 0; i < 2; i++)
		if (!ends[i]->probe ||
		    !(machine = run_probes_go_machine(plan->run, ends[i]->probe)))
			return NULL;
	plan->probes->are_in_go = true;
	for (int i = 0; i < 2; i++) {
		ends[i]->probe = arena_printf(plan->arena, "%s " CALL_FIELD_GOROUTINE "=%s",
					      ends[i]->probe,
					      probe_register(machine, machine->goroutine));
		TRY(check_memory(ends[i]->probe));
	}
	return NULL;
}

struct error *switch_probes_add(struct run_probes *run, const char *program, struct arena *arena,
				struct call_probes *probes)
{
	struct span_plan plan = { run, .probes = probes };
	struct span_end leaving = { arena_printf(arena, "uprobe:\"%s\":runtime.schedule",
						 program) };
	TRY(check_memory(leaving.probe));
	const struct probe_machine *machine = run_probes_go_machine(run, leaving.probe);
	if (!machine)
		return error_new(ERROR_NOT_FOUND, "%s does not have Go's scheduler", program);

	// Go passes the first argument where C returns a result.
	struct span_end resuming = { arena_printf(
		arena, "uprobe:\"%s\":runtime.execute " CALL_FIELD_GOROUTINE "=%s", program,
		probe_register(machine, machine->result)) };
	TRY(check_memory(resuming.probe));
	TRY(add_end(&plan, resuming, CALL_SWITCHES));
	return add_end(&plan, leaving, CALL_SWITCHES);
}

struct error *span_probes_add(struct run_probes *run, const struct tracefs *tracefs,
			      struct span_ends ends, struct arena *arena,
			      struct call_probes *probes)
{
	struct span_plan plan = { run, tracefs, ends, arena, probes };
	struct span_end from = {}, to = {};
	const char *name = arena_printf(arena, "%.*s..%.*s", (int)strcspn(ends.from, " "),
					ends.from, (int)strcspn(ends.to, " "), ends.to);

	TRY(name ? vec_push(&probes->functions, name) : error_no_memory());
	TRY(error_wrap(spell_out(&plan, ends.from, &from), "--from"));
	TRY(error_wrap(spell_out(&plan, ends.to, &to), "--to"));
	TRY(fetch_goroutines(&plan, (struct span_end *[]){ &from, &to }));
	// As for a call, a twin of the end takes the stack; but only a probe can have one.
	bool has_twin = probes->wants_stacks && from.probe && to.probe;
	uint32_t stack = probes->wants_stacks && !has_twin ? CALL_HAS_STACK : 0;
	TRY(error_wrap(add_start(&plan, from, CALL_ENTERS | CALL_HAS_ARGUMENTS | stack), "--from"));
	TRY(error_wrap(add_end(&plan, to, CALL_RETURNS), "--to"));
	return has_twin ? add_end(&plan, to, CALL_HAS_STACK) : NULL;
}
