// The layouts of tracepoints: from a recording's tracing data or from the running kernel, to the
// values of fields and to the text that the kernel would print.
#pragma once

#include "base/text.h"
#include "perfdata/header.h"

struct trace_formats;

enum trace_field_kind {
	TRACE_FIELD_NUMBER,
	TRACE_FIELD_STRING, // An array of char, fixed or dynamic.
	TRACE_FIELD_ARRAY,
};

struct trace_field {
	const char *name, *type; // The type as C: "const char *".
	enum trace_field_kind kind;
	uint32_t offset, size; // Of a dynamic one: of the word that locates its bytes.
	uint32_t element_size; // Of an array.
	bool is_signed, is_pointer, is_long;
	bool is_common; // common_type, common_pid...
	bool is_dynamic, is_relative;
	bool swapped;
};

struct trace_format {
	uint64_t id; // The attr's config.
	const char *system, *name;
	const struct trace_field *fields; // The common ones first.
	size_t field_count;
};

/** The raw data of a sample. */
struct trace_data {
	const void *bytes;
	size_t size;
};

/**
 * Parse FEATURE_TRACING_DATA, which is not borrowed. With @size 0 the result is empty; of damaged
 * data it holds the formats that are sound.
 */
MUST_CHECK struct error *trace_formats_create(const void *tracing_data, size_t size,
					      struct trace_formats **ret);
/** Those of a recording. Tracepoints that were stored without a name get theirs. */
MUST_CHECK struct error *trace_formats_of(struct header *header, struct trace_formats **ret);
/** Accepts NULL. */
void trace_formats_destroy(struct trace_formats *formats);
DEFINE_SCOPED(trace_formats);

/** Add the text of one events/SYSTEM/NAME/format file. @ret may be NULL. */
MUST_CHECK struct error *trace_formats_add(struct trace_formats *formats, const char *system,
					   const char *text, size_t size,
					   const struct trace_format **ret);
/** Borrowed from @formats, which may be NULL. NULL if there is none. */
const struct trace_format *trace_formats_find(const struct trace_formats *formats, uint64_t id);

/** The same for any event of a recording. */
static inline const struct trace_format *trace_format_of(const struct trace_formats *formats,
							 const struct recorded_event *event)
{
	bool is_tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT;
	return is_tracepoint ? trace_formats_find(formats, event->attr.config) : NULL;
}

/** Of the recorded machine; 4096 if there was no tracing data. */
uint32_t trace_formats_page_size(const struct trace_formats *formats);

/** Look a field up once, not for each sample. NULL if there is none. */
const struct trace_field *trace_format_field(const struct trace_format *format, const char *name);

struct named_value {
	uint64_t value;
	const char *name; // NULL ends a list.
};

struct trace_names {
	const struct named_value *names; // NULL if there are none.
	const char *delimiter;		 // Between flags; NULL if a value has one name.
};

/** What the "print fmt" calls the values of @field. */
struct trace_names trace_field_names(const struct trace_format *format,
				     const struct trace_field *field);

// Any thread may call these three. A field that lies outside the data is 0, or empty.
/** Extended to 64 bits as its sign asks. */
uint64_t trace_field_number(const struct trace_field *field, struct trace_data data);
/** One element of an array, such as the args of raw_syscalls:sys_enter. */
uint64_t trace_field_element(const struct trace_field *field, struct trace_data data, size_t index);
/** The bytes of any field. A string comes without its NUL, and may have none in the data. */
struct trace_data trace_field_bytes(const struct trace_field *field, struct trace_data data);

// These escape what they print as text_name() does. Any thread may call them.
/** How %ps and its kin find names. */
struct trace_resolver {
	/** The kernel function at @address and its start, or NULL. */
	const char *(*name)(const void *context, uint64_t address, uint64_t *start);
	const void *context;
};

/** The event as its "print fmt" has it. Without a @resolver, functions are addresses. */
void trace_format_print(struct text *out, const struct trace_format *format, struct trace_data data,
			const struct trace_resolver *resolver);
/** The value of one field. */
void trace_field_print(struct text *out, const struct trace_field *field, struct trace_data data);

struct trace_event_name {
	const char *system, *name;
};

/**
 * Append to the in-memory @out the FEATURE_TRACING_DATA for these tracepoints, repeats allowed.
 * @tracefs_fd is the root directory of a tracefs.
 */
MUST_CHECK struct error *tracing_data_build(int tracefs_fd, const struct trace_event_name *events,
					    size_t count, struct text *out);
