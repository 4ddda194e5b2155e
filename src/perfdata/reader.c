#include "perfdata/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "perfdata/header_read.h"
#include "perfdata/scouts.h"
#include "perfdata/stream.h"
#include "perfdata/swap.h"

#define CHUNK_SIZE ((uint64_t)1 << 20)

/** One file of records. A directory has several. */
struct file_part {
	const char *name;
	int fd;
	uint64_t begin, end;
	uint64_t sound_until; // Its end or its damage, once it was read that far.
	bool was_read;
	bool is_compressed, was_scouted;
	struct sample_stretches stretches;
};

struct chunk {
	size_t part;
	uint64_t begin;
};

/** What a reader and its workers have in common. Only the reader changes it. */
struct recording {
	struct header header;
	struct reader_info info;
	struct notices *notices;
	VEC(struct file_part) parts;
	VEC(struct chunk) chunks;
	uint64_t records_seen;
	bool was_never_closed, lost_features, has_aux_data;
	atomic_bool has_malformed;
};

struct reader {
	struct recording *recording;
	bool is_worker, hands_out_all;
	struct stream stream;
	size_t part, stretch;
	uint64_t records_read; // In this pass.
	uint64_t next_chunk_at;
	const struct record *put_back;
	struct aux_sink *aux_sink;
};

void reader_destroy(struct reader *reader)
{
	if (!reader)
		return;
	struct recording *recording = reader->recording;
	if (recording && !reader->is_worker) {
		vec_for_each(part, &recording->parts) {
			close(part->fd);
			vec_deinit(&part->stretches);
		}
		vec_deinit(&recording->parts);
		vec_deinit(&recording->chunks);
		header_deinit(&recording->header);
		free(recording);
	}
	stream_deinit(&reader->stream);
	free(reader);
}

struct header *reader_header(struct reader *reader)
{
	return &reader->recording->header;
}

const struct reader_info *reader_info(const struct reader *reader)
{
	return &reader->recording->info;
}

uint64_t reader_offset(const struct reader *reader)
{
	return reader->stream.offset;
}

bool reader_can_seek(const struct reader *reader)
{
	return reader->stream.can_seek;
}

size_t reader_chunk_count(const struct reader *reader)
{
	return reader->recording->chunks.count;
}

void reader_note_malformed(struct reader *reader, uint64_t offset)
{
	struct recording *recording = reader->recording;
	if (!atomic_exchange(&recording->has_malformed, true))
		notice(recording->notices,
		       "%s is damaged: the record at offset %" PRIu64
		       " cannot be decoded; it and any others like it are left out",
		       recording->info.path, offset);
}

static struct file_part *current_part(const struct reader *reader)
{
	return &reader->recording->parts.items[reader->part];
}

static void start_part(struct reader *reader, size_t index)
{
	reader->part = index;
	reader->put_back = NULL;
	struct file_part *part = current_part(reader);
	reader->next_chunk_at = reader->stretch = 0;
	stream_start(&reader->stream, part->fd, part->begin, part->end);
}

void reader_rewind(struct reader *reader)
{
	reader->records_read = 0;
	start_part(reader, 0);
}

void reader_hand_out_all(struct reader *reader)
{
	reader->hands_out_all = true;
	if (reader_can_seek(reader))
		reader_rewind(reader);
}

void reader_seek_chunk(struct reader *worker, size_t index)
{
	const struct recording *recording = worker->recording;
	const struct chunk *chunk = &recording->chunks.items[index];
	worker->part = chunk->part;
	const struct file_part *part = current_part(worker);
	bool has_next = index + 1 < recording->chunks.count && chunk[1].part == chunk->part;
	stream_start(&worker->stream, part->fd, chunk->begin,
		     has_next ? chunk[1].begin : part->end);
}

static struct error *begin_chunk_if_due(struct reader *reader)
{
	uint64_t begin = reader->stream.offset;
	if (begin < reader->next_chunk_at || !reader_can_seek(reader) ||
	    current_part(reader)->is_compressed)
		return NULL;
	reader->next_chunk_at = begin + CHUNK_SIZE;
	return vec_push(&reader->recording->chunks, (struct chunk){ reader->part, begin });
}

