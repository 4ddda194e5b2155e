// A map or dump file that is being followed: finding it in the process's own namespaces, opening
// it safely, and reading what has been added to it.
#pragma once

#include "base/notice.h"
#include "process/jit/parse.h"

#define JIT_MAX_FILE_SIZE (UINT64_C(4) << 30)

/** A process's view of the file system. It stays usable after the process and its mounts end. */
struct jit_view {
	int tmp_fd, dump_fd;	 // Its /tmp, and the dump that it mapped; -1 if not held.
	int32_t inner_pid;	 // What the process calls itself.
	int64_t clock_offset_ns; // Of its time namespace, once it has mapped a dump.
};

/** Look into the running process @pid. @dump_path may be NULL. What @view holds already is kept. */
void jit_view_fill(struct jit_view *view, int32_t pid, const char *dump_path);
void jit_view_deinit(struct jit_view *view);
#define JIT_VIEW_EMPTY(pid) ((struct jit_view){ -1, -1, pid })

struct jit_source {
	struct error *(*parse)(struct jit_parser *, char *bytes, size_t size, struct jit_table *);
	const char *unit; // What the file consists of, for messages.
	char *path;	  // Owned. For a dump, as it was mapped.
	int fd;
	bool was_refused;
	struct jit_parser parser;
	uint64_t size;	    // When it was last read.
	uint64_t tail_hash; // Of the last bytes taken, to notice that the file was rewritten.
};

/**
 * Use @fd, the result of opening the file with JIT_OPEN_FLAGS, if it is safe to. Takes over @fd.
 * Returns why not, unless the file is merely absent.
 */
MUST_CHECK struct error *jit_source_adopt(struct jit_source *source, int fd, bool trusts_any_owner);
#define JIT_OPEN_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/** Add what is new in the file, if it is open, to @table. */
MUST_CHECK struct error *jit_source_read(struct jit_source *source, struct jit_table *table);
/** Tell of what had to be skipped. */
void jit_source_explain(const struct jit_source *source, struct notices *notices);
void jit_source_close(struct jit_source *source);
