// What a thread was called, and what it could address, at one moment.
#include <stdio.h>

#include "base/containers/hash.h"
#include "base/workers.h"
#include "binary/binary.h"
#include "process/jit/jit.h"
#include "process/machine_state.h"
#include "process/ranges.h"

struct space_version space_at(const struct machine *machine, const struct process *process,
			      uint64_t time, uint64_t *until)
{
	size_t count = process ? process->versions.count : 0;

	if (count && machine->options.keeps_history && time < vec_last(&process->versions)->time) {
		count = count_at_most(process->versions.items, count, time, time);
		*until = min(*until, process->versions.items[count].time);
	}
	return count ? process->versions.items[count - 1] : (struct space_version){};
}

// Before its first record a thread has its first name.
const char *comm_at(const struct machine *machine, int32_t tid, uint64_t time, uint64_t *until)
{
	const struct thread *thread = map_pointer(&machine->threads, tid);
	if (!thread || !thread->names.count)
		return NULL;

	size_t later = count_at_most(thread->names.items + 1, thread->names.count - 1, time, time);
	if (later + 1 < thread->names.count)
		*until = min(*until, thread->names.items[later + 1].time);
	return thread->names.items[later].comm;
}

static const char *comm_or_number(struct machine *machine, int32_t tid, uint64_t time,
				  uint64_t *until)
{
	const char *comm = comm_at(machine, tid, time, until);
	if (likely(comm))
		return comm;

	char number[16];
	snprintf(number, sizeof(number), ":%d", tid);
	SCOPED(lock) pthread_mutex_t *held = lock(&machine->names_lock);
	return thread_names_add(&machine->names, number) ?: ":";
}

/** Returns the time until which @task stays the same. */
static uint64_t look_up(struct machine *machine, int32_t pid, int32_t tid, uint64_t time,
			struct task *task)
{
	uint64_t until = UINT64_MAX;
	struct space_version user = space_at(machine, map_pointer(&machine->processes, pid), time,
					     &until);
	struct space_version modules = space_at(machine, &machine->modules, time, &until);
	struct space_version kernel = space_at(machine, &machine->kernel, time, &until);
	uint64_t generation = hash_pair(user.serial, max(modules.serial, kernel.serial));

	task->machine = machine;
	task->pid = pid;
	task->tid = tid;
	task->comm = comm_or_number(machine, tid, time, &until);
	task->process_comm = pid == tid ? task->comm : comm_or_number(machine, pid, time, &until);
	task->space = (struct space){ generation ?: 1,	 user.ranges, modules.ranges,
				      kernel.ranges,	 user.jit,    time,
				      machine->languages };
	return until;
}

void machine_peek_task(struct machine *machine, int32_t pid, int32_t tid, uint64_t time,
		       struct task *task)
{
	look_up(machine, pid, tid, time, task);
}

const struct task *machine_peek_again(struct machine *machine, int32_t pid, int32_t tid,
				      uint64_t time, struct task_memo *memo)
{
	struct task *task = &memo->task;

	if (unlikely(task->tid != tid || task->pid != pid || memo->changes != machine->changes ||
		     time < task->space.time || time >= memo->until)) {
		memo->until = look_up(machine, pid, tid, time, task);
		memo->changes = machine->changes;
	}
	return task;
}

void task_set_time(struct task *task, uint64_t time)
{
	struct space *space = &task->space;

	space->time = time;
	if (space->jit)
		space->generation = hash_pair(space->generation, jit_epoch(space->jit, time)) ?: 1;
}

void machine_task(struct machine *machine, int32_t pid, int32_t tid, uint64_t time,
		  struct task *task)
{
	machine_peek_task(machine, pid, tid, time, task);
	task_set_time(task, time);
}

void task_hold(const struct task *task)
{
	ranges_share((struct mapped_range *)task->space.user);
	ranges_share((struct mapped_range *)task->space.modules);
	ranges_share((struct mapped_range *)task->space.kernel);
	binary_hold(jit_binary(task->space.jit));
	if (task->machine && task->machine->options.is_live) {
		thread_names_hold(&task->machine->names, task->comm, 1);
		thread_names_hold(&task->machine->names, task->process_comm, 1);
	}
}

void task_release(const struct task *task)
{
	ranges_release((struct mapped_range *)task->space.user);
	ranges_release((struct mapped_range *)task->space.modules);
	ranges_release((struct mapped_range *)task->space.kernel);
	binary_release(jit_binary(task->space.jit));
	if (task->machine && task->machine->options.is_live) {
		thread_names_hold(&task->machine->names, task->comm, -1);
		thread_names_hold(&task->machine->names, task->process_comm, -1);
	}
}
