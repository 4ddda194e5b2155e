// The stacks of threads that ptrace has stopped. No record of the kernel's tells what their
// processes have mapped, so /proc is asked again after each call that may have mapped code.
#pragma once

#include "analysis/syscalls/ptrace/reader.h"
#include "capture/snapshot/snapshot.h"
#include "source/source.h"

struct halted_stacks;

/** Becomes the stack maker of @source. It copies @size bytes of a stack; with 0, plenty. */
MUST_CHECK struct error *halted_stacks_create(struct source *source, size_t size,
					      bool with_runtimes, struct halted_stacks **ret);
/** Accepts NULL, as do the next two. */
void halted_stacks_destroy(struct halted_stacks *stacks);
/** Each side record, before it is dispatched. */
void halted_stacks_see(struct halted_stacks *stacks, const struct side_record *side);
/** @thread has returned from @syscall, which may be NULL. */
void halted_stacks_see_call(struct halted_stacks *stacks, const struct halted_thread *thread,
			    const struct syscall *syscall);
/** Give the next sample the stack of @thread. First @sink gets any mappings that may be new. */
MUST_CHECK struct error *halted_stacks_aim(struct halted_stacks *stacks,
					   const struct halted_thread *thread,
					   const struct snapshot_sink *sink);
