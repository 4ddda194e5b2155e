// Has the kernel choose the calls that are sampled, so that it copies only their stacks.
#pragma once

#include "analysis/heap/probes/functions.h"
#include "capture/open/capture.h"

struct lottery_bpf;

MUST_CHECK struct error *lottery_create(uint32_t distance, struct lottery_bpf **ret);

/** For a struct heap_deed, of a block that has won. */
uint32_t lottery_weight(uint32_t distance, uint64_t size);

/** Accepts NULL. */
void lottery_destroy(struct lottery_bpf *lottery);

/** @event is of the tracepoint @size. */
MUST_CHECK struct error *lottery_attach(struct lottery_bpf *lottery, const struct open_event *event,
					enum heap_tracepoint size);
