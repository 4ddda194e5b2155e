// What to observe: a command, existing tasks, a user's tasks, or whole CPUs.
#pragma once

#include "base/containers/vec.h"
#include "capture/target/workload.h"

#define ANY_USER ((uid_t)-1)

/** A zeroed target observes its workload. With any other choice, a workload only sets the time. */
struct target {
	struct int_vec pids, tids;
	struct int_vec cpus;   // Empty for all. With tasks: observe them only on these CPUs.
	bool with_descendants; // Of .pids: those that exist already too.
	bool all_cpus;
	bool by_user;
	uid_t uid;		   // Or ANY_USER.
	struct workload *workload; // Owned; may be NULL.
};

struct task_id {
	pid_t pid, tid;
};
DEFINE_VEC(task_vec, struct task_id);

static inline bool target_has_tasks(const struct target *target)
{
	return target->pids.count || target->tids.count || target->by_user;
}

/** Whether events are opened on CPUs and not on tasks. */
static inline bool target_is_cpu_wide(const struct target *target)
{
	return !target_has_tasks(target) &&
	       (target->all_cpus || target->cpus.count || !target->workload);
}

/** Whether the workload is itself what is observed. */
static inline bool target_is_workload(const struct target *target)
{
	return !target_has_tasks(target) && !target_is_cpu_wide(target);
}

/** The threads to open events on, each once, by pid and tid. None if the target is CPU-wide. */
MUST_CHECK struct error *target_list_tasks(const struct target *target, struct task_vec *tasks);
/** The CPUs asked for, or all that are online; ascending. An offline CPU is an error. */
MUST_CHECK struct error *target_list_cpus(const struct target *target, struct int_vec *cpus);
/** Whether any thread of @tasks still runs. Drops ended ones from the back as it looks. */
bool tasks_are_alive(struct task_vec *tasks);

#define CPU_NUMBER_LIMIT 65535
MUST_CHECK struct error *list_online_cpus(struct int_vec *cpus);
bool cpus_include(const struct int_vec *cpus, int cpu);
/** Append every thread of every process that /proc shows. */
MUST_CHECK struct error *list_all_tasks(struct task_vec *tasks);

/** Destroys the workload too. */
void target_deinit(struct target *target);
DEFINE_SCOPED_VALUE(target);
