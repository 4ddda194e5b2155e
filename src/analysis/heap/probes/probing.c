// Only a thread's outermost call counts. So an operator new is not counted again as its malloc(),
// nor that as its mmap(). A call is known by its stack pointer, which is the same as it returns.

#include "analysis/heap/probes/probing.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/mman.h>

#include "probe/sites/linkage.h"
#include "source/kept.h"
#include "system/maps.h"
#include "system/procfs.h"

enum { USUAL_PROBED_DISTANCE = 32 << 10, FRAME_COPY = 2048 };

struct heap_hit {
	uint64_t time, fields[HEAP_FIELDS];
};

struct probed_thread {
	struct heap_hit call; // Its time is 0 outside a call.
	// The probe for the stack is hit just before or after that for the call.
	struct heap_hit sampled;
	struct kept_stack stack;
};

static void forget_thread(struct probed_thread *thread)
{
	if (thread)
		kept_stack_deinit(&thread->stack);
	free(thread);
}

static void forget_threads(struct stage *stage)
{
	struct probing *probing = container_of(stage, struct probing, stage);

	map_for_each(entry, &probing->threads)
		forget_thread(entry->pointer);
	map_deinit(&probing->threads);
}

static uint64_t size_of(const struct heap_hit *call)
{
	enum heap_tracepoint size = allocator_function(call->fields[HEAP_WHAT])->size;
	const uint64_t *arguments = call->fields + HEAP_ARGUMENTS;

	return size == SIZED_BY_PRODUCT ? arguments[0] * arguments[1] : arguments[size];
}

static struct error *write_release(struct probing *probing, const struct observation *seen,
				   struct heap_deed deed, uint64_t time)
{
	struct sample sample = *seen->sample;
	struct observation at = *seen;

	sample.time = time;
	at.sample = &sample;
	return deed.address ? scribe_write(probing->scribe, deed, &at, 0) : NULL;
}

static struct error *write_growth(struct probing *probing, const struct probed_thread *thread,
				  const struct observation *seen, struct heap_deed deed)
{
	struct observation at = *seen;

	at.chain = (struct chain){ thread->stack.chain.items, thread->stack.chain.count };
	if (thread->sampled.time &&
	    thread->sampled.fields[HEAP_WHAT] == thread->call.fields[HEAP_WHAT] &&
	    thread->sampled.fields[HEAP_STACK_POINTER] == thread->call.fields[HEAP_STACK_POINTER])
		deed.weight = lottery_weight(probing->distance, deed.size);
	return scribe_write(probing->scribe, deed, &at,
			    2); // The marker, and the allocator's frame.
}

/** The address that posix_memalign() has stored, if that was on the stack; else 0. */
static uint64_t stored_address(const struct heap_hit *call, const struct sample *sample)
{
	uint64_t at = call->fields[HEAP_ARGUMENTS] - call->fields[HEAP_STACK_POINTER], address = 0;

	if (at < sample->user_stack_size && sample->user_stack_size - at >= sizeof(address))
		memcpy(&address, (const char *)sample->user_stack + at, sizeof(address));
	return address;
}

static struct error *end_mapping_call(struct probing *probing, const struct probed_thread *thread,
				      const struct observation *seen, uint64_t result)
{
	const struct heap_hit *call = &thread->call;
	const uint64_t *arguments = call->fields + HEAP_ARGUMENTS;
	enum allocator_shape shape = allocator_function(call->fields[HEAP_WHAT])->shape;
	struct heap_deed deed = { result, size_of(call), HEAP_REMAP_INTO };
	bool has_access = (int)arguments[2] != PROT_NONE;

	if (shape == SHAPE_MPROTECT ? (int)result : result == (uintptr_t)MAP_FAILED)
		return NULL;
	if (shape == SHAPE_MREMAP)
		TRY(write_release(probing, seen,
				  (struct heap_deed){ arguments[0], arguments[1], HEAP_REMAP_FROM },
				  call->time));
	else if (shape == SHAPE_MPROTECT)
		deed = (struct heap_deed){ arguments[0], deed.size,
					   has_access ? HEAP_PROTECT : HEAP_FORBID };
	else
		deed.act = !(arguments[3] & MAP_ANONYMOUS) ? HEAP_UNMAP :
			   has_access			   ? HEAP_MAP :
							     HEAP_RESERVE;
	return write_growth(probing, thread, seen, deed);
}

