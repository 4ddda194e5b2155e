// Gets hold of the files that a process maps, and the code that it generates, while it can.
#pragma once

#include "source/live/instrument.h"

/** A file that was the same from a mapping of it until it was opened. */
struct recent_pin {
	uint64_t key;
	uint64_t mapped_at, opened_at; // On the events' clock.
	uint64_t inode_generation;
	struct build_id build_id;
};

struct pinning {
	struct instrument instrument;
	struct build_id vdso;
	_Atomic uint64_t hurries_until; // On the monotonic clock.
	struct recent_pin recent[64];
};

struct instrument *pinning_init(struct pinning *pinning);
