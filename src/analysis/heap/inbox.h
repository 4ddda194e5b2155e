// sonde's side of analysis/heap/mailbox.h: a thread that turns letters into samples.
//
// Each has a struct inbox_item as its raw data. It is to be unwound if its deed was sampled.
#pragma once

#include "analysis/heap/deed.h"
#include "source/live/live.h"

struct inbox;

struct inbox_item {
	struct heap_deed deed;
	struct deep_stack *deep; // If the stack is too large for a record.
};

struct deep_stack {
	size_t size;
	uint8_t bytes[];
};

/** With a @distance of 0, each process chooses its own. */
MUST_CHECK struct error *inbox_create(uint32_t distance, struct inbox **ret);

/** Accepts NULL. */
void inbox_destroy(struct inbox *inbox);

/** The value of MAILBOX_VARIABLE. Borrowed. */
const char *inbox_address(const struct inbox *inbox);

/** Before any process writes. The samples are of @event. */
MUST_CHECK struct error *inbox_open(struct inbox *inbox, struct live *live,
				    const struct recorded_event *event);

/** End the thread, and have the processes write no more. It may be repeated. */
void inbox_close(struct inbox *inbox);

/** Append all that has come, and a caveat for what was lost. */
MUST_CHECK struct error *inbox_collect(struct inbox *inbox, struct record_bytes *records);

/** Have an item's deep stack freed. */
void inbox_drop_stack(struct inbox *inbox, struct deep_stack *stack);
