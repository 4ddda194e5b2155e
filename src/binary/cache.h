// The build-id cache, in perf's layout: DIRECTORY/PATH/ID/ holds the copy of a binary ("elf",
// "vdso" or "kallsyms"), its "debug" file and its "probes"; DIRECTORY/.build-id/xx/rest links there.
// Everywhere, a NULL @directory means ~/.debug.
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "perfdata/build_id.h"

struct cache_entry {
	const char *directory; // Of this entry.
	const char *path;      // Where the binary was: "/usr/bin/xz", "[kernel.kallsyms]".
	struct build_id build_id;
};
DEFINE_VEC(cache_entries, struct cache_entry);

/** The build id of the ELF file at @path, which may be compressed. Fails if it has none. */
MUST_CHECK struct error *file_build_id(const char *path, struct build_id *id);

// The strings of an entry are put in @arena.

/** Append every entry. A cache that does not exist has none. */
MUST_CHECK struct error *cache_list(const char *directory, struct arena *arena,
				    struct cache_entries *entries);
bool cache_find(const char *directory, const struct build_id *id, struct arena *arena,
		struct cache_entry *entry);
/** Copy the file at @path and its debug file, unless they are there. It is never evicted. */
MUST_CHECK struct error *cache_add_file(const char *directory, const char *path,
					struct arena *arena, struct cache_entry *entry);
/** Find or make an entry with nothing in it, such as the kernel's for its probes. */
MUST_CHECK struct error *cache_add_empty(const char *directory, const char *path,
					 const struct build_id *id, struct arena *arena,
					 struct cache_entry *entry);
/** With all that it holds. */
MUST_CHECK struct error *cache_remove(const char *directory, const struct cache_entry *entry);
