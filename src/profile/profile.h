// The model that every view reads: who spent how much, under which stack.
//
// Samples that agree in event, thread, stack and the fields asked for add up in one tally. Modules,
// frames, stacks and threads are interned and known by their positions in the arrays below, so
// whatever is costly is done once for each distinct one. Ids follow the order of arrival, which
// varies between runs: sort by names or weights before showing anything.
//
// A profile is filled (profile/fill/build.h), then named (profile/names.h), then read. Filling and
// naming may alternate, as in top. It owns all of its strings, and holds the binaries.
#pragma once

#include "base/containers/intern.h"
#include "process/place.h"
#include "source/events.h"

#define PROFILE_NONE INDEX_NONE
#define UNKNOWN_NAME "[unknown]"

struct binary;

struct weight {
	uint64_t period; // In the event's unit.
	uint64_t samples;
	double squares; // The sum of each period's square, or 0: see collect_options.tells_noise.
};

static inline void weight_add(struct weight *sum, struct weight more)
{
	sum->period += more.period;
	sum->samples += more.samples;
	sum->squares += more.squares;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

struct profile_event {
	const char *name;
	enum weight_unit unit;
	uint32_t leader;		   // The first event of its group; itself if it has none.
	const char *group_name;		   // NULL outside a group.
	const struct trace_format *format; // Of a tracepoint, or NULL. Borrowed.
	uint32_t labels;		   // The LABEL_BITs that its tallies may have.
	bool has_stacks;
	bool counts_blocks; // Its samples are blocks of the heap,
	bool is_estimate;   // which were sampled, and not all counted.
	bool is_wall_clock; // Its tallies are time on the CPU and time off it.
	struct weight total;
	struct weight excluded; // Of samples that a name filter kept out. Not part of the total.
};

struct profile_thread {
	int32_t pid, tid;
	const char *comm;   // At the time of the sample: a renamed thread has several entries.
	uint64_t last_time; // Of its latest sample.
};

struct profile_module {
	const char *name;      // "libc.so.6", "[kernel.kallsyms]"; "[unknown]" outside any mapping.
	const char *path;      // The same as the name if there is no file.
	struct binary *binary; // May be NULL.
	uint64_t mapped_size;  // Of the first mapping seen.
};

enum frame_kind {
	FRAME_SAMPLED,	 // The address of an instruction.
	FRAME_RETURN,	 // A return address: its line is that of the call before it.
	FRAME_DATA,	 // The address of data.
	FRAME_TRUNCATED, // The mark that ends a stack which was cut.
	FRAME_LABEL,	 // Only a name, as in a folded file.
};

struct profile_frame {
	uint64_t offset;  // In the module's binary; without one, the same as the address.
	uint64_t address; // In one of the processes that ran it.
	uint32_t module;
	uint8_t kind;	   // enum frame_kind
	uint8_t level;	   // enum code_level
	bool inlined;	   // Made by naming: a function inlined into the next frame of the stack.
	uint32_t function; // PROFILE_NONE until the profile is named.
	uint32_t line;	   // 0 if unknown or not asked for. In an outer frame, that of the call.
	const char *file;  // NULL likewise.
	uint32_t first_inlined, inlined_count; // The frames inlined here, innermost first.
};

/** One for each symbol of each module name, and one for each address that has no symbol. */
struct profile_function {
	const char *name; // Never NULL: "0x1b4b6" without a symbol. Equal names are equal pointers.
	uint32_t module;
	uint64_t start, size; // As a frame's offset. 0 for an inlined function.
	uint32_t start_line;  // Of an inlined function, if lines were asked for; else 0.
	bool resolved;	      // Whether the name is more than an address.
	bool nameless;	      // It has bounds but no symbol: "libz.so.1+0x1a40".
	bool folded;	      // Its code is that of several functions.
	bool inlined;
	bool truncated;
	uint8_t level; // enum code_level
};

/** Frame ids, leaf first. Never empty. */
struct profile_stack {
	const uint32_t *frames;
	uint32_t depth;
};

/** What a tally can keep of its samples, beyond event, thread and stack. */
enum profile_field {
	FIELD_TIME,  // Rounded down to the profile's time quantum.
	FIELD_START, // Of a wait that began in an earlier quantum, exactly; else 0.
	FIELD_CPU,   // Both are (uint64_t)-1 if unknown.
	FIELD_SOCKET,
	FIELD_ADDRESS,
	FIELD_WEIGHT,
	FIELD_INSTRUCTION_LATENCY,
	FIELD_PIPELINE_CYCLES,
	FIELD_TRANSACTION,
	FIELD_CODE_PAGE_SIZE,
	FIELD_DATA_PAGE_SIZE,
	FIELD_DATA_ADDRESS,
	FIELD_DATA_SOURCE,
	FIELD_PHYSICAL_ADDRESS,
	FIELD_BRANCH_FLAGS, // The third word of a perf_branch_entry.
	FIELD_FORMAT,	    // Of FIELD_RAW: a pointer. Merged recordings can differ in it.
	// Frame ids:
	FIELD_DATA_FRAME,
	FIELD_BRANCH_FROM,
	FIELD_BRANCH_TO,
	// Ids in the profile's strings:
	FIELD_CGROUP,
	FIELD_CGROUP_ID,
	FIELD_COMMAND_LINE,
	FIELD_RAW,
	FIELD_LABELS, // One for each label; the empty string where it is absent.
	FIELD_COUNT = FIELD_LABELS + LABEL_COUNT,
};
#define FIELD_BIT(field) (UINT32_C(1) << (field))
_Static_assert(FIELD_COUNT < 32, "each field needs a bit");

struct profile_tally {
	uint32_t event, thread;
	uint32_t stack; // PROFILE_NONE if it is only the leaf. See profile_stack_of().
	uint32_t leaf;	// The frame of the sampled instruction. Some CPUs start the stack after it.
	uint32_t fields; // See profile_field().
	bool off_cpu;
	struct weight weight;
};

/** Read the arrays freely; change them only through the functions. A zeroed profile is empty. */
struct profile {
	uint32_t field_mask;   // FIELD_BITs. Set it before adding anything.
	uint64_t time_quantum; // In nanoseconds; 1 keeps every sample apart.

	VEC(struct profile_event) events;
	VEC(struct profile_thread) threads;
	VEC(struct profile_module) modules;
	VEC(struct profile_frame) frames;
	VEC(struct profile_function) functions;
	VEC(struct profile_stack) stacks; // The named ones so far, with their inlined frames.
	VEC(struct profile_tally) tallies;

	uint64_t first_time, last_time; // Of the samples; both 0 if they have no time.
	uint64_t lost_samples;
	bool has_wakers;      // In any stack.
	bool shows_addresses; // As perf's call graphs do, for code without a name. Set by naming.

	// Private to src/profile.
	struct interner strings, recorded_stacks, field_values;
	struct index thread_index, module_index, frame_index, function_index, tally_index;
	struct arena arena;
	size_t named_frames;
	bool has_folded_functions;
	uint32_t epoch; // Changes when the ids do.
};

/** Leaves the profile zeroed. */
void profile_deinit(struct profile *profile);
DEFINE_SCOPED_VALUE(profile);

/** The profile's one copy of @string, or NULL when memory runs out. */
static inline const char *profile_string(struct profile *profile, const char *string)
{
	return intern_string(&profile->strings, string);
}

/** 0 for a field that the profile does not keep. */
static inline uint64_t profile_field(const struct profile *profile,
				     const struct profile_tally *tally, enum profile_field field)
{
	if (!(profile->field_mask & FIELD_BIT(field)))
		return 0;
	const uint64_t *values = interner_bytes(&profile->field_values, tally->fields);
	return values[__builtin_popcount(profile->field_mask & (FIELD_BIT(field) - 1))];
}

static inline struct place profile_place_of(const struct profile *profile,
					    const struct profile_frame *frame)
{
	return (struct place){ profile->modules.items[frame->module].binary, frame->offset,
			       frame->address, frame->level, frame->kind == FRAME_RETURN };
}

/** NULL where the tally has none, or the profile does not keep it. */
static inline const char *profile_label(const struct profile *profile,
					const struct profile_tally *tally, enum label label)
{
	if (!(profile->field_mask & FIELD_BIT(FIELD_LABELS + label)))
		return NULL;
	const char *text = interner_bytes(&profile->strings,
					  profile_field(profile, tally, FIELD_LABELS + label));
	return *text ? text : NULL;
}

// The rest needs a named profile.

static inline struct profile_stack profile_stack_of(const struct profile *profile,
						    const struct profile_tally *tally)
{
	if (tally->stack == PROFILE_NONE)
		return (struct profile_stack){ &tally->leaf, 1 };
	return profile->stacks.items[tally->stack];
}

static inline const struct profile_function *profile_function_of(const struct profile *profile,
								 uint32_t frame)
{
	return &profile->functions.items[profile->frames.items[frame].function];
}

static inline const struct profile_module *profile_module_of(const struct profile *profile,
							     uint32_t frame)
{
	return &profile->modules.items[profile->frames.items[frame].module];
}

/** The frame that a tally's self weight goes to: never an inlined one. */
static inline uint32_t profile_leaf(const struct profile *profile,
				    const struct profile_tally *tally)
{
	return tally->leaf;
}

/** Narrows a view to part of a profile, as a zoom does. A zeroed one keeps everything. */
struct profile_filter {
	bool (*keep)(void *context, const struct profile *profile,
		     const struct profile_tally *tally);
	void *context;
};

static inline bool profile_filter_keeps(const struct profile_filter *filter,
					const struct profile *profile,
					const struct profile_tally *tally)
{
	return !filter || !filter->keep || filter->keep(filter->context, profile, tally);
}
