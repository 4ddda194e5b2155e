// What sonde asks of a language's runtime. runtime/runtimes.c lists them.
#pragma once

#include "process/jit/table.h"
#include "process/language.h"
#include "unwind/managed.h"
#include "unwind/rule.h"

struct binary;
struct interpreter;
struct peek;
struct peek_entry;
struct space;

/** The frames above a RULE_STACK_SWITCH, as they were read from the process after the sample. */
struct late_frames {
	const struct space *space;
	uint64_t callee;	     // What the switching frame had called, by the sample.
	struct stack_copy arguments; // The stack around the first record.
	uint64_t *callers;	     // Return addresses, innermost first.
	size_t count;
};

/** Any hook may be NULL. */
struct DESIGNATED runtime {
	enum language language;
	const char *const *files; // Patterns for the names of its program and its library.
	const char *exported;	  // A symbol by which it is known in a program of any other name.
	/**
	 * Fill in @interpreter's settings and loop, with link-time addresses, if @binary holds the
	 * runtime. An error says why this one cannot be read, such as its version.
	 */
	struct error *(*recognise)(struct interpreter *interpreter, struct binary *binary);
	/** The address (process/language.h) of a frame that its walker listed; 0 to leave it out.
	 */
	uint64_t (*name_frame)(struct interpreter *interpreter, struct peek *peek,
			       const struct peek_entry *frame);
	/** For those of its frames that are on the native stack. */
	enum managed_step (*read_frame)(struct interpreter *interpreter,
					struct managed_frame *frame);

	const char *launcher; // The program that is given .launch_options when sonde starts it.
	const char *const *launch_options;
	bool loop_only_dispatches; // To the function that interprets, or to compiled code: both
				   // give way.
	const char *lock_frame;	   // The name of a wait for the lock that its threads share.
	const char *mirror_prefix; // Of generated functions that only mirror its frames, for perf.

	/**
	 * The rule for a frame that has stopped @within bytes into the generated @function. False
	 * if that is not the runtime's, or needs nothing special. May be NULL.
	 */
	bool (*rule_for_generated)(const struct arch_frames *frames,
				   const struct jit_function *function, uint64_t within,
				   bool is_return_address, struct rule *rule);
	/** The same for code in a file, if .eh_frame has no answer. A return address is given
	 * less 1. */
	bool (*rule_for_compiled)(const struct arch_frames *frames, struct binary *binary,
				  uint64_t offset, bool is_return_address, struct rule *rule);
	/**
	 * The return address, as an offset, of the frame at @offset, which keeps no
	 * record; 0 if unknown. It called @callee, and its caller returns to @outer: either may be
	 * 0.
	 */
	uint64_t (*find_hidden_caller)(const struct arch_frames *frames, struct binary *binary,
				       uint64_t callee, uint64_t offset, uint64_t outer);
	/** How many of @late's callers were there at the sample too. It may make them less exact.
	 */
	size_t (*vouch_for_callers)(const struct arch_frames *frames, struct late_frames *late);
};
