// Each sort key: where its value comes from, and how that is shown.
#include <inttypes.h>

#include "base/clock.h"
#include "base/containers/map.h"
#include "perfdata/data_source.h"
#include "profile/group/keys.h"
#include "profile/group/trace_keys.h"

#define CACHE_LINE_SIZE 64

// The third word of a perf_branch_entry.
#define BRANCH_MISPREDICTED 1
#define BRANCH_PREDICTED 2
#define BRANCH_IN_TRANSACTION 4
#define BRANCH_ABORTED 8
#define BRANCH_CYCLES_SHIFT 4
#define BRANCH_CYCLES (0xffff << BRANCH_CYCLES_SHIFT)

static struct error *text_value(const struct key_source *from, const char *text, uint64_t *value)
{
	*value = (uintptr_t)profile_string(from->profile, text);
	return *value ? NULL : error_no_memory();
}

static struct error *scratch_value(const struct key_source *from, uint64_t *value)
{
	TRY(text_flush(from->scratch));
	return text_value(from, text_string(from->scratch), value);
}

static const struct profile_thread *thread_of(const struct key_source *from)
{
	return &from->profile->threads.items[from->tally->thread];
}

static struct error *get_comm(const struct sort_key *key, const struct key_source *from,
			      uint64_t *value)
{
	*value = (uintptr_t)thread_of(from)->comm;
	return NULL;
}

static struct error *get_thread(const struct sort_key *key, const struct key_source *from,
				uint64_t *value)
{
	*value = from->last_thread[from->tally->thread];
	return NULL;
}

static struct error *get_process(const struct sort_key *key, const struct key_source *from,
				 uint64_t *value)
{
	*value = (uint64_t)(int64_t)thread_of(from)->pid;
	return NULL;
}

static struct error *get_state(const struct sort_key *key, const struct key_source *from,
			       uint64_t *value)
{
	return text_value(from, from->tally->off_cpu ? "off-cpu" : "on-cpu", value);
}

static struct error *get_parent(const struct sort_key *key, const struct key_source *from,
				uint64_t *value)
{
	struct profile_stack stack = profile_stack_of(from->profile, from->tally);
	enum { UNTRIED, MATCHES, DIFFERS };

	for (uint32_t i = 0; i < stack.depth; i++) {
		const char *name = profile_function_of(from->profile, stack.frames[i])->name;
		struct map_entry *verdict = map_ensure(from->memo, (uintptr_t)name);

		TRY(check_memory(verdict));
		if (verdict->value == UNTRIED)
			verdict->value = regexec(key->settings.parent_pattern, name, 0, NULL, 0) ?
						 DIFFERS :
						 MATCHES;
		if (verdict->value == MATCHES) {
			*value = (uintptr_t)name;
			return NULL;
		}
	}
	return text_value(from, NO_PARENT, value);
}

static struct error *get_field(const struct sort_key *key, const struct key_source *from,
			       uint64_t *value)
{
	*value = profile_field(from->profile, from->tally, key->kind->field) &
		 (key->kind->mask ?: UINT64_MAX);
	return NULL;
}

/** For a field of which many values read the same, and should share a row. */
static struct error *get_words(const struct sort_key *key, const struct key_source *from,
			       uint64_t *value)
{
	key->kind->words(from->scratch,
			 profile_field(from->profile, from->tally, key->kind->field));
	return scratch_value(from, value);
}

static struct error *get_string(const struct sort_key *key, const struct key_source *from,
				uint64_t *value)
{
	uint64_t id = profile_field(from->profile, from->tally, key->kind->field);
	*value = (uintptr_t)interner_bytes(&from->profile->strings, id);
	return NULL;
}

static struct error *get_trace(const struct sort_key *key, const struct key_source *from,
			       uint64_t *value)
{
	const struct trace_format *format =
		(const void *)(uintptr_t)profile_field(from->profile, from->tally, FIELD_FORMAT);
	const struct trace_field *field = key->trace_field;
	uint64_t id = profile_field(from->profile, from->tally, FIELD_RAW);
	struct interned raw = from->profile->strings.entries.items[id];
	struct trace_data data = { raw.bytes, raw.size };

	// Another recording's kernel may have the field elsewhere.
	if (field && format && format != from->profile->events.items[key->event].format)
		field = trace_format_field(format, field->name);
	if (!format || (key->trace_field && (!field || key->event != from->tally->event)))
		return text_value(from, "N/A", value);
	if (field)
		trace_field_show(from->scratch, format, field, data, key->settings.raw_trace);
	else
		trace_show(from->scratch, format, data, key->settings.raw_trace);
	return scratch_value(from, value);
}

