// Makes samples of a recording's Arm SPE trace, and merges them by time with its other records.
//
// The events are those of perf-arm-spe(1): an operation gives a sample for each that applies to it.
// A chunk of the trace can be stored long after the records of its time, so a file's chunks are
// all found first. From a pipe, each is held in memory from its arrival until its time.
#pragma once

#include "perfdata/order.h"
#include "perfdata/reader.h"

/** It has each load and store once. */
#define SPE_MEMORY_EVENT "memory"

struct spe_samples;

/** Adds the events to the header. *@ret stays NULL if the recording has no such trace. */
MUST_CHECK struct error *spe_samples_create(struct reader *reader, struct spe_samples **ret);
/** Accepts NULL. */
void spe_samples_destroy(struct spe_samples *spe);

/** Before each pass, with the reader at its start. It is there afterwards too. */
MUST_CHECK struct error *spe_samples_begin(struct spe_samples *spe);

/** The next of @read's records, or a sample that comes before it. */
MUST_CHECK struct error *spe_samples_next(struct spe_samples *spe,
					  struct error *(*read)(void *context,
								struct ordered_record *next),
					  void *context, struct ordered_record *next);

/** Whether it has those events, of a trace or as `inject` has stored them. */
bool spe_has_events(const struct header *header);
