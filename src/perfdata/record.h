// The unit of every source, be it a ring, a file or a pipe. Whoever hands one out has checked that
// .size bytes are there, aligned them to 8 bytes and put them in this machine's byte order.
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

struct record {
	uint32_t type; // PERF_RECORD_* from the kernel, or RECORD_* from a tool.
	uint16_t misc;
	uint16_t size; // These 8 bytes included.
	uint8_t body[];
} __attribute__((aligned(8), may_alias));

#define RECORD_MAX_SIZE UINT16_MAX

/** Room to build any record in. */
union record_buffer {
	struct record record;
	uint8_t bytes[RECORD_MAX_SIZE + 1];
};

enum {
	RECORD_FIRST_OF_TOOLS = 64,
	RECORD_ATTR = RECORD_FIRST_OF_TOOLS,
	RECORD_EVENT_TYPE,
	RECORD_TRACING_DATA,
	RECORD_BUILD_ID,
	RECORD_FINISHED_ROUND,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_AUXTRACE_ERROR,
	RECORD_THREAD_MAP,
	RECORD_CPU_MAP,
	RECORD_STAT_CONFIG,
	RECORD_STAT,
	RECORD_STAT_ROUND,
	RECORD_EVENT_UPDATE,
	RECORD_TIME_CONV,
	RECORD_FEATURE,
	RECORD_COMPRESSED,
	RECORD_FINISHED_INIT,
	RECORD_COMPRESSED2,
	RECORD_TYPE_LIMIT,
};

/** "MMAP2", "FINISHED_ROUND"...; NULL for an unknown type. */
const char *record_type_name(uint32_t type);

static inline bool record_is_from_kernel(const struct record *record)
{
	return record->type < RECORD_FIRST_OF_TOOLS;
}

/** PERF_RECORD_MISC_KERNEL, _USER... */
static inline unsigned record_cpumode(const struct record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline struct cursor record_body(const struct record *record)
{
	return cursor_over(record->body, record->size - sizeof(*record), false);
}

/*
 * What sonde adds to a recording travels in EVENT_UPDATE records of a private subtype, which other
 * readers ignore. The numbers are stored: only append. Each kind counts its own versions from 1.
 */
enum private_kind {
	PRIVATE_COMMIT = 1, // The writer's own; readers do not hand it out.
	PRIVATE_NAMES,	    // Names of sampled code.
	PRIVATE_TRUST,	    // Counts of complete, cut, lost and dropped samples.
	PRIVATE_WALL,	    // What a wall-clock recording adds.
	PRIVATE_JIT,	    // Code that a runtime generated.
};

struct private_data {
	uint16_t kind, version;
	const void *bytes; // Aligned to 8 bytes.
	size_t size;	   // When decoded, with the zeros that pad it to a multiple of 8.
};

#define PRIVATE_HEADER_SIZE 24
#define PRIVATE_MAX_SIZE (RECORD_MAX_SIZE - 7 - PRIVATE_HEADER_SIZE)

/** Whether @record is a private one. @data then borrows from it. */
bool private_decode(const struct record *record, struct private_data *data);
/** Returns NULL if the data is longer than PRIVATE_MAX_SIZE. */
struct record *private_encode(const struct private_data *data, union record_buffer *buffer);
