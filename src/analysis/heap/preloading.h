// Observes the heap of a command, and of its children, through a library that they preload.
#pragma once

#include "analysis/heap/inbox.h"
#include "analysis/heap/scribe.h"

/** It starts zeroed, and must outlive the live source. */
struct preloading {
	struct instrument instrument;
	const char *environment[3]; // For the command; NULL-terminated.

	struct scribe *scribe;
	struct inbox *inbox;
	int library;
	struct stage stage;
	struct stack_maker maker, *next_maker;
	struct map awaited; // By pid: the caveat for a program that has yet to load the library.
	struct arena arena;
};

/** Before the command is forked. */
MUST_CHECK struct error *preloading_init(struct preloading *preloading, struct scribe *scribe,
					 uint32_t distance);

void preloading_deinit(struct preloading *preloading);
