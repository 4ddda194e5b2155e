/*
 * perf writes its header last, so a recording that is killed is lost. Here the file is whole after
 * every flush:
 *
 *	header | ids | attrs | feature bodies | records... commit | records... commit
 *
 * Readers look for the table of features right behind the data. A commit is an empty private record
 * that ends the data, followed by this table. When more records have been written behind it, its
 * size is raised so that the old table becomes its body, which readers ignore, and the header is
 * given the new size of the data. perf refuses a file with only one of these two changes, so they
 * are made at once. Nothing else is ever rewritten.
 */
#include "perfdata/writer.h"

#include <errno.h>
#include <zstd.h>

#include "base/file.h"
#include "base/output.h"
#include "perfdata/features.h"
#include "perfdata/layout.h"

#define FLUSH_SIZE ((size_t)1 << 20)
// So much fits in one record even if it does not compress.
#define COMPRESSED_PIECE_SIZE ((size_t)60 * 1024)
// What readers are told to allow for the output of one piece.
#define DECOMPRESSION_ROOM (512 * 1024)

struct writer {
	const struct header *header;
	struct writer_options options;
	struct output *output;
	int errnum; // Of the first failure.

	struct text pending;	  // For the file, from the offset .written on.
	struct text uncompressed; // Records that wait to be compressed.
	ZSTD_CCtx *zstd;
	uint64_t written;
	bool has_uncommitted, round_has_records;

	struct file_header file;
	struct file_section sections[FEATURE_LIMIT];
	uint64_t last_commit;	   // Its offset, or 0.
	uint16_t last_commit_size; // With its table.
	size_t binaries_sent;	   // Down a pipe.
	uint64_t first_sample_time, last_sample_time;
	struct writer_totals totals;
	VEC(struct file_section) aux_index;
	union record_buffer scratch;
};

void writer_destroy(struct writer *writer)
{
	if (!writer)
		return;
	output_destroy(writer->output);
	ZSTD_freeCCtx(writer->zstd);
	text_deinit(&writer->pending);
	text_deinit(&writer->uncompressed);
	vec_deinit(&writer->aux_index);
	free(writer);
}

static uint64_t next_offset(const struct writer *writer)
{
	return writer->written + writer->pending.length;
}

bool writer_has_pipe_format(const struct writer *writer)
{
	return writer->options.pipe_format;
}

struct writer_totals writer_totals(const struct writer *writer)
{
	struct writer_totals totals = writer->totals;
	totals.file_bytes = next_offset(writer);
	return totals;
}

static struct error *failure(struct writer *writer, int errnum)
{
	writer->errnum = writer->errnum ?: errnum;
	if (!writer->errnum)
		return NULL;
	struct error *err = error_os(writer->errnum, "cannot write %s", writer->output->name);
	if (!writer->options.only_whole &&
	    (writer->errnum == ENOSPC || writer->errnum == EDQUOT || writer->errnum == EFBIG))
		error_hint(err,
			   "what was recorded until then can be read; free some space, or write "
			   "elsewhere with -o");
	return err;
}

static struct error *write_pending(struct writer *writer)
{
	struct text *pending = &writer->pending;
	TRY(failure(writer, pending->errnum ?: writer->uncompressed.errnum));
	TRY(failure(writer, write_all(writer->output->fd, pending->data, pending->length)));
	writer->written += pending->length;
	pending->length = 0;
	return NULL;
}

static void queue(struct writer *writer, const struct record *record)
{
	text_bytes(&writer->pending, record, record->size);
}

static struct error *compress_piece(struct writer *writer, const char *bytes, size_t size)
{
	bool aligned = writer->options.compressed2;
	struct record_builder out =
		record_begin(&writer->scratch, aligned ? RECORD_COMPRESSED2 : RECORD_COMPRESSED, 0);
	size_t start = out.size + (aligned ? sizeof(uint64_t) : 0);
	ZSTD_inBuffer input = { bytes, size, 0 };
	ZSTD_outBuffer output = { writer->scratch.bytes + start, RECORD_MAX_SIZE - 7 - start, 0 };
	if (ZSTD_compressStream2(writer->zstd, &output, &input, ZSTD_e_flush))
		return failure(writer, ENOMEM); // There is room for the worst case.
	if (aligned)
		record_put_u64(&out, output.pos);
	out.size += output.pos;
	if (aligned)
		record_pad(&out);
	queue(writer, record_end(&out));
	return NULL;
}

