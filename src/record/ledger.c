#include "record/ledger.h"

enum { KERNEL_PID = -1, FEW_FACTS = 256 };

struct ledger_thread {
	int32_t tid;
	char comm[64];
};

// A mapping, a kernel symbol or a cgroup. A forked process shares those of its parent.
struct fact {
	unsigned references;
	struct side_record side;
	char name[];
};

struct ledger_process {
	int32_t pid;
	VEC(struct ledger_thread) threads;
	VEC(struct fact *) facts; // Oldest first.
	size_t facts_kept;	  // When those out of date were last dropped.
};

static void release_fact(struct fact *fact)
{
	if (!--fact->references)
		free(fact);
}

static void forget_facts(struct ledger_process *process)
{
	vec_for_each(fact, &process->facts)
		release_fact(*fact);
	vec_deinit(&process->facts);
	process->facts_kept = 0;
}

static void process_destroy(struct ledger_process *process)
{
	forget_facts(process);
	vec_deinit(&process->threads);
	free(process);
}

void ledger_deinit(struct ledger *ledger)
{
	map_for_each(entry, &ledger->processes)
		process_destroy(entry->pointer);
	map_deinit(&ledger->processes);
}

static void drop_unknown_cgroups(struct ledger_process *kernel, const struct machine *machine)
{
	size_t kept = 0;

	vec_for_each(fact, &kernel->facts) {
		const struct side_record *side = &(*fact)->side;

		if (side->type != PERF_RECORD_CGROUP || machine_cgroup(machine, side->cgroup.id))
			kernel->facts.items[kept++] = *fact;
		else
			release_fact(*fact);
	}
	kernel->facts.count = kept;
}

static bool drop_if_ended(void *machine, const struct map_entry *entry)
{
	struct ledger_process *process = entry->pointer;

	for (size_t at = process->threads.count; at--;)
		if (!machine_has_thread(machine, process->threads.items[at].tid))
			process->threads.items[at] =
				process->threads.items[--process->threads.count];
	if (process->pid == KERNEL_PID)
		drop_unknown_cgroups(process, machine);
	if (process->pid == KERNEL_PID || machine_has_process(machine, process->pid))
		return false;
	process_destroy(process);
	return true;
}

void ledger_forget(struct ledger *ledger, const struct machine *machine)
{
	map_remove_if(&ledger->processes, drop_if_ended, (void *)machine);
}

static struct ledger_process *find_process(const struct ledger *ledger, int32_t pid)
{
	return map_pointer(&ledger->processes, (uint32_t)pid);
}

static struct error *ensure_process(struct ledger *ledger, int32_t pid, struct ledger_process **ret)
{
	if ((*ret = find_process(ledger, pid)))
		return NULL;
	SCOPED(free) struct ledger_process *process = calloc(1, sizeof(*process));
	TRY(check_memory(process));
	process->pid = pid;
	TRY(map_set_pointer(&ledger->processes, (uint32_t)pid, process));
	*ret = TAKE(process);
	return NULL;
}

static struct ledger_thread *find_thread(const struct ledger_process *process, int32_t tid)
{
	if (process)
		vec_for_each(thread, &process->threads)
			if (thread->tid == tid)
				return thread;
	return NULL;
}

static struct error *name_thread(struct ledger_process *process, int32_t tid, const char *comm)
{
	struct ledger_thread named = { .tid = tid }, *known = find_thread(process, tid);

	strncpy(named.comm, comm, sizeof(named.comm) - 1);
	if (!known)
		return vec_push(&process->threads, named);
	*known = named;
	return NULL;
}

static struct error *apply_comm(struct ledger *ledger, const struct side_comm *comm)
{
	struct ledger_process *process;

	TRY(ensure_process(ledger, comm->pid, &process));
	if (comm->is_exec) {
		forget_facts(process);
		process->threads.count = 0;
	}
	return name_thread(process, comm->tid, comm->name);
}

static struct error *apply_fork(struct ledger *ledger, const struct side_record *side)
{
	const struct side_task *task = &side->task;
	const struct ledger_process *parent = find_process(ledger, task->parent_pid);
	struct ledger_process *child;

	TRY(ensure_process(ledger, task->pid, &child));
	if (parent && parent != child && !(side->misc & PERF_RECORD_MISC_FORK_EXEC)) {
		forget_facts(child);
		TRY(vec_append(&child->facts, parent->facts.items, parent->facts.count));
		vec_for_each(fact, &child->facts)
			(*fact)->references++;
	}
	const struct ledger_thread *forker = find_thread(parent, task->parent_tid);
	return name_thread(child, task->tid, forker ? forker->comm : "");
}

