#include "capture/snapshot/sleeper.h"

#include <stdio.h>

#include "arch/arch.h"
#include "system/procfs.h"
#include "system/remote.h"

enum {
	STACK_ROOM = 60 << 10, // Leaves space in a record for every other field.
};

// The line is "NUMBER ARGUMENTS... SP IP", or "running".
bool sleeper_find(struct task_id task, struct sleeper *sleeper)
{
	char *line = sleeper->line, *rest;

	procfs_read_start(PROC_PATH(task.pid, "task/%d/syscall", task.tid), line,
			  sizeof(sleeper->line));
	const char *last = strrchr(line, ' ');
	const char *before = last ? memrchr(line, ' ', last - line) : NULL;
	if (!before)
		return false;
	sleeper->task = task;
	sleeper->call = strtoll(line, &rest, 10);
	sleeper->argument = strtoull(rest, NULL, 16);
	sleeper->sp = strtoull(before, NULL, 16);
	sleeper->ip = strtoull(last, NULL, 16);
	return sleeper->ip;
}

static void list_registers(uint64_t mask, uint64_t sp, uint64_t ip, uint64_t values[64])
{
	const struct arch *arch = arch_host();
	size_t count = 0;

	for (unsigned bit = 0; bit < 64; bit++)
		if (mask >> bit & 1)
			values[count++] = bit == arch->ip_bit ? ip :
					  bit == arch->sp_bit ? sp :
								UNREAD_REGISTER;
}

const struct record *sleeper_sample(const struct recorded_event *event,
				    const struct sleeper *sleeper, uint64_t time,
				    union record_buffer *buffer)
{
	const struct perf_event_attr *attr = &event->attr;
	struct task_id task = sleeper->task;
	uint64_t sp = sleeper->sp, ip = sleeper->ip, registers[64];
	struct sleeper after;

	SCOPED(free) void *stack = malloc(STACK_ROOM);
	if (!stack || !attr->sample_stack_user)
		return NULL;
	size_t size = remote_read_some(task.tid, stack, STACK_ROOM, sp);
	if (!size || !sleeper_find(task, &after) || strcmp(sleeper->line, after.line) != 0)
		return NULL;

	list_registers(attr->sample_regs_user, sp, ip, registers);
	struct sample sample = {
		.id = event->ids.items[0],
		.pid = task.pid,
		.tid = task.tid,
		.time = time,
		.ip = ip,
		.period = 1,
		.misc = PERF_RECORD_MISC_USER,
		.cpumode = PERF_RECORD_MISC_USER,
		.user_regs = { PERF_SAMPLE_REGS_ABI_64, attr->sample_regs_user, registers },
		.user_stack = stack,
		.user_stack_size = size,
		.user_stack_capacity = STACK_ROOM,
	};
	return sample_encode(attr, &sample, buffer);
}
