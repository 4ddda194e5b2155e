// The kernel raises a marker's semaphore in the first writable mapping of its page of the file.
// lld and mold let two segments share that page, so in a process that is starting the kernel raises
// a copy that nothing reads. Once the loader has made the first segment read-only, the kernel finds
// the right one: so attaching works, and the kernel does lower what is raised here.
#pragma once

#include <sys/types.h>

#include "base/containers/vec.h"

struct probe_event;

/** One for each probed site whose semaphore the kernel would miss. */
struct missed_semaphore {
	const struct probe_target *target;
	const char *place; // The site's.
	uint64_t address;  // Link-time.
	bool was_warned_of;
};
DEFINE_VEC(missed_semaphores, struct missed_semaphore);

/** Append those of @event. */
MUST_CHECK struct error *semaphores_find_missed(const struct probe_event *event,
						struct missed_semaphores *missed);
/** Raise those of the program that @pid is held at the exec of, and warn of the rest. It may be 0.
 */
MUST_CHECK struct error *semaphores_raise(struct missed_semaphores *missed, pid_t pid);