static struct error *end_call(struct probing *probing, const struct probed_thread *thread,
			      const struct observation *seen, uint64_t result)
{
	const struct heap_hit *call = &thread->call;
	enum allocator_shape shape = allocator_function(call->fields[HEAP_WHAT])->shape;
	struct heap_deed deed = { result, size_of(call), HEAP_ALLOCATE };

	if (shape >= SHAPE_MMAP)
		return end_mapping_call(probing, thread, seen, result);
	if (shape == SHAPE_ALLOCATE_INTO) {
		deed.address = (int)result ? 0 : stored_address(call, seen->sample);
		probing->missed += !(int)result && !deed.address;
	}
	if (shape == SHAPE_REALLOCATE && (result || !deed.size))
		TRY(write_release(probing, seen,
				  (struct heap_deed){ call->fields[HEAP_ARGUMENTS],
						      .act = HEAP_FREE },
				  call->time));
	return deed.address ? write_growth(probing, thread, seen, deed) : NULL;
}

static struct error *take_exit(struct probing *probing, struct probed_thread *thread,
			       const struct heap_hit *hit, const struct observation *seen)
{
	if (!thread->call.time ||
	    hit->fields[HEAP_STACK_POINTER] != thread->call.fields[HEAP_STACK_POINTER])
		return NULL;
	if (hit->fields[HEAP_WHAT] == WHAT_RETURNS)
		TRY(end_call(probing, thread, seen, hit->fields[HEAP_RESULT]));
	else
		probing->missed++;
	thread->call.time = thread->sampled.time = 0;
	return NULL;
}

static struct error *take_hit(struct probing *probing, enum heap_tracepoint tracepoint,
			      const struct heap_hit *hit, const struct observation *seen)
{
	struct probed_thread *thread = map_ensure_object(&probing->threads,
							 (uint32_t)seen->task.tid, sizeof(*thread));
	const struct allocator_function *function = allocator_function(hit->fields[HEAP_WHAT]);
	const uint64_t *arguments = hit->fields + HEAP_ARGUMENTS;

	TRY(check_memory(thread));
	if (!function)
		return take_exit(probing, thread, hit, seen);

	// A call that is higher on the stack shows that the open one has thrown.
	const uint64_t *open = thread->call.fields;
	bool is_within = thread->call.time &&
			 hit->fields[HEAP_STACK_POINTER] <= open[HEAP_STACK_POINTER];
	if (tracepoint < AT_CALL_OR_RETURN) {
		if (is_within && memcmp(hit->fields, open, sizeof(hit->fields)) != 0)
			return NULL;
		thread->sampled = *hit;
		return kept_stack_set(&thread->stack, seen);
	}
	// A free is never left out: its block is gone even if the open call will never return.
	if (function->shape == SHAPE_FREE)
		return write_release(probing, seen,
				     (struct heap_deed){ arguments[0], .act = HEAP_FREE },
				     hit->time);
	if (function->shape == SHAPE_MUNMAP)
		return write_release(probing, seen,
				     (struct heap_deed){ arguments[0], arguments[1], HEAP_UNMAP },
				     hit->time);
	if (!is_within)
		thread->call = *hit;
	return NULL;
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct probing *probing = stage_of(consumer, struct probing);
	struct trace_data data = { seen->sample->raw, seen->sample->raw_size };
	struct heap_hit hit = { probing->now = seen->sample->time };

	for (enum heap_tracepoint each = 0; each < HEAP_TRACEPOINTS; each++) {
		if (probing->tracepoints[each].event != seen->event)
			continue;
		for (int field = 0; field < HEAP_FIELDS; field++)
			hit.fields[field] =
				trace_field_number(probing->tracepoints[each].fields[field], data);
		return take_hit(probing, each, &hit, seen);
	}
	return NULL;
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct probing *probing = stage_of(consumer, struct probing);
	const struct side_record *side = seen->side;

	if (side->type == PERF_RECORD_EXIT ||
	    (side->type == PERF_RECORD_COMM && side->comm.is_exec)) {
		forget_thread(map_pointer(&probing->threads, (uint32_t)side->tid));
		map_remove(&probing->threads, (uint32_t)side->tid);
	}
	return scribe_follow(probing->scribe, seen);
}