static struct error *get_module(const struct sort_key *key, const struct key_source *from,
				uint64_t *value)
{
	const struct profile_module *module = profile_module_of(from->profile, from->frame);
	*value = (uintptr_t)(key->settings.verbose ? module->path : module->name);
	return NULL;
}

static struct error *get_module_size(const struct sort_key *key, const struct key_source *from,
				     uint64_t *value)
{
	*value = profile_module_of(from->profile, from->frame)->mapped_size;
	return NULL;
}

static struct error *get_function(const struct sort_key *key, const struct key_source *from,
				  uint64_t *value)
{
	*value = from->profile->frames.items[from->frame].function;
	return NULL;
}

static struct error *get_function_size(const struct sort_key *key, const struct key_source *from,
				       uint64_t *value)
{
	*value = profile_function_of(from->profile, from->frame)->size;
	return NULL;
}

/** As printf's "%#.16lx", which has no 0x for 0.  */
static void show_address(struct text *out, uint64_t address)
{
	text_add(out, address ? "0x" : "");
	text_repeat(out, '0', __builtin_clzll(address | 1) / 4);
	text_hex(out, address, 0);
}

static void show_function(const struct sort_key *key, const struct profile *profile, uint64_t value,
			  struct text *out)
{
	const struct profile_function *function = &profile->functions.items[value];

	if (key->settings.verbose)
		text_printf(out, "%-#18" PRIx64 " ", function->start);
	text_bytes(out, (char[]){ '[', code_level_letter(function->level), ']', ' ' }, 4);
	if (function->resolved)
		text_add(out, function->name);
	else
		show_address(out, function->start);
	if (function->inlined)
		text_add(out, " (inlined)");
}

/** "[k] schedule+0x40", with the address cut down to the key's mask. */
static struct error *get_instruction(const struct sort_key *key, const struct key_source *from,
				     uint64_t *value)
{
	const struct profile_frame *frame = &from->profile->frames.items[from->frame];
	const struct profile_function *function = profile_function_of(from->profile, from->frame);
	uint64_t mask = key->kind->mask ?: UINT64_MAX, offset = frame->offset & mask;

	text_printf(from->scratch, "[%c] ", code_level_letter(frame->level));
	if (!function->resolved)
		show_address(from->scratch,
			     frame->kind == FRAME_DATA ? frame->address & mask : function->start);
	else if (!function->size)
		text_add(from->scratch, function->name);
	else
		text_printf(from->scratch, "%s+0x%" PRIx64, function->name,
			    offset - min(offset, function->start));
	return scratch_value(from, value);
}

/** The line of the instruction itself: an outer frame has that of its call to what was inlined. */
static const struct profile_frame *innermost(const struct key_source *from)
{
	const struct profile_frame *frames = from->profile->frames.items;
	const struct profile_frame *frame = &frames[from->frame];

	return frame->inlined_count && frame->kind == FRAME_SAMPLED ?
		       &frames[frame->first_inlined] :
		       frame;
}

static const char *source_path(const struct sort_key *key, const char *file)
{
	return key->settings.full_source_paths ? file : basename(file);
}

static struct error *get_line(const struct sort_key *key, const struct key_source *from,
			      uint64_t *value)
{
	const struct profile_frame *frame = innermost(from);
	const struct profile_function *function = profile_function_of(from->profile, from->frame);
	const struct profile_module *module = profile_module_of(from->profile, from->frame);

	if (frame->file)
		text_printf(from->scratch, "%s:%u", source_path(key, frame->file), frame->line);
	else if (function->size && !function->nameless)
		text_printf(from->scratch, "%s+%" PRIu64, function->name,
			    frame->offset - function->start);
	else if (function->resolved && !function->nameless)
		text_add(from->scratch, function->name);
	else if (module->binary)
		text_printf(from->scratch, "%s[%" PRIx64 "]", module->name, frame->offset);
	else
		text_add(from->scratch, "??:0");
	return scratch_value(from, value);
}

static struct error *get_file(const struct sort_key *key, const struct key_source *from,
			      uint64_t *value)
{
	const char *file = innermost(from)->file;
	return text_value(from, file ? source_path(key, file) : "", value);
}

static void show_thread(const struct sort_key *key, const struct profile *profile, uint64_t value,
			struct text *out)
{
	text_signed(out, profile->threads.items[value].tid, 7);
	text_char(out, ':');
	text_add(out, profile->threads.items[value].comm);
}

static void show_time(const struct sort_key *key, const struct profile *profile, uint64_t value,
		      struct text *out)
{
	uint64_t fraction = value % NS_PER_SECOND;

	text_unsigned(out, value / NS_PER_SECOND, 0);
	text_char(out, '.');
	if (key->settings.nanoseconds)
		text_zero_filled(out, fraction, 9);
	else
		text_zero_filled(out, fraction / NS_PER_US, 6);
}

