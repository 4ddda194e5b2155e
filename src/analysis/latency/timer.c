#include "analysis/latency/timer.h"

#include <inttypes.h>

#include "analysis/latency/sieve.h"
#include "arch/arch.h"
#include "capture/target/resolve.h"
#include "probe/sites/machine.h"

/** Of a span's tracepoint, only the format is known. */
struct hit_layout {
	const struct trace_format *format;
	const struct trace_field *what, *stack, *caller, *goroutine, *stack_top;
};

struct error *call_choice_check(const struct call_choice *choice)
{
	if (!choice->from != !choice->to)
		return error_new(ERROR_USAGE, "--from and --to go together");
	if (choice->from && choice->names.count)
		return error_hint(error_new(ERROR_USAGE,
					    "give a function or --from and --to, not both"),
				  "a command to run goes after '--'");
	if (choice->from && !strcmp(choice->from, choice->to))
		return error_new(ERROR_USAGE, "--from and --to are the same event");
	return NULL;
}

static const char *program_of(const struct call_timer *timer)
{
	return timer->choice.program		    ?:
		       timer->choice.is_in_observed ? timer->options.program :
						      NULL;
}

static struct error *probe_functions(struct call_timer *timer, struct tracefs *tracefs)
{
	const struct call_choice *choice = &timer->choice;
	struct probe_target *target = NULL;

	TRY(prober_create(&timer->options, &timer->prober));
	if (program_of(timer))
		TRY(prober_program(timer->prober, program_of(timer), &target));
	else if (choice->module)
		TRY(prober_module(timer->prober, choice->module, &target));
	TRY(temporary_events_create(tracefs, &timer->temporary));
	return call_probes_add(timer->prober, target, &choice->names, timer->temporary,
			       &timer->probes);
}

static struct error *ensure_run_probes(struct call_timer *timer, struct tracefs *tracefs)
{
	struct run_probe_options options = { .program = timer->options.program,
					     .pid = timer->options.pid,
					     .buildid_dir = timer->options.buildid_dir,
					     .notices = timer->options.notices };

	return timer->span_probes ? NULL :
				    run_probes_create(tracefs, &options, &timer->span_probes);
}

static struct error *probe_span(struct call_timer *timer, struct tracefs *tracefs,
				struct arena *arena)
{
	const struct call_choice *choice = &timer->choice;
	struct span_ends ends = { .from = choice->from,
				  .to = choice->to,
				  .markers_in = choice->program,
				  .points_in = program_of(timer) };

	TRY(ensure_run_probes(timer, tracefs));
	return span_probes_add(timer->span_probes, tracefs, ends, arena, &timer->probes);
}

static struct error *probe_switches(struct call_timer *timer, struct tracefs *tracefs,
				    struct arena *arena)
{
	if (!program_of(timer))
		return error_new(ERROR_USAGE, "name the program with -x");
	TRY(ensure_run_probes(timer, tracefs));
	return switch_probes_add(timer->span_probes, program_of(timer), arena, &timer->probes);
}

static struct error *add_probes(struct instrument *instrument, struct live *live)
{
	struct call_timer *timer = container_of(instrument, struct call_timer, instrument);
	const struct target *target = live->options.target;
	const struct int_vec *tasks = target->pids.count ? &target->pids : &target->tids;
	struct event_list *events = live->options.events;
	struct tracefs *tracefs;

	live->options.excludes_self |= target_is_cpu_wide(target);
	timer->options.pid = tasks->count ? tasks->items[0] : 0;
	timer->options.program = target_program(target, &events->arena);
	timer->options.buildid_dir = live->options.binaries.cache_directory;
	timer->options.notices = live->options.notices;
	TRY(event_list_tracefs(events, &tracefs));
	TRY(timer->choice.from ? probe_span(timer, tracefs, &events->arena) :
				 probe_functions(timer, tracefs));
	if (timer->follows_goroutines && timer->probes.are_in_go)
		TRY(error_wrap(probe_switches(timer, tracefs, &events->arena),
			       "cannot follow goroutines"));
	vec_for_each(each, &timer->probes.tracepoints) {
		const char *text = arena_printf(&events->arena, "%s:%s", each->name.group,
						each->name.name);
		TRY(text ? event_list_parse(events, text) : error_no_memory());
		vec_last(events)->is_private = true;
		timer->first_name = timer->first_name ?: vec_last(events)->name;
		vec_last(events)->terms = (struct event_terms){
			.period = 1,
			.call_graph = each->roles & CALL_HAS_STACK ? "auto" : "none",
			.no_branches = true,
		};
	}
	return NULL;
}