/** Whether this is the first time that the record is read. If so, it is counted. */
static inline bool count_if_new(struct reader *reader, const struct record *record)
{
	struct recording *recording = reader->recording;
	if (reader->is_worker || reader->records_read++ < recording->records_seen)
		return false;
	recording->records_seen++;
	if (likely(record->type == PERF_RECORD_SAMPLE) || record_type_name(record->type))
		recording->info.counts[record->type]++;
	else
		recording->info.unknown_records++;
	return true;
}

static void tell_of_end(const struct reader *reader)
{
	struct recording *recording = reader->recording;
	const char *name = current_part(reader)->name, *fault = NULL;
	enum stream_state state = reader->stream.state;
	if (state == STREAM_DAMAGED)
		fault = "it is damaged";
	else if (state == STREAM_UNCLOSED || (recording->was_never_closed && !reader->part))
		fault = "its recorder did not close it, and the data ends";
	else if (state == STREAM_CUT)
		fault = "it is cut short";
	else if (recording->lost_features && !reader->part)
		fault = "a part of its header is missing from behind the data, which ends";
	if (!fault)
		return;
	recording->info.is_incomplete = true;
	notice(recording->notices,
	       "%s is incomplete: %s at offset %" PRIu64 "; all before that is used", name, fault,
	       reader->stream.offset);
}

static void tell_of_unknown(const struct recording *recording)
{
	if (recording->info.unknown_records)
		notice(recording->notices, "%s: skipped %" PRIu64 " record%s of unknown type",
		       recording->info.path, recording->info.unknown_records,
		       recording->info.unknown_records == 1 ? "" : "s");
	if (recording->header.unknown_features)
		notice_verbose(recording->notices, "%s: skipped %u unknown feature section%s",
			       recording->info.path, recording->header.unknown_features,
			       recording->header.unknown_features == 1 ? "" : "s");
}

/** The stream has run out. Sets @has_more if there is another file to go on with. */
static struct error *end_part(struct reader *reader, bool *has_more)
{
	struct stream *stream = &reader->stream;
	struct file_part *part = current_part(reader);
	bool is_last = reader->part + 1 == reader->recording->parts.count;
	if (stream->state == STREAM_FAILED)
		return error_os(stream->errnum, "cannot read %s", part->name);
	if (part->was_read && stream->state != STREAM_ENDED && stream->offset < part->sound_until)
		return error_hint(
			error_new(ERROR_BAD_DATA,
				  "%s changed while it was being read, at offset %" PRIu64,
				  part->name, stream->offset),
			"try again once nothing writes to it");
	if (!part->was_read) {
		part->was_read = true;
		part->sound_until = stream->offset;
		part->end = min(part->end, stream->read_offset); // In case it still grows.
		tell_of_end(reader);
		if (is_last)
			tell_of_unknown(reader->recording);
	}
	*has_more = !is_last && !reader->is_worker;
	if (*has_more)
		start_part(reader, reader->part + 1);
	return NULL;
}

/** The length of the bytes that follow @record without being counted in its size. */
static uint64_t payload_size(const struct reader *reader, const struct record *record)
{
	struct cursor body = record_body(record);
	body.swapped = reader->stream.swapped;
	if (record->type == RECORD_AUXTRACE)
		return cursor_u64(&body);
	uint32_t size = record->type == RECORD_TRACING_DATA ? cursor_u32(&body) : 0;
	return size > cursor_left(&body) ? size : 0; // Old simpleperf has it inside.
}

static struct error *take_payload(struct reader *reader, uint32_t type, uint64_t size, bool is_new)
{
	struct recording *recording = reader->recording;
	SCOPED(text) struct text payload = {};
	bool is_wanted = is_new && type == RECORD_TRACING_DATA;
	if (is_new && type == RECORD_AUXTRACE && !recording->has_aux_data) {
		recording->has_aux_data = true;
		notice(recording->notices,
		       "%s holds AUX data (a hardware trace), which is skipped; perf can decode it",
		       recording->info.path);
	}
	stream_take_payload(&reader->stream, size, is_wanted ? &payload : NULL);
	TRY(text_flush(&payload));
	if (!is_wanted)
		return NULL;
	return header_set_feature(&recording->header, FEATURE_TRACING_DATA, payload.data,
				  payload.length);
}

