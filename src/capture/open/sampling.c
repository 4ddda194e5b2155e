#include "capture/open/sampling.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "arch/arch.h"
#include "base/file.h"
#include "base/parse.h"
#include "capture/open/capture.h"

enum {
	STACK_COPY_LIMIT = 65528, // A record's size has 16 bits.
	DWARF_STACK_SIZE = 8192,
};

#define RING_SIZE_LIMIT (UINT64_C(1) << 30)
#define MAX_SAMPLE_RATE "kernel.perf_event_max_sample_rate"

// The fields that follow every record other than a sample.
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static struct error *parse_stack_mode(const char *name, enum stack_mode *mode)
{
	static const char *const names[] = {
		[STACKS_NONE] = "none",	  [STACKS_AUTO] = "auto", [STACKS_FP] = "fp",
		[STACKS_DWARF] = "dwarf", [STACKS_LBR] = "lbr",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcasecmp(name, names[i]) || (i == STACKS_NONE && !strcasecmp(name, "no"))) {
			*mode = i;
			return NULL;
		}
	}
	return error_new(ERROR_USAGE, "'%s' is not auto, fp, dwarf, lbr or none", name);
}

struct error *stack_options_parse(const char *text, struct stack_options *stacks)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct string_vec parts = {};
	uint64_t number;

	*stacks = (struct stack_options){};
	TRY(split(text, ',', &arena, &parts));
	TRY(parse_stack_mode(parts.count ? parts.items[0] : "", &stacks->mode));
	if (parts.count == 1)
		return NULL;
	if (parts.count > 2 || stacks->mode == STACKS_NONE || stacks->mode == STACKS_LBR)
		return error_new(ERROR_USAGE, "'%s' has too many parts", text);
	if (stacks->mode == STACKS_FP) {
		TRY(parse_unsigned(parts.items[1], UINT16_MAX, &number));
		stacks->max_depth = number;
		return NULL;
	}
	TRY(parse_size(parts.items[1], &number));
	if (!number || number > STACK_COPY_LIMIT)
		return error_new(ERROR_USAGE, "the kernel copies from 8 to %d bytes of a stack",
				 STACK_COPY_LIMIT);
	stacks->size = number;
	return NULL;
}

struct error *frequency_parse(const char *text, uint64_t *frequency)
{
	if (!strcasecmp(text + strspn(text, " "), "max")) {
		*frequency = FREQUENCY_MAX;
		return NULL;
	}
	TRY(parse_unsigned(text, UINT32_MAX, frequency));
	return *frequency ? NULL : error_new(ERROR_USAGE, "the frequency must be above 0");
}

struct error *ring_size_parse(const char *text, size_t *bytes)
{
	size_t page = getpagesize();
	uint64_t size;

	if (strchr(text, ','))
		return error_new(ERROR_USAGE,
				 "a second size is for an AUX area, which only record maps");
	if (strpbrk(text, "BKMGbkmg") && !strpbrk(text, "xX")) {
		TRY(parse_size(text, &size));
	} else {
		TRY(parse_unsigned(text, UINT32_MAX, &size));
		size *= page;
	}
	if (!size || size > RING_SIZE_LIMIT)
		return error_new(ERROR_USAGE, "a ring holds from one page to 1G");
	for (*bytes = page; *bytes < size;)
		*bytes *= 2;
	return NULL;
}

struct planner {
	const struct sampling_options *options;
	struct notices *notices;
	uint64_t shared_fields; // Those that every event has.
	uint64_t max_frequency;
	bool lowered_frequency;
};

static struct error *set_frequency(struct planner *planner, uint64_t wanted,
				   struct perf_event_attr *attr)
{
	uint64_t limit = planner->max_frequency;

	attr->freq = 1;
	attr->sample_freq = min(wanted, limit);
	if (wanted <= limit || wanted == FREQUENCY_MAX || planner->lowered_frequency)
		return NULL;
	struct error *err = error_new(ERROR_LIMIT, "%" PRIu64 " Hz is above " MAX_SAMPLE_RATE,
				      wanted);
	if (planner->options->strict_frequency)
		return error_hint(err, "raise that sysctl, or ask for at most %" PRIu64 " Hz",
				  limit);
	notice(planner->notices, "%s: sampling at the maximum of %" PRIu64 " Hz", err->message,
	       limit);
	error_destroy(err);
	planner->lowered_frequency = true;
	return NULL;
}