static struct error *compress_waiting(struct writer *writer)
{
	struct text *waiting = &writer->uncompressed;
	for (size_t at = 0; at < waiting->length; at += COMPRESSED_PIECE_SIZE)
		TRY(compress_piece(writer, waiting->data + at,
				   min(waiting->length - at, COMPRESSED_PIECE_SIZE)));
	waiting->length = 0;
	return NULL;
}

static bool encode_feature(const struct writer *writer, enum feature feature, struct text *body)
{
	body->length = 0;
	if (feature == FEATURE_COMPRESSED && writer->zstd) {
		enum { VERSION = 0, METHOD_ZSTD = 1 };
		store_u32(body, VERSION);
		store_u32(body, METHOD_ZSTD);
		store_u32(body, writer->options.compression_level);
		store_u32(body, writer->totals.record_bytes /
					max(next_offset(writer) - writer->file.data.offset, 1UL));
		store_u32(body, DECOMPRESSION_ROOM);
		return true;
	}
	if (feature == FEATURE_AUXTRACE) {
		store_u64(body, writer->aux_index.count);
		text_bytes(body, writer->aux_index.items,
			   writer->aux_index.count * sizeof(*writer->aux_index.items));
		return writer->options.has_aux && !writer->options.pipe_format;
	}
	if (feature == FEATURE_SAMPLE_TIME) {
		store_u64(body, writer->first_sample_time);
		store_u64(body, writer->last_sample_time);
		return writer->last_sample_time;
	}
	return feature_encode(writer->header, feature, body);
}

/** Append the bodies to @out, which is to lie at @base in the file, and note their sections. */
static struct error *encode_features(struct writer *writer, struct text *out, uint64_t base)
{
	SCOPED(text) struct text body = {};
	writer->file.features = (struct feature_set){};
	for (enum feature feature = 1; feature < FEATURE_LIMIT; feature++) {
		if (!encode_feature(writer, feature, &body))
			continue;
		writer->file.features.words[0] |= UINT64_C(1) << feature;
		writer->sections[feature] = (struct file_section){ base + out->length,
								   body.length };
		text_bytes(out, body.data, body.length);
	}
	return text_flush(&body);
}

/** Returns the size of the table. */
static size_t make_feature_table(const struct writer *writer, struct file_section *table)
{
	size_t count = 0;
	for (enum feature feature = 1; feature < FEATURE_LIMIT; feature++)
		if (feature_set_has(&writer->file.features, feature))
			table[count++] = writer->sections[feature];
	return count * sizeof(*table);
}

static struct error *write_up_to(struct writer *writer, uint64_t data_end)
{
	const struct file_patch patches[] = {
		{ &writer->last_commit_size, sizeof(uint16_t),
		  (off_t)(writer->last_commit + offsetof(struct record, size)) },
		{ &writer->file, sizeof(writer->file), 0 },
	};

	writer->file.data.size = data_end - writer->file.data.offset;
	if (!writer->written && writer->pending.length)
		memcpy(writer->pending.data, &writer->file, sizeof(writer->file));
	TRY(write_pending(writer));
	return failure(writer,
		       writer->last_commit ? patch_together(writer->output->fd, patches) : 0);
}

static struct error *commit(struct writer *writer)
{
	struct file_section
		table[FEATURE_LIMIT + sizeof(struct feature_set) / sizeof(struct file_section)];
	size_t size = make_feature_table(writer, table);
	memcpy((char *)table + size, &writer->file.features, sizeof(struct feature_set));
	struct private_data data = { PRIVATE_COMMIT, COMMIT_VERSION, table,
				     size + sizeof(struct feature_set) };
	struct record *record = private_encode(&data, &writer->scratch);
	uint64_t offset = next_offset(writer);
	uint16_t whole_size = record->size;
	record->size = PRIVATE_HEADER_SIZE;
	text_bytes(&writer->pending, record, whole_size);
	TRY(write_up_to(writer, offset + PRIVATE_HEADER_SIZE));
	writer->last_commit = offset;
	writer->last_commit_size = whole_size;
	return NULL;
}

struct error *writer_flush(struct writer *writer)
{
	if (!writer->has_uncommitted)
		return failure(writer, 0);
	writer->has_uncommitted = false;
	TRY(compress_waiting(writer));
	return writer->options.pipe_format ? write_pending(writer) : commit(writer);
}

static void note_sample(struct writer *writer, const struct record *record)
{
	uint64_t time = header_time_of(writer->header, record);
	writer->totals.samples++;
	if (time && (!writer->first_sample_time || time < writer->first_sample_time))
		writer->first_sample_time = time;
	writer->last_sample_time = max(writer->last_sample_time, time);
}

