// Loads the kernel's walker (abi.h) and answers its questions, on a thread of its own.
#pragma once

#include "base/notice.h"
#include "binary/binaries.h"
#include "perfdata/side.h"
#include "unwind/runtime.h"

struct bpf_object;
struct tutor;

/** Fails where the kernel, the build or the user cannot have a walker. Nothing is loaded yet. */
MUST_CHECK struct error *tutor_create(struct tutor **ret);
/** Accepts NULL. */
void tutor_destroy(struct tutor *tutor);

/** Before the start: let the program in @object, which includes walk.bpf.h and is not loaded yet,
 * walk too. */
MUST_CHECK struct error *tutor_share(struct tutor *tutor, struct bpf_object *object);

/** Start the thread, which first loads the walker. It gets the number of its event from @hooked. */
MUST_CHECK struct error *tutor_start(struct tutor *tutor, int hooked_event_map);

/** All are borrowed. */
struct tutor_sources {
	struct binaries *binaries;
	const struct runtime *const *runtimes;
	/** Whether frames without CFI in @binary may be for a runtime to read. */
	bool (*is_runtimes)(struct binary *binary);
};

/** Before the first record is told. */
void tutor_use(struct tutor *tutor, const struct tutor_sources *sources);
/** After the load: have the reports from @cpu go to the counter @fd of the carrier. */
MUST_CHECK struct error *tutor_connect(struct tutor *tutor, int cpu, int fd);
/** Readable once the load has ended. */
int tutor_loaded_fd(const struct tutor *tutor);
/** Wait for the load. The *@program, which is borrowed, is to write to rings of @ring_size. */
MUST_CHECK struct error *tutor_walker(struct tutor *tutor, size_t ring_size, int *program);

/** Any side record, as soon as it comes, from any thread. */
MUST_CHECK struct error *tutor_tell(struct tutor *tutor, const struct side_record *side);
/** Free all that the kernel has of these @binaries. */
void tutor_forget(struct tutor *tutor, const struct binary_vec *binaries);

/** For -v: what the kernel was given. */
void tutor_explain(struct tutor *tutor, struct notices *notices);
