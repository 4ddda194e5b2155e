// What /proc says of a task.
#pragma once

#include <linux/types.h>
#include <sys/types.h>

#include "base/containers/vec.h"

/** "/proc/PID/" and the rest, valid until the end of the block. */
#define PROC_PATH(pid, format, ...) \
	proc_path_in((char[PROC_PATH_SIZE]){}, "/proc/%d/" format, pid, ##__VA_ARGS__)
enum { PROC_PATH_SIZE = 64 };
PRINTF_LIKE(2, 3) const char *proc_path_in(char path[PROC_PATH_SIZE], const char *format, ...);

struct task_status {
	char comm[64];
	char state; // R, S, D, Z...
	pid_t parent_pid;
	bool is_kernel_thread;
	uint64_t user_ticks, system_ticks;
	uint64_t children_user_ticks, children_system_ticks; // Of those that were waited for.
};

/** The start of a file as a string, for which the kernel need not make the rest. "" on failure. */
bool procfs_read_start(const char *path, char *contents, size_t size);
/** False if the thread is gone. A @tid of 0 stands for the whole process. */
bool procfs_status(pid_t pid, pid_t tid, struct task_status *status);
/** The process of a thread, or -1 if it is gone. */
pid_t procfs_process_of(pid_t tid);
/** What a process calls itself, in its own PID namespace; or -1 if it is gone. */
pid_t procfs_inner_pid(pid_t pid);
/** As BPF takes it: both are 0 for the first namespace, whose ids it sees unless told of another.
 */
void procfs_pid_namespace(pid_t pid, __u64 *device, __u64 *inode);
/** Append the ids of a process's threads, ascending. It may be gone. */
MUST_CHECK struct error *procfs_threads(pid_t pid, struct int_vec *tids);
/** The same for the numbers that follow @prefix in the names of any directory. */
MUST_CHECK struct error *list_numbered(const char *directory, const char *prefix,
				       struct int_vec *numbers);
/** Sort, and drop repeats. */
void sort_distinct(struct int_vec *numbers);

static inline bool task_has_ended(const struct task_status *status)
{
	return status->state == 'Z' || status->state == 'X';
}
