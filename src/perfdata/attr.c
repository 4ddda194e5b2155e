#include "perfdata/attr.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

uint32_t attr_shortest_size(const struct perf_event_attr *attr)
{
	static const uint32_t sizes[] = {
		PERF_ATTR_SIZE_VER0, PERF_ATTR_SIZE_VER1, PERF_ATTR_SIZE_VER2, PERF_ATTR_SIZE_VER3,
		PERF_ATTR_SIZE_VER4, PERF_ATTR_SIZE_VER5, PERF_ATTR_SIZE_VER6, PERF_ATTR_SIZE_VER7,
	};
	size_t used = sizeof(*attr);
	while (used && !((const uint8_t *)attr)[used - 1])
		used--;
	if (attr->use_clockid) // CLOCK_REALTIME is 0.
		used = max(used, (size_t)PERF_ATTR_SIZE_VER3);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if (used <= sizes[i])
			return sizes[i];
	return sizeof(*attr);
}

static const char *const hardware_names[] = {
	[PERF_COUNT_HW_CPU_CYCLES] = "cycles",
	[PERF_COUNT_HW_INSTRUCTIONS] = "instructions",
	[PERF_COUNT_HW_CACHE_REFERENCES] = "cache-references",
	[PERF_COUNT_HW_CACHE_MISSES] = "cache-misses",
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "branches",
	[PERF_COUNT_HW_BRANCH_MISSES] = "branch-misses",
	[PERF_COUNT_HW_BUS_CYCLES] = "bus-cycles",
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "stalled-cycles-frontend",
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "stalled-cycles-backend",
	[PERF_COUNT_HW_REF_CPU_CYCLES] = "ref-cycles",
};

static const char *const software_names[] = {
	[PERF_COUNT_SW_CPU_CLOCK] = "cpu-clock",
	[PERF_COUNT_SW_TASK_CLOCK] = "task-clock",
	[PERF_COUNT_SW_PAGE_FAULTS] = "page-faults",
	[PERF_COUNT_SW_CONTEXT_SWITCHES] = "context-switches",
	[PERF_COUNT_SW_CPU_MIGRATIONS] = "cpu-migrations",
	[PERF_COUNT_SW_PAGE_FAULTS_MIN] = "minor-faults",
	[PERF_COUNT_SW_PAGE_FAULTS_MAJ] = "major-faults",
	[PERF_COUNT_SW_ALIGNMENT_FAULTS] = "alignment-faults",
	[PERF_COUNT_SW_EMULATION_FAULTS] = "emulation-faults",
	[PERF_COUNT_SW_DUMMY] = "dummy",
	[PERF_COUNT_SW_BPF_OUTPUT] = "bpf-output",
	[PERF_COUNT_SW_CGROUP_SWITCHES] = "cgroup-switches",
};

static void name_cache_event(struct text *out, uint64_t config)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const accesses[][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
		{ "loads", "load-misses" },
		{ "stores", "store-misses" },
		{ "prefetches", "prefetch-misses" },
	};
	uint8_t cache = config, operation = config >> 8, result = config >> 16;
	if (cache < ARRAY_SIZE(caches) && operation < ARRAY_SIZE(accesses) &&
	    result < ARRAY_SIZE(accesses[0]))
		text_printf(out, "%s-%s", caches[cache], accesses[operation][result]);
	else
		text_add(out, "unknown-cache");
}

static void add_modifiers(struct text *out, const struct perf_event_attr *attr)
{
	bool has_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	// Where the guests are as the other modifiers imply, perf leaves them unsaid.
	bool has_guests = attr->exclude_host ||
			  attr->exclude_guest == (has_levels || attr->precise_ip);
	size_t bare_length = out->length;
	text_char(out, ':');
	text_repeat(out, 'k', has_levels && !attr->exclude_kernel);
	text_repeat(out, 'u', has_levels && !attr->exclude_user);
	text_repeat(out, 'h', has_levels && !attr->exclude_hv);
	text_repeat(out, 'p', attr->precise_ip);
	text_repeat(out, 'H', has_guests && !attr->exclude_host);
	text_repeat(out, 'G', has_guests && !attr->exclude_guest);
	if (out->length == bare_length + 1)
		out->length = bare_length;
}

