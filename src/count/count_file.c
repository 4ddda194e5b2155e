// The file names its threads, CPUs and settings, and then holds rounds: a STAT record with the
// totals of each counter, and a STAT_ROUND record with the time.
#include "count/count_file.h"

#include "base/clock.h"
#include "capture/snapshot/host.h"
#include "event/names.h"
#include "perfdata/layout.h"
#include "perfdata/writer.h"
#include "system/procfs.h"

#define COMM_SIZE 16
#define ANY_CPU UINT16_MAX

enum stat_setting { SETTING_AGGREGATION, SETTING_INTERVAL_MS, SETTING_SCALED, SETTING_COUNT };

struct count_writer {
	const struct capture *capture;
	struct header header;
	struct writer *writer;
	struct map position_by_tid;
	bool has_intervals;
	union record_buffer buffer;
};

static struct error *add_record(struct count_writer *writer, struct record_builder *builder)
{
	record_pad(builder);
	const struct record *record = record_end(builder);
	if (!record)
		return error_new(ERROR_LIMIT,
				 "a stat recording cannot name so many threads or CPUs");
	return writer_add(writer->writer, record);
}

static struct error *describe_run(struct count_writer *writer, char *const *command_line)
{
	struct header *header = &writer->header;
	TRY(host_describe(header));
	header->tool_version = "sonde " SONDE_VERSION;
	TRY(header_set_feature(header, FEATURE_STAT, "", 0));
	for (; *command_line; command_line++)
		TRY(vec_push(&header->command_line, *command_line));
	vec_for_each(open, &writer->capture->events) {
		struct recorded_event *event;
		TRY(header_add_event(header, &open->attr, open->event->name, &event));
		// Ids only tie the records to their event, so all of them get a made-up one.
		TRY(header_add_id(header, event, event->index + 1));
	}
	return NULL;
}

static struct error *write_update(struct count_writer *writer, uint64_t kind, uint64_t id,
				  const void *value, size_t size)
{
	struct record_builder out = record_begin(&writer->buffer, RECORD_EVENT_UPDATE, 0);
	record_put_u64(&out, kind);
	record_put_u64(&out, id);
	record_put_bytes(&out, value, size);
	return add_record(writer, &out);
}

static struct error *write_units(struct count_writer *writer)
{
	vec_for_each(open, &writer->capture->events) {
		const char *unit = open->event->unit;
		const double *scale = &open->event->scale;
		uint64_t id = open - writer->capture->events.items + 1;
		if (*unit)
			TRY(write_update(writer, EVENT_UPDATE_UNIT, id, unit, strlen(unit) + 1));
		if (*scale != 1)
			TRY(write_update(writer, EVENT_UPDATE_SCALE, id, scale, sizeof(*scale)));
	}
	return NULL;
}

static struct error *write_threads(struct count_writer *writer)
{
	const struct task_vec *tasks = &writer->capture->tasks;
	struct record_builder out = record_begin(&writer->buffer, RECORD_THREAD_MAP, 0);
	record_put_u64(&out, tasks->count ?: 1);
	for (size_t at = 0; at < (tasks->count ?: 1); at++) {
		struct task_id task = tasks->count ? tasks->items[at] : (struct task_id){ -1, -1 };
		struct task_status status = {};
		procfs_status(task.pid, task.tid, &status);
		status.comm[COMM_SIZE - 1] = '\0';
		record_put_u64(&out, task.tid);
		record_put_bytes(&out, status.comm, COMM_SIZE);
		TRY(map_set(&writer->position_by_tid, task.tid, at));
	}
	return add_record(writer, &out);
}

