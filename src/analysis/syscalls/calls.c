#include "analysis/syscalls/calls.h"

#include <stdio.h>

#include "analysis/syscalls/copier.h"
#include "analysis/syscalls/copier_abi.h"
#include "analysis/syscalls/descriptor_calls.h"
#include "analysis/tracepoints.h"
#include "arch/arch.h"
#include "base/cursor.h"

enum { SYS_ENTER, SYS_EXIT };
enum { ID, ARGS, RET };

static const struct tracepoint_use uses[] = {
	[SYS_ENTER] = { "raw_syscalls", "sys_enter", { [ID] = "id", [ARGS] = "args" } },
	[SYS_EXIT] = { "raw_syscalls", "sys_exit", { [ID] = "id", [RET] = "ret" } },
	{},
};

struct calls {
	struct stage stage;
	struct calls_options options;
	struct source *source;
	const struct source_event *event;
	struct syscall_table table;
	struct tracepoints tracepoints;
	const struct observation
		*part;	      // The sample that is being passed on, if it is one of a call.
	struct map by_thread; // Each has one struct call, which is open if it has either end.
	struct map narrow_processes; // Those that run a 32-bit program, which has other numbers.
	struct map exec_callers;     // By process: a thread but the first that has called exec.
	struct descriptors descriptors;
	const struct descriptor_effect *effects[SYSCALL_SLOTS];
	int sigreturn;

	bool is_in_gap, has_met_newer;
};

static void release(struct stage *stage)
{
	struct calls *calls = container_of(stage, struct calls, stage);

	tracepoints_deinit(&calls->tracepoints);
	map_for_each(entry, &calls->by_thread)
		call_destroy(entry->pointer);
	map_deinit(&calls->by_thread);
	map_deinit(&calls->narrow_processes);
	map_deinit(&calls->exec_callers);
	descriptors_deinit(&calls->descriptors);
	free(calls);
}

static bool is_open(const struct call *call)
{
	return call && (call->has_entry || call->has_exit);
}

static bool follows_descriptors(const struct calls *calls, const struct call *call)
{
	return calls->options.follows_descriptors && call->syscall && !calls->is_in_gap;
}

static struct error *hand_over(struct calls *calls, const struct call *call)
{
	if (!call_has_duration(call) && (!calls->options.passes_halves || call->is_tentative))
		return NULL;

	const char *labels[LABEL_COUNT] = { [LABEL_SYSCALL] = call->syscall ? call->syscall->name :
									      NULL };
	struct sample sample = { call->event,
				 .time = call->has_exit ? call->exit_time : call->entry_time,
				 .cpu = call->cpu };
	struct observation seen = kept_stack_observe(
		&call->made_at, &sample, calls->event,
		call->has_entry ? min(call->entry_time, sample.time) : sample.time);

	if (!calls->options.keeps_kernel_frames)
		observation_leave_kernel(&seen, &sample);
	seen.labels = labels;
	seen.detail = call;
	return stage_pass(&calls->stage, &seen);
}

static struct error *finish(struct calls *calls, struct call *call)
{
	if (!is_open(call))
		return NULL;
	struct error *err = NULL;
	if (follows_descriptors(calls, call) && calls->effects[call_slot(call)])
		err = descriptors_return(&calls->descriptors, calls->effects[call_slot(call)],
					 call);
	if (!err)
		err = hand_over(calls, call);
	call_clear(call);
	return err;
}

static struct error *start(struct calls *calls, const struct observation *seen, int64_t number,
			   bool is_narrow, struct call **ret)
{
	struct map_entry *entry = map_ensure(&calls->by_thread, seen->task.tid);
	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct call));
	TRY(check_memory(entry && entry->pointer));
	struct call *call = *ret = entry->pointer;
	TRY(finish(calls, call));
	call->is_narrow = is_narrow;
	call->number = number;
	call->syscall = number >= 0 && number < SYSCALL_NUMBERS ?
				calls->table.by_number[call_slot(call)] :
				NULL;
	call->pid = seen->task.pid;
	call->tid = seen->task.tid;
	call->comm = seen->task.comm;
	call->event = seen->sample->event;
	call->cpu = seen->sample->cpu;
	return kept_stack_set(&call->made_at, seen);
}