void reader_set_aux_sink(struct reader *reader, struct aux_sink *sink)
{
	reader->aux_sink = sink;
	reader->recording->has_aux_data = true;
}

static struct error *pass_on_aux(struct reader *reader, const struct aux_chunk *chunk)
{
	struct stream *stream = &reader->stream;
	bool is_in_file = stream->can_seek && !stream->is_inflating;
	struct aux_bytes bytes = { is_in_file ? stream->fd : -1, stream_position(stream) };

	stream_take_payload(stream, chunk->size, is_in_file ? NULL : &bytes.held);
	struct error *err = text_flush(&bytes.held) ?:
				    reader->aux_sink->take(reader->aux_sink, chunk, &bytes);
	text_deinit(&bytes.held);
	return err;
}

static void enter_container(struct reader *reader, const struct record *container, bool is_new)
{
	// The compressed records of a file form one stream, which has no way in but its start.
	if (is_new)
		current_part(reader)->is_compressed = true;
	stream_inflate(&reader->stream, container);
}

/** See to a record that a tool made. Clears *@record unless it is to be handed out. */
static struct error *sift(struct reader *reader, struct record **record, bool is_new)
{
	struct recording *recording = reader->recording;
	uint32_t type = (*record)->type;
	uint64_t payload = payload_size(reader, *record);
	struct private_data private;
	bool is_wanted = record_type_name(type) && type != RECORD_AUXTRACE_INFO;

	struct aux_chunk chunk;
	if (payload && type == RECORD_AUXTRACE && reader->aux_sink &&
	    aux_chunk_decode(*record, reader->stream.swapped, &chunk)) {
		*record = NULL;
		return pass_on_aux(reader, &chunk);
	}
	if (payload) {
		*record = NULL;
		return take_payload(reader, type, payload, is_new);
	}
	if (type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2) {
		enter_container(reader, TAKE(*record), is_new);
		return NULL;
	}
	if (private_decode(*record, &private)) {
		is_wanted = private.kind != PRIVATE_COMMIT;
		if (is_new)
			recording->info.has_private_records = true;
		if (!is_wanted && !private.size) // Only the last one is still empty.
			stream_stop(&reader->stream, STREAM_UNCLOSED);
	} else if (is_header_record(type) || type == RECORD_BUILD_ID) {
		is_wanted = type == RECORD_BUILD_ID;
		// Other threads may be decoding samples by now, so only a pipe's events can change.
		bool is_settled = !recording->info.is_pipe_format &&
				  recording->info.counts[PERF_RECORD_SAMPLE];
		if (is_new && (is_wanted || !is_settled))
			TRY(header_read_record(&recording->header, *record));
	} else if (type == RECORD_FINISHED_ROUND) {
		is_wanted = recording->parts.count == 1; // It promises nothing of the other files.
	}
	if (!is_wanted && !reader->hands_out_all)
		*record = NULL;
	return NULL;
}

static struct error *next_of_any_kind(struct reader *reader, const struct record **ret)
{
	for (bool has_more = true; has_more;) {
		struct record *record = stream_next(&reader->stream);
		if (!record) {
			TRY(end_part(reader, &has_more));
			continue;
		}
		bool is_new = count_if_new(reader, record);
		if (is_new)
			TRY(begin_chunk_if_due(reader));
		if (!record_is_from_kernel(record) || !record_type_name(record->type))
			TRY(sift(reader, &record, is_new));
		if (!record)
			continue;
		if (reader->stream.swapped)
			swap_record_body(&reader->recording->header, record);
		*ret = record;
		return NULL;
	}
	*ret = NULL;
	return NULL;
}