struct error *writer_add(struct writer *writer, const struct record *record)
{
	if (unlikely(writer->errnum))
		return failure(writer, 0);
	struct text *buffer = writer->zstd ? &writer->uncompressed : &writer->pending;
	if (record->type == PERF_RECORD_SAMPLE)
		note_sample(writer, record);
	writer->totals.record_bytes += record->size;
	writer->has_uncommitted = true;
	writer->round_has_records = record->type != RECORD_FINISHED_ROUND;
	text_bytes(buffer, record, record->size);
	bool is_full = writer->pending.length + writer->uncompressed.length >= FLUSH_SIZE;
	return is_full ? writer_flush(writer) : NULL;
}

struct error *writer_add_private(struct writer *writer, const struct private_data *data)
{
	const struct record *record = private_encode(data, &writer->scratch);
	if (!record)
		return error_new(ERROR_LIMIT, "%zu bytes do not fit in a record", data->size);
	return writer_add(writer, record);
}

struct error *writer_add_aux(struct writer *writer, const struct aux_chunk *chunk,
			     const void *bytes)
{
	struct record_builder out = record_begin(&writer->scratch, RECORD_AUXTRACE, 0);
	struct aux_chunk padded = *chunk;

	padded.size = align_up(chunk->size, 8);
	record_put_bytes(&out, &padded, sizeof(padded));
	if (!writer->options.pipe_format)
		TRY(vec_push(&writer->aux_index,
			     (struct file_section){ next_offset(writer), out.size }));
	queue(writer, record_end(&out));
	text_bytes(&writer->pending, bytes, chunk->size);
	text_repeat(&writer->pending, '\0', (ptrdiff_t)(padded.size - chunk->size));
	writer->totals.record_bytes += out.size + padded.size;
	writer->totals.aux_bytes += chunk->size;
	writer->has_uncommitted = writer->round_has_records = true;
	return writer->pending.length >= FLUSH_SIZE ? writer_flush(writer) : failure(writer, 0);
}

struct error *writer_end_round(struct writer *writer)
{
	static const struct record round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };
	if (!writer->round_has_records)
		return NULL;
	if (!writer->zstd)
		return writer_add(writer, &round);
	// Readers expect it among the compressed records, not inside them.
	TRY(compress_waiting(writer));
	queue(writer, &round);
	writer->round_has_records = false;
	writer->has_uncommitted = true;
	return NULL;
}

static struct error *start_file(struct writer *writer)
{
	const struct header *header = writer->header;
	struct text *out = &writer->pending;
	struct file_header *file = &writer->file;
	uint32_t attr_size = stored_attr_size(header);

	*file = (struct file_header){ FILE_MAGIC, sizeof(*file),
				      attr_size + sizeof(struct file_section) };
	text_bytes(out, file, sizeof(*file));
	vec_for_each(event, &header->events)
		text_bytes(out, (*event)->ids.items, (*event)->ids.count * sizeof(uint64_t));
	file->attrs = (struct file_section){ out->length,
					     header->events.count * file->attr_entry_size };
	struct file_section ids = { sizeof(*file), 0 };
	vec_for_each(event, &header->events) {
		ids = (struct file_section){ ids.offset + ids.size,
					     (*event)->ids.count * sizeof(uint64_t) };
		stored_attr_encode(out, &(*event)->attr, attr_size);
		text_bytes(out, &ids, sizeof(ids));
	}
	TRY(encode_features(writer, out, 0));
	text_repeat(out, '\0', (ptrdiff_t)(-out->length % 8));
	file->data.offset = out->length;
	return commit(writer);
}

static struct error *finish_file(struct writer *writer)
{
	// The bodies follow their table, whose size is known only once they have been made.
	SCOPED(text) struct text bodies = {};
	struct file_section table[FEATURE_LIMIT];
	uint64_t data_end = next_offset(writer);
	TRY(encode_features(writer, &bodies, data_end));
	TRY(text_flush(&bodies));
	size_t size = make_feature_table(writer, table);
	for (size_t i = 0; i < size / sizeof(*table); i++)
		table[i].offset += size;
	text_bytes(&writer->pending, table, size);
	text_bytes(&writer->pending, bodies.data, bodies.length);
	return write_up_to(writer, data_end);
}

