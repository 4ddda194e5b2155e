#include "capture/open/sampler.h"

#include <errno.h>

#include "capture/open/events_clock.h"
#include "capture/open/linger.h"
#include "capture/ring/ring.h"
#include "capture/snapshot/host.h"
#include "system/procfs.h"
#include "tracefs/dynamic.h"
#include "tracefs/format/format.h"
#include "tracefs/tracefs.h"

enum {
	PLAIN_RING = 512 << 10,
	// 128 samples with whole stacks, or 40 ms of the busiest tracepoints.
	LARGE_RING = 8 << 20,
	HUGE_RING = 32 << 20, // For both at once.
	TRACKER_RING = 256 << 10,
	SMALLEST_RING = 16 << 10,
	ALL_RINGS = 256 << 20,
	STACKS_IN_A_RING = 16, // At least.
	WHOLE_STACKS_RING = STACKS_IN_A_RING << 16,
};

struct ring_sizes {
	size_t samples, tracker;
};

static size_t wanted_ring_size(const struct event_list *events)
{
	size_t size = PLAIN_RING;

	vec_for_each(event, events) {
		const struct perf_event_attr *attr = &event->attr;
		bool copies_stack = attr->sample_stack_user;
		bool is_frequent = attr->freq ? attr->sample_freq > 10000 :
						attr->sample_period < 100000;
		if (copies_stack && is_frequent)
			return HUGE_RING;
		if (copies_stack || (is_frequent && !event->aux))
			size = LARGE_RING;
	}
	return size;
}

static bool copies_stacks(const struct event_list *events)
{
	vec_for_each(event, events)
		if (event->attr.sample_stack_user)
			return true;
	return false;
}

static bool shrink(struct ring_sizes *sizes, bool samples_are_fixed)
{
	bool trackers_turn = samples_are_fixed || sizes->tracker > sizes->samples / 8;

	if (trackers_turn && sizes->tracker > SMALLEST_RING)
		sizes->tracker /= 2;
	else if (!samples_are_fixed && sizes->samples > SMALLEST_RING)
		sizes->samples /= 2;
	else
		return false;
	return true;
}

static struct error *plan_rings(const struct sampler_options *options, struct ring_sizes *sizes)
{
	SCOPED(vec) struct task_vec tasks = {};
	SCOPED(vec) struct int_vec cpus = {};
	size_t page = getpagesize(), chosen = options->drain.ring_size;

	TRY(target_list_cpus(options->target, &cpus));
	if (!options->capture.per_cpu)
		TRY(target_list_tasks(options->target, &tasks));
	size_t rings = tasks.count ?: cpus.count, trackers = sysconf(_SC_NPROCESSORS_ONLN);
	*sizes = (struct ring_sizes){ chosen ?: wanted_ring_size(options->events), TRACKER_RING };
	size_t least = copies_stacks(options->events) ? WHOLE_STACKS_RING : PLAIN_RING;
	while (!chosen && sizes->samples > least && rings * sizes->samples > ALL_RINGS)
		sizes->samples /= 2;

	uint64_t allowance = ring_allowance();
	while (rings * (sizes->samples + options->drain.aux.size + page) +
		       trackers * (sizes->tracker + page) >
	       allowance)
		if (!shrink(sizes, chosen))
			break;
	return NULL;
}

static void fit_events_to_ring(struct sampler *sampler, const struct sampler_options *options,
			       size_t size)
{
	struct event_list *events = options->events;

	for (size_t at = 0; at < events->count; at++) {
		struct perf_event_attr *attr = &events->items[at].attr;
		attr->watermark = 1;
		attr->wakeup_watermark = options->threadless ? 1 : size / 4;
		if (sampler->plans[at].sizes_stack_by_ring &&
		    attr->sample_stack_user > size / STACKS_IN_A_RING)
			sampler->shortened_copy = attr->sample_stack_user = size / STACKS_IN_A_RING;
	}
}

