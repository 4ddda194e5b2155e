#include "capture/target/resolve.h"

#include "binary/binaries.h"
#include "capture/target/resolve_symbol.h"
#include "probe/install/run.h"
#include "probe/install/semaphores.h"

struct resolver {
	struct event_list *events;
	struct run_probe_options options;
	struct run_probes *probes;
	struct binaries *binaries;
	struct semaphores semaphores;
};

/** The tracepoint that takes the place of @probe. Only one of several can have its name=. */
static struct error *as_tracepoint(struct arena *arena, const struct event *probe,
				   const struct run_tracepoint *tracepoint, bool is_only,
				   struct event *event)
{
	*event = *probe;
	event->probe = NULL;
	event->attr.config = tracepoint->id;
	event->tracepoint_group = arena_strdup(arena, tracepoint->name.group);
	event->tracepoint_name = arena_strdup(arena, tracepoint->name.name);
	if (!is_only)
		event->name = probe->named ?
				      arena_printf(arena, "%s:%s", probe->name, tracepoint->label) :
				      arena_strdup(arena, tracepoint->label);
	return event->tracepoint_group && event->tracepoint_name && event->name ? NULL :
										  error_no_memory();
}

static struct error *define_probe(struct resolver *resolver, size_t at)
{
	struct event_list *events = resolver->events;
	if (!resolver->probes) {
		struct tracefs *tracefs;
		TRY(event_list_tracefs(events, &tracefs));
		TRY(run_probes_create(tracefs, &resolver->options, &resolver->probes));
	}
	struct event probe = events->items[at];
	SCOPED(vec) struct run_tracepoints found = {};
	TRY(run_probes_add(resolver->probes, probe.probe, &found));

	size_t following = events->count - at - 1;
	TRY(vec_resize(events, events->count - 1 + found.count));
	memmove(&events->items[at + found.count], &events->items[at + 1],
		following * sizeof(probe));
	bool is_only = found.count == 1 && (probe.named || !strpbrk(probe.probe, "*?["));
	for (size_t i = 0; i < found.count; i++)
		TRY(as_tracepoint(&events->arena, &probe, &found.items[i], is_only,
				  &events->items[at + i]));
	return NULL;
}

static bool is_defined_by(const struct event *event, const struct dynamic_event *site)
{
	return event->tracepoint_group && !strcmp(event->tracepoint_group, site->group) &&
	       !strcmp(event->tracepoint_name, site->name);
}

/** From the kernel's list, since a probe may have been added by anyone. */
static struct error *find_semaphores(struct resolver *resolver)
{
	struct event_list *events = resolver->events;
	SCOPED(vec) struct dynamic_events sites = {};

	// Whoever may not read the list cannot open such a probe either.
	if (events->tracefs)
		error_destroy(dynamic_events_list(events->tracefs, &events->arena, &sites));
	vec_for_each(site, &sites)
		vec_for_each(event, events)
			if (site->kind == DYNAMIC_UPROBE && is_defined_by(event, site))
				TRY(semaphores_add(&resolver->semaphores, site));
	return NULL;
}

static struct error *raise_semaphores(struct resolver *resolver, const struct target *target)
{
	pid_t held = 0;

	if (semaphores_watch(&resolver->semaphores) || resolver->options.pid)
		return NULL;
	if (target_is_workload(target)) {
		TRY(workload_hold_at_exec(target->workload));
		held = workload_pid(target->workload);
	}
	return semaphores_raise(&resolver->semaphores, held, resolver->options.notices);
}

struct error *resolver_locate_symbols(struct resolver *resolver, const struct target *target)
{
	struct notices *notices = resolver->options.notices;
	TRY(raise_semaphores(resolver, target));
	vec_for_each(event, resolver->events) {
		if (!event->symbol)
			continue;
		struct binaries_options options = {
			.cache_directory = resolver->options.buildid_dir, .notices = notices
		};
		if (!resolver->binaries)
			TRY(binaries_create(&options, &resolver->binaries));
		TRY(error_wrap(locate_breakpoint(resolver->binaries, target, notices, event),
			       "mem:%s", event->symbol));
	}
	return NULL;
}

const char *target_program(const struct target *target, struct arena *arena)
{
	const struct int_vec *tasks = target->pids.count ? &target->pids : &target->tids;

	if (target_is_workload(target))
		return workload_name(target->workload);
	return tasks->count ? arena_printf(arena, "/proc/%d/exe", tasks->items[0]) : NULL;
}

struct error *resolver_create(struct event_list *events, const struct target *target,
			      const struct resolver_options *options, struct resolver **ret)
{
	SCOPED(resolver) struct resolver *resolver = calloc(1, sizeof(*resolver));
	TRY(check_memory(resolver));
	const struct int_vec *tasks = target->pids.count ? &target->pids : &target->tids;
	resolver->events = events;
	resolver->options = (struct run_probe_options){ .pid = tasks->count ? tasks->items[0] : 0,
							.buildid_dir = options->buildid_dir,
							.notices = options->notices };
	resolver->options.program = target_program(target, &events->arena);
	for (size_t at = 0; at < events->count; at++) {
		const char *spec = events->items[at].probe;
		if (spec)
			TRY(error_wrap(define_probe(resolver, at), "%s", spec));
	}
	TRY(find_semaphores(resolver));
	TRY(resolver_locate_symbols(resolver, target));
	*ret = TAKE(resolver);
	return NULL;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	semaphores_deinit(&resolver->semaphores, resolver->options.notices);
	run_probes_destroy(resolver->probes);
	binaries_destroy(resolver->binaries);
	free(resolver);
}