static void apply_exit(struct ledger *ledger, const struct side_task *task)
{
	struct ledger_process *process = find_process(ledger, task->pid);
	struct ledger_thread *thread = find_thread(process, task->tid);

	if (thread)
		*thread = process->threads.items[--process->threads.count];
	if (process && !process->threads.count) {
		map_remove(&ledger->processes, (uint32_t)task->pid);
		process_destroy(process);
	}
}

// A later fact with the same key takes the place of this one.
static uint64_t key_of(const struct side_record *side)
{
	if (side->type == PERF_RECORD_KSYMBOL)
		return side->ksymbol.address;
	if (side->type == PERF_RECORD_CGROUP)
		return hash_bytes(side->cgroup.path, strlen(side->cgroup.path), 0);
	return hash_pair(side->mmap.start, side->mmap.length);
}

static bool is_retraction(const struct side_record *side)
{
	return side->type == PERF_RECORD_KSYMBOL &&
	       side->ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
}

// Facts are replayed in their order, so those that are out of date cost only room.
static struct error *drop_outdated(struct ledger_process *process)
{
	SCOPED(map) struct map latest = {};
	size_t kept = 0;

	vec_for_each(fact, &process->facts)
		TRY(map_set_pointer(&latest, key_of(&(*fact)->side), *fact));
	vec_for_each(fact, &process->facts) {
		if (map_pointer(&latest, key_of(&(*fact)->side)) == *fact &&
		    !is_retraction(&(*fact)->side))
			process->facts.items[kept++] = *fact;
		else
			release_fact(*fact);
	}
	process->facts.count = process->facts_kept = kept;
	return NULL;
}

static const char **name_of(struct side_record *side)
{
	return side->type == PERF_RECORD_KSYMBOL ? &side->ksymbol.name :
	       side->type == PERF_RECORD_CGROUP	 ? &side->cgroup.path :
						   &side->mmap.path;
}

static struct error *apply_fact(struct ledger *ledger, int32_t pid, struct side_record side)
{
	struct ledger_process *process;

	TRY(ensure_process(ledger, pid, &process));
	if (process->facts.count > 2 * process->facts_kept + FEW_FACTS)
		TRY(drop_outdated(process));

	size_t size = strlen(*name_of(&side)) + 1;
	SCOPED(free) struct fact *fact = malloc(sizeof(*fact) + size);
	TRY(check_memory(fact));
	*name_of(&side) = memcpy(fact->name, *name_of(&side), size);
	side.time = 0;
	fact->references = 1;
	fact->side = side;
	TRY(vec_push(&process->facts, fact));
	fact = NULL;
	return NULL;
}

struct error *ledger_apply(struct ledger *ledger, const struct side_record *side)
{
	switch (side->type) {
	case PERF_RECORD_COMM:
		return apply_comm(ledger, &side->comm);
	case PERF_RECORD_FORK:
		return apply_fork(ledger, side);
	case PERF_RECORD_EXIT:
		apply_exit(ledger, &side->task);
		return NULL;
	case PERF_RECORD_MMAP2:
		return apply_fact(ledger, side->mmap.pid, *side);
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_CGROUP:
		return apply_fact(ledger, KERNEL_PID, *side);
	default:
		return NULL;
	}
}

static struct error *write_side(const struct side_record *side, const struct perf_event_attr *attr,
				struct writer *writer)
{
	union record_buffer buffer;
	const struct record *record = side_encode(attr, side, &buffer);
	return record ? writer_add(writer, record) : NULL;
}

static struct error *write_process(const struct ledger_process *process,
				   const struct perf_event_attr *attr, struct writer *writer)
{
	int32_t pid = process->pid;

	vec_for_each(thread, &process->threads) {
		struct side_record side = { .type = PERF_RECORD_COMM,
					    .pid = pid,
					    .tid = thread->tid };
		side.comm = (struct side_comm){ pid, thread->tid, thread->comm };
		if (*thread->comm)
			TRY(write_side(&side, attr, writer));
	}
	vec_for_each(fact, &process->facts) {
		struct side_record side = (*fact)->side;
		if (pid != KERNEL_PID)
			side.pid = side.tid = side.mmap.pid = side.mmap.tid = pid;
		TRY(write_side(&side, attr, writer));
	}
	return NULL;
}

struct error *ledger_write(const struct ledger *ledger, const struct perf_event_attr *attr,
			   struct writer *writer)
{
	map_for_each(entry, &ledger->processes)
		TRY(write_process(entry->pointer, attr, writer));
	return NULL;
}
