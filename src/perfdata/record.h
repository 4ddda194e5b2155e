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
	RECORD_CALLCHAIN_DEFERRED = 22, // The kernel's, since Linux 6.19.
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

/** Appends to a record. One that grows too long is noticed once, by record_end(). */
struct record_builder {
	union record_buffer *buffer;
	size_t size;
};

static inline struct record_builder record_begin(union record_buffer *buffer, uint32_t type,
						 uint16_t misc)
{
	buffer->record.type = type;
	buffer->record.misc = misc;
	return (struct record_builder){ buffer, sizeof(struct record) };
}

static inline void record_put_bytes(struct record_builder *builder, const void *bytes, size_t size)
{
	if (size && builder->size + size <= RECORD_MAX_SIZE)
		memcpy(builder->buffer->bytes + builder->size, bytes, size);
	builder->size += size;
}

static inline void record_put_u32(struct record_builder *builder, uint32_t value)
{
	record_put_bytes(builder, &value, sizeof(value));
}

static inline void record_put_u64(struct record_builder *builder, uint64_t value)
{
	record_put_bytes(builder, &value, sizeof(value));
}

/** With zeros, to a multiple of 8 bytes. */
static inline void record_pad(struct record_builder *builder)
{
	record_put_bytes(builder, &(uint64_t){ 0 }, -builder->size % 8);
}

/** With its NUL, padded. */
static inline void record_put_string(struct record_builder *builder, const char *string)
{
	record_put_bytes(builder, string, strlen(string) + 1);
	record_pad(builder);
}

/** NULL if it is too long. */
static inline struct record *record_end(struct record_builder *builder)
{
	builder->buffer->record.size = builder->size;
	return builder->size <= RECORD_MAX_SIZE ? &builder->buffer->record : NULL;
}

/*
 * What sonde adds to a recording travels in EVENT_UPDATE records of a private subtype, which other
 * readers ignore. The numbers are stored: only append. Each kind counts its own versions from 1.
 */
enum private_kind {
	PRIVATE_COMMIT = 1, // The writer's own; readers do not hand it out.
	PRIVATE_NAMES,	    // Names of sampled code.
	PRIVATE_JIT = 5,    // Code that a runtime generated.
	PRIVATE_GAP,	    // From here on, the data starts with the record's time.
	PRIVATE_MAIN_THREAD,
	PRIVATE_COMMAND_LINE,
	PRIVATE_CALL = 10, // One that the samples after it lie within.
	PRIVATE_EXIT,
	PRIVATE_HEAP_RELEASE,
	PRIVATE_HEAP_CAVEAT,
	PRIVATE_FUNCTIONS = 15, // Of managed languages.
	PRIVATE_AUX,		// Only on its way from a ring: see struct aux_piece.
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
/** Whether @record is of this @kind and @version. Then @bytes get the first @size of its data. */
bool private_decode_fixed(const struct record *record, enum private_kind kind, unsigned version,
			  void *bytes, size_t size);

/** Returns NULL if the data is longer than PRIVATE_MAX_SIZE. */
struct record *private_encode(const struct private_data *data, union record_buffer *buffer);

/** The time of a private record that has its place among the samples; else 0. */
uint64_t private_time(const struct record *record);

/**
 * The kernel tells of a loss only with that ring's next record. So two of these bracket each time
 * in which a ring may have been full.
 */
struct gap_mark {
	uint64_t time, opens;
};

struct record *gap_mark_encode(struct gap_mark mark, union record_buffer *buffer);
bool gap_mark_decode(const struct record *record, struct gap_mark *mark);

/** Names the thread whose end is the end of the run; -1 if the whole system was observed. */
struct record *main_thread_encode(uint64_t time, int32_t tid, union record_buffer *buffer);
bool main_thread_decode(const struct record *record, int32_t *tid);

/** From .time on, a process has these arguments. */
struct command_line_record {
	uint64_t time;
	int32_t pid;
	const char *line; // They are joined by spaces.
};

#define COMMAND_LINE_MAX 4096 // With its NUL.

struct record *command_line_encode(struct command_line_record command, union record_buffer *buffer);
/** @command borrows from @record. */
bool command_line_decode(const struct record *record, struct command_line_record *command);

/** How the recorded command ended: by a signal, or else with a code. */
struct exit_mark {
	uint64_t time;
	uint32_t code, signal;
};

struct record *exit_mark_encode(struct exit_mark mark, union record_buffer *buffer);
bool exit_mark_decode(const struct record *record, struct exit_mark *mark);
