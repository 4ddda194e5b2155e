// The system call that the C library leaves out. Both give a descriptor, or -1 with errno set.
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int perf_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu,
				  int group_fd, unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, tid, cpu, group_fd,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

static inline int perf_event_open_alone(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	return perf_event_open(attr, tid, cpu, -1, 0);
}
