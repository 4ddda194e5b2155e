// user_time and system_time, from the kernel's accounts in /proc.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/vec.h"

/** Nanoseconds, in steps of a clock tick. */
struct cpu_time {
	uint64_t user, system;
	bool known;
};
DEFINE_VEC(cpu_times, struct cpu_time);

/** By the number of the CPU. Time in interrupts is system time. */
MUST_CHECK struct error *cpu_times_of_cpus(struct cpu_times *times);
struct cpu_time cpu_time_of_thread(pid_t pid, pid_t tid);
/** All its threads, past ones too, and the children that it has waited for. */
struct cpu_time cpu_time_of_process(pid_t pid);
struct cpu_time cpu_time_of_usage(const struct rusage *usage);
