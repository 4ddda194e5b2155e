// What a recording says about itself: its events, the machine and the binaries. A reader fills
// one; a recorder fills one for a writer, and for decoding its own rings. A zeroed one is empty.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "perfdata/build_id.h"
#include "perfdata/record.h"

/** The sample fields that end a side record, one word each, if the attr has sample_id_all. */
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static inline size_t trailer_size(const struct perf_event_attr *attr)
{
	return attr->sample_id_all ? __builtin_popcountll(attr->sample_type & TRAILER_FIELDS) * 8 :
				     0;
}

struct recorded_event {
	struct perf_event_attr attr; // Zero past the stored size, which attr.size keeps.
	const char *name;	     // Never NULL.
	unsigned index;		     // In header.events.
	struct u64_vec ids;	     // One for each descriptor. Add with header_add_id().

	struct recorded_event *leader; // Itself, unless it follows in a group.
	unsigned group_size;	       // Of a leader, itself included; 0 outside a group.
	const char *group_name;	       // Of a leader; may be NULL.

	const char *unit; // Of counts; may be NULL.
	double scale;	  // 0 if none is stored.
	bool has_stored_name;
	uint32_t branch_depth; // How many branches the CPU can hold; 0 if that is not known.
};

/** The recorded event of waits. The name is perf's, and stored: readers know them by it. */
#define OFF_CPU_EVENT "offcpu-time"

/** Since perf 6.16, a BPF program puts all that tells of a wait in its sample's raw data. */
static inline bool event_has_raw_waits(const struct recorded_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	return attr->config == PERF_COUNT_SW_BPF_OUTPUT && attr->type == PERF_TYPE_SOFTWARE &&
	       attr->sample_type & PERF_SAMPLE_RAW && !strcmp(event->name, OFF_CPU_EVENT);
}

/** Whether its samples have call chains, or the stacks to make them from. */
static inline bool event_has_stacks(const struct recorded_event *event)
{
	return event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ||
	       event_has_raw_waits(event);
}

struct recorded_binary {
	const char *path;
	struct build_id build_id;
	int32_t pid;	 // -1 on the host.
	uint8_t cpumode; // PERF_RECORD_MISC_KERNEL or _USER, or a guest's.
};

struct recorded_pmu {
	const char *name;
	uint32_t type;
};

struct recorded_cpu {
	int32_t core, die, socket;
};

/** Strings may be NULL, and numbers 0, where the recording does not tell. */
struct recorded_host {
	const char *name, *os_release, *arch, *cpu_description, *cpu_id;
	uint32_t cpus_available, cpus_online;
	uint64_t memory_kb;
	struct string_vec socket_siblings, die_siblings, thread_siblings; // CPU lists: "0-3".
	VEC(struct recorded_cpu) cpus; // By number: cpus_available of them, or none.
	VEC(struct recorded_pmu) pmus;
};

/** Whether @host has the name and the kernel of the machine that this runs on. */
bool host_is_this_one(const struct recorded_host *host);

/** One moment on two clocks, to turn the times of samples into times of day. */
struct clock_reference {
	uint32_t clockid;
	uint64_t wall_ns, clock_ns; // wall_ns is 0 if there is no reference.
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_LIMIT,
};

struct feature_body {
	const void *bytes; // NULL if the feature is absent. In the file's byte order.
	size_t size;
};

struct header {
	VEC(struct recorded_event *) events; // An event never moves.
	VEC(struct recorded_binary) binaries;
	struct recorded_host host;
	const char *tool_version;
	struct string_vec command_line;
	uint64_t first_sample_time, last_sample_time;
	uint64_t clock_resolution_ns; // 0 unless the events chose a clock.
	struct clock_reference clock;
	// As stored. A writer makes those that have members above, and copies the others from here.
	struct feature_body features[FEATURE_LIMIT];
	unsigned unknown_features;
	bool swapped; // Then so are features[], raw sample data and copied stacks.

	struct arena arena; // Freed with the header. Strings are here, or outlive it.
	struct map event_by_id;
	// Where a record names its event, in words from its start or its end; -1 and 0 for nowhere.
	int8_t sample_id_word, trailer_id_word;
};

void header_deinit(struct header *header);
DEFINE_SCOPED_VALUE(header);

/** Copies both. Without a @name, one is made from @attr. @ret may be NULL. */
MUST_CHECK struct error *header_add_event(struct header *header, const struct perf_event_attr *attr,
					  const char *name, struct recorded_event **ret);
MUST_CHECK struct error *header_add_id(struct header *header, struct recorded_event *event,
				       uint64_t id);
/** Copies @name, which ends at a NUL or after @size bytes. An empty one changes nothing. */
MUST_CHECK struct error *header_rename_event(struct header *header, struct recorded_event *event,
					     const char *name, size_t size);
/** Make the @size events from @leader on a group. @name is borrowed and may be NULL. */
void header_set_group(struct header *header, struct recorded_event *leader, unsigned size,
		      const char *name);
/** Copies the path. The caller avoids repeats. */
MUST_CHECK struct error *header_add_binary(struct header *header, struct recorded_binary binary);
/** Copies @bytes. */
MUST_CHECK struct error *header_set_feature(struct header *header, enum feature feature,
					    const void *bytes, size_t size);

static inline bool header_has_feature(const struct header *header, enum feature feature)
{
	return header->features[feature].bytes;
}

/** The event that owns @id, or NULL. Id 0, in the records that tools make, is the first. */
static inline struct recorded_event *header_event_by_id(const struct header *header, uint64_t id)
{
	if (header->events.count == 1 || (!id && header->events.count))
		return header->events.items[0];
	return map_pointer(&header->event_by_id, id);
}

/** perf gives the id 0 to what it says of an event that it never opened, such as duration_time. */
static inline bool header_id_is_of_no_counter(const struct header *header, uint64_t id)
{
	return !id && header->events.count > 1 && !map_find(&header->event_by_id, id);
}

/**
 * Where @record's trailer ends. Older kernels lengthen a KSYMBOL or BPF_EVENT record by the trailer
 * of each listener that had it before, and leave stale bytes there.
 */
size_t header_true_size(const struct header *header, const struct record *record);
/** The event that a record of the kernel's belongs to, or NULL. */
struct recorded_event *header_event_of(const struct header *header, const struct record *record);
/** The PERF_SAMPLE_* bits that at least one event has. */
uint64_t header_sample_types(const struct header *header);
/** The time of a sample or of a side record; 0 if it has none. */
uint64_t header_time_of(const struct header *header, const struct record *record);
/** The pid of a SAMPLE record in the low half, and its tid in the high; all ones if it has none. */
uint64_t header_thread_of(const struct header *header, const struct record *sample);
