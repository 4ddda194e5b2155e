// The threads, processes, cgroups and kernel of one machine, rebuilt from side records.
// One thread applies records, in time order. While none is applied, any number may ask.
#pragma once

#include "arch/arch.h"
#include "base/notice.h"
#include "perfdata/side.h"
#include "process/space.h"

struct binaries;
struct machine;

/** All pointers are borrowed. */
struct DESIGNATED machine_options {
	const struct header *header;
	struct binaries *binaries;
	struct notices *notices;
	bool is_live; // The processes are running here, now: their files are reached through /proc.
	bool keeps_history;    // Answer for any time. Otherwise only for now, in flat memory.
	bool trusts_any_owner; // Read JIT files whoever owns them.
	const char *symfs;     // Where JIT files are looked for; NULL for the root.
};

/** A thread at one moment. Equal names are one pointer, and last until machine_forget(). */
struct task {
	int32_t pid, tid;
	const char *comm;	  // ":TID" if it is unknown.
	const char *process_comm; // That of the thread whose tid is the pid.
	struct space space;	  // Without history, valid until the next record is applied.
	struct machine *machine;
};

MUST_CHECK struct error *machine_create(const struct machine_options *options,
					struct machine **ret);
/** Accepts NULL. The binaries of generated code cannot be asked afterwards. */
void machine_destroy(struct machine *machine);
DEFINE_SCOPED(machine);

/** Forget the records applied so far, for another pass. Strings and generated code are kept. */
MUST_CHECK struct error *machine_restart(struct machine *machine, bool keeps_history);

/**
 * Take in an MMAP, MMAP2, COMM, FORK, EXIT, CGROUP or KSYMBOL record; others change nothing.
 * If @made is not NULL, it gets the new mapping or NULL, valid until the next record is applied.
 */
MUST_CHECK struct error *machine_apply(struct machine *machine, const struct side_record *side,
				       const struct mapping **made);

/**
 * Live only: all records up to @settled have been applied, and it is @now, both on their clock.
 * Drop the tasks that have ended, whether or not a record said so, the names that none has, cgroups
 * that are gone, and generated code that has been replaced.
 */
MUST_CHECK struct error *machine_forget(struct machine *machine, uint64_t settled, uint64_t now);
/** Whether @mmap, which maps @binary, is taken to hold generated code. */
bool is_made_at_run_time(const struct side_mmap *mmap, const struct binary *binary);

bool machine_has_process(const struct machine *machine, int32_t pid);
bool machine_has_thread(const struct machine *machine, int32_t tid);

/** The thread @tid as it was at @time. An unknown one has the space of @pid, if that is known. */
void machine_task(struct machine *machine, int32_t pid, int32_t tid, uint64_t time,
		  struct task *task);
/** The same without reading any runtime's files, so the generation leaves generated code out. */
void machine_peek_task(struct machine *machine, int32_t pid, int32_t tid, uint64_t time,
		       struct task *task);
/** Samples come in runs from one thread. A zeroed memo is empty, and serves one machine. */
struct task_memo {
	struct task task;
	uint64_t until, changes;
};

/** machine_peek_task() for a run of samples. The time in its space is that of the run's first. */
const struct task *machine_peek_again(struct machine *machine, int32_t pid, int32_t tid,
				      uint64_t time, struct task_memo *memo);

/** The path of the cgroup with @id, or NULL. */
const char *machine_cgroup(const struct machine *machine, uint64_t id);

const struct arch *machine_arch(const struct machine *machine);
/** What is known of generated code: see process/jit/jit.h. */
struct jits *machine_jits(const struct machine *machine);
struct language_table *machine_languages(const struct machine *machine);

/** Make of a task that was peeked at what machine_task() would give at @time. */
void task_set_time(struct task *task, uint64_t time);
/** Keep a task good while the machine changes. Only the thread that may change it calls these. */
void task_hold(const struct task *task);
void task_release(const struct task *task);
