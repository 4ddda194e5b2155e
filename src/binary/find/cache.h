// The build-id cache, in perf's layout: DIRECTORY/PATH/ID/ holds the copy of a binary ("elf",
// "vdso" or "kallsyms"), its "debug" file and its "probes"; DIRECTORY/.build-id/xx/rest links
// there. Everywhere, a NULL @directory means ~/.debug.
#pragma once

#include <glob.h>
#include <limits.h>

#include "base/containers/arena.h"
#include "base/containers/vec.h"
#include "binary/binaries.h"

/** An entry that holds this file was added by a recording, and may be evicted. */
#define CACHE_EVICTABLE_MARK ".sonde-evictable"

struct cache_entry {
	const char *directory; // Of this entry.
	const char *path;      // Where the binary was: "/usr/bin/xz", "[kernel.kallsyms]".
	struct build_id build_id;
};
DEFINE_VEC(cache_entries, struct cache_entry);

/** The build id of the ELF file at @path, which may be compressed. Fails if it has none. */
MUST_CHECK struct error *file_build_id(const char *path, struct build_id *id);

bool build_id_parse(const char *hex, struct build_id *id);

/** Whether an entry for these would lie inside the cache. */
bool cache_can_hold(const char *path, const struct build_id *id);

// The strings of an entry are put in @arena.

/** The path of the link for @id, whether or not it is there; NULL if there can be none. */
const char *cache_link(const char *directory, const struct build_id *id, struct arena *arena);
/** Append every entry. A cache that does not exist has none. */
MUST_CHECK struct error *cache_list(const char *directory, struct arena *arena,
				    struct cache_entries *entries);
bool cache_find(const char *directory, const struct build_id *id, struct arena *arena,
		struct cache_entry *entry);
/** Copy the file at @path and its debug file, unless they are there. It is never evicted. */
MUST_CHECK struct error *cache_add_file(const char *directory, const char *path,
					struct arena *arena, struct cache_entry *entry);
/** The same, but in place of the copy that is there. */
MUST_CHECK struct error *cache_update_file(const char *directory, const char *path,
					   struct arena *arena, struct cache_entry *entry);
/** As cache_add_file(), for a binary that has a build id. */
MUST_CHECK struct error *cache_add_binary(const char *directory, struct binary *binary,
					  struct arena *arena, struct cache_entry *entry);
/** @directory, or else the default. NULL if there is no cache. */
const char *cache_root(const char *directory, struct arena *arena);
/** Gives @path, or "" if that is too short. */
const char *cache_path_in(const struct cache_entry *entry, const char *name, char path[PATH_MAX]);
bool cache_holds(const struct cache_entry *entry, const char *name);
/** What @pattern matches below @directory. The caller calls globfree(). */
MUST_CHECK struct error *cache_glob(const char *directory, const char *pattern, glob_t *found);
/** Make the directory and the link of an entry, where they are missing. */
MUST_CHECK struct error *cache_create_entry(const char *directory, const char *path,
					    const struct build_id *id, struct arena *arena,
					    struct cache_entry *entry);
/** Find or make an entry with nothing in it, such as the kernel's for its probes. */
MUST_CHECK struct error *cache_add_empty(const char *directory, const char *path,
					 const struct build_id *id, struct arena *arena,
					 struct cache_entry *entry);
/** Copy the open file @fd into @entry as @name, in place of what is there. */
MUST_CHECK struct error *cache_store(const struct cache_entry *entry, const char *name, int fd);
/** With all that it holds. */
MUST_CHECK struct error *cache_remove(const char *directory, const struct cache_entry *entry);

/** A file that belongs in the entry of a binary. */
struct cache_part {
	const char *name; // "elf", "debug", "vdso" or "kallsyms".
	int fd;
	bool is_installed; // It came from a package, which can be installed again.
};

/** Visit the verified files of @binary that can be found. The descriptor is borrowed. */
MUST_CHECK struct error *binary_each_part(struct binary *binary,
					  struct error *(*visit)(void *context,
								 const struct cache_part *part),
					  void *context);
