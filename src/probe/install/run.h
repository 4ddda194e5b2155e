// Probes that are named in an event list and last for one run:
//
//	uprobe:BIN:FUNC   uretprobe:BIN:FUNC   usdt:BIN:PROVIDER:NAME
//	kprobe:FUNC       kretprobe:FUNC       %sdt_PROVIDER:NAME (of the program, or cached)
//
// Names may be globs, and in double quotes. Probe arguments may follow, each after a space.
#pragma once

#include <sys/types.h>

#include "base/notice.h"
#include "tracefs/tracefs.h"

struct probe_machine;
struct run_probes;

struct DESIGNATED run_probe_options {
	const char *program; // The one observed, or NULL.
	pid_t pid; // A traced process, whose libraries and mount namespace come first; or 0.
	const char *buildid_dir; // NULL for the default.
	struct notices *notices;
};

struct run_tracepoint {
	const char *label; // The spec as typed; for a glob, with the match in its place.
	struct tracepoint_name name;
	uint64_t id;
};
DEFINE_VEC(run_tracepoints, struct run_tracepoint);

/** Borrows @tracefs and what @options points to. Also removes what killed runs left. */
MUST_CHECK struct error *run_probes_create(const struct tracefs *tracefs,
					   const struct run_probe_options *options,
					   struct run_probes **probes);
/** Removes the probes: close every descriptor on them first. Accepts NULL. */
void run_probes_destroy(struct run_probes *probes);
DEFINE_SCOPED(run_probes);

/**
 * Define the probes of @spec, which is as typed, quotes included, but without modifiers or terms.
 * Appends one tracepoint for each function or marker. Their strings belong to @probes.
 */
MUST_CHECK struct error *run_probes_add(struct run_probes *probes, const char *spec,
					struct run_tracepoints *tracepoints);

/** The machine of the program that @spec probes, if that is written in Go; or else NULL. */
const struct probe_machine *run_probes_go_machine(struct run_probes *probes, const char *spec);
/** Whether @spec starts with uprobe: or one of its kin. */
bool run_probe_has_kind(const char *spec);