// Every thread that a recording tells of, as a tree, with what its process had mapped at its end.
#pragma once

#include "base/containers/map.h"
#include "source/source.h"

#define NO_TASK UINT32_MAX

struct known_task {
	int32_t pid, tid, parent_tid;
	const char *comm;
	uint32_t leader;	       // The position of the task that has its process's mappings.
	struct mapped_range *mappings; // Of a leader.
	uint32_t depth;
	uint32_t parent, first_child, next_sibling; // Positions, or NO_TASK.
};

/** Starts zeroed. It borrows from the source, and must be released before that. */
struct task_tree {
	VEC(struct known_task) tasks; // As they were met.
	struct u32_vec order;	      // Each parent, and then its descendants.

	struct consumer consumer;
	struct source *source;
	struct map by_tid;
};

MUST_CHECK struct error *task_tree_read(struct task_tree *tree, struct source *source);
void task_tree_deinit(struct task_tree *tree);
DEFINE_SCOPED_VALUE(task_tree);
