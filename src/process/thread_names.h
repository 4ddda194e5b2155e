// One copy of each name that threads have. Some programs never give two threads the same one, so
// unlike an interner this can let go of them. A zeroed set is empty.
#pragma once

#include "base/containers/map.h"

struct thread_names {
	struct map copies; // By the hash of the name, or after a collision the next free number.
	struct map holds;  // By the address of the copy.
};

/** The one copy of @name, or NULL when memory runs out. */
const char *thread_names_add(struct thread_names *names, const char *name);
/** Change the number of holds on a copy. Any other pointer is ignored. */
void thread_names_hold(struct thread_names *names, const char *name, int change);
/** Free the copies that nothing holds. */
void thread_names_sweep(struct thread_names *names);
void thread_names_deinit(struct thread_names *names);