static void as_signed(struct text *out, uint64_t value)
{
	text_signed(out, (int64_t)value, 0);
}

static void as_cpu(struct text *out, uint64_t value)
{
	text_printf(out, "%.3d", (int)value);
}

static void as_address(struct text *out, uint64_t value)
{
	text_printf(out, "%#" PRIx64, value);
}

static void as_physical_address(struct text *out, uint64_t value)
{
	text_printf(out, "[.] %#.16" PRIx64, value);
}

static void as_size(struct text *out, uint64_t value)
{
	if (value)
		text_unsigned(out, value, 0);
	else
		text_add(out, "unknown");
}

static void as_prediction(struct text *out, uint64_t flags)
{
	text_add(out, flags & BRANCH_PREDICTED ? "N" : flags & BRANCH_MISPREDICTED ? "Y" : "N/A");
}

static void as_abort(struct text *out, uint64_t flags)
{
	text_add(out, flags & BRANCH_ABORTED ? "A" : ".");
}

static void as_in_transaction(struct text *out, uint64_t flags)
{
	text_add(out, flags & BRANCH_IN_TRANSACTION ? "T" : ".");
}

static void as_cycles(struct text *out, uint64_t flags)
{
	if (flags)
		text_unsigned(out, flags >> BRANCH_CYCLES_SHIFT, 0);
	else
		text_char(out, '-');
}

#define OF_TALLY(kind, getter) SCOPE_TALLY, kind, FIELD_COUNT, .value = getter
#define NUMBER(field) SCOPE_TALLY, KEY_NUMBER, field, .value = get_field
#define WORDS(field, as) \
	SCOPE_TALLY, KEY_TEXT, field, .value = get_words, .words = as, .padded = true
#define STRING(field) SCOPE_TALLY, KEY_TEXT, field, .value = get_string
#define TOTAL(field) NUMBER(field), .times_samples = true

