// Each tid has a list of the names that it has had, and each pid a list of its address spaces,
// both by time. A reused id needs nothing special: its fork just adds the next version. Without
// history the lists hold only their last entry, and tasks are dropped a while after they exit.
#include "process/machine.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "binary/binaries.h"
#include "binary/embedded.h"
#include "process/jit/jit.h"
#include "process/language.h"
#include "process/machine_state.h"
#include "process/ranges.h"

// A task still runs, and can be sampled, after its EXIT record.
#define EXIT_GRACE_NS (5 * NS_PER_SECOND)
// By then it runs only in the kernel, so a live run lets go of its binaries sooner.
#define SPACE_GRACE_NS (500 * NS_PER_MS)
#define SMALL_PAGE 4096
#define LARGE_PAGE (UINT64_C(2) << 20)
#define ROLL_CALL_NS (10 * NS_PER_SECOND)
// Of a FORK made up for a task that was already running: it has long since left its parent's maps.
#define MISC_ALREADY_RUNNING PERF_RECORD_MISC_FORK_EXEC

static void version_hold(const struct space_version *version)
{
	ranges_share(version->ranges);
	binary_hold(jit_binary(version->jit));
}

static void version_release(const struct space_version *version)
{
	ranges_release(version->ranges);
	binary_release(jit_binary(version->jit));
}

static void process_deinit(struct process *process)
{
	vec_for_each(version, &process->versions)
		version_release(version);
	vec_deinit(&process->versions);
}

static void process_destroy(struct process *process)
{
	if (process)
		process_deinit(process);
	free(process);
}

static void thread_destroy(struct thread *thread)
{
	if (thread)
		vec_deinit(&thread->names);
	free(thread);
}

static void leave_process(struct machine *machine, struct thread *thread)
{
	struct process *process = map_pointer(&machine->processes, thread->pid);
	bool was_in_process = thread->is_in_process;

	thread->is_in_process = false;
	if (!was_in_process || --process->thread_count || machine->options.keeps_history)
		return;
	map_remove(&machine->processes, thread->pid);
	jits_process_ended(machine->jits, thread->pid, process->own_jit);
	process_destroy(process);
}

static struct error *name_thread(struct machine *machine, int32_t pid, int32_t tid, uint64_t time,
				 const char *comm)
{
	struct thread *thread = map_ensure_object(&machine->threads, tid, sizeof(*thread));
	struct process *process = map_ensure_object(&machine->processes, pid, sizeof(*process));
	TRY(check_memory(thread && process));

	process->thread_count++;
	leave_process(machine, thread);
	thread->pid = pid;
	thread->is_in_process = true;
	thread->has_exited = false;
	if (thread->names.count &&
	    (!machine->options.keeps_history || time <= vec_last(&thread->names)->time)) {
		vec_last(&thread->names)->comm = comm;
		return NULL;
	}
	return vec_push(&thread->names, (struct name_version){ time, comm });
}

/** The version of @process to change at @time. NULL when memory runs out. */
static struct space_version *change_space(struct machine *machine, struct process *process,
					  uint64_t time)
{
	if (!process)
		return NULL;
	struct space_version last = process->versions.count ? *vec_last(&process->versions) :
							      (struct space_version){};

	if (!process->versions.count || (machine->options.keeps_history && time > last.time)) {
		last.time = time;
		SCOPED(error) struct error *err = vec_push(&process->versions, last);
		if (err)
			return NULL;
		version_hold(&last);
	}
	vec_last(&process->versions)->serial = ++machine->last_serial;
	return vec_last(&process->versions);
}

static struct error *add_mapping(struct machine *machine, struct process *process, uint64_t time,
				 const struct mapping *mapping, const struct mapping **made)
{
	struct space_version *version = change_space(machine, process, time);
	TRY(check_memory(version));
	if (process->own_jit && version->jit != process->own_jit) {
		binary_release(jit_binary(version->jit));
		version->jit = process->own_jit;
		binary_hold(jit_binary(version->jit));
	}
	TRY(ranges_map(&version->ranges, mapping));
	if (made && mapping->start < mapping->end)
		*made = ranges_find(version->ranges, mapping->start);
	return NULL;
}

static uint64_t end_of(uint64_t start, uint64_t length)
{
	return start + length < start ? UINT64_MAX : start + length;
}

static struct error *add_kernel_mapping(struct machine *machine, uint64_t time,
					struct mapping *mapping, const struct mapping **made)
{
	bool is_image = mapping->binary->kind == BINARY_KERNEL;

	mapping->is_kernel = true;
	if (is_image && !mapping->end) // Its addresses were hidden from whoever recorded.
		mapping->end = UINT64_MAX;
	return add_mapping(machine, is_image ? &machine->kernel : &machine->modules, time, mapping,
			   made);
}

