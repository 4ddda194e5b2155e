#include "capture/open/events_clock.h"

#include <sys/prctl.h>

#include "capture/ring/ring.h"
#include "system/perf_event.h"

/** Giving this thread the name that it has makes a record, whose last word is its time. */
static void measure_offset(struct host_clock *clock)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER0,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = 1,
		.comm = 1,
		.sample_id_all = 1,
	};
	SCOPED(fd)
	int fd = perf_event_open_alone(&attr, 0, -1);
	SCOPED(ring) struct ring ring = {};
	SCOPED(error)
	struct error *err = fd < 0 ? NULL : ring_init(&ring, fd, getpagesize(), false);
	char name[16];
	uint64_t time;

	if (fd < 0 || err || prctl(PR_GET_NAME, name) || prctl(PR_SET_NAME, name))
		return;
	uint64_t now = clock_ns(clock->id);
	ring_begin(&ring);
	if (ring_left(&ring) < sizeof(time))
		return;
	memcpy(&time, ring.data + ring_left(&ring) - sizeof(time), sizeof(time));
	clock->offset_ns = (int64_t)(now - time);
}

struct host_clock events_clock(const struct perf_event_attr *attr)
{
	struct host_clock clock = host_clock(attr->use_clockid ? attr->clockid :
								 CLOCK_MONOTONIC_RAW);

	if (!attr->use_clockid)
		measure_offset(&clock);
	return clock;
}