static bool samples_every_hit(const struct event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT ||
	       event->attr.type == PERF_TYPE_BREAKPOINT ||
	       event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
}

static struct error *set_rate(struct planner *planner, struct event *event)
{
	const struct sampling_options *options = planner->options;
	bool has_own = event->terms.period || event->terms.frequency;
	uint64_t period = has_own ? event->terms.period : options->period;
	uint64_t frequency = has_own ? event->terms.frequency : options->frequency;

	if (!period && !frequency && samples_every_hit(event))
		period = 1;
	if (!period) {
		uint64_t usual = options->default_frequency ?: DEFAULT_FREQUENCY;
		return set_frequency(planner, frequency ?: usual, &event->attr);
	}
	event->attr.freq = 0;
	event->attr.sample_period = period;
	return NULL;
}

static void copy_stack(struct perf_event_attr *attr, uint64_t registers, uint32_t size)
{
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user |= registers;
	attr->sample_stack_user = min(align_up(size, 8), (uint64_t)STACK_COPY_LIMIT);
	attr->exclude_callchain_user = 1;
}

static struct error *set_stacks(const struct sampling_options *options, struct event *event,
				struct event_plan *plan)
{
	struct perf_event_attr *attr = &event->attr;
	uint32_t size = event->terms.stack_size ?: options->stacks.size;
	const struct arch *arch = arch_host();

	*plan = (struct event_plan){ .stacks = options->stacks.mode };
	if (event->terms.call_graph)
		TRY(parse_stack_mode(event->terms.call_graph, &plan->stacks));
	if (plan->stacks == STACKS_NONE)
		return NULL;
	if (plan->stacks == STACKS_AUTO && (!arch->frames || options->kernel_callchains))
		plan->stacks = STACKS_FP;

	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = event->terms.max_stack ?: options->stacks.max_depth;
	attr->exclude_callchain_kernel |= options->user_callchains;
	attr->exclude_callchain_user = options->kernel_callchains;
	if (plan->stacks == STACKS_AUTO) {
		copy_stack(attr, arch->unwind_mask, size ?: STACK_COPY_LIMIT);
		attr->exclude_callchain_user = 0; // Frame pointers reach where the copy does not.
		plan->sizes_stack_by_ring = !size;
	} else if (plan->stacks == STACKS_DWARF) {
		copy_stack(attr, arch->sample_mask, size ?: DWARF_STACK_SIZE);
	} else if (plan->stacks == STACKS_LBR) {
		if (attr->branch_sample_type)
			return error_new(ERROR_USAGE,
					 "--call-graph lbr cannot be used with -b or -j");
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_NO_FLAGS;
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	} else if (arch->frames && arch->frames->has_link_register && !options->kernel_callchains) {
		// It holds the caller of a leaf. Its bit is its DWARF number.
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user |= UINT64_C(1) << arch->frames->return_address;
	}
	return NULL;
}

// Linux 6.1 and 6.12 trim the copy to fit the record, and then add the interrupted registers. The
// record's size wraps, and the sample is lost.
static void leave_room_after_stack(struct perf_event_attr *attr, size_t group_size)
{
	enum { OTHER_WORDS = 48, MOST_BRANCHES = 64, MOST_RAW_BYTES = 8192 };
	int64_t depth = attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH;
	if (!attr->sample_regs_intr || !attr->sample_stack_user)
		return;
	if (!attr->sample_max_stack)
		file_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_max_stack", &depth);

	uint64_t type = attr->sample_type;
	uint64_t words = OTHER_WORDS + depth + __builtin_popcountll(attr->sample_regs_user) +
			 __builtin_popcountll(attr->sample_regs_intr) +
			 (type & PERF_SAMPLE_READ ? 3 * group_size : 0) +
			 (type & PERF_SAMPLE_BRANCH_STACK ? 3 * MOST_BRANCHES : 0);
	uint64_t taken = 8 * words + (type & PERF_SAMPLE_RAW ? MOST_RAW_BYTES : 0);
	attr->sample_stack_user =
		min((uint64_t)attr->sample_stack_user,
		    STACK_COPY_LIMIT - min(taken, (uint64_t)STACK_COPY_LIMIT / 2 & ~UINT64_C(7)));
}

