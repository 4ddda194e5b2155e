// A pass for the side records alone must still find where each sample ends, one after another. So
// threads go ahead of it, each from a guess at a record's start, and list the stretches that hold
// nothing but samples. A wrong guess does no harm: the pass never stands where such a stretch
// begins.
#pragma once

#include "base/containers/vec.h"

struct sample_stretch {
	uint64_t begin, end, count;
};
DEFINE_VEC(sample_stretches, struct sample_stretch);

/** Of [@begin, @end) in @fd, which is in our byte order. They come in order, and none is much over
 * @longest. */
MUST_CHECK struct error *scout_samples(int fd, uint64_t begin, uint64_t end, uint64_t longest,
				       struct sample_stretches *found);