static struct error *read_hit(struct consumer *consumer, const struct observation *seen)
{
	struct call_timer *timer = stage_of(consumer, struct call_timer);
	const struct sample *sample = seen->sample;
	size_t at = seen->record ? sample->event->index - timer->first_event : SIZE_MAX;

	if (at >= timer->layouts.count)
		return stage_pass(&timer->stage, seen);

	const struct hit_layout *layout = &timer->layouts.items[at];
	struct trace_data data = { sample->raw, sample->raw_size };
	struct call_hit hit = {
		.time = sample->time,
		.roles = timer->probes.tracepoints.items[at].roles,
		.owner = sample->tid,
		.pid = sample->pid,
		.tid = sample->tid,
		.cpu = sample->cpu,
		.arguments = { layout->format, data },
		.seen = seen,
	};
	if (layout->goroutine) {
		hit.owner = sample->pid;
		hit.goroutine = trace_field_number(layout->goroutine, data);
	}
	if (timer->follows_goroutines && timer->probes.are_in_go)
		TRY(map_set(&timer->goroutines, (uint32_t)hit.tid, hit.goroutine));
	if (hit.roles & CALL_SWITCHES)
		return NULL;
	if (timer->choice.from)
		return pairing_add(&timer->pairing, &hit);

	uint32_t what = trace_field_number(layout->what, data);
	hit.function = what >> CALL_ROLE_BITS;
	hit.roles = what & ((1 << CALL_ROLE_BITS) - 1);
	hit.owner = sample->pid;
	hit.ip = sample->ip;
	hit.caller = trace_field_number(layout->caller, data) & arch_host()->code_address_mask;
	hit.stack_pointer = trace_field_number(layout->stack, data);
	if (hit.roles & CALL_POPPED)
		hit.stack_pointer -= probe_machine_of(arch_host()->elf_machine)->call_push;
	if (layout->goroutine)
		hit.stack_pointer -= trace_field_number(layout->stack_top, data);
	return hit.function < timer->probes.functions.count ? pairing_add(&timer->pairing, &hit) :
							      NULL;
}

static struct error *pass_call(struct pairing *pairing, struct timed_call *call)
{
	struct call_timer *timer = container_of(pairing, struct call_timer, pairing);
	struct source *source = &timer->live->source;
	struct sample sample = { source->header->events.items[timer->first_event],
				 .time = call->end ?: call->start, .cpu = call->cpu };
	struct kept_stack place = call->stack;

	call->name = timer->probes.functions.items[call->function];
	if (!place.is_set)
		machine_peek_task(source->machine, call->pid, call->tid, sample.time, &place.task);
	// The stack was taken at the way out, which may be in the callee of a tail call.
	if (call->ip && place.chain.count > 1 && place.chain.items[0] == PERF_CONTEXT_USER)
		place.chain.items[1] = call->ip;
	place.ip = call->ip ?: place.ip;

	struct observation made = kept_stack_observe(&place, &sample, timer->event, call->start);
	made.detail = call;
	return stage_pass(&timer->stage, &made);
}

static struct error *on_end(struct consumer *consumer)
{
	return pairing_close_all(&stage_of(consumer, struct call_timer)->pairing);
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct call_timer *timer = stage_of(consumer, struct call_timer);
	const struct side_record *side = seen->side;

	if (side->type != PERF_RECORD_EXIT)
		return NULL;
	map_remove(&timer->goroutines, (uint32_t)side->task.tid);
	return pairing_note_exit(&timer->pairing, side->task.tid, side->time);
}

static struct error *on_forget(struct consumer *consumer, const struct binary_vec *binaries)
{
	struct call_timer *timer = stage_of(consumer, struct call_timer);

	return pairing_sweep(&timer->pairing, timer->live->source.machine);
}

/** Across a loss, an entry could meet the return of a later call. */
static struct error *on_gap(struct consumer *consumer, bool opens)
{
	struct call_timer *timer = stage_of(consumer, struct call_timer);

	timer->had_gap = true;
	map_deinit(&timer->goroutines);
	timer->pairing.is_in_gap = opens;
	return on_end(consumer);
}