static struct error *write_cpus(struct count_writer *writer)
{
	const struct int_vec *cpus = &writer->capture->cpus;
	struct record_builder out = record_begin(&writer->buffer, RECORD_CPU_MAP, 0);
	const uint16_t as_list[] = { 0, cpus->count ?: 1 };
	record_put_bytes(&out, as_list, sizeof(as_list));
	for (size_t at = 0; at < (cpus->count ?: 1); at++)
		record_put_bytes(&out, &(uint16_t){ cpus->count ? cpus->items[at] : ANY_CPU }, 2);
	return add_record(writer, &out);
}

static struct error *write_settings(struct count_writer *writer,
				    const struct count_settings *settings)
{
	const uint64_t values[SETTING_COUNT] = { settings->aggregation,
						 settings->interval_ns / NS_PER_MS,
						 !settings->unscaled };
	struct record_builder out = record_begin(&writer->buffer, RECORD_STAT_CONFIG, 0);
	record_put_u64(&out, SETTING_COUNT);
	for (enum stat_setting setting = 0; setting < SETTING_COUNT; setting++) {
		record_put_u64(&out, setting);
		record_put_u64(&out, values[setting]);
	}
	return add_record(writer, &out);
}

struct error *count_writer_create(const char *path, const struct capture *capture,
				  const struct count_settings *settings, char *const *command_line,
				  struct count_writer **ret)
{
	SCOPED(count_writer) struct count_writer *writer = calloc(1, sizeof(*writer));
	TRY(check_memory(writer));
	writer->capture = capture;
	TRY(describe_run(writer, command_line));
	TRY(writer_create(path, &writer->header, &(struct writer_options){ .keep_old = true },
			  &writer->writer));
	TRY(write_units(writer));
	TRY(write_threads(writer));
	TRY(write_cpus(writer));
	TRY(write_settings(writer, settings));
	*ret = TAKE(writer);
	return NULL;
}

void count_writer_destroy(struct count_writer *writer)
{
	if (!writer)
		return;
	writer_destroy(writer->writer);
	header_deinit(&writer->header);
	map_deinit(&writer->position_by_tid);
	free(writer);
}

static struct error *write_round(struct count_writer *writer, const struct tallies *tallies,
				 enum count_round round)
{
	vec_for_each(tally, tallies) {
		vec_for_each(site, tally) {
			const struct map_entry *thread = map_find(&writer->position_by_tid,
								  site->tid);
			struct record_builder out = record_begin(&writer->buffer, RECORD_STAT, 0);
			record_put_u64(&out, tally - tallies->items + 1);
			record_put_u32(&out, site->cpu);
			record_put_u32(&out, thread ? thread->value : 0);
			record_put_bytes(&out, &site->now, sizeof(site->now));
			TRY(add_record(writer, &out));
		}
	}
	struct record_builder out = record_begin(&writer->buffer, RECORD_STAT_ROUND, 0);
	record_put_u64(&out, round);
	record_put_u64(&out, round == ROUND_OF_TOTAL ? tallies->elapsed : tallies->since_start);
	return add_record(writer, &out);
}

struct error *count_writer_add_interval(struct count_writer *writer, const struct tallies *tallies)
{
	writer->has_intervals = true;
	TRY(write_round(writer, tallies, ROUND_OF_INTERVAL));
	return writer_flush(writer->writer);
}

struct error *count_writer_finish(struct count_writer *writer, const struct tallies *tallies)
{
	if (!writer->has_intervals)
		TRY(write_round(writer, tallies, ROUND_OF_TOTAL));
	return writer_finish(writer->writer);
}

void count_reader_deinit(struct count_reader *counts)
{
	event_list_deinit(&counts->events);
	tallies_deinit(&counts->tallies);
	vec_deinit(&counts->threads);
	map_deinit(&counts->site_by_key);
}

/** The list is made when the first count comes: the units have been read by then. */
static struct error *list_events(struct count_reader *counts)
{
	if (counts->events.count)
		return NULL;
	vec_for_each(stored, &reader_header(counts->reader)->events) {
		struct event event = { .attr = (*stored)->attr,
				       .name = (*stored)->name,
				       .unit = (*stored)->unit ?: "",
				       .scale = (*stored)->scale ?: 1 };
		struct generic_event generic;
		if (generic_event_find(event.name, &generic))
			event.tool = generic.tool;
		TRY(vec_push(&counts->events, event));
		TRY(vec_push(&counts->tallies, (struct tally){ .unsupported = true }));
	}
	return NULL;
}

