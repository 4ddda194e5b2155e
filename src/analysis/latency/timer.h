// Times calls, or spans, on a live source: an instrument that sets the probes, and a stage that
// turns their hits into observations of call-time. Each has a struct timed_call as its detail.
// One comes as a call opens, and one as it closes; only that of a call with an end has a weight.
#pragma once

#include "analysis/latency/pairing.h"
#include "probe/install/spans.h"
#include "source/live/live.h"

/** What to time: the functions in .names, or else the span from .from to .to. All is borrowed. */
struct call_choice {
	const char *program, *module; // With neither, the functions are the kernel's, unless:
	bool is_in_observed;	      // They are those of the command or process, if there is one.
	struct string_vec names;      // Each may be followed by arguments to fetch.
	const char *from, *to;
	uint64_t slower_than;
	bool has_threshold;
};

static inline bool call_is_slow(const struct call_choice *choice, uint64_t duration)
{
	return !choice->has_threshold || duration > choice->slower_than;
}

/** Set the members before the gap and zero the rest. It must outlive the live source. */
struct call_timer {
	struct call_choice choice;
	struct probe_options options; // But for what the live source knows.
	struct call_probes probes;    // Only what it wants.
	bool follows_goroutines;      // For call_timer_goroutine().

	const struct source_event *event;
	bool had_gap;
	struct pairing pairing;
	struct instrument instrument;
	struct stage stage;
	struct live *live;
	struct prober *prober;
	struct temporary_events *temporary;
	struct run_probes *span_probes;
	struct sieve_bpf *sieve;
	struct map goroutines;	// By tid.
	const char *first_name; // Of the events that its tracepoints became, which move together.
	size_t first_event;
	VEC(struct hit_layout) layouts; // For each of them.
};

/** The run's list of events must outlive @timer. */
struct instrument *call_timer_init(struct call_timer *timer);
/** Removes the probes. Accepts a zeroed timer. */
void call_timer_deinit(struct call_timer *timer);
/** Whether @choice names one thing to time, or nothing at all. */
MUST_CHECK struct error *call_choice_check(const struct call_choice *choice);
/** The goroutine that the thread runs now, or 0. */
uint64_t call_timer_goroutine(const struct call_timer *timer, int32_t tid);
/** After the run: tell of calls that may have been missed. */
void call_timer_explain(const struct call_timer *timer);
