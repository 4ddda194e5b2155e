// One call of a function, or one span between two events: the detail of a call-time observation.
#pragma once

#include "base/text.h"
#include "source/kept.h"
#include "tracefs/format/format.h"

#define CALL_TIME_EVENT "call-time"

enum call_state {
	CALL_IS_OPEN,
	CALL_HAS_RETURNED,
	CALL_WAS_CUT_SHORT, // It is timed only up to a tail call that could not be followed.
	CALL_WAS_ABANDONED, // It threw or jumped out, its end was lost, or the run ended first.
};

/** The raw data of the hit that has a call's arguments. Without a format, there are none. */
struct call_arguments {
	const struct trace_format *format;
	struct trace_data data;
};

struct timed_call {
	enum call_state state;
	const char *name;
	uint32_t function;
	int32_t pid, tid, cpu; // Where it began.
	uint64_t start, end;   // .end is 0 unless it has returned or was cut short.
	uint64_t ip, caller;   // Of its entry, and its return address; for a span, 0.
	uint64_t goroutine;    // In Go, where a call may change its thread; else 0.
	struct call_arguments arguments;
	struct kept_stack stack; // If stacks were asked for, and it was slow.
};

/** Whether @field of the format is an argument, and not the kernel's or sonde's own. */
bool is_call_argument(const struct trace_field *field);
/** Safe for a terminal. A string is quoted. */
void call_argument_print(struct text *out, const struct trace_field *field, struct trace_data data);
/** " NAME=VALUE" for each. */
void call_arguments_print(struct text *out, struct call_arguments arguments);
