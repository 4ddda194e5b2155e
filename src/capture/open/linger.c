// A BPF map holds its events open, and lets go of them from a work queue some time after it is
// closed. So one disabled event in a throw-away map is the tracepoint's last user.
#include "capture/open/linger.h"

#include <linux/perf_event.h>

#include "base/scope.h"
#include "system/bpf.h"
#include "system/perf_event.h"

int tracepoint_linger(uint64_t id)
{
#if HAVE_BPF
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = id,
		.disabled = 1,
	};
	SCOPED(fd)
	int map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, NULL, sizeof(int), sizeof(int), 1,
				 NULL);
	SCOPED(fd)
	int event = perf_event_open_alone(&attr, 0, -1);
	return bpf_map_update_elem(map, &(int){ 0 }, &event, BPF_ANY) ? -1 : TAKE_FD(map);
#else
	return -1;
#endif
}