void attr_name(struct text *out, const struct perf_event_attr *attr)
{
	uint64_t config = attr->config;
	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		config &= PERF_HW_EVENT_MASK; // Above it is the PMU of a hybrid CPU.
		text_add(out, config < ARRAY_SIZE(hardware_names) ? hardware_names[config] :
								    "unknown-hardware");
		break;
	case PERF_TYPE_SOFTWARE:
		text_add(out, config < ARRAY_SIZE(software_names) ? software_names[config] :
								    "unknown-software");
		break;
	case PERF_TYPE_HW_CACHE:
		name_cache_event(out, config);
		break;
	case PERF_TYPE_RAW:
		text_printf(out, "raw 0x%" PRIx64, config);
		break;
	case PERF_TYPE_BREAKPOINT:
		text_printf(out, "mem:0x%llx:", attr->bp_addr);
		text_repeat(out, 'r', !!(attr->bp_type & HW_BREAKPOINT_R));
		text_repeat(out, 'w', !!(attr->bp_type & HW_BREAKPOINT_W));
		text_repeat(out, 'x', !!(attr->bp_type & HW_BREAKPOINT_X));
		break;
	case PERF_TYPE_TRACEPOINT:
		text_add(out, "unknown tracepoint");
		return;
	default:
		text_printf(out, "unknown attr type: %u", attr->type);
		return;
	}
	add_modifiers(out, attr);
}

struct bit_name {
	uint64_t bit;
	const char *name;
};

// In the order in which perf prints them.
#define BIT(name)                         \
	{                                 \
		PERF_SAMPLE_##name, #name \
	}
static const struct bit_name sample_bits[] = {
	BIT(IP),
	BIT(TID),
	BIT(TIME),
	BIT(ADDR),
	BIT(READ),
	BIT(CALLCHAIN),
	BIT(ID),
	BIT(CPU),
	BIT(PERIOD),
	BIT(STREAM_ID),
	BIT(RAW),
	BIT(BRANCH_STACK),
	BIT(REGS_USER),
	BIT(STACK_USER),
	BIT(IDENTIFIER),
	BIT(REGS_INTR),
	BIT(DATA_SRC),
	BIT(WEIGHT),
	BIT(PHYS_ADDR),
	BIT(AUX),
	BIT(CGROUP),
	BIT(DATA_PAGE_SIZE),
	BIT(CODE_PAGE_SIZE),
	BIT(WEIGHT_STRUCT),
	BIT(TRANSACTION),
	{},
};
#undef BIT
#define BIT(name)                         \
	{                                 \
		PERF_FORMAT_##name, #name \
	}
static const struct bit_name read_bits[] = {
	BIT(TOTAL_TIME_ENABLED), BIT(TOTAL_TIME_RUNNING), BIT(ID), BIT(GROUP), BIT(LOST), {},
};
#undef BIT
#define BIT(name)                                \
	{                                        \
		PERF_SAMPLE_BRANCH_##name, #name \
	}
static const struct bit_name branch_bits[] = {
	BIT(USER),	 BIT(KERNEL),	  BIT(HV),	 BIT(ANY),	 BIT(ANY_CALL),
	BIT(ANY_RETURN), BIT(IND_CALL),	  BIT(ABORT_TX), BIT(IN_TX),	 BIT(NO_TX),
	BIT(COND),	 BIT(CALL_STACK), BIT(IND_JUMP), BIT(CALL),	 BIT(NO_FLAGS),
	BIT(NO_CYCLES),	 BIT(TYPE_SAVE),  BIT(HW_INDEX), BIT(PRIV_SAVE), {},
};

struct attr_style {
	const char *before, *between, *after;
	bool skips_first_before;
	int name_width;
};

struct attr_field {
	const char *name;
	uint64_t value;
	enum { DECIMAL, SIGNED, HEX } base;
	const struct bit_name *bits;
};

