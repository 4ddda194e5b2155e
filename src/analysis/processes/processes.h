// The processes of a recording as a tree, each with its lifetime and its time on the CPU.
#pragma once

#include "base/containers/intern.h"
#include "source/source.h"

#define NO_PROCESS UINT32_MAX

struct seen_process {
	int32_t pid, parent_pid;
	const char *command; // Its last command line, or else its name.
	uint64_t start, end; // 0 if that lies outside the recording.
	uint64_t cpu_ns;
	uint32_t depth;
	uint32_t parent, first_child, next_sibling; // Positions, or NO_PROCESS.
};

/** Starts zeroed. */
struct process_tree {
	VEC(struct seen_process) processes; // As they started.
	struct u32_vec order;		    // Each parent, and then its descendants.
	uint64_t start, end;		    // Of the recording.
	const struct source_event *timed;   // NULL if no event tells of time on the CPU.

	struct consumer consumer;
	const struct source *source;
	struct map by_pid;
	struct interner strings;
};

MUST_CHECK struct error *process_tree_read(struct process_tree *tree, struct source *source);
void process_tree_deinit(struct process_tree *tree);
DEFINE_SCOPED_VALUE(process_tree);
