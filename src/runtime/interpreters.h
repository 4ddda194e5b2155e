// Which processes run a managed language, and when. It has no lock of its own.
#pragma once

#include "perfdata/side.h"
#include "runtime/interpreter.h"

/** Set the first three members and zero the rest. */
struct interpreters {
	struct binaries *binaries;
	struct language_table *table;
	struct notices *notices;
	struct map by_pid;    // The latest of each.
	struct map by_binary; // What was recognised there, or NULL.
	uint64_t count;	      // Of all that there have been.
};

void interpreters_deinit(struct interpreters *interpreters);

/** Whether a program or library of this name is worth a closer look by any runtime. */
bool names_a_runtime(const char *path);
/** The same, of those whose frames are on the heap. */
bool needs_walker(const char *path);
/** Whether @binary may hold one of the others. Any thread may ask. */
bool may_have_frames_on_stack(struct binary *binary);
/**
 * What a process gains by @mmap, or NULL. *@bias is to be added to its addresses. It may take a
 * while, and touches only .by_binary.
 */
const struct interpreter *interpreters_recognise(struct interpreters *interpreters,
						 const struct side_mmap *mmap, uint64_t *bias);

/** Start one like @model. NULL if the process has one already, or memory runs out. */
struct interpreter *interpreters_start(struct interpreters *interpreters,
				       const struct interpreter *model, uint64_t bias, pid_t pid,
				       uint64_t time);
/** The process has another program from @time on. False if that ends none. */
bool interpreters_end(struct interpreters *interpreters, pid_t pid, uint64_t time);
/** No sample of the process from before @time is still to come. */
void interpreters_forget(struct interpreters *interpreters, pid_t pid, uint64_t time);
/** NULL if there is none. */
struct interpreter *interpreters_at(const struct interpreters *interpreters, pid_t pid,
				    uint64_t time);

/** As the runtime's .name_frame, but asks it once for each place. */
uint64_t interpreter_name_frame(struct interpreter *interpreter, struct peek *peek,
				const struct peek_entry *frame);
