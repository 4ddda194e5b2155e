// The kernel's tracing file system: which tracepoints there are, their ids and their formats.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/vec.h"
#include "base/text.h"

struct tracefs;

/**
 * Use the tracefs that is mounted, or else a private handle on it that changes no mount table.
 * A refusal comes with its remedy.
 */
MUST_CHECK struct error *tracefs_open(struct tracefs **tracefs);
/** Accepts NULL. */
void tracefs_destroy(struct tracefs *tracefs);
DEFINE_SCOPED(tracefs);

/** Its root, for openat(). Borrowed. */
int tracefs_fd(const struct tracefs *tracefs);
/** Append a file such as "events/header_page" to the in-memory @contents. */
MUST_CHECK struct error *tracefs_read(const struct tracefs *tracefs, const char *path,
				      struct text *contents);
/** Describe a failure to use the file at @path, with the remedy if it is a refusal. */
struct error *tracefs_error(const struct tracefs *tracefs, int errnum, const char *path);

struct tracepoint_name {
	const char *group, *name;
};
DEFINE_VEC(tracepoint_names, struct tracepoint_name);

/**
 * Append the tracepoints that match both globs, in the kernel's order, with their strings in
 * @arena. To find none is no error: see tracefs_unknown().
 */
MUST_CHECK struct error *tracefs_find(const struct tracefs *tracefs, const char *group_glob,
				      const char *name_glob, struct arena *arena,
				      struct tracepoint_names *found);
/** ERROR_NOT_FOUND for GROUP:NAME, with the nearest name as its hint. */
struct error *tracefs_unknown(const struct tracefs *tracefs, const char *group, const char *name);
bool tracefs_has(const struct tracefs *tracefs, const char *group, const char *name);

/** What perf_event_attr.config takes. Fails with tracefs_unknown() if there is no such one. */
MUST_CHECK struct error *tracefs_id(const struct tracefs *tracefs, const char *group,
				    const char *name, uint64_t *id);
/** The reverse, with strings in @arena. It reads every id: keep the name where there is one. */
MUST_CHECK struct error *tracefs_name_of(const struct tracefs *tracefs, uint64_t id,
					 struct arena *arena, struct tracepoint_name *found);
