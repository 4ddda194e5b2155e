// An event list opened for sampling, with its rings and the header that decodes its records.
//
// The records of tasks and mappings come from a hidden event, the tracker, with small rings of its
// own that wake at every record. So a program that lives for a moment is seen while its files can
// still be opened, and a flood of samples cannot push out the mappings that explain them.
#pragma once

#include "capture/open/carrier.h"
#include "capture/open/sampling.h"
#include "capture/ring/drain.h"
#include "system/namespaces.h"

/** Pointers are borrowed. */
struct DESIGNATED sampler_options {
	struct event_list *events;
	const struct target *target;
	const struct sampling_options *sampling;
	bool threadless;    // The caller polls the counters, which wake at every record.
	bool excludes_self; // From the tracepoints.
	bool wants_carrier; // If it can be had.
	struct capture_options capture;
	/** A ring_size of 0 is chosen here, as is .header. .on_side goes to the tracker. */
	struct drain_options drain;
};

/** A zeroed sampler is closed. An open one must not move. */
struct sampler {
	struct capture *capture, *tracker;
	struct drain *samples, *side_records;
	struct event_plan *plans; // By event.
	struct header header;	  // The tracker's ids count among those of the first event.
	struct host_clock clock;  // Of the records.
	size_t ring_size;	  // Of those for samples.
	bool overwrites;	  // Some of the rings do.
	uint32_t shortened_copy;  // Bytes of a stack, if the rings were too small for all.
	pid_t excluded_pid;	  // See sampler_excludes().
	struct event_list tracker_list;
	struct carrier carrier;	  // Its ids too count among those of the first event.
	struct int_vec lingering; // See linger.h.
};

/** Open the events and map the rings. */
MUST_CHECK struct error *sampler_init(struct sampler *sampler,
				      const struct sampler_options *options);
/** Start the threads and set the filters, with the same @options. The events stay disabled. */
MUST_CHECK struct error *sampler_start(struct sampler *sampler,
				       const struct sampler_options *options);
void sampler_deinit(struct sampler *sampler);
DEFINE_SCOPED_VALUE(sampler);

/** Go on observing a CPU that has come online, or tell why not. */
void sampler_resume_cpu(struct sampler *sampler, int cpu, struct notices *notices);
/** How many records the kernel has dropped so far. 0 before Linux 6.0, which cannot tell. */
uint64_t sampler_lost(const struct sampler *sampler);

/**
 * Whether @record is a hit of a tracepoint that .excludes_self asked to leave out. A filter knows
 * only the host's ids, so in a PID namespace the caller has to drop these.
 */
static inline bool sampler_excludes(const struct sampler *sampler, const struct record *record)
{
	return unlikely(sampler->excluded_pid) && record->type == PERF_RECORD_SAMPLE &&
	       (pid_t)header_thread_of(&sampler->header, record) == sampler->excluded_pid &&
	       !carrier_has(&sampler->carrier, record) &&
	       header_event_of(&sampler->header, record)->attr.type == PERF_TYPE_TRACEPOINT;
}