static struct error *take_entry(struct calls *calls, const struct observation *seen, int64_t number,
				bool is_narrow, const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	struct call *call;
	TRY(start(calls, seen, number, is_narrow, &call));
	call->has_entry = true;
	call->entry_time = seen->sample->time;
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		call->arguments[i] = is_narrow ? (uint32_t)arguments[i] : arguments[i];
	if (follows_descriptors(calls, call))
		TRY(descriptors_enter(&calls->descriptors, calls->effects[call_slot(call)], call));
	if (call->tid != call->pid && syscall_is_exec(call->syscall))
		TRY(map_set(&calls->exec_callers, call->pid, call->tid));
	bool never_returns = call->syscall && call->syscall->result == RESULT_NEVER;
	return never_returns || calls->is_in_gap ? finish(calls, call) : NULL;
}

static bool is_exit_of(const struct call *call, int64_t number, int64_t result)
{
	if (!call || !call->has_entry || call->has_exit)
		return false;
	// An exec returns as the new program would have called it, which may be in 32 bits.
	if (syscall_is_exec(call->syscall) && !result)
		return true;
	// Returning from a signal handler restores registers that name no call.
	return call->number == number ||
	       (number == -1 && call->syscall && strstr(call->syscall->name, "sigreturn"));
}

static struct error *take_exit(struct calls *calls, const struct observation *seen, int64_t number,
			       bool is_narrow, int64_t result)
{
	struct call *call = map_pointer(&calls->by_thread, seen->task.tid);
	if (!is_exit_of(call, number, result))
		TRY(start(calls, seen, number == -1 ? calls->sigreturn : number,
			  is_narrow && number != -1, &call));
	if (call->is_tentative) {
		TRY(kept_stack_set(&call->made_at, seen));
		call->comm = seen->task.comm;
	}
	call->has_exit = true;
	call->exit_time = seen->sample->time;
	call->result = result;
	call->result_comm[0] = '\0';
	if (call->syscall && call->syscall->result == RESULT_TASK && result > 0) {
		struct task named;
		machine_task(calls->source->machine, -1, (int32_t)result, call->exit_time, &named);
		if (named.comm[0] != ':')
			snprintf(call->result_comm, sizeof(call->result_comm), "%s", named.comm);
	}
	if (seen->chain.length && !call->made_at.chain.count) {
		struct observation renamed = *seen;

		renamed.task.comm = call->comm;
		TRY(kept_stack_set(&call->made_at, &renamed));
	}
	return call->awaited ? NULL : finish(calls, call);
}

static struct error *take_hit(struct calls *calls, const struct observation *seen,
			      const struct tracepoint_hit *hit)
{
	int64_t number = (int64_t)hit_number(hit, ID);
	bool is_narrow = map_find(&calls->narrow_processes, seen->task.pid);
	uint64_t arguments[SYSCALL_ARGUMENTS];

	if (hit->use == SYS_EXIT)
		return take_exit(calls, seen, number, is_narrow, (int64_t)hit_number(hit, RET));
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		arguments[i] = trace_field_element(hit->fields[ARGS], hit->data, i);
	return take_entry(calls, seen, number, is_narrow, arguments);
}

/** The call that a copy made during the call @number belongs to, or NULL. */
static struct call *call_in_progress(const struct calls *calls, const struct observation *seen,
				     uint16_t number)
{
	struct call *call = map_pointer(&calls->by_thread, seen->task.tid);
	return call && call->has_entry && (uint16_t)call->number == number ? call : NULL;
}

