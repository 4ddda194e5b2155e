// Whether a goroutine could have come to a function by other calls, and be just as deep.
#pragma once

#include "base/containers/vec.h"
#include "binary/go/pclntab.h"

struct binary;

struct go_call {
	uint64_t target, site; // A site is a return address.
};

/** All that may be direct calls in a Go binary. Starts zeroed. */
struct go_calls {
	const struct pclntab *table;
	VEC(struct go_call) by_target;
};

bool go_calls_read(struct go_calls *calls, struct binary *binary);
void go_calls_deinit(struct go_calls *calls);
DEFINE_SCOPED_VALUE(go_calls);

/** Return addresses, from the innermost, which less the bias are link-time ones. */
struct go_path {
	const uint64_t *callers;
	size_t count;
	uint64_t bias;
};

enum rivalry {
	NO_RIVAL,
	RIVAL_IN_CALLER, // The function is certain, but not which of its calls.
	RIVAL_ELSEWHERE,
};

/** Whether the function at @callee could have another caller than the first of @path. */
enum rivalry find_rival(const struct go_calls *calls, uint64_t callee, struct go_path path);
