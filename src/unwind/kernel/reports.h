// What the kernel's walker sends (abi.h), turned back into samples and frames.
#pragma once

#include "base/containers/vec.h"
#include "perfdata/header.h"
#include "perfdata/sample.h"
#include "process/space.h"

/** Starts zeroed. */
struct reports {
	VEC(struct pieced_stack) by_cpu;
	uint64_t walked;
};

void reports_deinit(struct reports *reports);

/**
 * Make a @sample of the carrier the one that it stands in for, with either .walk or a copied stack,
 * which lasts until the next call. Its .event is NULL if it is only a part of one.
 */
MUST_CHECK struct error *reports_restore(struct reports *reports, const struct header *header,
					 struct sample *sample);

/** A call chain that is being made, with the stack pointer of each frame. */
struct walked_frames {
	uint64_t *entries, *stack_pointers;
	uint32_t length, room;
};

/** False, with only the leaf added, if the walk went by other mappings than those of @space. */
bool report_add_frames(const struct walk_report *report, const struct space *space,
		       struct walked_frames *frames);
