#include "perfdata/header_read.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "perfdata/features.h"

// simpleperf's own, which hold what perf keeps elsewhere.
#define SIMPLEPERF_FEATURE_META_INFO 129
#define SIMPLEPERF_RECORD_EVENT_ID 32774
#define SIMPLEPERF_RECORD_TRACING_DATA 32777

#define HIPERF_FIRST_FEATURE 192

static struct error *not_a_recording(const char *why)
{
	return error_hint(error_new(ERROR_BAD_DATA, "%s", why),
			  "give -i a file that 'sonde record' or 'perf record' wrote");
}

struct error *header_read_magic(struct header *header, const void *bytes, size_t size,
				bool *is_pipe_format)
{
	if (!size)
		return not_a_recording("it is empty");
	struct cursor in = cursor_over(bytes, size, false);
	uint64_t magic = cursor_u64(&in), header_size = cursor_u64(&in);
	if (size >= sizeof(magic) && !memcmp(bytes, FIRST_FILE_MAGIC, sizeof(magic)))
		header->swapped = header_size > UINT32_MAX;
	else if (magic == FILE_MAGIC || magic == bswap_64(FILE_MAGIC))
		header->swapped = magic != FILE_MAGIC;
	else
		return not_a_recording("it is not a recording: it does not start with PERFILE2");
	if (in.failed)
		return error_new(ERROR_BAD_DATA, "it is cut short at offset %zu, in its header",
				 size);
	*is_pipe_format = (header->swapped ? bswap_64(header_size) : header_size) ==
			  PIPE_HEADER_SIZE;
	return NULL;
}

static bool lies_in(const struct sectioned_file *file, struct file_section section)
{
	return section.size <= file->size && section.offset <= file->size - section.size;
}

/** @in is valid while @contents is unchanged, and has failed if the file lacks the section. */
/** Into @contents, or if that is NULL into memory that lasts as long as @header. */
static struct error *read_section(struct header *header, const struct sectioned_file *file,
				  struct file_section section, struct text *contents,
				  struct cursor *in)
{
	*in = cursor_over(NULL, 0, header->swapped);
	in->failed = section.size && !lies_in(file, section);
	if (in->failed || !section.size)
		return NULL;
	char *room = contents ? text_reserve(contents, section.size) :
				arena_alloc(&header->arena, section.size + 1);
	TRY(check_memory(room));
	ssize_t got = pread_full(file->fd, room, section.size, (off_t)section.offset);
	if (got < 0)
		return error_os(errno, "reading at offset %" PRIu64, section.offset);
	*in = cursor_over(room, got, header->swapped);
	in->failed = (uint64_t)got != section.size;
	return NULL;
}

static struct file_section next_section(struct cursor *in)
{
	uint64_t offset = cursor_u64(in);
	return (struct file_section){ offset, cursor_u64(in) };
}

static struct feature_set next_feature_set(struct cursor *in)
{
	struct feature_set set;
	for (size_t i = 0; i < ARRAY_SIZE(set.words); i++)
		set.words[i] = cursor_u64(in);
	// A big-endian machine of 32 bits writes it in words of its own size.
	if (in->swapped && !(uint32_t)set.words[0])
		for (size_t i = 0; i < ARRAY_SIZE(set.words); i++)
			set.words[i] = set.words[i] << 32 | set.words[i] >> 32;
	return set;
}

static struct error *read_file_header(struct header *header, struct sectioned_file *file)
{
	SCOPED(text) struct text contents = {};
	struct file_header *stored = &file->stored;
	struct file_section start = { 0, min(file->size, sizeof(*stored)) };
	struct cursor in;
	TRY(read_section(header, file, start, &contents, &in));
	stored->magic = cursor_u64(&in);
	stored->size = cursor_u64(&in);
	stored->attr_entry_size = cursor_u64(&in);
	stored->attrs = next_section(&in);
	stored->data = next_section(&in);
	stored->event_types = next_section(&in);
	if (stored->size >= sizeof(*stored))
		stored->features = next_feature_set(&in);
	if (in.failed || (stored->attrs.size < UINT32_MAX && !lies_in(file, stored->attrs)))
		return error_new(ERROR_BAD_DATA,
				 "it is cut short at offset %" PRIu64 ", in its header",
				 file->size);
	if (stored->attr_entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
	    stored->attr_entry_size > stored->attrs.size || !lies_in(file, stored->attrs) ||
	    stored->data.offset > INT64_MAX)
		return error_new(ERROR_BAD_DATA, "its header is damaged: it describes no event");
	return NULL;
}

static struct error *add_event(struct header *header, const struct perf_event_attr *attr,
			       struct cursor *ids)
{
	struct recorded_event *event;
	TRY(header_add_event(header, attr, NULL, &event));
	while (cursor_left(ids) >= sizeof(uint64_t))
		TRY(header_add_id(header, event, cursor_u64(ids)));
	return NULL;
}

