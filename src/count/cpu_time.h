// user_time and system_time, from the kernel's accounts in /proc.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/containers/vec.h"

/** Nanoseconds, in steps of a clock tick. */
struct cpu_time {
	uint64_t user, system;
	bool known;
};
DEFINE_VEC(cpu_times, struct cpu_time);

/** By the number of the CPU. Time in interrupts is system time. */
MUST_CHECK struct error *cpu_times_of_cpus(struct cpu_times *times);
/** With a @tid of 0: all the threads, past ones too, and the children that were waited for. */
struct cpu_time cpu_time_of_task(pid_t pid, pid_t tid);
struct cpu_time cpu_time_of_usage(const struct rusage *usage);
