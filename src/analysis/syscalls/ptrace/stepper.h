// A command under ptrace as a source, for a user who may not open tracepoints. It has one event,
// the copier's, whose records also tell of entries and exits.
#pragma once

#include "analysis/syscalls/copy_plan.h"
#include "capture/open/sampling.h"
#include "capture/target/workload.h"
#include "source/source.h"

/** All are borrowed until stepper_destroy(). */
struct DESIGNATED stepper_options {
	struct workload *workload; // Still held. source_run() releases it, and returns at its end.
	const struct copy_wishes *wishes;
	struct stack_options stacks; // In any mode but STACKS_NONE, entries have unwound stacks.
	struct binaries_options binaries;
	struct filter_options filter;
	bool with_runtimes;
	bool no_inherit;
	int stop_fd;  // The run also ends when this is readable.
	int child_fd; // A signalfd for SIGCHLD.
	/** Called about twenty times a second. Like the consumer, it runs on another thread. */
	struct error *(*tick)(void *context);
	void *context;
	struct notices *notices;
};

struct stepper;

MUST_CHECK struct error *stepper_create(const struct stepper_options *options,
					struct stepper **ret);
/** Accepts NULL. */
void stepper_destroy(struct stepper *stepper);
DEFINE_SCOPED(stepper);

struct source *stepper_source(struct stepper *stepper);
