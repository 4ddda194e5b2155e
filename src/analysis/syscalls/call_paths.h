// Which calls touch one of a few paths, by name or through a descriptor.
#pragma once

#include "analysis/syscalls/call.h"
#include "base/containers/intern.h"

/** A zeroed one is empty. */
struct path_set {
	struct interner names;
	struct text scratch;
};

/**
 * Adds @path as seen from here, with its links resolved and without, and as it is, for where a
 * program's directory is unknown. It need not exist.
 */
MUST_CHECK struct error *path_set_add(struct path_set *set, const char *path);
bool path_set_is_touched(struct path_set *set, const struct call *call);
void path_set_deinit(struct path_set *set);