// Each refill of the buffer takes the long way, which is often enough to begin the chunks.
struct error *reader_next(struct reader *reader, const struct record **record)
{
	if (unlikely(reader->put_back)) {
		*record = TAKE(reader->put_back);
		return NULL;
	}
	*record = stream_next_sample(&reader->stream);
	if (unlikely(!*record))
		return next_of_any_kind(reader, record);
	count_if_new(reader, *record);
	return NULL;
}

static struct error *send_scouts(struct reader *reader)
{
	struct file_part *part = current_part(reader);
	uint64_t begin = stream_position(&reader->stream);
	struct stat status;

	part->was_scouted = true;
	if (!reader_can_seek(reader) || part->is_compressed || fstat(part->fd, &status))
		return NULL;
	return scout_samples(part->fd, begin, max(min(part->end, (uint64_t)status.st_size), begin),
			     CHUNK_SIZE, &part->stretches);
}

/** Step over the next samples. Returns how many those were. */
static uint64_t step_over_samples(struct reader *reader)
{
	const struct sample_stretches *stretches = &current_part(reader)->stretches;
	struct stream *stream = &reader->stream;

	for (; reader->stretch < stretches->count && !stream->is_inflating; reader->stretch++) {
		const struct sample_stretch *next = &stretches->items[reader->stretch];

		if (next->begin > stream_position(stream))
			break;
		if (next->begin == stream_position(stream) && stream->state == STREAM_READING &&
		    stream_leap_to(stream, next->end))
			return next->count;
	}
	return stream_next_sample(stream) || stream_leap_over_sample(stream);
}

static struct error *skip_samples(struct reader *reader)
{
	struct recording *recording = reader->recording;

	for (uint64_t count; (count = step_over_samples(reader));) {
		if (reader->records_read >= recording->records_seen)
			TRY(begin_chunk_if_due(reader));
		reader->records_read += count;
		if (reader->records_read > recording->records_seen) {
			recording->info.counts[PERF_RECORD_SAMPLE] += reader->records_read -
								      recording->records_seen;
			recording->records_seen = reader->records_read;
		}
		if (unlikely(!current_part(reader)->was_scouted) && !reader->stream.swapped)
			TRY(send_scouts(reader));
	}
	return NULL;
}

struct error *reader_next_side(struct reader *reader, const struct record **record)
{
	do {
		if (!reader->put_back)
			TRY(skip_samples(reader));
		TRY(reader_next(reader, record));
	} while (*record && (*record)->type == PERF_RECORD_SAMPLE);
	return NULL;
}

struct error *reader_create_worker(struct reader *reader, struct reader **ret)
{
	SCOPED(reader) struct reader *worker = calloc(1, sizeof(*worker));
	TRY(check_memory(worker));
	worker->recording = reader->recording;
	worker->is_worker = true;
	worker->stream.can_seek = true;
	worker->stream.swapped = reader->stream.swapped;
	TRY(stream_init(&worker->stream));
	*ret = TAKE(worker);
	return NULL;
}

/** Takes over @fd. */
static struct error *add_part(struct recording *recording, const char *name, int fd)
{
	struct file_part part = { name, fd, 0, UINT64_MAX };
	struct error *err = name ? vec_push(&recording->parts, part) : error_no_memory();
	if (err)
		close(fd);
	return err;
}

/** A recording made by several threads: the header in "data", and records in data.0, data.1... */
static struct error *open_directory(struct recording *recording, int directory)
{
	recording->info.is_directory = true;
	for (int number = -1;; number++) {
		char name[32] = "data";
		if (number >= 0)
			snprintf(name, sizeof(name), "data.%d", number);
		int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0 && errno == ENOENT && number >= 0)
			return NULL;
		if (fd < 0 && errno == ENOENT)
			return error_hint(error_new(ERROR_BAD_DATA,
						    "it is a directory, and holds no recording"),
					  "name the recording itself with -i");
		if (fd < 0)
			return error_os(errno, "cannot open its file %s", name);
		TRY(add_part(recording,
			     arena_printf(&recording->header.arena, "%s/%s", recording->info.path,
					  name),
			     fd));
	}
}

