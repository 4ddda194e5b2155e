// The table of `lock contention`: of the kernel's locks, or of the futexes of a wall-clock source.
#pragma once

#include "base/containers/intern.h"
#include "process/place.h"
#include "source/source.h"

/** In the order of perf's columns. */
enum lock_figure { LOCK_CONTENDED, LOCK_TOTAL, LOCK_MAX, LOCK_MIN, LOCK_AVERAGE, LOCK_FIGURES };

enum lock_grouping { BY_CALLER, BY_THREAD, BY_LOCK };

/** Frames are one a line, leaf first, and safe to print. */
struct lock_stack {
	const char *frames;
	uint64_t count, total;
};
DEFINE_VEC(lock_stacks, struct lock_stack);

struct lock_row {
	uint64_t figures[LOCK_FIGURES];
	const char *type; // Of the first wait.
	const char *name; // Of the caller, the thread or the lock; may be "".
	uint64_t address;
	int32_t id; // The thread's, or else the process's.
	struct lock_stacks waiters, releasers;
};

/** Set the choices, and zero the rest. */
struct contention {
	bool of_futexes;
	enum lock_grouping grouping;
	unsigned max_stack, stack_skip;
	struct string_vec types, locks, callers; // Filters; an empty one passes all.

	VEC(struct lock_row) rows;

	struct consumer consumer;
	struct source *source;
	struct map row_positions, stack_positions;
	struct map named; // By the hash of a chain and its space: struct named_chain.
	struct interner strings;
	struct arena arena;
	struct place_vec places;
	struct text scratch;
};

/** Read all of @source. The rows end up with the most of @key first, and their stacks likewise. */
MUST_CHECK struct error *contention_read(struct contention *contention, struct source *source,
					 enum lock_figure key);
void contention_deinit(struct contention *contention);
