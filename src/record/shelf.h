// Where finished recordings go when there are many: PATH.TIMESTAMP, the oldest making room.
#pragma once

#include "base/containers/vec.h"

/** Zeroed, it keeps every file. */
struct shelf {
	unsigned limit;
	VEC(char *) files;   // Those of this run that remain, oldest first.
	uint64_t last_stamp; // In hundredths of a second.
};

/** Rename the file at @path. The last of .files is then its name. It never replaces a file. */
MUST_CHECK struct error *shelf_add(struct shelf *shelf, const char *path);
void shelf_deinit(struct shelf *shelf);
