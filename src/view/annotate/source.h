// Source files, each read once.
#pragma once

#include "base/containers/intern.h"
#include "base/text.h"

struct source_file {
	const char *path; // Where it was looked for.
	int errnum;	  // Why it could not be read, or 0.
	uint64_t modified_ns;
	struct string_vec lines;
	struct text contents;
};

/** A zeroed one is empty, and takes paths as they are. */
struct sources {
	const char *prefix;    // Put before each path,
	unsigned prefix_strip; // after this many of its leading directories are dropped.

	struct interner paths;
	VEC(struct source_file *) files; // By the id of the path.
	struct arena arena;
};

/** The file that debug info calls @path. It is borrowed until @sources is released. */
MUST_CHECK struct error *sources_get(struct sources *sources, const char *path,
				     const struct source_file **ret);
void sources_deinit(struct sources *sources);

/** Why @file could not be read, or NULL. */
struct error *source_file_absence(const struct source_file *file);

/** Line @number, counted from 1, or NULL. */
static inline const char *source_line(const struct source_file *file, uint32_t number)
{
	return number && number <= file->lines.count ? file->lines.items[number - 1] : NULL;
}