static void set_fields(const struct planner *planner, struct event *event)
{
	const struct sampling_options *options = planner->options;
	struct perf_event_attr *attr = &event->attr;

	attr->sample_type |= planner->shared_fields;
	// With this field, a software event of a fixed period would be sampled at every hit.
	if ((attr->freq || attr->sample_period == 1) && !options->no_period)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (samples_every_hit(event) && attr->type != PERF_TYPE_BREAKPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (!event->terms.no_branches)
		attr->branch_sample_type = event->terms.branch_type ?: options->branch_sample_type;
	attr->sample_regs_intr = options->intr_regs;
	attr->sample_regs_user = options->user_regs;
	attr->sample_type |= (attr->branch_sample_type ? PERF_SAMPLE_BRANCH_STACK : 0) |
			     (options->intr_regs ? PERF_SAMPLE_REGS_INTR : 0) |
			     (options->user_regs ? PERF_SAMPLE_REGS_USER : 0);
}

static void set_reading(const struct sampling_options *options, struct event *event, bool grouped)
{
	struct perf_event_attr *attr = &event->attr;

	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	bool measures_time = event_is_clock(event) ||
			     event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	attr->inherit_stat = options->thread_counts || (options->exit_counts && measures_time &&
							attr->freq && !event->sample_read);
	if (attr->inherit_stat || options->running_time)
		attr->read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED |
				     PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (event->sample_read) {
		attr->sample_type |= PERF_SAMPLE_READ;
		attr->read_format |= grouped ? PERF_FORMAT_GROUP : 0;
	}
}

static void set_common_flags(const struct sampling_options *options, struct event *event)
{
	struct perf_event_attr *attr = &event->attr;

	attr->sample_id_all = 1;
	attr->use_clockid = !options->has_kernels_clock;
	if (attr->use_clockid)
		attr->clockid = options->has_clock ? options->clock : CLOCK_MONOTONIC;
	attr->write_backward = event->terms.overwrite ? event->terms.overwrite == TERM_ON :
							options->overwrite;
	if (options->all_user || options->all_kernel) {
		attr->exclude_kernel = options->all_user;
		attr->exclude_user = options->all_kernel;
		event->levels_chosen = true;
	}
}

static struct error *configure_event(struct planner *planner, struct event_list *events, size_t at,
				     struct event_plan *plan)
{
	struct event *event = &events->items[at];

	if (event->tool)
		return error_hint(error_new(ERROR_USAGE, "%s cannot be sampled", event->name),
				  "count it with 'sonde stat'");
	if (event->terms.time == TERM_OFF)
		return error_new(ERROR_UNSUPPORTED,
				 "%s: time=0 is refused: sonde needs the time of a "
				 "sample to know which code was mapped",
				 event->name);
	TRY(set_rate(planner, event));
	set_fields(planner, event);
	set_reading(planner->options, event, event_group_size(events, at) > 1);
	set_common_flags(planner->options, event);
	TRY(set_stacks(planner->options, event, plan));
	leave_room_after_stack(&event->attr, event_group_size(events, at));
	if (planner->options->no_samples ||
	    (event->sample_read && event_leader(events, at) != at)) {
		event->attr.freq = 0;
		event->attr.sample_period = 0;
	}
	return NULL;
}

// Readers take the layout of every record's trailer from one event, so all must agree on it.
static uint64_t shared_fields(const struct event_list *events,
			      const struct sampling_options *options, bool cpu_wide)
{
	uint64_t fields = options->sample_type | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			  PERF_SAMPLE_TIME;

	if (events->count > 1)
		fields |= PERF_SAMPLE_IDENTIFIER;
	if (options->cgroups)
		fields |= PERF_SAMPLE_CGROUP;
	if (cpu_wide || options->sample_type & PERF_SAMPLE_RAW)
		fields |= PERF_SAMPLE_CPU;
	vec_for_each(event, events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			fields |= PERF_SAMPLE_CPU;
	return fields;
}

// An event that is bound to one kind of core tells only of the switches there, and a trace is
// stopped whenever its area is full.
static bool can_carry_switches(const struct event *event)
{
	return !event->cpus && !event->aux;
}

struct error *sampling_configure(struct event_list *events, const struct sampling_options *options,
				 bool cpu_wide, struct notices *notices, struct event_plan *plans)
{
	int64_t max_frequency = INT32_MAX;

	file_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", &max_frequency);
	struct planner planner = { options, notices, shared_fields(events, options, cpu_wide),
				   max_frequency };
	for (size_t at = 0; at < events->count; at++)
		TRY(configure_event(&planner, events, at, &plans[at]));
	// Switches come as thick as samples, so they go with those and not with the mappings.
	vec_for_each(event, events) {
		if (can_carry_switches(event)) {
			event->attr.context_switch = options->switch_events;
			break;
		}
	}
	return NULL;
}

void sampling_add_tracking(const struct sampling_options *options, struct perf_event_attr *attr)
{
	attr->task = attr->comm = attr->comm_exec = attr->mmap = attr->mmap2 = 1;
	attr->mmap_data = !!(options->sample_type & PERF_SAMPLE_ADDR);

	attr->ksymbol = attr->bpf_event = !options->no_bpf_events;
	attr->namespaces = options->namespaces;
	attr->cgroup = options->cgroups;
}

struct perf_event_attr sampling_tracker(const struct sampling_options *options,
					const struct perf_event_attr *first)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = first->sample_type & TRAILER_FIELDS,
		.read_format = PERF_FORMAT_LOST,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = first->use_clockid,
		.clockid = first->clockid,
		.watermark = 1,
		.wakeup_watermark = 1,
	};

	sampling_add_tracking(options, &attr);
	return attr;
}

