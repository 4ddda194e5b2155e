// Which file each descriptor of each process stood for, at the time of a traced call.
//
// By the time a call is looked at, its process has run on, and /proc may show another file under
// the same number. So the paths come from the calls that open, copy and close descriptors. What
// /proc says of any other descriptor is believed only for calls made after it was read.
#pragma once

#include "analysis/syscalls/sockets.h"
#include "base/containers/map.h"
#include "process/machine.h"

/** Shared by reference count. */
struct open_file {
	unsigned references;
	char path[];
};

/** Both accept NULL. */
struct open_file *open_file_hold(struct open_file *file);
void open_file_release(struct open_file *file);

/** A zeroed one knows of no process. AT_FDCWD is the descriptor of the working directory. */
struct descriptors {
	struct map processes;
	bool asks_proc;	    // The processes are running here, and times are CLOCK_MONOTONIC.
	bool names_sockets; // By their ends.
	struct socket_tables sockets;
};

/** Forgets everything, and leaves @descriptors usable. */
void descriptors_deinit(struct descriptors *descriptors);

/** Give @pid, a child of this process, what it will have after its exec. */
MUST_CHECK struct error *descriptors_inherit_ours(struct descriptors *descriptors, int32_t pid);
/** Ask /proc about all that @pid has open. */
MUST_CHECK struct error *descriptors_look_at(struct descriptors *descriptors, int32_t pid);
/** *@file is borrowed, and NULL if it is not known. */
MUST_CHECK struct error *descriptors_find(struct descriptors *descriptors, int32_t pid, int fd,
					  uint64_t time, struct open_file **file);
/** Takes its own reference to @file, which is NULL if it is not known. */
MUST_CHECK struct error *descriptors_set(struct descriptors *descriptors, int32_t pid, int fd,
					 struct open_file *file, bool close_on_exec);
/** The same for @path, which may be NULL, relative to @directory, which may be too. */
MUST_CHECK struct error *descriptors_open(struct descriptors *descriptors, int32_t pid, int fd,
					  const struct open_file *directory, const char *path,
					  bool close_on_exec);

/** Give @fd a name that is no path, and leave the rest as it is. */
MUST_CHECK struct error *descriptors_rename(struct descriptors *descriptors, int32_t pid, int fd,
					    const char *name);

enum descriptor_change { DESCRIPTOR_CLOSE, DESCRIPTOR_CLOSE_ON_EXEC, DESCRIPTOR_KEEP_ON_EXEC };
void descriptors_change(struct descriptors *descriptors, int32_t pid, uint32_t first, uint32_t last,
			enum descriptor_change change);

MUST_CHECK struct error *descriptors_fork(struct descriptors *descriptors, int32_t parent,
					  int32_t child, uint64_t time);
void descriptors_exec(struct descriptors *descriptors, int32_t pid);
void descriptors_exit(struct descriptors *descriptors, int32_t pid);
/** Drop the processes that @machine no longer has. */
void descriptors_forget(struct descriptors *descriptors, struct machine *machine);