// Code is mapped by any thread of a process and on any CPU, not just those that are sampled.
static struct error *open_tracker(struct sampler *sampler, const struct sampler_options *options)
{
	const struct target *sampled = options->target;
	SCOPED(vec) struct int_vec pids = {};
	struct capture_options how = { .per_cpu = true, .no_inherit = !sampled->tids.count };

	TRY(vec_append(&pids, sampled->pids.items, sampled->pids.count));
	TRY(vec_append(&pids, sampled->tids.items, sampled->tids.count));
	vec_for_each(open, &sampler->capture->events)
		how.no_inherit &= !open->attr.inherit;
	struct target tracked = {
		.pids = pids,
		.with_descendants = sampled->with_descendants,
		.all_cpus = target_is_cpu_wide(sampled),
		.by_user = sampled->by_user,
		.uid = sampled->uid,
		.workload = sampled->workload,
	};
	struct event tracker = {
		.attr = sampling_tracker(options->sampling,
					 &sampler->capture->events.items[0].attr),
		.name = "dummy:u",
		.levels_chosen = true,
	};
	TRY(vec_push(&sampler->tracker_list, tracker));
	return capture_open(&sampler->tracker_list, &tracked, &how, &sampler->tracker);
}

static void close_events(struct sampler *sampler)
{
	drain_destroy(TAKE(sampler->samples));
	drain_destroy(TAKE(sampler->side_records));
	capture_destroy(TAKE(sampler->capture));
	capture_destroy(TAKE(sampler->tracker));
	carrier_close(&sampler->carrier);
	event_list_deinit(&sampler->tracker_list);
	sampler->tracker_list = (struct event_list){};
}

static bool keeps_stacks(const struct sampler *sampler)
{
	for (size_t at = 0; at < sampler->capture->events.count; at++)
		if (sampler->plans[at].stacks == STACKS_DWARF)
			return true;
	return false;
}

static struct error *map_rings(struct sampler *sampler, const struct sampler_options *options,
			       struct ring_sizes sizes)
{
	size_t page = getpagesize();
	struct drain_options samples = {
		.ring_size = max(sizes.samples, page),
		.aux = options->drain.aux,
		.header = &sampler->header,
		.carrier = &sampler->carrier,
		.marks_gaps = options->drain.marks_gaps,
		.on_stack = keeps_stacks(sampler) ? NULL : options->drain.on_stack,
		.context = options->drain.context,
	};
	struct drain_options side_records = {
		.ring_size = max(sizes.tracker, page),
		.header = &sampler->header,
		.on_side = options->drain.on_side,
		.context = options->drain.context,
	};

	notice_verbose(options->capture.notices, "rings of %zu KB for samples, %zu KB for mappings",
		       samples.ring_size >> 10, side_records.ring_size >> 10);
	sampler->ring_size = samples.ring_size;
	TRY(drain_create(sampler->capture, &samples, &sampler->samples));
	return drain_create(sampler->tracker, &side_records, &sampler->side_records);
}

// The size of the rings is in the attrs, so a smaller one means opening the events again.
static struct error *open_events(struct sampler *sampler, const struct sampler_options *options)
{
	struct capture_options how = options->capture;
	struct ring_sizes sizes;

	how.defers_filters = true;
	TRY(plan_rings(options, &sizes));
	for (;;) {
		fit_events_to_ring(sampler, options, sizes.samples);
		TRY(capture_open(options->events, options->target, &how, &sampler->capture));
		TRY(open_tracker(sampler, options));
		if (options->wants_carrier)
			notice_error(how.notices, NOTICE_VERBOSE,
				     carrier_open(&sampler->carrier,
						  &sampler->capture->events.items->attr,
						  options->target));
		struct error *err = map_rings(sampler, options, sizes);
		if (!err || (err->errnum != EPERM && err->errnum != ENOMEM) ||
		    !shrink(&sizes, options->drain.ring_size))
			return err;
		error_destroy(err);
		close_events(sampler);
	}
}

static struct error *add_ids(struct header *header, struct recorded_event *event,
			     const struct open_event *open)
{
	vec_for_each(counter, &open->counters)
		TRY(header_add_id(header, event, counter->id));
	return NULL;
}

