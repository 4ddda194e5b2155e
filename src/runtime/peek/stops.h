// Stops an interpreter's threads for a moment as they are sampled, where BPF cannot be had.
//
// Each thread is traced, and gets an event of its own, like the one that is sampled, which raises a
// signal. That comes before the thread's next instruction, and only in user space, so it never
// interrupts a system call. It is one that the program ignores, so nothing happens if sonde dies
// with one on its way. All but stops_create() must be called on one thread, which is the tracer.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"
#include "runtime/peek/peek.h"

struct stops;

struct stopped_thread {
	pid_t pid, tid;
	uint64_t registers[64]; // By bit of sample_regs_user.
};

/** Call it before any thread is started: it blocks SIGCHLD. */
MUST_CHECK struct error *stops_create(struct stops **ret);
/** Accepts NULL. The threads go free when their tracer ends. */
void stops_destroy(struct stops *stops);

/** Stop the thread as often as @attr would sample it. One that is gone is no error. */
MUST_CHECK struct error *stops_add(struct stops *stops, pid_t pid, pid_t tid,
				   const struct perf_event_attr *attr);
/** While it stands still: from now on, stop it as often as @attr would sample it. */
void stops_change(struct stops *stops, pid_t tid, const struct perf_event_attr *attr);
/** While they are off, no thread is stopped. */
void stops_switch(struct stops *stops, bool is_on);
/** Let the threads of a process go. */
void stops_remove(struct stops *stops, pid_t pid);

/** Readable when a thread stands still, waiting for stops_serve(). */
int stops_fd(const struct stops *stops);
/** Show @look each thread that has stopped for a sample, and let all go on. */
void stops_serve(struct stops *stops,
		 void (*look)(void *context, const struct stopped_thread *thread), void *context);

/** Walk the frames of a thread that stands still. The caller fills in the members up to .memory. */
void peek_from_outside(struct peek *peek);