static struct error *write_caveat(struct probing *probing, enum blind_spot spot, uint64_t count)
{
	struct stored_caveat caveat = { probing->now, probing->now, count, spot, -1 };

	if (spot == BLIND_TO_GO)
		snprintf(caveat.program, sizeof(caveat.program), "this program");
	return scribe_write_caveat(probing->scribe, &caveat);
}

static struct error *on_gap(struct consumer *consumer, bool opens)
{
	struct probing *probing = stage_of(consumer, struct probing);

	forget_threads(&probing->stage);
	return write_caveat(probing, BLIND_TO_FREES, 0);
}

static struct error *on_end(struct consumer *consumer)
{
	struct probing *probing = stage_of(consumer, struct probing);

	if (probing->has_go)
		TRY(write_caveat(probing, BLIND_TO_GO, 1));
	if (probing->missed)
		TRY(write_caveat(probing, BLIND_TO_RESULTS, probing->missed));
	return probing->scribe->live->options.target->pids.count ?
		       write_caveat(probing, BLIND_TO_OLDER_BLOCKS, 1) :
		       NULL;
}

static struct error *add_events(struct instrument *instrument, struct live *live)
{
	struct probing *probing = container_of(instrument, struct probing, instrument);
	struct event_list *events = live->options.events;

	for (enum heap_tracepoint each = 0; each < HEAP_TRACEPOINTS; each++) {
		if (!(probing->used >> each & 1))
			continue;

		const char *text = arena_printf(&events->arena, "%s:%s",
						temporary_events_group(probing->temporary),
						heap_tracepoint_names[each]);
		TRY(text ? event_list_parse(events, text) : error_no_memory());
		vec_last(events)->is_private = true;
		vec_last(events)->terms = (struct event_terms){
			.period = 1,
			.call_graph = each < AT_CALL_OR_RETURN	? "auto" :
				      each == AT_CALL_OR_RETURN ? "none" :
								  "dwarf",
			.stack_size = each == AT_RETURN_WITH_FRAME ? FRAME_COPY : 0,
		};
	}
	return NULL;
}

static struct error *bind_tracepoint(struct probing *probing, struct live *live, size_t index,
				     enum heap_tracepoint tracepoint)
{
	const struct source_event *event = live->source.events.routes.items[index].event;

	probing->tracepoints[tracepoint].event = event;
	for (int field = 0; field < HEAP_FIELDS; field++)
		if (!event->format ||
		    !(probing->tracepoints[tracepoint].fields[field] =
			      trace_format_field(event->format, heap_field_names[field])))
			return error_new(ERROR_BAD_DATA, "%s lacks the fields that it was given",
					 event->name);
	if (!probing->lottery || tracepoint >= AT_CALL_OR_RETURN)
		return NULL;
	return lottery_attach(probing->lottery, &live->sampler.capture->events.items[index],
			      tracepoint);
}

static struct error *attach(struct instrument *instrument, struct live *live)
{
	struct probing *probing = container_of(instrument, struct probing, instrument);
	size_t index = live->options.events->count - __builtin_popcount(probing->used);
	struct error *err = probing->distance == HEAP_EXACT ?
				    NULL :
				    lottery_create(probing->distance, &probing->lottery);