static struct error *describe_events(struct sampler *sampler, const struct event_list *events)
{
	struct header *header = &sampler->header;

	vec_for_each(open, &sampler->capture->events) {
		struct recorded_event *recorded;
		TRY(header_add_event(header, &open->attr, open->event->name, &recorded));
		TRY(add_ids(header, recorded, open));
		sampler->overwrites |= open->attr.write_backward;
	}
	for (size_t at = 0, size; at < events->count; at += size) {
		size = event_group_size(events, at);
		if (size > 1)
			header_set_group(header, header->events.items[at], size,
					 events->items[at].group_name);
	}
	// It speaks for the tracker, whose mappings get their build ids as they leave the rings.
	struct perf_event_attr *first = &header->events.items[0]->attr;
	first->ksymbol = first->bpf_event = first->build_id = 1;
	if (header_sample_types(header) & PERF_SAMPLE_BRANCH_STACK)
		TRY(host_describe_pmus(header));
	// The first event stands for the tracker too, whose mappings come with build ids.
	header->events.items[0]->attr.build_id = sampler->tracker->events.items->attr.build_id;
	if (sampler->carrier.capture)
		TRY(add_ids(header, header->events.items[0],
			    sampler->carrier.capture->events.items));
	return add_ids(header, header->events.items[0], sampler->tracker->events.items);
}

static bool is_among(const struct dynamic_events *probes, const struct event *event)
{
	vec_for_each(probe, probes)
		if (!strcmp(probe->group, event->tracepoint_group) &&
		    !strcmp(probe->name, event->tracepoint_name))
			return true;
	return false;
}

static struct error *spare_slow_closing(struct sampler *sampler, const struct event_list *events,
					const struct tracefs *tracefs)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct dynamic_events probes = {};
	SCOPED(error) struct error *unknown = dynamic_events_list(tracefs, &arena, &probes);

	vec_for_each(event, events) {
		if (unknown || !event->tracepoint_name || is_among(&probes, event))
			continue;
		TRY(vec_push(&sampler->lingering, -1));
		*vec_last(&sampler->lingering) = tracepoint_linger(event->attr.config);
	}
	return NULL;
}

static struct error *describe_tracepoints(struct sampler *sampler, struct event_list *events)
{
	struct header *header = &sampler->header;
	SCOPED(vec) VEC(struct trace_event_name) names = {};
	SCOPED(text) struct text formats = {};
	struct tracefs *tracefs = NULL;

	vec_for_each(event, events) {
		if (event->attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		struct tracepoint_name name = { event->tracepoint_group, event->tracepoint_name };
		TRY(event_list_tracefs(events, &tracefs));
		if (!name.name)
			TRY(tracefs_name_of(tracefs, event->attr.config, &header->arena, &name));
		TRY(vec_push(&names, (struct trace_event_name){ name.group, name.name }));
	}
	if (!names.count)
		return NULL;
	TRY(spare_slow_closing(sampler, events, tracefs));
	TRY(tracing_data_build(tracefs_fd(tracefs), names.items, names.count, &formats));
	TRY(text_flush(&formats));
	return header_set_feature(header, FEATURE_TRACING_DATA, formats.data, formats.length);
}

static void tell_of_missing_kernel(const struct event_list *events, const bool *wanted_kernel,
				   struct notices *notices)
{
	for (size_t at = 0; at < events->count; at++) {
		if (wanted_kernel[at] && events->items[at].attr.exclude_kernel) {
			notice(notices,
			       "user space only: the kernel's samples and stacks are left out, "
			       "as they need root or kernel.perf_event_paranoid=1");
			return;
		}
	}
}

// The kernel's common_pid is a thread's, so this comes after all of them have started.
static struct error *exclude_own_threads(struct event_list *events)
{
	SCOPED(vec) struct int_vec tids = {};
	SCOPED(text) struct text filter = {};

	TRY(list_numbered("/proc/self/task", "", &tids));
	vec_for_each(tid, &tids)
		text_printf(&filter, "%scommon_pid != %d", filter.length ? " && " : "", *tid);
	TRY(text_flush(&filter));
	vec_for_each(event, events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT && tids.count)
			TRY(event_add_filter(events, event, text_string(&filter)));
	return NULL;
}

struct error *sampler_init(struct sampler *sampler, const struct sampler_options *options)
{
	struct event_list *events = options->events;
	struct notices *notices = options->capture.notices;