static struct error *queue_attr(struct writer *writer, const struct recorded_event *event)
{
	struct perf_event_attr attr = event->attr;
	// perf 6.1 looks for the ids behind an attr of its own size, whatever this one says.
	attr.size = max(stored_attr_size(writer->header), (uint32_t)PERF_ATTR_SIZE_VER7);
	size_t count = event->ids.count,
	       room = (RECORD_MAX_SIZE - 8 - attr.size) / sizeof(uint64_t);
	if (count > room && writer->header->events.count > 1)
		return error_hint(error_new(ERROR_LIMIT,
					    "%s has %zu descriptors, and the pipe format holds %zu",
					    event->name, count, room),
				  "write to a file with -o");
	struct record_builder out = record_begin(&writer->scratch, RECORD_ATTR, 0);
	record_put_bytes(&out, &attr, attr.size);
	record_put_bytes(&out, event->ids.items, min(count, room) * sizeof(uint64_t));
	queue(writer, record_end(&out));
	return NULL;
}

static void queue_feature(struct writer *writer, enum feature feature, const struct text *body)
{
	if (feature == FEATURE_TRACING_DATA) {
		struct record_builder out = record_begin(&writer->scratch, RECORD_TRACING_DATA, 0);
		record_put_u64(&out, align_up(body->length, 8));
		queue(writer, record_end(&out));
		text_bytes(&writer->pending, body->data, body->length);
		text_repeat(&writer->pending, '\0', (ptrdiff_t)(-body->length % 8));
		return;
	}
	struct record_builder out = record_begin(&writer->scratch, RECORD_FEATURE, 0);
	record_put_u64(&out, feature);
	record_put_bytes(&out, body->data, body->length);
	if (feature != FEATURE_CPU_TOPOLOGY) // perf would take its padding for more topology.
		record_pad(&out);
	if (record_end(&out)) // What is too long for a record has no place in a pipe.
		queue(writer, &writer->scratch.record);
}

static void queue_name(struct writer *writer, const struct recorded_event *event)
{
	struct record_builder out = record_begin(&writer->scratch, RECORD_EVENT_UPDATE, 0);
	record_put_u64(&out, EVENT_UPDATE_NAME);
	record_put_u64(&out, event->ids.count ? event->ids.items[0] : 0);
	record_put_string(&out, event->name);
	if ((event->ids.count || !event->index) && record_end(&out))
		queue(writer, &writer->scratch.record);
}

static void queue_binaries(struct writer *writer)
{
	const struct header *header = writer->header;
	for (; writer->binaries_sent < header->binaries.count; writer->binaries_sent++)
		if (stored_binary_encode(&header->binaries.items[writer->binaries_sent],
					 &writer->scratch))
			queue(writer, &writer->scratch.record);
}

static struct error *start_pipe(struct writer *writer)
{
	SCOPED(text) struct text body = {};
	store_u64(&writer->pending, FILE_MAGIC);
	store_u64(&writer->pending, PIPE_HEADER_SIZE);
	vec_for_each(event, &writer->header->events)
		TRY(queue_attr(writer, *event));
	for (enum feature feature = FEATURE_BUILD_ID + 1; feature < FEATURE_LIMIT; feature++)
		if (encode_feature(writer, feature, &body))
			queue_feature(writer, feature, &body);
	body.length = 0;
	queue_feature(writer, FEATURE_LIMIT, &body); // Tells perf that there are no more.
	if (encode_feature(writer, FEATURE_TRACING_DATA, &body))
		queue_feature(writer, FEATURE_TRACING_DATA, &body);
	vec_for_each(event, &writer->header->events)
		queue_name(writer, *event);
	queue_binaries(writer);
	TRY(text_flush(&body));
	return write_pending(writer);
}

struct error *writer_finish(struct writer *writer)
{
	TRY(writer_flush(writer));
	if (writer->options.pipe_format)
		queue_binaries(writer);
	TRY(writer->options.pipe_format ? write_pending(writer) : finish_file(writer));
	return output_commit(writer->output);
}

struct error *writer_create(const char *path, const struct header *header,
			    const struct writer_options *options, struct writer **ret)
{
	SCOPED(writer) struct writer *writer = calloc(1, sizeof(*writer));
	TRY(check_memory(writer));
	writer->header = header;
	if (options)
		writer->options = *options;
	if (writer->options.compression_level) {
		writer->zstd = ZSTD_createCCtx();
		TRY(check_memory(writer->zstd));
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel,
				       writer->options.compression_level);
	}
	struct output_options how = { .keeps_old = writer->options.keep_old };
	TRY(output_open(path, how, &writer->output));
	writer->options.pipe_format |= !strcmp(path, "-") ||
				       lseek(writer->output->fd, 0, SEEK_CUR) < 0;
	TRY(writer->options.pipe_format ? start_pipe(writer) : start_file(writer));
	if (!writer->options.only_whole)
		TRY(output_commit(writer->output));
	*ret = TAKE(writer);
	return NULL;
}
