// Runs BPF programs just before the samples of events are written.
//
// An event takes one program, and a child inherits it as it is at the fork. But several features
// have one, and some take a while to load and are seldom needed. So each event gets a tiny program
// that only jumps to the slots, which can be filled at any time.
#pragma once

#include "capture/bpf/hooks_abi.h"
#include "capture/open/capture.h"

struct hooks {
	int slots; // A PROG_ARRAY.
	int event; // A PERCPU_ARRAY, whose one entry has the number of the event that overflowed.
};

/** Fails where BPF is not allowed. Call hooks_deinit() even then. */
MUST_CHECK struct error *hooks_init(struct hooks *hooks);
void hooks_deinit(struct hooks *hooks);

/** Not for a tracepoint, whose programs are those of all its users. */
MUST_CHECK struct error *hooks_attach(const struct hooks *hooks, const struct open_event *event,
				      unsigned number);
MUST_CHECK struct error *hooks_fill(const struct hooks *hooks, enum hook_slot slot, int program);
