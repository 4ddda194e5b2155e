// The cache lines that cores took from each other, and who read and wrote which part of each.
//
// A first pass finds those lines, and a second keeps only their accesses. So memory grows with the
// contention, and not with the recording; but from a pipe, every access is kept.
#pragma once

#include "analysis/sharing/access.h"
#include "probe/dwarf/data_names.h"
#include "profile/profile.h"
#include "source/file/replay.h"

/** What tells the rows of one offset apart. */
enum coalesce_key { BY_PID, BY_TID, BY_CODE_ADDRESS, BY_BINARY, COALESCE_KEYS };

struct DESIGNATED sharing_options {
	access_set contended; // The loads that make a line count as shared.
	unsigned keys;	      // A bit for each coalesce_key.
	unsigned line_size;
	double least_share; // Of the contended loads, for a line to be listed.
	bool stacks, source_lines, variables;
};

struct line_access {
	uint64_t memory, position; // Its line, as line_of() gives it.
	uint64_t address, physical_address, code_address, weight;
	uint64_t keys[COALESCE_KEYS]; // 0 for those that do not count.
	access_set set;
	int32_t cpu;
	struct profile_tally tally;
	struct data_name variable;
};

/** A line, or a row of one. */
struct access_run {
	struct line_access *accesses;
	size_t count;
	struct access_counts counts;
};

DEFINE_VEC(access_runs, struct access_run);

struct shared_line {
	struct access_run all;
	size_t first_row, row_count; // By offset, and then the most contended first.
};

/** Starts zeroed. It borrows from the replay, and must be released before that. */
struct sharing {
	struct sharing_options options;
	struct access_counts total, on_shared_lines;
	size_t shared_line_count;
	VEC(struct shared_line) lines; // Those to be listed, the most contended first.
	struct access_runs rows;
	struct profile profile; // Named, and without tallies: the accesses have those.

	VEC(struct line_access) accesses;
	struct arena arena;
};

MUST_CHECK struct error *sharing_read(struct sharing *sharing, struct replay *replay,
				      const struct sharing_options *options);
void sharing_deinit(struct sharing *sharing);
DEFINE_SCOPED_VALUE(sharing);