static struct error *read_events(struct header *header, const struct sectioned_file *file)
{
	SCOPED(text) struct text entries = {};
	SCOPED(text) struct text id_bytes = {};
	uint64_t entry_size = file->stored.attr_entry_size, room_for_ids = file->size;
	struct cursor in, ids;
	TRY(read_section(header, file, file->stored.attrs, &entries, &in));
	while (cursor_left(&in) >= entry_size) {
		struct perf_event_attr attr =
			stored_attr_decode(&in, entry_size - sizeof(struct file_section));
		struct file_section section = next_section(&in);
		TRY(read_section(header, file, section, &id_bytes, &ids));
		if (ids.failed || section.size > room_for_ids)
			return error_new(
				ERROR_BAD_DATA,
				"its header is damaged: the ids of event %zu are not in the file",
				header->events.count);
		room_for_ids -= section.size;
		TRY(add_event(header, &attr, &ids));
	}
	return NULL;
}

static struct error *name_tracepoint(struct header *header, uint64_t id, const char *name,
				     size_t size)
{
	vec_for_each(each, &header->events) {
		struct recorded_event *event = *each;
		if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == id &&
		    !event->has_stored_name)
			TRY(header_rename_event(header, event, name, size));
	}
	return NULL;
}

/** Pairs of strings, of which one holds a line "NAME,TYPE,CONFIG" for each event. */
static struct error *read_simpleperf_names(struct header *header, struct cursor *in)
{
	const char *key, *line;
	do {
		key = cursor_string(in);
		line = cursor_string(in);
	} while (line && strcmp(key, "event_type_info") != 0);
	for (; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		size_t length = strcspn(line, ",\n");
		if (starts_with(line + length, ",2,"))
			TRY(name_tracepoint(header, strtoull(line + length + 3, NULL, 10), line,
					    length));
	}
	return NULL;
}

static struct error *read_feature_table(struct header *header, struct sectioned_file *file,
					const struct feature_set *set, struct cursor *table)
{
	SCOPED(text) struct text contents = {};
	for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
		if (!feature_set_has(set, feature))
			continue;
		struct file_section section = next_section(table);
		bool is_known = feature && feature < FEATURE_LIMIT;
		header->unknown_features += !is_known;
		if (is_known ? header_has_feature(header, feature) :
			       feature != SIMPLEPERF_FEATURE_META_INFO)
			continue;
		struct cursor body;
		TRY(read_section(header, file, section, is_known ? NULL : &contents, &body));
		if (table->failed || body.failed)
			file->lost_features = true;
		else if (is_known)
			header->features[feature] = (struct feature_body){ body.at ?:
										     (const void *)"",
									   cursor_left(&body) };
		else
			TRY(read_simpleperf_names(header, &body));
	}
	return NULL;
}

/** The data of sonde's own files starts with a commit, which a cut leaves in place. */
static struct error *recover_features(struct header *header, struct sectioned_file *file)
{
	SCOPED(text) struct text contents = {};
	uint64_t start = min(file->stored.data.offset, file->size);
	struct file_section first = { start, min(file->size - start, (uint64_t)RECORD_MAX_SIZE) };
	struct cursor in;
	TRY(read_section(header, file, first, &contents, &in));
	if (cursor_left(&in) < PRIVATE_HEADER_SIZE)
		return NULL;
	const struct record *record = (const struct record *)in.at;
	struct private_data commit;
	if (record->size > cursor_left(&in) || !private_decode(record, &commit) ||
	    commit.kind != PRIVATE_COMMIT || commit.version != COMMIT_VERSION)
		return NULL;
	in = cursor_over(commit.bytes, commit.size, false);
	struct cursor table = cursor_slice(&in, commit.size - sizeof(struct feature_set));
	struct feature_set set = next_feature_set(&in);
	return read_feature_table(header, file, &set, &table);
}

/** hiperf stores its command line as one string, and names events in a way of its own. */
static struct error *adapt_hiperf_features(struct header *header)
{
	SCOPED(text) struct text list = {};
	struct feature_body line = header->features[FEATURE_CMDLINE];
	header->features[FEATURE_EVENT_DESC] = (struct feature_body){};
	if (!line.bytes)
		return NULL;
	store_u32(&list, 1);
	text_bytes(&list, line.bytes, line.size);
	TRY(text_flush(&list));
	return header_set_feature(header, FEATURE_CMDLINE, list.data, list.length);
}

