// Private to src/process: what machine.c builds from records, and task.c answers from.
#pragma once

#include <pthread.h>

#include "base/containers/intern.h"
#include "process/cgroups.h"
#include "process/machine.h"
#include "process/thread_names.h"

struct name_version {
	uint64_t time;
	const char *comm; // NULL if unknown.
};

struct thread {
	VEC(struct name_version) names;
	int32_t pid;
	bool is_in_process; // It is in the .thread_count of that.
	bool has_exited;
	uint64_t exit_time;
};

struct space_version {
	uint64_t time;
	uint64_t serial; // Equal for equal contents.
	struct mapped_range *ranges;
	struct jit *jit; // It holds the binary of that.
};

struct process {
	VEC(struct space_version) versions;
	size_t thread_count;
	const struct code_generator *runtime;
	uint32_t program;    // One more than the id of its own binary; 0 if unknown.
	struct jit *own_jit; // Not one that was inherited.
};

struct exit {
	uint64_t time;
	int32_t tid;
};

struct machine {
	struct machine_options options;
	const struct arch *arch;
	struct map threads, processes;
	struct cgroups cgroups;
	struct process kernel, modules;
	uint64_t last_serial;
	uint64_t changes; // Counts the calls that may have changed an answer.
	VEC(struct exit) exits;
	uint64_t roll_called_at;
	struct jits *jits;
	struct language_table *languages;

	struct thread_names names;
	pthread_mutex_t names_lock; // Those who only ask may still need a ":TID".
};

/** Both lower *@until to the time from which the answer is another, if there is one. */
struct space_version space_at(const struct machine *machine, const struct process *process,
			      uint64_t time, uint64_t *until);
const char *comm_at(const struct machine *machine, int32_t tid, uint64_t time, uint64_t *until);
