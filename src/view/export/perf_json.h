// A recording's header and samples in the JSON of `perf data convert --to-json`.
#pragma once

#include "source/file/replay.h"

/** Make one pass over @replay. */
MUST_CHECK struct error *perf_json_write(struct text *out, struct replay *replay,
					 uint64_t *samples);