static struct error *read_count(struct count_reader *counts, struct cursor *body)
{
	TRY(list_events(counts));
	const struct header *header = reader_header(counts->reader);
	uint64_t id = cursor_u64(body);
	if (header_id_is_of_no_counter(header, id))
		return NULL;
	const struct recorded_event *event = header_event_by_id(header, id);
	int cpu = (int)cursor_u32(body);
	uint32_t thread = cursor_u32(body);
	struct reading reading;
	reading.value = cursor_u64(body);
	reading.enabled = cursor_u64(body);
	reading.running = cursor_u64(body);
	body->failed |= !event || event->index >= counts->tallies.count || cpu < -1 ||
			cpu > CPU_NUMBER_LIMIT || thread >= counts->threads.count;
	if (body->failed)
		return NULL;

	struct tally *tally = &counts->tallies.items[event->index];
	uint64_t key = (uint64_t)event->index << 40 | (uint64_t)thread << 20 | (cpu + 1);
	struct map_entry *site = map_ensure(&counts->site_by_key, key);
	TRY(check_memory(site));
	if (!site->value) {
		TRY(vec_push(tally, (struct site){ cpu, counts->threads.items[thread].tid }));
		site->value = tally->count;
	}
	tally->items[site->value - 1].now = reading;
	tally->unsupported = false;
	return NULL;
}

static struct error *read_threads(struct count_reader *counts, struct cursor *body)
{
	counts->threads.count = 0;
	for (uint64_t left = cursor_u64(body); left; left--) {
		struct counted_thread thread = { (pid_t)cursor_u64(body) };
		const char *comm = cursor_bytes(body, COMM_SIZE);
		if (!comm)
			break;
		memcpy(thread.comm, comm, COMM_SIZE);
		TRY(vec_push(&counts->threads, thread));
	}
	return NULL;
}

static void read_settings(struct count_settings *settings, struct cursor *body)
{
	for (uint64_t left = cursor_u64(body); left && !body->failed; left--) {
		uint64_t setting = cursor_u64(body), value = cursor_u64(body);
		// Nodes and the later kinds would need more of the recorded machine than is known.
		if (setting == SETTING_AGGREGATION)
			settings->aggregation = value <= BY_THREAD ? value : BY_NOTHING;
		else if (setting == SETTING_INTERVAL_MS)
			settings->interval_ns = value * NS_PER_MS;
		else if (setting == SETTING_SCALED)
			settings->unscaled = !value;
	}
}

struct error *count_reader_next(struct count_reader *counts, enum count_round *round)
{
	tallies_end_interval(&counts->tallies);
	for (*round = NO_MORE_ROUNDS; *round == NO_MORE_ROUNDS;) {
		const struct record *record;
		TRY(reader_next_side(counts->reader, &record));
		if (!record)
			return NULL;
		struct cursor body = record_body(record);
		if (record->type == RECORD_STAT) {
			TRY(read_count(counts, &body));
		} else if (record->type == RECORD_THREAD_MAP) {
			TRY(read_threads(counts, &body));
		} else if (record->type == RECORD_STAT_CONFIG) {
			read_settings(&counts->settings, &body);
		} else if (record->type == RECORD_STAT_ROUND) {
			*round = cursor_u64(&body) ? ROUND_OF_TOTAL : ROUND_OF_INTERVAL;
			counts->tallies.since_start = counts->tallies.elapsed = cursor_u64(&body);
		}
		if (body.failed)
			reader_note_malformed(counts->reader, reader_offset(counts->reader));
	}
	return list_events(counts);
}