static struct error *open_parts(struct recording *recording, const char *path, bool check_owner)
{
	bool is_stdin = !strcmp(path, "-");
	SCOPED(fd)
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) :
			    open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status)) {
		struct error *err = error_os(errno, "cannot open %s", recording->info.path);
		if (err->errnum == ENOENT)
			error_hint(err, "make one with 'sonde record', or name another with -i");
		return err;
	}
	if (check_owner && !is_stdin && status.st_uid && status.st_uid != geteuid())
		return error_hint(error_new(ERROR_USAGE,
					    "%s is not owned by the current user or root", path),
				  "use -f to read it all the same");
	recording->info.modified = status.st_mtime;
	if (S_ISDIR(status.st_mode))
		return error_wrap(open_directory(recording, fd), "cannot read %s", path);
	return add_part(recording, recording->info.path, TAKE_FD(fd));
}

static struct error *read_sections(struct recording *recording)
{
	struct file_part *part = &recording->parts.items[0];
	struct stat status;
	if (fstat(part->fd, &status))
		return error_os(errno, "cannot tell its size");
	struct sectioned_file file = { part->fd, status.st_size };
	TRY(header_read_sections(&recording->header, &file));
	struct file_section data = file.stored.data;
	recording->info.data_offset = part->begin = data.offset;
	recording->info.data_size = data.size;
	recording->lost_features = file.lost_features;
	recording->was_never_closed = !data.size;
	if (data.size)
		part->end = data.offset + min(data.size, (uint64_t)INT64_MAX);
	return NULL;
}

static struct error *read_header(struct reader *reader)
{
	struct recording *recording = reader->recording;
	struct file_part *part = &recording->parts.items[0];
	uint8_t start[PIPE_HEADER_SIZE];
	bool can_seek = lseek(part->fd, 0, SEEK_CUR) == 0;
	ssize_t size = read_full(part->fd, start, sizeof(start));
	if (size < 0)
		return error_os(errno, "reading its header");
	TRY(header_read_magic(&recording->header, start, size, &recording->info.is_pipe_format));
	part->begin = sizeof(start);
	reader->stream.swapped = recording->header.swapped;
	reader->stream.can_seek = can_seek || !recording->info.is_pipe_format;
	if (recording->info.is_pipe_format)
		return NULL;
	if (!can_seek) // Sections need seeking.
		TRY(file_spool(part->fd, start, size));
	return read_sections(recording);
}

/** Read up to the first record to hand out, since those before it may belong to the header. */
static struct error *read_leading_records(struct reader *reader)
{
	struct recording *recording = reader->recording;
	const struct record *first;
	reader_rewind(reader);
	TRY(reader_next(reader, &first));
	reader->put_back = first;
	enum stream_state state = reader->stream.state;
	if (!first && recording->info.is_incomplete && state != STREAM_UNCLOSED)
		return error_hint(error_new(ERROR_BAD_DATA, "%s holds no whole record",
					    recording->info.path),
				  "copy or record it again");
	if (!recording->header.events.count)
		return error_new(ERROR_BAD_DATA, "%s describes no event", recording->info.path);
	return header_decode_features(&recording->header, recording->info.path, recording->notices);
}

struct error *reader_open(const char *path, const struct reader_options *options,
			  struct reader **ret)
{
	SCOPED(reader) struct reader *reader = calloc(1, sizeof(*reader));
	if (!reader || !(reader->recording = calloc(1, sizeof(*reader->recording))))
		return error_no_memory();
	struct recording *recording = reader->recording;
	recording->notices = options ? options->notices : NULL;
	recording->info.path = arena_strdup(&recording->header.arena,
					    strcmp(path, "-") ? path : "standard input");
	TRY(check_memory(recording->info.path));
	TRY(stream_init(&reader->stream));
	TRY(open_parts(recording, path, options && options->check_owner));
	TRY(error_wrap(read_header(reader), "cannot read %s", recording->info.path));
	TRY(read_leading_records(reader));
	*ret = TAKE(reader);
	return NULL;
}