static void print_value(struct text *out, const struct attr_field *field)
{
	if (field->bits) {
		const char *separator = "";
		for (const struct bit_name *bit = field->bits; bit->name; bit++) {
			if (field->value & bit->bit) {
				text_printf(out, "%s%s", separator, bit->name);
				separator = "|";
			}
		}
	} else if (field->base == HEX) {
		text_printf(out, "%#" PRIx64, field->value);
	} else if (field->base == SIGNED) {
		text_signed(out, (int64_t)field->value, 0);
	} else {
		text_unsigned(out, field->value, 0);
	}
}

#define FIELD(member, ...)                         \
	{                                          \
#member, attr->member, __VA_ARGS__ \
	}
static void print_fields(struct text *out, const struct perf_event_attr *attr,
			 struct attr_style style)
{
	const struct attr_field fields[] = {
		FIELD(type),
		FIELD(size),
		FIELD(config, HEX),
		{ "{ sample_period, sample_freq }", attr->sample_period },
		FIELD(sample_type, .bits = sample_bits),
		FIELD(read_format, .bits = read_bits),
		FIELD(disabled),
		FIELD(inherit),
		FIELD(pinned),
		FIELD(exclusive),
		FIELD(exclude_user),
		FIELD(exclude_kernel),
		FIELD(exclude_hv),
		FIELD(exclude_idle),
		FIELD(mmap),
		FIELD(comm),
		FIELD(freq),
		FIELD(inherit_stat),
		FIELD(enable_on_exec),
		FIELD(task),
		FIELD(watermark),
		FIELD(precise_ip),
		FIELD(mmap_data),
		FIELD(sample_id_all),
		FIELD(exclude_host),
		FIELD(exclude_guest),
		FIELD(exclude_callchain_kernel),
		FIELD(exclude_callchain_user),
		FIELD(mmap2),
		FIELD(comm_exec),
		FIELD(use_clockid),
		FIELD(context_switch),
		FIELD(write_backward),
		FIELD(namespaces),
		FIELD(ksymbol),
		FIELD(bpf_event),
		FIELD(aux_output),
		FIELD(cgroup),
		FIELD(text_poke),
		FIELD(build_id),
		FIELD(inherit_thread),
		FIELD(remove_on_exec),
		FIELD(sigtrap),
		{ "{ wakeup_events, wakeup_watermark }", attr->wakeup_events },
		FIELD(bp_type),
		{ "{ bp_addr, config1 }", attr->config1, HEX },
		{ "{ bp_len, config2 }", attr->config2, HEX },
		FIELD(branch_sample_type, .bits = branch_bits),
		FIELD(sample_regs_user, HEX),
		FIELD(sample_stack_user),
		FIELD(clockid, SIGNED),
		FIELD(sample_regs_intr, HEX),
		FIELD(aux_watermark),
		FIELD(sample_max_stack),
		FIELD(aux_sample_size),
		FIELD(sig_data),
	};
	for (const struct attr_field *field = fields; field < fields + ARRAY_SIZE(fields);
	     field++) {
		if (!field->value)
			continue;
		text_add(out, style.skips_first_before ? "" : style.before);
		style.skips_first_before = false;
		text_padded(out, field->name, -style.name_width);
		text_add(out, style.between);
		print_value(out, field);
		text_add(out, style.after);
	}
}

void attr_print_inline(struct text *out, const struct perf_event_attr *attr)
{
	print_fields(out, attr, (struct attr_style){ ", ", ": ", "", .skips_first_before = true });
}

void attr_print_assignments(struct text *out, const struct perf_event_attr *attr)
{
	print_fields(out, attr, (struct attr_style){ ", ", " = ", "" });
}

void attr_print_block(struct text *out, const struct perf_event_attr *attr)
{
	text_repeat(out, '-', 60);
	text_add(out, "\nperf_event_attr:\n");
	print_fields(out, attr, (struct attr_style){ "  ", " ", "\n", .name_width = 32 });
	text_repeat(out, '-', 60);
	text_char(out, '\n');
}
