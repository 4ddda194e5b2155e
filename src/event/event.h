// Event text, as -e takes it, becomes a list of events. Nothing is opened here.
//
// The parser fills in what the text decides: type, config, the breakpoint, the exclude bits,
// precise_ip, pinned and exclusive. Whoever opens an event adds how it counts or samples.
#pragma once

#include <linux/perf_event.h>

#include "base/containers/arena.h"
#include "base/containers/vec.h"
#include "event/pmu.h"

/** The most that one list holds: several times the tracepoints of a kernel. */
#define EVENT_LIMIT 65536

/** The one length that the kernel accepts for an execution breakpoint. */
#if defined(__x86_64__) || defined(__i386__)
#define INSTRUCTION_BREAKPOINT_LENGTH sizeof(long)
#else
#define INSTRUCTION_BREAKPOINT_LENGTH 4u
#endif

/** A time that the tool measures itself. The attr of such an event is a dummy: do not open it. */
enum event_tool {
	TOOL_NONE,
	TOOL_DURATION_TIME,
	TOOL_USER_TIME,
	TOOL_SYSTEM_TIME,
};

/** A term such as inherit or no-inherit, which overrides the command's option if it was given. */
enum term_switch {
	TERM_UNSET,
	TERM_OFF,
	TERM_ON,
};

/** What EVENT/term=value/ says about sampling. Zero or NULL where it says nothing. */
struct event_terms {
	uint64_t period, frequency;
	const char *call_graph; // "fp", "dwarf", "lbr", "auto" or "none".
	uint32_t stack_size;
	uint16_t max_stack;
	uint64_t branch_type; // PERF_SAMPLE_BRANCH_*
	bool no_branches;     // branch_type=no
	enum term_switch time, inherit, overwrite;
	bool per_core; // Counts are summed over the threads of a core.
};

struct event {
	struct perf_event_attr attr;
	const char *name; // As typed, or from name=; a glob gives each match its own.
	struct event_terms terms;
	unsigned ordinal; // Which event of its text it came from, counting from 0.

	/** The members of a group are adjacent and share this number. 0 outside any group. */
	unsigned group;
	const char *group_name; // From NAME{...}, or NULL.
	bool weak_group;	// :W  If the group does not fit, its members are opened singly.
	bool most_precise;	// :P  Open with the highest precise_ip that the kernel takes.
	bool sample_read;	// :S  The leader samples, and reads the others.
	bool levels_chosen;	// :u, :k or :h was given, so the exclude bits must stay.

	const char *filter; // For PERF_EVENT_IOC_SET_FILTER, or NULL.
	const char *cgroup; // From -G, or NULL.

	const char *pmu;  // Its name in sysfs, if the event was found through one; else NULL.
	const char *cpus; // A list such as "0-15" if the PMU counts on those CPUs only; else NULL.
	bool uncore;	  // The PMU counts for a whole package, and never for one task.
	enum aux_kind aux;
	/** Events that one name made on several PMUs share this number; otherwise 0. */
	unsigned family;
	const char *family_name; // That name, as typed.
	const char *unit;	 // "" if none.
	double scale;		 // A count times this is in @unit.
	bool snapshot;		 // The count is a level, and does not accumulate.
	bool per_package;	 // Any one CPU of a package gives the count of all.

	enum event_tool tool;
	const char *tracepoint_group, *tracepoint_name; // For PERF_TYPE_TRACEPOINT, if known.

	// What capture/target/resolve.h must settle before the event can be opened.
	const char *symbol;	// mem:SYMBOL. Stays set, as each process has its own address.
	uint64_t symbol_offset; // mem:SYMBOL+OFFSET
	const char *probe;	// uprobe:BIN:FUNC and the like, as typed. NULL once defined.
	bool is_private;	// Only an instrument's stage reads it, so no recording has it.
	bool named;		// The name came from name=.
};

/** A zeroed list is empty. It owns all the strings of its events. */
struct event_list {
	VEC_MEMBERS(struct event);
	/** Optional and borrowed: stands in for /sys/bus/event_source/devices. */
	const char *pmu_directory;
	/** Optional and borrowed: on a hybrid CPU, plain names mean this core PMU only. */
	const char *only_core_pmu;

	size_t last_parsed; // Where the events of the latest text start.
	size_t with_cgroup; // How many events -G has dealt with.
	unsigned groups, families;
	struct pmu_set *pmus;
	struct tracefs *tracefs;
	struct arena arena;
};

void event_list_deinit(struct event_list *list);
DEFINE_SCOPED_VALUE(event_list);

/**
 * Append the events of @text. On failure the list is as it was, and the message has a caret
 * under the fault. ERROR_NOT_FOUND means that the text is well formed but names what is not here.
 */
MUST_CHECK struct error *event_list_parse(struct event_list *list, const char *text);
/** AND @filter onto the events of the latest text, which must be tracepoints or probes. */
MUST_CHECK struct error *event_list_filter_last(struct event_list *list, const char *filter);
/** AND @filter onto one event's. Both are parenthesised, so neither can change the other. */
MUST_CHECK struct error *event_add_filter(struct event_list *list, struct event *event,
					  const char *filter);
/** As -G: give the events so far one name each of the list @names, or all its only name. */
MUST_CHECK struct error *event_list_set_cgroups(struct event_list *list, const char *names);
/** Count user space only, and say so in the name: cycles becomes cycles:u. */
MUST_CHECK struct error *event_restrict_to_user(struct event_list *list, struct event *event);

/** Both are opened on first use, and borrowed from @list. */
MUST_CHECK struct error *event_list_pmus(struct event_list *list, struct pmu_set **pmus);
MUST_CHECK struct error *event_list_tracefs(struct event_list *list, struct tracefs **tracefs);

/** The index of the leader of the group of event @at: @at itself if it is in none. */
size_t event_leader(const struct event_list *list, size_t at);
/** How many events there are in the group of event @at: 1 if it is in none. */
size_t event_group_size(const struct event_list *list, size_t at);

static inline bool event_is(const struct event *event, uint32_t type, uint64_t config)
{
	// On a hybrid CPU, the upper half of a generic event's config names the PMU.
	bool generic = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
	uint64_t own = generic ? (uint32_t)event->attr.config : event->attr.config;
	return event->attr.type == type && own == config && !event->tool;
}

/** cpu-clock and task-clock, which count nanoseconds. */
static inline bool event_is_clock(const struct event *event)
{
	return event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
	       event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
}

/** Whether it counts on one of several kinds of core. */
static inline bool event_is_hybrid(const struct event *event)
{
	return event->cpus && !event->uncore && !strncmp(event->pmu, "cpu_", 4);
}