static bool can_sample_cycles(const struct event *cycles)
{
	int refusal = capture_try(&(struct perf_event_attr){ .type = PERF_TYPE_HARDWARE,
							     .config = cycles->attr.config,
							     .sample_period = 1000000,
							     .exclude_kernel = 1,
							     .exclude_hv = 1 },
				  -1);

	// Without permission, no event opens: leave it to that failure to explain.
	return !refusal || refusal == EACCES || refusal == EPERM;
}

static struct error *turn_into_clock(struct event_list *events, struct event *event)
{
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	event->attr.precise_ip = 0;
	event->most_precise = false;
	if (!event->named)
		event->name = arena_printf(&events->arena, "cpu-clock%s",
					   event->name + strcspn(event->name, ":/"));
	return event->name ? NULL : error_no_memory();
}

static struct error *add_switch_carrier(struct event_list *events)
{
	vec_for_each(event, events)
		if (can_carry_switches(event))
			return NULL;
	return event_list_parse(events, "dummy/call-graph=none,branch_type=no,name=dummy:u/u");
}

struct error *sampling_choose_events(struct event_list *events,
				     const struct sampling_options *options,
				     struct notices *notices)
{
	// A precise event's registers are older than the stack, which is copied at the interrupt.
	bool copies_stacks = options->stacks.mode == STACKS_AUTO ||
			     options->stacks.mode == STACKS_DWARF;
	if (!events->count) {
		TRY(event_list_parse(events, "cycles"));
		vec_for_each(event, events)
			event->most_precise = !copies_stacks;
	}
	vec_for_each(event, events) {
		if (!event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) ||
		    can_sample_cycles(event))
			continue;
		TRY(turn_into_clock(events, event));
		notice(notices, "no PMU here can sample cycles: using cpu-clock");
		notices = NULL;
	}
	return options->switch_events ? add_switch_carrier(events) : NULL;
}