static struct error *find_fields(struct call_timer *timer, const struct source_event *event,
				 uint32_t roles)
{
	const struct trace_format *format = event->format;
	struct hit_layout layout = { format };

	if (format)
		layout = (struct hit_layout){
			format,
			trace_format_field(format, CALL_FIELD_WHAT),
			trace_format_field(format, CALL_FIELD_STACK),
			trace_format_field(format, CALL_FIELD_CALLER),
			trace_format_field(format, CALL_FIELD_GOROUTINE),
			trace_format_field(format, CALL_FIELD_STACK_TOP),
		};
	if (!timer->choice.from && roles != CALL_SWITCHES &&
	    (!layout.what || !layout.stack || !layout.caller))
		return error_new(ERROR_BAD_DATA, "%s lacks the fields that it was given",
				 event->name);
	return vec_push(&timer->layouts, layout);
}

static struct error *sift_stacks(struct call_timer *timer)
{
	const struct open_event *event = timer->live->sampler.capture->events.items +
					 timer->first_event;

	if (timer->choice.from && timer->probes.are_in_go)
		return NULL; // The sieve knows a span by its thread.
	vec_for_each(each, &timer->probes.tracepoints)
		if (each->roles & CALL_ENTERS && each->roles & CALL_HAS_STACK)
			return NULL; // It is taken before the call's length is known.
	TRY(sieve_create(timer->choice.slower_than, timer->choice.from, &timer->sieve));
	vec_for_each(each, &timer->probes.tracepoints) {
		if (each->roles & (CALL_ENTERS | CALL_HAS_STACK))
			TRY(sieve_attach(timer->sieve, event, each->roles & CALL_ENTERS));
		event++;
	}
	return NULL;
}

static struct error *attach(struct instrument *instrument, struct live *live)
{
	struct call_timer *timer = container_of(instrument, struct call_timer, instrument);
	struct source *source = &live->source;
	struct source_event event = { CALL_TIME_EVENT, UNIT_NANOSECONDS,
				      .has_stacks = timer->probes.wants_stacks };

	timer->live = live;
	while (live->options.events->items[timer->first_event].name != timer->first_name)
		timer->first_event++;
	for (size_t i = 0; i < timer->probes.tracepoints.count; i++)
		TRY(find_fields(timer, source->events.routes.items[timer->first_event + i].event,
				timer->probes.tracepoints.items[i].roles));
	if (timer->probes.wants_stacks)
		notice_error(source->notices, NOTICE_VERBOSE,
			     error_wrap(sift_stacks(timer), "every call's stack is copied"));
	TRY(source_events_make(&source->events, &event, &timer->event));
	return source_add_stage(source, &timer->stage);
}

static void release(struct stage *stage)
{
	pairing_deinit(&container_of(stage, struct call_timer, stage)->pairing);
}

struct instrument *call_timer_init(struct call_timer *timer)
{
	bool wants_stacks = timer->probes.wants_stacks;

	timer->instrument = (struct instrument){ .add_events = add_probes, .attach = attach };
	timer->stage = (struct stage){
		.consumer = { .sample = read_hit,
			      .side = on_side,
			      .gap = on_gap,
			      .forget = on_forget,
			      .end = on_end,
			      .ignores_chains = !wants_stacks },
		.release = release,
	};
	timer->pairing.tell = pass_call;
	timer->pairing.stack_due_after = wants_stacks ? timer->choice.slower_than : UINT64_MAX;
	return &timer->instrument;
}

void call_timer_deinit(struct call_timer *timer)
{
	sieve_destroy(timer->sieve);
	vec_deinit(&timer->layouts);
	map_deinit(&timer->goroutines);
	call_probes_deinit(&timer->probes);
	run_probes_destroy(timer->span_probes);
	temporary_events_destroy(timer->temporary);
	prober_destroy(timer->prober);
}

uint64_t call_timer_goroutine(const struct call_timer *timer, int32_t tid)
{
	const struct map_entry *running = map_find(&timer->goroutines, (uint32_t)tid);

	return running ? running->value : 0;
}

void call_timer_explain(const struct call_timer *timer)
{
	const struct source *source = &timer->live->source;

	if (timer->had_gap)
		notice(source->notices,
		       "a buffer filled up and %" PRIu64
		       " hits were lost, so calls may be too few and "
		       "unreturned too many: raise --mmap-pages",
		       totals_lost(&source->totals));
	if (timer->pairing.has_overflowed)
		notice(source->notices,
		       "more than %d calls were open at once, and count as unreturned",
		       OPEN_CALLS_MAX);
}
