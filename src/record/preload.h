// Large debug information takes seconds to load, in which a recorder must go on unwinding and
// writing samples. So a thread reads ahead what their names will need, in the binary's twin.
#pragma once

#include <pthread.h>

#include "base/containers/vec.h"
#include "binary/embedded.h"

/** A zeroed one is idle. It must not move. */
struct preload {
	struct binary *binary;
	struct u64_vec offsets;
	enum source_detail detail;
	pthread_t thread;
	bool is_running;
};

/** With the first three members set. Without a thread it does nothing, and look-ups load. */
void preload_start(struct preload *preload);
/** Whether it has ended within @wait_ns, which may be UINT64_MAX. */
bool preload_wait(struct preload *preload, uint64_t wait_ns);
