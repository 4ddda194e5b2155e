// The kernel raises a marker's semaphore in the first writable mapping of its page of the file.
// lld and mold let two segments share that page, so in a process that is starting the kernel raises
// a copy that nothing reads. Once the loader has made the first segment read-only, the kernel finds
// the right one: so attaching works, and the kernel does lower what is raised here.
//
// They are raised where such a binary starts, in each process that has their probes. Without BPF,
// only those of a command that is held at its exec can be raised.
#pragma once

#include <sys/types.h>

#include "base/notice.h"
#include "tracefs/dynamic.h"

/** The binaries that have such semaphores. Starts zeroed. */
struct semaphores {
	VEC_MEMBERS(struct shadowed_binary);
};

/** Take in one @site of a probe, of whatever kind. Its strings are borrowed. */
MUST_CHECK struct error *semaphores_add(struct semaphores *all, const struct dynamic_event *site);
/** After the last is added: have them raised in the processes that start from now on. False if that
 * is left undone for any.
 */
bool semaphores_watch(struct semaphores *all);
/** Raise those of the program that @pid, if not 0, is held at the exec of. Warn of the rest. */
MUST_CHECK struct error *semaphores_raise(struct semaphores *all, pid_t pid,
					  struct notices *notices);
/** Warns of any that could not be raised after all. */
void semaphores_deinit(struct semaphores *all, struct notices *notices);