static struct error *take_copy_1(struct calls *calls, const struct observation *seen,
				 struct cursor raw)
{
	struct copy_header_1 header;
	cursor_copy(&raw, &header, sizeof(header));
	const void *bytes = cursor_bytes(&raw, header.size);
	struct call *call = call_in_progress(calls, seen, header.syscall);
	if (raw.failed || !call || header.argument >= SYSCALL_ARGUMENTS ||
	    call->arguments[header.argument] != header.address)
		return NULL;

	if (header.size)
		TRY(call_add_piece(call, PIECE_INPUT, header.address, bytes,
				   header.size - (header.state == COPY_CUT)));
	call->awaited &= ~(1 << header.argument);
	call->awaited |= (header.state == COPY_POSTPONED) << header.argument;
	return call->has_exit && !call->awaited ? finish(calls, call) : NULL;
}

static struct error *take_fate(struct calls *calls, const struct observation *seen,
			       const struct copy_piece *piece, struct cursor bytes)
{
	struct call *call = map_pointer(&calls->by_thread, seen->task.tid);
	struct fate fate = { piece->kind == PIECE_DEATH, (int)piece->value };
	struct observation told = *seen;

	if (!calls->options.passes_fates || (!call && calls->options.sees_strangers))
		return NULL;
	if (fate.is_death)
		TRY(finish(calls, call));
	fate.info = bytes;

	told.detail = &fate;
	return stage_pass(&calls->stage, &told);
}

static struct error *take_piece(struct calls *calls, const struct observation *seen,
				const struct copy_record *record, const struct copy_piece *piece,
				struct cursor bytes)
{
	struct call *call = call_in_progress(calls, seen, record->syscall);
	bool is_narrow = record->flags & COPY_IS_NARROW;
	uint64_t arguments[SYSCALL_ARGUMENTS];

	switch (piece->kind) {
	case PIECE_SIGNAL:
	case PIECE_DEATH:
		return take_fate(calls, seen, piece, bytes);
	case PIECE_RETURN:
		return take_exit(calls, seen, call ? call->number : record->syscall, is_narrow,
				 (int64_t)piece->value);
	case PIECE_EXEC:
		if (calls->is_in_gap || calls->options.as_perf || !calls->options.passes_halves ||
		    (call && !call->has_exit && !call->is_tentative))
			return NULL;
		__attribute__((fallthrough));
	case PIECE_ENTRY:
		cursor_copy(&bytes, arguments, sizeof(arguments));
		TRY(take_entry(calls, seen, (int64_t)piece->value, is_narrow, arguments));
		call = call_in_progress(calls, seen, record->syscall);
		if (call)
			call->is_tentative = piece->kind == PIECE_EXEC;
		return NULL;
	default:
		return call ? call_add_piece(call, piece->kind, piece->value, bytes.at,
					     piece->size) :
			      NULL;
	}
}

static struct error *take_copy(struct calls *calls, const struct observation *seen)
{
	struct cursor whole = cursor_over(seen->sample->raw, seen->sample->raw_size, false),
		      raw = whole;
	struct copy_record record;
	bool is_of_call = true;

	cursor_copy(&raw, &record, sizeof(record));
	if (record.version == 1)
		return take_copy_1(calls, seen, whole);
	if (record.version > COPY_VERSION && !calls->has_met_newer) {
		calls->has_met_newer = true;
		notice(calls->source->notices, "a newer sonde copied these calls' arguments, "
					       "so they are shown as pointers");
	}
	if (record.version != COPY_VERSION)
		return NULL;
	for (struct cursor pieces = cursor_slice(&raw, record.size); cursor_left(&pieces);) {
		struct copy_piece piece;
		cursor_copy(&pieces, &piece, sizeof(piece));
		struct cursor bytes = cursor_slice(&pieces, piece.size);
		if (pieces.failed)
			break;
		is_of_call = piece.kind < PIECE_SIGNAL;
		TRY(take_piece(calls, seen, &record, &piece, bytes));
	}
	struct call *call = is_of_call ? call_in_progress(calls, seen, record.syscall) : NULL;
	if (!call)
		return NULL;
	call->awaited = record.flags & COPY_GOES_ON ? UINT8_MAX : 0;
	return call->has_exit && !call->awaited ? finish(calls, call) : NULL;
}

