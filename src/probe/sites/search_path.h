// From the name of a program or library to its file.
#pragma once

#include <sys/types.h>

#include "base/containers/arena.h"
#include "base/error.h"

/**
 * A name without '/' is sought among what the process @pid has mapped, in the current directory,
 * on PATH, and where the loader looks; "libc" stands for "libc.so.6" too. With a @pid, which may be
 * 0, paths are those of its mount namespace. *@path is absolute, free of links, and in @arena.
 */
MUST_CHECK struct error *find_program(const char *name, pid_t pid, struct arena *arena,
				      const char **path);
/** The same for what the binary at @user_path needs, with that one's @run_path (may be NULL). */
const char *find_library(const char *name, const char *user_path, const char *run_path, pid_t pid,
			 struct arena *arena);
