// The command line of each process over time. A child has its parent's until it execs.
// One thread applies records, in time order. While none is applied, any number may ask.
#pragma once

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "perfdata/side.h"

struct command_version {
	uint64_t time;
	char *line; // NULL if unknown.
};
DEFINE_VEC(command_versions, struct command_version);

/** A zeroed one is empty. */
struct command_lines {
	struct map by_pid; // Of struct command_versions.
	bool is_live;	   // Only the latest lines of living processes are kept.
};

/** Take in a FORK, an EXIT, a COMM or a record of a command line; others change nothing. */
MUST_CHECK struct error *command_lines_apply(struct command_lines *lines,
					     const struct record *record,
					     const struct side_record *side);
/** NULL if it is unknown. Valid until the next record is applied. */
const char *command_line_at(const struct command_lines *lines, int32_t pid, uint64_t time);

/** Copies @line, which may be NULL. */
MUST_CHECK struct error *command_lines_add(struct command_lines *lines, int32_t pid, uint64_t time,
					   const char *line);
void command_lines_remove(struct command_lines *lines, int32_t pid);
/** Leaves it empty and usable. */
void command_lines_deinit(struct command_lines *lines);
