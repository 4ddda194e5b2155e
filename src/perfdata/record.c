#include "perfdata/record.h"

#define KERNEL(name) [PERF_RECORD_##name] = #name
#define TOOL(name) [RECORD_##name] = #name
static const char *const type_names[RECORD_TYPE_LIMIT] = {
	KERNEL(MMAP),	      KERNEL(LOST),	    KERNEL(COMM),
	KERNEL(EXIT),	      KERNEL(THROTTLE),	    KERNEL(UNTHROTTLE),
	KERNEL(FORK),	      KERNEL(READ),	    KERNEL(SAMPLE),
	KERNEL(MMAP2),	      KERNEL(AUX),	    KERNEL(ITRACE_START),
	KERNEL(LOST_SAMPLES), KERNEL(SWITCH),	    KERNEL(SWITCH_CPU_WIDE),
	KERNEL(NAMESPACES),   KERNEL(KSYMBOL),	    KERNEL(BPF_EVENT),
	KERNEL(CGROUP),	      KERNEL(TEXT_POKE),    KERNEL(AUX_OUTPUT_HW_ID),
	TOOL(ATTR),	      TOOL(EVENT_TYPE),	    TOOL(TRACING_DATA),
	TOOL(BUILD_ID),	      TOOL(FINISHED_ROUND), TOOL(ID_INDEX),
	TOOL(AUXTRACE_INFO),  TOOL(AUXTRACE),	    TOOL(AUXTRACE_ERROR),
	TOOL(THREAD_MAP),     TOOL(CPU_MAP),	    TOOL(STAT_CONFIG),
	TOOL(STAT),	      TOOL(STAT_ROUND),	    TOOL(EVENT_UPDATE),
	TOOL(TIME_CONV),      TOOL(FEATURE),	    TOOL(COMPRESSED),
	TOOL(FINISHED_INIT),  TOOL(COMPRESSED2),    TOOL(CALLCHAIN_DEFERRED),
};

const char *record_type_name(uint32_t type)
{
	return type < RECORD_TYPE_LIMIT ? type_names[type] : NULL;
}

// The subtype of a private record is this, then 16 bits of kind, then 16 bits of version.
#define PRIVATE_MAGIC 0x646e6f73 // "sond"

bool private_decode(const struct record *record, struct private_data *data)
{
	if (record->type != RECORD_EVENT_UPDATE || record->size < PRIVATE_HEADER_SIZE)
		return false;
	struct cursor body = record_body(record);
	uint64_t subtype = cursor_u64(&body);
	*data = (struct private_data){
		.kind = subtype >> 32,
		.version = subtype >> 48,
		.bytes = (const uint8_t *)record + PRIVATE_HEADER_SIZE,
		.size = record->size - PRIVATE_HEADER_SIZE,
	};
	return (uint32_t)subtype == PRIVATE_MAGIC;
}

struct record *private_encode(const struct private_data *data, union record_buffer *buffer)
{
	struct record_builder builder = record_begin(buffer, RECORD_EVENT_UPDATE, 0);
	record_put_u64(&builder,
		       PRIVATE_MAGIC | (uint64_t)data->kind << 32 | (uint64_t)data->version << 48);
	record_put_u64(&builder, 0); // perf wants the id of an event, and takes 0 for the first.
	record_put_bytes(&builder, data->bytes, data->size);
	record_pad(&builder);
	return record_end(&builder);
}

uint64_t private_time(const struct record *record)
{
	struct private_data data;
	bool has_time = private_decode(record, &data) && data.kind >= PRIVATE_GAP &&
			data.size >= sizeof(uint64_t);

	return has_time ? *(const uint64_t *)data.bytes : 0;
}

bool private_decode_fixed(const struct record *record, enum private_kind kind, unsigned version,
			  void *bytes, size_t size)
{
	struct private_data data;

	if (!private_decode(record, &data) || data.kind != kind || data.version != version ||
	    data.size < size)
		return false;
	memcpy(bytes, data.bytes, size);
	return true;
}

#define GAP_VERSION 1

struct record *gap_mark_encode(struct gap_mark mark, union record_buffer *buffer)
{
	return private_encode(
		&(struct private_data){ PRIVATE_GAP, GAP_VERSION, &mark, sizeof(mark) }, buffer);
}

bool gap_mark_decode(const struct record *record, struct gap_mark *mark)
{
	return private_decode_fixed(record, PRIVATE_GAP, GAP_VERSION, mark, sizeof(*mark));
}

#define EXIT_VERSION 1

struct record *exit_mark_encode(struct exit_mark mark, union record_buffer *buffer)
{
	return private_encode(
		&(struct private_data){ PRIVATE_EXIT, EXIT_VERSION, &mark, sizeof(mark) }, buffer);
}

bool exit_mark_decode(const struct record *record, struct exit_mark *mark)
{
	return private_decode_fixed(record, PRIVATE_EXIT, EXIT_VERSION, mark, sizeof(*mark));
}

#define TASK_NOTE_VERSION 1

/** The layout of both records about a task. */
struct task_note {
	uint64_t time;
	int32_t id;
	char text[COMMAND_LINE_MAX];
};

static struct record *task_note_encode(enum private_kind kind, struct command_line_record about,
				       union record_buffer *buffer)
{
	struct task_note note = { about.time, about.pid };
	size_t length = strnlen(about.line, sizeof(note.text) - 1);

	memcpy(note.text, about.line, length);
	return private_encode(
		&(struct private_data){ kind, TASK_NOTE_VERSION, &note,
					offsetof(struct task_note, text) + length + 1 },
		buffer);
}

static bool task_note_decode(const struct record *record, enum private_kind kind,
			     struct command_line_record *about)
{
	size_t text_at = offsetof(struct task_note, text);
	struct private_data data;

	if (!private_decode(record, &data) || data.kind != kind ||
	    data.version != TASK_NOTE_VERSION || data.size <= text_at)
		return false;
	about->line = (const char *)data.bytes + text_at;
	memcpy(&about->time, data.bytes, sizeof(about->time));
	memcpy(&about->pid, (const char *)data.bytes + sizeof(about->time), sizeof(about->pid));
	return memchr(about->line, '\0', data.size - text_at);
}

struct record *main_thread_encode(uint64_t time, int32_t tid, union record_buffer *buffer)
{
	return task_note_encode(PRIVATE_MAIN_THREAD, (struct command_line_record){ time, tid, "" },
				buffer);
}

bool main_thread_decode(const struct record *record, int32_t *tid)
{
	struct command_line_record about;

	if (!task_note_decode(record, PRIVATE_MAIN_THREAD, &about))
		return false;
	*tid = about.pid;
	return true;
}

struct record *command_line_encode(struct command_line_record command, union record_buffer *buffer)
{
	return task_note_encode(PRIVATE_COMMAND_LINE, command, buffer);
}

bool command_line_decode(const struct record *record, struct command_line_record *command)
{
	return task_note_decode(record, PRIVATE_COMMAND_LINE, command);
}