/**
 * The mapping of a file whose code @mmap has replaced with a copy, for the sake of large pages. No
 * record tells of unmapping, so it could also be new code where a library once was: hence the
 * shape.
 */
static const struct mapping *find_moved_text(const struct process *process,
					     const struct mapping *copy)
{
	const struct mapping *old = process->versions.count ?
					    ranges_find(vec_last(&process->versions)->ranges,
							copy->start) :
					    NULL;

	if (!old || old->binary->kind != BINARY_FILE || !(old->prot & PROT_EXEC) ||
	    copy->end > align_up(old->end, LARGE_PAGE))
		return NULL;
	bool is_whole = copy->start == old->start && copy->end == old->end &&
			copy->end - copy->start > SMALL_PAGE;
	bool is_aligned = !(copy->start % LARGE_PAGE) && !(copy->end % LARGE_PAGE);
	return old->binary->id + 1 == process->program || is_whole || is_aligned ? old : NULL;
}

bool is_made_at_run_time(const struct side_mmap *mmap, const struct binary *binary)
{
	if (is_page_of_probes(mmap->path))
		return false;
	if (!(mmap->prot & PROT_EXEC) || binary->kind != BINARY_FILE || binary->build_id.size)
		return mmap->prot & PROT_EXEC && binary->kind == BINARY_ANONYMOUS;
	// Loaders map files privately: shared code is written through another view of its memory.
	return (mmap->flags & MAP_TYPE) == MAP_SHARED ||
	       (starts_with(mmap->path, "/memfd:") && found_no_elf(mmap));
}

static struct error *add_user_mapping(struct machine *machine, const struct side_record *side,
				      struct mapping *mapping, const struct mapping **made)
{
	const struct side_mmap *mmap = &side->mmap;
	struct process *process = map_ensure_object(&machine->processes, mmap->pid,
						    sizeof(*process));
	TRY(check_memory(process));

	process->runtime = process->runtime ?: generator_of_file(mmap->path);
	bool holds_code = is_made_at_run_time(mmap, mapping->binary);
	const struct mapping *moved = holds_code ? find_moved_text(process, mapping) : NULL;
	if (moved) {
		*mapping = (struct mapping){ mapping->start,
					     mapping->end,
					     moved->offset + (mapping->start - moved->start),
					     moved->path,
					     moved->binary,
					     moved->binary_offset + (mapping->start - moved->start),
					     .prot = mapping->prot };
		return add_mapping(machine, process, side->time, mapping, made);
	}
	if (!process->program && !holds_code && mapping->binary->kind == BINARY_FILE)
		process->program = mapping->binary->id + 1;
	if (holds_code || is_jit_dump(mmap->path)) {
		if (!process->own_jit)
			TRY(jits_ensure(machine->jits, mmap->pid, side->time, &process->own_jit));
		jit_note_mapping(process->own_jit, mmap, process->runtime);
	}
	if (holds_code) {
		mapping->jit = process->own_jit;
		mapping->binary = jit_binary(process->own_jit);
	}
	return add_mapping(machine, process, side->time, mapping, made);
}

static struct error *apply_mmap(struct machine *machine, const struct side_record *side,
				const struct mapping **made)
{
	const struct side_mmap *mmap = &side->mmap;
	unsigned cpumode = side->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;

	struct mapping mapping = {
		.start = mmap->start,
		.end = end_of(mmap->start, mmap->length),
		.offset = mmap->offset,

		.inode = mmap->inode,
		.prot = mmap->prot,
		.is_shared = mmap->flags & MAP_SHARED,
	};

	TRY(binaries_for_mapping(machine->options.binaries, mmap, cpumode, &mapping.binary));

	mapping.path = binary_key(mapping.binary)->path;
	mapping.binary_offset = binary_mapping_offset(mapping.binary, mmap);
	if (cpumode == PERF_RECORD_MISC_KERNEL)
		return add_kernel_mapping(machine, side->time, &mapping, made);
	return add_user_mapping(machine, side, &mapping, made);
}

static struct error *apply_kernel_symbol(struct machine *machine, const struct side_record *side)
{
	const struct side_ksymbol *symbol = &side->ksymbol;
	struct mapping mapping = {
		.start = symbol->address,
		.end = end_of(symbol->address, symbol->length),
		.prot = PROT_READ | PROT_EXEC,
	};

	if (symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) {
		struct space_version *version = change_space(machine, &machine->modules,
							     side->time);
		return version ? ranges_unmap(&version->ranges, mapping.start, mapping.end) :
				 error_no_memory();
	}
	TRY(binaries_for_kernel_symbol(machine->options.binaries, symbol, &mapping.binary));
	mapping.path = mapping.binary->path;
	return add_kernel_mapping(machine, side->time, &mapping, NULL);
}