static struct error *read_features(struct header *header, struct sectioned_file *file)
{
	SCOPED(text) struct text contents = {};
	const struct file_header *stored = &file->stored;
	// perf sets the size of the data, and writes the features, only when it ends.
	if (!stored->data.size)
		return NULL;
	struct file_section at = { stored->data.offset + stored->data.size, 0 };
	for (size_t i = 0; i < ARRAY_SIZE(stored->features.words); i++)
		at.size += __builtin_popcountll(stored->features.words[i]) * sizeof(at);
	struct cursor table;
	TRY(read_section(header, file, at, &contents, &table));
	TRY(read_feature_table(header, file, &stored->features, &table));
	if (stored->features.words[HIPERF_FIRST_FEATURE / 64])
		return adapt_hiperf_features(header);
	return file->lost_features ? recover_features(header, file) : NULL;
}

struct error *header_read_sections(struct header *header, struct sectioned_file *file)
{
	TRY(read_file_header(header, file));
	TRY(read_events(header, file));
	return read_features(header, file);
}

struct error *header_decode_features(struct header *header, const char *file_name,
				     struct notices *notices)
{
	for (enum feature feature = 1; feature < FEATURE_LIMIT; feature++) {
		struct error *err = feature_decode(header, feature);
		if (err && err->code != ERROR_BAD_DATA)
			return err;
		notice_error(notices, NOTICE_WARNING, error_wrap(err, "%s", file_name));
	}
	return NULL;
}

static struct error *on_attr(struct header *header, struct cursor *body)
{
	struct cursor ahead = *body;
	cursor_u32(&ahead);
	uint32_t size = cursor_u32(&ahead) ?: PERF_ATTR_SIZE_VER0;
	struct perf_event_attr attr = stored_attr_decode(body, size);
	body->failed |= size < PERF_ATTR_SIZE_VER0;
	return body->failed ? NULL : add_event(header, &attr, body);
}

static struct error *on_event_type(struct header *header, struct cursor *body)
{
	uint64_t id = cursor_u64(body);
	return name_tracepoint(header, id, (const char *)body->at, cursor_left(body));
}

static struct error *on_event_update(struct header *header, struct cursor *body)
{
	uint64_t what = cursor_u64(body), id = cursor_u64(body);
	struct recorded_event *event = header_event_by_id(header, id);
	if (!event || body->failed || header_id_is_of_no_counter(header, id))
		return NULL;
	if (what == EVENT_UPDATE_NAME)
		return header_rename_event(header, event, (const char *)body->at,
					   cursor_left(body));
	if (what == EVENT_UPDATE_UNIT) {
		event->unit = arena_copy(&header->arena, body->at, cursor_left(body));
		return check_memory(event->unit);
	}
	if (what == EVENT_UPDATE_SCALE) {
		uint64_t bits = cursor_u64(body);
		memcpy(&event->scale, &bits, sizeof(bits));
	}
	return NULL;
}

static struct error *on_feature(struct header *header, struct cursor *body)
{
	uint64_t feature = cursor_u64(body);
	if (feature && feature < FEATURE_LIMIT)
		return header_set_feature(header, feature, body->at, cursor_left(body));
	header->unknown_features += cursor_left(body) > 0; // An empty one marks the end.
	return NULL;
}

/** Only where the data is inside the record. The reader sees to what follows one. */
static struct error *on_tracing_data(struct header *header, struct cursor *body)
{
	uint32_t size = cursor_u32(body);
	if (size > cursor_left(body))
		return NULL;
	return header_set_feature(header, FEATURE_TRACING_DATA, body->at, size);
}

static struct error *on_simpleperf_ids(struct header *header, struct cursor *body)
{
	for (uint64_t count = cursor_u64(body); count && cursor_left(body); count--) {
		uint64_t index = cursor_u64(body), id = cursor_u64(body);
		if (index < header->events.count)
			TRY(header_add_id(header, header->events.items[index], id));
	}
	return NULL;
}

static const struct header_record {
	uint32_t type;
	struct error *(*read)(struct header *header, struct cursor *body);
} header_records[] = {
	{ RECORD_ATTR, on_attr },
	{ RECORD_EVENT_TYPE, on_event_type },
	{ RECORD_EVENT_UPDATE, on_event_update },
	{ RECORD_FEATURE, on_feature },
	{ RECORD_TRACING_DATA, on_tracing_data },
	{ SIMPLEPERF_RECORD_TRACING_DATA, on_tracing_data },
	{ SIMPLEPERF_RECORD_EVENT_ID, on_simpleperf_ids },
};

static const struct header_record *find_header_record(uint32_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(header_records); i++)
		if (header_records[i].type == type)
			return &header_records[i];
	return NULL;
}

bool is_header_record(uint32_t type)
{
	return find_header_record(type);
}

struct error *header_read_record(struct header *header, const struct record *record)
{
	struct cursor body = record_body(record);
	body.swapped = header->swapped;
	if (record->type == RECORD_BUILD_ID)
		return stored_binary_decode(header, record->misc, &body);
	return find_header_record(record->type)->read(header, &body);
}