#define IN_STACK(kind) SCOPE_STACK, kind, FIELD_COUNT
#define IN_FROM(kind) SCOPE_FIELD, kind, FIELD_BRANCH_FROM
#define IN_TO(kind) SCOPE_FIELD, kind, FIELD_BRANCH_TO
#define IN_DATA(kind) SCOPE_FIELD, kind, FIELD_DATA_FRAME
#define LABEL_KEY(id, name, header) \
	{ name, header, STRING(FIELD_LABELS + LABEL_##id), .padded = true },
#define MODULE(in) in(KEY_TEXT), .value = get_module, .padded = true
#define FUNCTION(in) \
	in(KEY_FUNCTION), .value = get_function, .show = show_function, .needs_symbols = true
#define INSTRUCTION(in) in(KEY_TEXT), .value = get_instruction, .needs_symbols = true
#define SOURCE(in, getter) in(KEY_TEXT), .value = getter, .needs_symbols = true, .needs_lines = true

// A prefix stands for the first name that has it, so the order matters.
const struct key_kind key_kinds[] = {
	{ "pid", "    Pid:Command", OF_TALLY(KEY_THREAD, get_thread), .show = show_thread,
	  .padded = true },
	{ "comm", "Command", OF_TALLY(KEY_TEXT, get_comm), .padded = true },
	{ "dso", "Shared Object", MODULE(IN_STACK) },
	{ "symbol", "Symbol", FUNCTION(IN_STACK) },
	{ "parent", "Parent symbol", OF_TALLY(KEY_TEXT, get_parent), .needs_symbols = true,
	  .padded = true },
	{ "cpu", "CPU", NUMBER(FIELD_CPU), .words = as_cpu, .right_aligned = true },
	{ "socket", "Socket", NUMBER(FIELD_SOCKET), .words = as_cpu, .right_aligned = true },
	{ "srcline", "Source:Line", SOURCE(IN_STACK, get_line) },
	{ "srcfile", "Source File", SOURCE(IN_STACK, get_file) },
	{ "local_weight", "Local Weight", NUMBER(FIELD_WEIGHT), .padded = true },
	{ "weight", "Weight", TOTAL(FIELD_WEIGHT), .width = 12, .padded = true },
	{ "transaction", "Transaction", WORDS(FIELD_TRANSACTION, transaction_flags), .width = 27 },
	{ "trace", "Trace output", SCOPE_TALLY, KEY_TEXT, FIELD_RAW, .value = get_trace },
	{ "symbol_size", "Symbol size", IN_STACK(KEY_NUMBER), .value = get_function_size,
	  .words = as_size, .needs_symbols = true, .right_aligned = true, .descending = true },
	{ "dso_size", "DSO size", IN_STACK(KEY_NUMBER), .value = get_module_size, .words = as_size,
	  .right_aligned = true, .descending = true },
	{ "cgroup", "Cgroup", STRING(FIELD_CGROUP), .padded = true },
	{ "cgroup_id", "cgroup id (dev/inode)", STRING(FIELD_CGROUP_ID) },
	{ "time", "Time", NUMBER(FIELD_TIME), .show = show_time, .width = 12 },
	{ "code_page_size", "Code Page Size", WORDS(FIELD_CODE_PAGE_SIZE, print_page_size) },
	{ "local_ins_lat", "Local INSTR Latency", NUMBER(FIELD_INSTRUCTION_LATENCY),
	  .padded = true },
	{ "ins_lat", "INSTR Latency", TOTAL(FIELD_INSTRUCTION_LATENCY), .padded = true },
	{ "local_p_stage_cyc", "Local Pipeline Stage Cycle", NUMBER(FIELD_PIPELINE_CYCLES),
	  .padded = true },
	{ "p_stage_cyc", "Pipeline Stage Cycle", TOTAL(FIELD_PIPELINE_CYCLES), .padded = true },
	{ "addr", "Address", NUMBER(FIELD_ADDRESS), .words = as_address, .is_address = true,
	  .width = 18, .padded = true },

	{ "tid", "    Tid:Command", OF_TALLY(KEY_THREAD, get_thread), .show = show_thread,
	  .padded = true },
	{ "tgid", "Process", OF_TALLY(KEY_NUMBER, get_process), .words = as_signed,
	  .right_aligned = true },
	{ "symoff", "Symbol Offset", INSTRUCTION(IN_STACK) },
	{ "state", "State", OF_TALLY(KEY_TEXT, get_state), .padded = true },

	{ "cmdline", "Command Line", STRING(FIELD_COMMAND_LINE) },
	{ "dso_from", "Source Shared Object", MODULE(IN_FROM) },
	{ "dso_to", "Target Shared Object", MODULE(IN_TO) },
	{ "symbol_from", "Source Symbol", FUNCTION(IN_FROM) },
	{ "symbol_to", "Target Symbol", FUNCTION(IN_TO) },
	{ "mispredict", "Branch Mispredicted", WORDS(FIELD_BRANCH_FLAGS, as_prediction) },
	{ "abort", "Transaction abort", WORDS(FIELD_BRANCH_FLAGS, as_abort) },
	{ "in_tx", "Branch in transaction", WORDS(FIELD_BRANCH_FLAGS, as_in_transaction) },
	{ "cycles", "Basic Block Cycles", NUMBER(FIELD_BRANCH_FLAGS), .mask = BRANCH_CYCLES,
	  .words = as_cycles, .padded = true },
	{ "srcline_from", "From Source:Line", SOURCE(IN_FROM, get_line) },
	{ "srcline_to", "To Source:Line", SOURCE(IN_TO, get_line) },
	{ "addr_from", "Source Address", INSTRUCTION(IN_FROM) },
	{ "addr_to", "Target Address", INSTRUCTION(IN_TO) },

	{ "symbol_daddr", "Data Symbol", INSTRUCTION(IN_DATA) },
	{ "dso_daddr", "Data Object", MODULE(IN_DATA) },
	{ "locked", "Locked", SCOPE_TALLY, KEY_TEXT, FIELD_DATA_SOURCE, .value = get_words,
	  .words = data_source_locked },
	{ "tlb", "TLB access", WORDS(FIELD_DATA_SOURCE, data_source_tlb), .width = 22 },
	{ "mem", "Memory access", WORDS(FIELD_DATA_SOURCE, data_source_level), .width = 24 },
	{ "snoop", "Snoop", WORDS(FIELD_DATA_SOURCE, data_source_snoop), .width = 12 },
	{ "dcacheline", "Data Cacheline", INSTRUCTION(IN_DATA),
	  .mask = ~(uint64_t)(CACHE_LINE_SIZE - 1) },
	{ "symbol_iaddr", "Code Symbol", INSTRUCTION(IN_STACK) },
	{ "phys_daddr", "Data Physical Address", NUMBER(FIELD_PHYSICAL_ADDRESS),
	  .words = as_physical_address, .is_address = true, .width = 22, .padded = true },
	{ "data_page_size", "Data Page Size", WORDS(FIELD_DATA_PAGE_SIZE, print_page_size),
	  .width = 22 },
	{ "blocked", "Blocked", WORDS(FIELD_DATA_SOURCE, data_source_blocked), .width = 10 },

	FOR_EACH_LABEL(LABEL_KEY){},
};

const struct key_kind key_kind_trace_field = {
	"field", "", SCOPE_TALLY, KEY_TEXT, FIELD_RAW, .value = get_trace, .right_aligned = true,
};
