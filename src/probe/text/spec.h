// Probe text, in perf's syntax:
//
//	[[GROUP:]EVENT=]FUNC[@SRC][:LINE|+OFFSET|%return|;PATTERN] [ARG ...]
//	[[GROUP:]EVENT=]SRC:LINE|SRC;PATTERN|0xADDRESS [ARG ...]
//	[[GROUP:]EVENT=]%[GROUP:]NAME [[NAME=]argN[:TYPE] ...]
//
// A name may be written as C++ or Rust has it, with "::", brackets and spaces inside brackets.
// Double quotes, or a backslash, take the meaning from any other character.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/vec.h"

#define PROBE_TEXT_MAX 4096

enum point_kind {
	POINT_ENTRY,
	POINT_OFFSET,
	POINT_RETURN,
	POINT_LINE, // Counted from the function's first line, if there is a function.
	POINT_PATTERN,
	POINT_ADDRESS, // .offset is a file offset in a program, or an address in the kernel.
	POINT_STORED,  // An SDT marker or a cached probe.
};

struct probe_point {
	enum point_kind kind;
	const char *text;		// As typed.
	const char *function, *version; // Either may be NULL.
	const char *file, *pattern;
	uint64_t offset;
	int line;
	const char *stored_group, *stored_name; // Globs.
};

/** One step from a variable to what is fetched: .member, ->member or [index]. */
struct access_step {
	const char *member; // NULL for an index.
	bool through_pointer;
	int64_t index;
};

struct probe_argument {
	const char *name;	// From NAME=, or NULL.
	const char *expression; // Without the name and the type.
	const char *variable;	// NULL if the expression is in the kernel's own syntax.
	const struct access_step *steps;
	size_t step_count;
	const char *type; // NULL to take the variable's.
	bool in_user_memory;
};

struct probe_spec {
	const char *text;
	const char *group, *event; // Either may be NULL.
	struct probe_point point;
	const struct probe_argument *arguments;
	size_t argument_count;
};

/** FUNC[@SRC][:FIRST[+COUNT|-LAST]] or SRC[:FIRST[+COUNT|-LAST]] */
struct line_range {
	struct probe_point point; // Only the function and the file.
	int first, last;	  // INT_MAX if there is no last.
};

// All that these two give lives in @arena.
MUST_CHECK struct error *probe_spec_parse(const char *text, struct arena *arena,
					  struct probe_spec *spec);
MUST_CHECK struct error *line_range_parse(const char *text, struct arena *arena,
					  struct line_range *range);

/**
 * Copy the name that *@text starts with, without its quotes and escapes, and step over it. It ends
 * at a space or at any of @stops.
 */
MUST_CHECK struct error *probe_scan_name(const char **text, const char *stops, struct arena *arena,
					 char **name);

static inline bool is_glob(const char *text)
{
	return strpbrk(text, "*?[") != NULL;
}
