// Which package has a binary's debug information.
#pragma once

#include "base/containers/arena.h"

/** Its name, in @arena, or NULL if no Debian package installed the file at @path. */
const char *debug_package_of(const char *path, struct arena *arena);