	if (err)
		probing->distance = HEAP_EXACT;
	notice_error(live->source.notices, NOTICE_WARNING,
		     error_wrap(err, "taking every block, as with --heap=all"));
	for (enum heap_tracepoint each = 0; each < HEAP_TRACEPOINTS; each++)
		if (probing->used >> each & 1)
			TRY(bind_tracepoint(probing, live, index++, each));
	notice(live->source.notices,
	       "probing the allocator, which adds some 10 microseconds to each allocation and free");
	probing->now = live_now(live);
	probing->scribe->stage = &probing->stage;
	return source_add_stage(&live->source, &probing->stage);
}

static bool may_hold_allocator(const char *path)
{
	static const char *const patterns[] = { "libc.so*", "libc-*.so", "ld-musl-*",
						"lib*malloc*" };

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (!fnmatch(patterns[i], basename(path), 0))
			return true;
	return false;
}

static struct error *add_target(struct probing *probing, const char *path,
				struct probe_targets *targets)
{
	struct probe_target *target;

	TRY(prober_program(probing->prober, path, &target));
	probing->has_go |= target->is_go;
	return probe_targets_include(targets, target) ? NULL : vec_push(targets, target);
}

static struct error *list_process(struct probing *probing, pid_t pid, struct probe_targets *targets)
{
	SCOPED(proc_maps) struct proc_maps maps = {};

	TRY(proc_maps_read(&maps, pid));
	TRY(add_target(probing, PROC_PATH(pid, "exe"), targets));
	vec_for_each(mapping, &maps.list)
		if (mapping->prot & PROT_EXEC && may_hold_allocator(mapping->path))
			TRY(add_target(probing, mapping->path, targets));
	return NULL;
}

static struct error *list_command(struct probing *probing, const char *command,
				  struct probe_targets *targets)
{
	TRY(add_target(probing, command, targets));
	targets->count = 0;
	return add_with_libraries(probing->prober, command, targets);
}

struct error *probing_init(struct probing *probing, struct scribe *scribe, uint32_t distance,
			   const char *command, const struct live_options *options)
{
	const struct int_vec *pids = &options->target->pids;
	struct probe_options how = { .pid = command ? 0 : pids->items[0],
				     .buildid_dir = options->binaries.cache_directory,
				     .max_probes = RUN_MAX_PROBES,
				     .notices = options->notices };
	SCOPED(vec) struct probe_targets targets = {};
	struct tracefs *tracefs;

	*probing = (struct probing){
		.instrument = { .add_events = add_events, .attach = attach },
		.scribe = scribe,
		.distance = distance ?: USUAL_PROBED_DISTANCE,
		.stage = { .consumer = { .sample = on_sample,
					 .side = on_side,
					 .gap = on_gap,
					 .end = on_end },
			   .release = forget_threads },
	};
	TRY(prober_create(&how, &probing->prober));
	if (command)
		TRY(list_command(probing, command, &targets));
	vec_for_each(pid, pids)
		TRY(list_process(probing, *pid, &targets));
	for (size_t i = targets.count; i--;)
		if (!has_malloc(targets.items[i]))
			vec_remove(&targets, i);
	if (!targets.count)
		return error_hint(
			error_new(
				ERROR_NOT_FOUND,
				probing->has_go ?
					"the objects on Go's own heap cannot be seen" :
					"no malloc() is among the symbols of the program or its libraries"),
			PAGE_FAULT_ADVICE);
	TRY(event_list_tracefs(options->events, &tracefs));
	TRY(temporary_events_create(tracefs, &probing->temporary));
	vec_for_each(target, &targets)
		TRY(allocator_probes_add(*target, probing->temporary, &probing->used));
	return NULL;
}

void probing_deinit(struct probing *probing)
{
	lottery_destroy(TAKE(probing->lottery));
	temporary_events_destroy(TAKE(probing->temporary));
	prober_destroy(TAKE(probing->prober));
}
