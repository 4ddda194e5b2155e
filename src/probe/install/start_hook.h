// Shows each process that reaches one place of a binary, while that waits. It waits in a BPF
// program and for half a second at most, so it goes on whatever happens to sonde.
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct start_hook;

/** Called on a thread of the hook's own, with the address of the place in @pid. */
typedef void start_visitor(void *context, pid_t pid, uint64_t address);

MUST_CHECK struct error *start_hook_create(const char *path, uint64_t offset, start_visitor *visit,
					   void *context, struct start_hook **ret);
/** Accepts NULL. False if a process has gone on before it was shown. */
bool start_hook_destroy(struct start_hook *hook);
