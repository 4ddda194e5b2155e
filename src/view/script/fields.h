// Which fields `script` prints: what -F says, and what that means for each event.
#pragma once

#include "perfdata/header.h"

enum script_field {
	SHOW_COMM = 1 << 0,
	SHOW_PID = 1 << 1,
	SHOW_TID = 1 << 2,
	SHOW_CPU = 1 << 3,
	SHOW_MISC = 1 << 4,
	SHOW_TIME_OF_DAY = 1 << 5,
	SHOW_TIME = 1 << 6,
	SHOW_PERIOD = 1 << 7,
	SHOW_EVENT = 1 << 8,
	SHOW_TRACE = 1 << 9,
	SHOW_ADDR = 1 << 10,
	SHOW_DATA_SRC = 1 << 11,
	SHOW_WEIGHT = 1 << 12,
	SHOW_INSTRUCTION_LATENCY = 1 << 13,
	SHOW_IP = 1 << 14,
	SHOW_SYMBOL = 1 << 15,
	SHOW_SYMBOL_OFFSET = 1 << 16,
	SHOW_DSO = 1 << 17,
	SHOW_DSO_OFFSET = 1 << 18,
	SHOW_SOURCE_LINE = 1 << 19,
	SHOW_INTR_REGS = 1 << 20,
	SHOW_USER_REGS = 1 << 21,
	SHOW_BRANCHES = 1 << 22,
	SHOW_BRANCH_SYMBOLS = 1 << 23,
	SHOW_BRANCH_OFFSETS = 1 << 24,
	SHOW_INSTRUCTION_LENGTH = 1 << 25,
	SHOW_INSTRUCTION = 1 << 26,
	SHOW_PHYS_ADDR = 1 << 27,
	SHOW_DATA_PAGE_SIZE = 1 << 28,
	SHOW_CODE_PAGE_SIZE = 1 << 29,
	SHOW_CGROUP = 1 << 30,
};

/** A class for each of PERF_TYPE_*, and one for all other PMUs. */
#define EVENT_CLASSES (PERF_TYPE_MAX + 1)

/** A zeroed one stands for the defaults. */
struct field_selection {
	struct field_choice {
		uint32_t named, removed;
		bool replaces_defaults;
	} classes[EVENT_CLASSES];
};

/** Take in one -F: "comm,tid", "+pid,-period" or "trace:time,trace". */
MUST_CHECK struct error *field_selection_add(struct field_selection *selection, const char *text);

/** Fails if a field was named that the recording cannot give, or that needs another one. */
MUST_CHECK struct error *field_selection_check(const struct field_selection *selection,
					       const struct header *header);

/** The SHOW_* bits for the samples of @event. */
uint32_t fields_of_event(const struct field_selection *selection,
			 const struct recorded_event *event, bool shows_chains);