static bool is_copy(const struct recorded_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       event->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
	       !strcmp(event->name, COPIER_EVENT_NAME);
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct calls *calls = stage_of(consumer, struct calls);
	const struct tracepoint_hit *hit;

	TRY(tracepoints_match(&calls->tracepoints, seen, &hit));
	bool is_entry = hit->use == SYS_ENTER && hit->fields[ARGS], is_exit = hit->use == SYS_EXIT;
	bool is_part = seen->sample->event->index >= calls->options.other_events &&
		       (is_entry || is_exit || is_copy(seen->sample->event));
	calls->part = is_part ? seen : NULL;
	TRY(stage_pass(&calls->stage, seen));
	calls->part = NULL;
	if (!is_part)
		return NULL;
	return is_entry || is_exit ? take_hit(calls, seen, hit) : take_copy(calls, seen);
}

bool calls_made_call(const struct calls *calls, const struct observation *seen)
{
	return seen->event == calls->event;
}

struct error *calls_look_at(struct calls *calls, int32_t pid)
{
	return calls->options.follows_descriptors ? descriptors_look_at(&calls->descriptors, pid) :
						    NULL;
}

bool calls_include(const struct calls *calls, const struct observation *seen)
{
	return calls->part && calls->part->sample == seen->sample;
}

static struct error *end_thread(struct calls *calls, const struct side_task *task)
{
	struct call *call = map_pointer(&calls->by_thread, task->tid);
	struct error *err = finish(calls, call);
	call_destroy(call);
	map_remove(&calls->by_thread, task->tid);
	if (task->pid == task->tid)
		descriptors_exit(&calls->descriptors, task->pid);
	return err;
}

// The thread that has called it takes the id of its process, and returns under that.
static struct error *follow_exec(struct calls *calls, int32_t pid)
{
	const struct map_entry *caller = map_find(&calls->exec_callers, pid);
	struct call *call = caller ? map_pointer(&calls->by_thread, caller->value) : NULL;

	map_remove(&calls->exec_callers, pid);
	descriptors_exec(&calls->descriptors, pid);
	if (!is_open(call) || call->pid != pid || !syscall_is_exec(call->syscall))
		return NULL;
	struct call *first = map_pointer(&calls->by_thread, pid);
	TRY(finish(calls, first));
	TRY(map_set_pointer(&calls->by_thread, pid, call));
	call_destroy(first);
	map_remove(&calls->by_thread, call->tid);
	call->tid = pid;
	return NULL;
}

static struct error *set_narrow(struct calls *calls, int32_t pid, bool is_narrow)
{
	if (is_narrow)
		return map_set(&calls->narrow_processes, pid, true);
	map_remove(&calls->narrow_processes, pid);
	return NULL;
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct calls *calls = stage_of(consumer, struct calls);
	const struct side_record *side = seen->side;

	switch (side->type) {
	case PERF_RECORD_FORK:
		if (side->task.pid == side->task.parent_pid)
			return NULL;
		TRY(set_narrow(calls, side->task.pid,
			       map_find(&calls->narrow_processes, side->task.parent_pid)));
		return descriptors_fork(&calls->descriptors, side->task.parent_pid, side->task.pid,
					side->task.time);
	case PERF_RECORD_EXIT:
		return end_thread(calls, &side->task);
	case PERF_RECORD_COMM:
		return side->comm.is_exec ? follow_exec(calls, side->comm.pid) : NULL;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (strcmp(side->mmap.path, "[vdso]") != 0)
			return NULL;
		return set_narrow(calls, side->mmap.pid, side->mmap.start <= UINT32_MAX);
	default:
		return NULL;
	}
}

