// Files as another process sees them. It may live in a container, whose links must not lead out.
#pragma once

#include <fcntl.h>

#include "base/containers/arena.h"
#include "system/procfs.h"

/** A descriptor of the root directory of a process, or -1. */
int root_open(pid_t pid);
/** Differs between roots, and between mounts of one directory. 0 if unknown. */
uint64_t root_identity(int root_fd);
bool root_is_ours(int root_fd);
/** As open(), for a process whose root is @root_fd. No link leads out of it. */
int open_in_root(int root_fd, const char *path, int flags);

/** Open for reading, or return -1 with errno set. Devices and pipes are never opened. */
int open_regular(int dir_fd, const char *path);
int open_regular_in_root(int root_fd, const char *path);

/** What goes before the paths of a process's mappings: "" in our mount namespace, or for pid 0. */
const char *root_prefix(pid_t pid, char prefix[PROC_PATH_SIZE]);
/**
 * Our own name, free of links, for the regular file at @path under the root @prefix. A relative
 * @path is ours. NULL, with errno set, if there is none.
 */
const char *find_in_root(const char *prefix, const char *path, struct arena *arena);
bool paths_are_one_file(const char *one, const char *other);
