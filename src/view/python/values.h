// What a script is given of a sample, with perf's keys and types.
#pragma once

#include "source/source.h"
#include "tracefs/format/format.h"
#include "view/python/pickle.h"

struct python_values {
	struct pickle *out;
	const struct source *source;
	unsigned max_stack;
	struct map build_ids; // By binary, as text.
	struct arena arena;
	struct text scratch;
};

void python_values_deinit(struct python_values *values);

/** The param_dict of process_event(), which is also the perf_sample_dict of a tracepoint. */
void python_sample(struct python_values *values, const struct observation *seen);
/** A list with a dict for each frame. */
void python_chain(struct python_values *values, const struct observation *seen);
void python_field(struct python_values *values, const struct trace_field *field,
		  struct trace_data data);