static struct error *apply_comm(struct machine *machine, const struct side_record *side)
{
	const char *comm = thread_names_add(&machine->names, side->comm.name);
	TRY(check_memory(comm));
	TRY(name_thread(machine, side->comm.pid, side->comm.tid, side->time, comm));

	// The old mappings stay until they are covered: the rest of execve() runs on their behalf.
	if (side->comm.is_exec) {
		struct process *process = map_pointer(&machine->processes, side->comm.pid);
		process->runtime = NULL;
		process->program = 0;
		jit_close(TAKE(process->own_jit));
	}
	return NULL;
}

static struct error *apply_fork(struct machine *machine, const struct side_record *side)
{
	const struct side_task *task = &side->task;
	const char *comm = comm_at(machine, task->parent_tid, side->time, &(uint64_t){ 0 });

	TRY(name_thread(machine, task->pid, task->tid, side->time, comm));
	if (task->pid != task->tid || task->pid == task->parent_pid)
		return NULL;

	struct process *parent = map_pointer(&machine->processes, task->parent_pid);
	struct process *child = map_pointer(&machine->processes, task->pid);
	if (side->misc & MISC_ALREADY_RUNNING)
		parent = NULL;
	struct space_version inherited = space_at(machine, parent, side->time, &(uint64_t){ 0 });
	struct space_version *version = change_space(machine, child, side->time);
	TRY(check_memory(version));
	inherited.time = version->time;
	version_hold(&inherited);
	version_release(version);
	*version = inherited;
	child->runtime = parent ? parent->runtime : NULL;
	child->program = parent ? parent->program : 0;
	jit_close(TAKE(child->own_jit));
	return NULL;
}

/** Take the threads that had exited @space_grace before @now out of their processes. */
static void drop_exited_threads(struct machine *machine, uint64_t now, uint64_t space_grace)
{
	size_t done = 0;

	vec_for_each(exit, &machine->exits) {
		if (now < end_of(exit->time, space_grace))
			break;
		struct thread *thread = map_pointer(&machine->threads, exit->tid);
		bool is_over = now >= end_of(exit->time, EXIT_GRACE_NS) &&
			       exit == machine->exits.items + done;

		done += is_over;
		if (!thread || !thread->has_exited || thread->exit_time != exit->time)
			continue;
		leave_process(machine, thread);
		if (is_over) {
			map_remove(&machine->threads, exit->tid);
			thread_destroy(thread);
		}
	}
	machine->exits.count -= done;
	if (done)
		memmove(machine->exits.items, machine->exits.items + done,
			machine->exits.count * sizeof(struct exit));
}

static struct error *note_exit(struct machine *machine, struct thread *thread, struct exit exit)
{
	thread->has_exited = true;
	thread->exit_time = exit.time;
	return vec_push(&machine->exits, exit);
}

static struct error *apply_exit(struct machine *machine, const struct side_record *side)
{
	struct thread *thread = map_pointer(&machine->threads, side->task.tid);

	if (!thread || machine->options.keeps_history)
		return NULL;
	TRY(note_exit(machine, thread, (struct exit){ side->time, side->task.tid }));
	// Waiting for twice the grace makes each sweep take about half of the list.
	if (side->time >= end_of(machine->exits.items[0].time, 2 * EXIT_GRACE_NS))
		drop_exited_threads(machine, side->time, EXIT_GRACE_NS);
	return NULL;
}

static bool is_gone(int32_t tid)
{
	return tid > 0 && sched_getscheduler(tid) < 0 && errno == ESRCH;
}

/** An EXIT may be lost, and none comes for a child that is not followed, or a thread that execs. */
static struct error *call_the_roll(struct machine *machine, uint64_t now)
{
	machine->roll_called_at = now;
	map_for_each(entry, &machine->processes) {
		const struct process *process = entry->pointer;
		int32_t pid = (int32_t)entry->key;

		// One that is known only by its mappings needs a thread to end with.
		if (!process->thread_count && !map_find(&machine->threads, pid) && is_gone(pid))
			TRY(name_thread(machine, pid, pid, now, NULL));
	}
	map_for_each(entry, &machine->threads) {
		struct thread *thread = entry->pointer;

		if (!thread->has_exited && is_gone((int32_t)entry->key))
			TRY(note_exit(machine, thread, (struct exit){ now, (int32_t)entry->key }));
	}
	return NULL;
}

static void hold_names(struct machine *machine, int change)
{
	map_for_each(entry, &machine->threads)
		thread_names_hold(&machine->names,
				  comm_at(machine, (int32_t)entry->key, 0, &(uint64_t){ 0 }),
				  change);
}

