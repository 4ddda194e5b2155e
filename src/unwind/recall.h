// Callers that neither the copy nor the kernel's records reach, and that stand still for long. They
// are read from the process after the sample. So they count only if they fit together from the very
// place that the sample names, and no others have been seen at that place.
#pragma once

#include "unwind/rules.h"

/** Starts zeroed. */
struct recollections {
	struct map places, chains;
	struct arena arena;
};

struct recalled {
	size_t count;
	bool reaches_root;
	uint64_t callers[];
};

void recollections_deinit(struct recollections *all);

/**
 * The frames from the record at @record up, on a stack that the live thread @tid has left to call
 * @callee: C code that Go calls may use the frame pointer for data. The runtime must vouch for
 * them. NULL if unknown. Valid until the next call.
 */
const struct recalled *recall_callers(struct recollections *all, struct rule_book *book,
				      const struct space *space, int32_t tid, uint64_t record,
				      uint64_t callee);

/** One that reaches beyond the copy. Ruby's threads keep a megabyte in their first. */
struct large_frame {
	const struct space *space;
	int32_t tid;
	bool is_first_thread;
	const struct rule *rule;
	struct registers registers;
	uint64_t cfa, code_address_mask;
};

/** The same for its callers, if those are at most the thread's own function and what started that.
 */
const struct recalled *recall_outermost(struct recollections *all, struct rule_book *book,
					const struct large_frame *frame);
