// Has the kernel copy what system calls are given and give back. The copies arrive as samples of a
// bpf-output event (see copier_abi.h), each right after the tracepoint's own.
#pragma once

#include <pthread.h>

#include "analysis/syscalls/copy_plan.h"
#include "source/live/instrument.h"

#define COPIER_EVENT_NAME "syscall_arguments"

/** Starts zeroed. The members before the gap are read when the instrument adds its events. */
struct copier {
	struct copy_wishes wishes;
	const char
		*needed_by; // An option that fails without BPF. If NULL, there is only a warning.

	struct instrument instrument;
	struct copier_bpf *bpf;
	pthread_t loader;
	bool is_loading;
};

/** For a run that has both tracepoints of raw_syscalls. */
struct instrument *copier_init(struct copier *copier);
void copier_deinit(struct copier *copier);
DEFINE_SCOPED_VALUE(copier);