static void forget_names(struct machine *machine)
{
	hold_names(machine, 1);
	thread_names_sweep(&machine->names);
	hold_names(machine, -1);
}

static struct error *renew_generated_code(struct machine *machine, struct process *process,
					  uint64_t settled_ns)
{
	struct jit *old = process->own_jit, *new;

	TRY(jit_renew(old, settled_ns, &new));
	if (!new)
		return NULL;

	struct space_version before = *vec_last(&process->versions);
	struct error *err = NULL;

	version_hold(&before);
	process->own_jit = new;
	ranges_for_each(range, before.ranges) {
		struct mapping part = *range->mapping;

		if (part.jit != old || err)
			continue;
		part.start = range->start;
		part.end = range->end;
		part.jit = new;
		part.binary = jit_binary(new);
		err = add_mapping(machine, process, before.time, &part, NULL);
	}
	// It may have had a dump, and no code.
	err = err ?: add_mapping(machine, process, before.time, &(struct mapping){}, NULL);
	version_release(&before);
	return err;
}

struct error *machine_forget(struct machine *machine, uint64_t settled, uint64_t now)
{
	uint64_t monotonic = monotonic_ns(), settled_ns = monotonic - min(now - settled, monotonic);

	machine->changes++;

	map_for_each(entry, &machine->processes)
		if (((struct process *)entry->pointer)->own_jit)
			TRY(renew_generated_code(machine, entry->pointer, settled_ns));
	drop_exited_threads(machine, settled, SPACE_GRACE_NS);
	language_table_age(machine->languages, monotonic);
	if (now - machine->roll_called_at < ROLL_CALL_NS)
		return NULL;
	forget_names(machine);
	cgroups_forget(&machine->cgroups, settled, now);
	return call_the_roll(machine, now);
}

bool machine_has_process(const struct machine *machine, int32_t pid)
{
	return map_pointer(&machine->processes, pid);
}

bool machine_has_thread(const struct machine *machine, int32_t tid)
{
	return map_pointer(&machine->threads, tid);
}

struct error *machine_apply(struct machine *machine, const struct side_record *side,
			    const struct mapping **made)
{
	machine->changes++;
	if (made)
		*made = NULL;
	switch (side->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(machine, side, made);
	case PERF_RECORD_COMM:
		return apply_comm(machine, side);
	case PERF_RECORD_FORK:
		return apply_fork(machine, side);
	case PERF_RECORD_EXIT:
		return apply_exit(machine, side);
	case PERF_RECORD_KSYMBOL:
		return apply_kernel_symbol(machine, side);
	case PERF_RECORD_CGROUP:
		return cgroups_add(&machine->cgroups, side->cgroup.id, side->cgroup.path);
	default:
		return NULL;
	}
}

static void forget_records(struct machine *machine)
{
	map_for_each(entry, &machine->threads)
		thread_destroy(entry->pointer);
	map_for_each(entry, &machine->processes)
		process_destroy(entry->pointer);
	map_deinit(&machine->threads);
	map_deinit(&machine->processes);
	cgroups_deinit(&machine->cgroups);
	process_deinit(&machine->kernel);
	process_deinit(&machine->modules);
	vec_deinit(&machine->exits);
}

struct error *machine_restart(struct machine *machine, bool keeps_history)
{
	forget_records(machine);
	machine->changes++;
	machine->options.keeps_history = keeps_history;
	jits_settle(machine->jits, false);
	const char *idle = thread_names_add(&machine->names, "swapper");
	return idle ? name_thread(machine, 0, 0, 0, idle) : error_no_memory();
}

struct error *machine_create(const struct machine_options *options, struct machine **ret)
{
	SCOPED(machine) struct machine *machine = calloc(1, sizeof(*machine));
	TRY(check_memory(machine));
	machine->options = *options;
	machine->arch = arch_by_name(options->header->host.arch);
	pthread_mutex_init(&machine->names_lock, NULL);
	TRY(jits_create(options, &machine->jits));
	TRY(language_table_create(options->binaries, &machine->languages));
	TRY(machine_restart(machine, options->keeps_history));
	*ret = TAKE(machine);
	return NULL;
}

void machine_destroy(struct machine *machine)
{
	if (!machine)
		return;
	forget_records(machine);
	jits_destroy(machine->jits);
	language_table_destroy(machine->languages);

	thread_names_deinit(&machine->names);
	free(machine);
}

const char *machine_cgroup(const struct machine *machine, uint64_t id)
{
	return cgroups_path(&machine->cgroups, id);
}

const struct arch *machine_arch(const struct machine *machine)
{
	return machine->arch;
}

struct jits *machine_jits(const struct machine *machine)
{
	return machine->jits;
}

struct language_table *machine_languages(const struct machine *machine)
{
	return machine->languages;
}