	TRY(sampling_choose_events(events, options->sampling, notices));
	SCOPED(free) bool *wanted_kernel = calloc(events->count, sizeof(*wanted_kernel));
	sampler->plans = calloc(events->count, sizeof(*sampler->plans));
	TRY(check_memory(wanted_kernel && sampler->plans));
	TRY(sampling_configure(events, options->sampling, target_is_cpu_wide(options->target),
			       notices, sampler->plans));
	for (size_t at = 0; at < events->count; at++)
		wanted_kernel[at] = !events->items[at].attr.exclude_kernel;
	TRY(open_events(sampler, options));
	sampler->clock = events_clock(&events->items[0].attr);
	tell_of_missing_kernel(events, wanted_kernel, notices);
	TRY(describe_events(sampler, events));
	return describe_tracepoints(sampler, events);
}

struct error *sampler_start(struct sampler *sampler, const struct sampler_options *options)
{
	if (!options->threadless)
		TRY(drain_start(sampler->samples) ?: drain_start(sampler->side_records));
	if (options->excludes_self && in_pid_namespace())
		sampler->excluded_pid = getpid();
	else if (options->excludes_self)
		TRY(exclude_own_threads(options->events));
	return capture_set_filters(sampler->capture);
}

void sampler_deinit(struct sampler *sampler)
{
	close_events(sampler);
	vec_for_each(fd, &sampler->lingering)
		fd_leave(fd);
	vec_deinit(&sampler->lingering);
	header_deinit(&sampler->header);
	free(TAKE(sampler->plans));
}

static struct error *reopen_cpu(struct capture *capture, struct drain *drain, int cpu)
{
	SCOPED(vec) VEC(const struct counter *) to_enable = {};

	vec_for_each(open, &capture->events) {
		const struct counter *counter;
		uint64_t new_id;
		// Its samples hold more ids, which would all have to be changed.
		if (open->attr.sample_type & PERF_SAMPLE_READ)
			return error_new(ERROR_UNSUPPORTED, "%s cannot be observed on CPU %d again",
					 open->event->name, cpu);
		TRY(capture_reopen(capture, open, cpu, &counter, &new_id));
		if (counter)
			TRY(drain_rename(drain, new_id, counter->id));
		if (counter && open->is_on)
			TRY(vec_push(&to_enable, counter));
	}
	vec_for_each(counter, &to_enable)
		counter_enable(*counter, true);
	return NULL;
}

void sampler_resume_cpu(struct sampler *sampler, int cpu, struct notices *notices)
{
	if (!cpus_include(&sampler->tracker->cpus, cpu)) {
		notice(notices, "CPU %d has come online since the start, and is not observed", cpu);
	} else if (!sampler->capture->tasks.count) { // Events on tasks outlast their CPU's absence.
		notice_error(notices, NOTICE_WARNING,
			     reopen_cpu(sampler->tracker, sampler->side_records, cpu) ?:
				     reopen_cpu(sampler->capture, sampler->samples, cpu));
		notice_verbose(notices, "CPU %d is back online", cpu);
	}
}

static uint64_t count_lost(const struct capture *capture, struct drain *drain)
{
	uint64_t lost = 0;

	// Newer kernels also count the ticks that a clock's timer was too late for. Those are no
	// loss: the next sample's period covers them.
	if (!capture || !drain_was_full(drain))
		return 0;

	vec_for_each(open, &capture->events) {
		vec_for_each(counter, &open->counters) {
			struct counter_value value;
			counter_read(open, counter, &value);
			lost += value.lost;
		}
	}
	return lost;
}

uint64_t sampler_lost(const struct sampler *sampler)
{
	return count_lost(sampler->capture, sampler->samples) +
	       count_lost(sampler->carrier.capture, sampler->samples) +
	       count_lost(sampler->tracker, sampler->side_records);
}
