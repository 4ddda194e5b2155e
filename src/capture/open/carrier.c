#include "capture/open/carrier.h"

#define LEADING_FIELDS                                                                  \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define STACK_FIELDS (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct error *carrier_open(struct carrier *carrier, const struct perf_event_attr *first,
			   const struct target *target)
{
	uint64_t leading = first->sample_type & LEADING_FIELDS;
	struct event event = {
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .config = PERF_COUNT_SW_BPF_OUTPUT,
			  .sample_period = 1,
			  .sample_type = leading | PERF_SAMPLE_RAW |
					 (first->sample_type & PERF_SAMPLE_CGROUP),
			  .read_format = PERF_FORMAT_LOST,
			  .exclude_guest = first->exclude_guest,
			  .sample_id_all = 1,
			  .write_backward = first->write_backward,
			  .watermark = first->watermark,
			  .wakeup_watermark = first->wakeup_watermark,
			  .use_clockid = first->use_clockid,
			  .clockid = first->clockid },
		.name = "bpf-output",
		.levels_chosen = true,
	};

	TRY(vec_push(&carrier->list, event));
	TRY(capture_open(&carrier->list, target, &(struct capture_options){ .per_cpu = true },
			 &carrier->capture));
	carrier->layout = (struct recorded_event){ event.attr, "" };
	carrier->raw_at = sizeof(struct record) + sizeof(uint64_t) * __builtin_popcountll(leading);
	return NULL;
}

void carrier_close(struct carrier *carrier)
{
	capture_destroy(carrier->capture);
	event_list_deinit(&carrier->list);
	*carrier = (struct carrier){};
}

bool carrier_can_stand_in(const struct carrier *carrier, const struct perf_event_attr *attr)
{
	const struct perf_event_attr *own = &carrier->layout.attr;
	uint64_t has = own->sample_type & ~(uint64_t)(PERF_SAMPLE_RAW | PERF_SAMPLE_STREAM_ID);

	// A precise event's address is not that of the registers.
	return carrier->capture && !attr->precise_ip &&
	       attr->write_backward == own->write_backward &&
	       !(attr->sample_type & ~(has | STACK_FIELDS | PERF_SAMPLE_PERIOD));
}
