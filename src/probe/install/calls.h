// Probes that see each call of some functions begin and end, for one run.
//
// In a program they are all plain probes (see code.h), on few tracepoints. A tail call is followed
// into its callee, whose own return then ends the call. In the kernel, whose code never unwinds,
// the return probe is safe and is used.
#pragma once

#include "probe/sites/target.h"
#include "tracefs/temporary.h"

/** What a hit means. One instruction may have several roles, which apply in this order. */
enum call_role {
	CALL_STAYS = 1 << 0, // A conditional jump that was announced has not been taken.
	CALL_ENTERS = 1 << 1,
	CALL_LOOPS = 1 << 2,  // The next entry is this same call's.
	CALL_LEAVES = 1 << 3, // By a tail call that cannot be followed.
	CALL_RETURNS = 1 << 4,
	// The code is a callee's, which others call too: the return address must be the call's own.
	CALL_IN_CALLEE = 1 << 5,
	CALL_POPPED = 1 << 6,	     // The return address is off the stack already.
	CALL_HAS_ARGUMENTS = 1 << 7, // Without CALL_ENTERS: those of the thread's latest entry.
	CALL_HAS_STACK = 1 << 8,
	CALL_SWITCHES = 1 << 9, // No call's: the thread now runs that goroutine, or with 0 none.
};

#define CALL_ROLE_BITS 12

// The fields of the tracepoints. Any others are the function's arguments.
#define CALL_FIELD_PREFIX "sonde_"
#define CALL_FIELD_WHAT CALL_FIELD_PREFIX "what" // The function's number << CALL_ROLE_BITS | roles
#define CALL_FIELD_STACK CALL_FIELD_PREFIX "sp"
#define CALL_FIELD_CALLER CALL_FIELD_PREFIX "caller"
#define CALL_FIELD_GOROUTINE CALL_FIELD_PREFIX "goroutine"
// Go moves its stacks, but keeps the depth of a frame.
#define CALL_FIELD_STACK_TOP CALL_FIELD_PREFIX "top"

struct call_tracepoint {
	struct tracepoint_name name;
	uint32_t roles; // Of all its sites.
};

/** Set the members before the gap. */
struct call_probes {
	bool wants_parameters; // Beside the arguments that follow a function's name.
	/** In a program, the ways out get a second probe, on a tracepoint that is only for stacks.
	 */
	bool wants_stacks;

	bool are_in_go;
	struct string_vec functions; // By number. The strings are in the prober's arena.
	VEC(struct call_tracepoint) tracepoints;
};
void call_probes_deinit(struct call_probes *probes);
DEFINE_SCOPED_VALUE(call_probes);

/**
 * A glob gives each of its matches a number; any other name has one for all that it covers.
 * A NULL @target is the kernel with its loaded modules.
 */
MUST_CHECK struct error *call_probes_add(struct prober *prober, struct probe_target *target,
					 const struct string_vec *names,
					 struct temporary_events *temporary,
					 struct call_probes *probes);
