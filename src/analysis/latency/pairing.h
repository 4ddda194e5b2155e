// Pairs the entries and returns of functions into calls.
//
// A call is known by its process and its stack pointer, which is the same at its first and last
// instruction. That needs no shadow stack, so recursion, exceptions, longjmp and coroutines cannot
// put it out of step: a call that was unwound simply never meets its return. A span has no stack
// pointer, and is known by its thread.
#pragma once

#include "analysis/latency/call.h"
#include "base/containers/map.h"

#define OPEN_CALLS_MAX 500000

/** One hit of the probes of probe/install/calls.h. */
struct call_hit {
	uint64_t time, stack_pointer, caller, goroutine, ip;
	uint32_t function, roles;
	int32_t owner; // The process; for a span outside Go, the thread.
	int32_t pid, tid, cpu;
	struct call_arguments arguments; // With CALL_HAS_ARGUMENTS.
	const struct observation *seen;	 // With CALL_HAS_STACK.
};

/** Set the members before the gap, and zero the rest. */
struct pairing {
	/** Called as a call opens and as it closes. It does not move in between. */
	struct error *(*tell)(struct pairing *pairing, struct timed_call *call);
	/** A call that took longer than this is not told of until its stack has come. */
	uint64_t stack_due_after;
	bool is_in_gap; // Hits may be missing.

	bool has_overflowed; // More than OPEN_CALLS_MAX were open, and all were abandoned.
	struct map open;     // Calls by their keys.
	struct map latest;   // By tid: the key of an entry whose arguments are yet to come.
	struct map ended;    // By the owners that have ended since the last sweep: when.
	VEC(struct open_call *) unused;
};

void pairing_deinit(struct pairing *pairing);
DEFINE_SCOPED_VALUE(pairing);

/** Hits must come in time order. */
MUST_CHECK struct error *pairing_add(struct pairing *pairing, const struct call_hit *hit);
/** Give up on the calls that are open: at the end, and whenever hits may have been lost. */
MUST_CHECK struct error *pairing_close_all(struct pairing *pairing);
/** The thread @tid has ended at @time, and with it perhaps the process of that id. */
MUST_CHECK struct error *pairing_note_exit(struct pairing *pairing, int32_t tid, uint64_t time);
/** Give up on the calls of those, unless @machine still has such a process. */
MUST_CHECK struct error *pairing_sweep(struct pairing *pairing, const struct machine *machine);