static int by_entry_time(const void *a, const void *b)
{
	const struct call *x = *(struct call *const *)a, *y = *(struct call *const *)b;
	return compare(x->entry_time, y->entry_time);
}

/** Records are missing here, or there are no more: hand over the open calls, oldest first. */
static struct error *interrupt(struct consumer *consumer)
{
	struct calls *calls = stage_of(consumer, struct calls);
	SCOPED(vec) VEC(struct call *) open = {};
	map_for_each(entry, &calls->by_thread)
		if (is_open(entry->pointer))
			TRY(vec_push(&open, entry->pointer));
	vec_sort(&open, by_entry_time);
	vec_for_each(call, &open)
		TRY(finish(calls, *call));
	descriptors_deinit(&calls->descriptors);
	return NULL;
}

static struct error *on_gap(struct consumer *consumer, bool opens)
{
	TRY(interrupt(consumer));
	stage_of(consumer, struct calls)->is_in_gap = opens;
	return NULL;
}

static bool destroy_if_gone(void *machine, const struct map_entry *entry)
{
	if (is_open(entry->pointer) || machine_has_thread(machine, (int32_t)entry->key))
		return false;
	call_destroy(entry->pointer);
	return true;
}

static bool process_is_gone(void *machine, const struct map_entry *entry)
{
	return !machine_has_process(machine, (int32_t)entry->key);
}

// An EXIT may be lost, and a process may outlive its first thread.
static struct error *on_forget(struct consumer *consumer, const struct binary_vec *binaries)
{
	struct calls *calls = stage_of(consumer, struct calls);
	struct machine *machine = calls->source->machine;

	map_remove_if(&calls->by_thread, destroy_if_gone, machine);
	map_remove_if(&calls->narrow_processes, process_is_gone, machine);
	map_remove_if(&calls->exec_callers, process_is_gone, machine);
	descriptors_forget(&calls->descriptors, machine);
	return NULL;
}

struct error *calls_add_stage(struct source *source, const struct calls_options *options,
			      struct calls **ret)
{
	const struct source_event *entries = source_tracepoint(source, &uses[SYS_ENTER]);
	struct source_event event = { SYSCALL_TIME_EVENT, UNIT_NANOSECONDS,
				      .labels = LABEL_BIT(LABEL_SYSCALL),
				      .has_stacks = entries && entries->has_stacks };
	struct calls *calls = *ret = calloc(1, sizeof(*calls));

	TRY(check_memory(calls));
	calls->stage = (struct stage){
		.consumer = { .sample = on_sample,
			      .side = on_side,
			      .gap = on_gap,
			      .end = interrupt,
			      .forget = on_forget,
			      .ignores_chains = true },
		.release = release,
	};
	TRY(source_add_stage(source, &calls->stage));
	calls->options = *options;
	calls->source = source;
	calls->tracepoints.uses = uses;

	calls->descriptors.asks_proc = source->is_live;
	calls->descriptors.names_sockets = !options->as_perf;
	syscall_table_init(&calls->table, machine_arch(source->machine)->elf_machine);
	calls->sigreturn = syscall_number(&calls->table, "rt_sigreturn");
	for (int slot = 0; slot < SYSCALL_SLOTS; slot++)
		calls->effects[slot] = descriptor_effect_of(calls->table.by_number[slot]);
	TRY(source_events_make(&source->events, &event, &calls->event));
	return options->child ? descriptors_inherit_ours(&calls->descriptors, options->child) :
				NULL;
}

struct error *syscall_time_add_stage(struct source *source)
{
	if (!source_tracepoint(source, &uses[SYS_ENTER]) ||
	    !source_tracepoint(source, &uses[SYS_EXIT]))
		return error_hint(error_new(ERROR_NOT_FOUND, "the recording has no system calls"),
				  "make one with 'sonde trace record -g'");
	return calls_add_stage(source, &(struct calls_options){}, &(struct calls *){ NULL });
}
