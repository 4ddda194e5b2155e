#include "source/file/replay.h"

#include <stdatomic.h>

#include "base/workers.h"
#include "binary/embedded.h"
#include "binary/find/files.h"
#include "perfdata/order.h"
#include "process/jit/embedded.h"
#include "process/jit/jit.h"
#include "process/language.h"
#include "source/file/turns.h"
#include "source/time_ranges.h"

#define PROGRESS_TASK "reading samples"
#define CACHE_LINE 64
#define RECORDS_BETWEEN_PROGRESS 4096

static void drop_ordered_pass(struct replay *replay)
{
	dispatcher_destroy(TAKE(replay->dispatcher));
	order_deinit(&replay->order);
	replay->order = (struct order){};
	deferred_chains_deinit(&replay->deferred);
}

static void rewind_if_read(struct replay *replay)
{
	if (replay->has_been_read)
		reader_rewind(replay->reader);
	replay->has_been_read = true;
}

/** Old recordings, and those that were never closed, do not state the span of their samples. */
static struct error *find_sample_times(struct replay *replay)
{
	uint64_t first = UINT64_MAX, last = 0;
	const struct record *record;

	rewind_if_read(replay);
	for (;;) {
		TRY(reader_next(replay->reader, &record));
		if (!record)
			break;
		if (record->type == PERF_RECORD_SAMPLE) {
			uint64_t time = header_time_of(replay->source.header, record);
			first = min(first, time);
			last = max(last, time);
		}
	}
	replay->source.header->first_sample_time = min(first, last);
	replay->source.header->last_sample_time = last;
	return NULL;
}

/** 0 for a pipe. */
static uint64_t last_modified(const struct replay *replay, const char *path)
{
	struct stat status;

	if (!reader_can_seek(replay->reader) ||
	    (strcmp(path, "-") != 0 ? stat(path, &status) : fstat(STDIN_FILENO, &status)))
		return 0;
	return timespec_ns(status.st_mtim);
}

static struct error *replay_in_order(struct source *source, struct consumer *consumer)
{
	struct replay *replay = container_of(source, struct replay, source);

	TRY(replay_begin(replay, consumer, false));
	for (bool more = true; more;)
		TRY(replay_step(replay, &more));
	return NULL;
}

struct error *replay_open(const struct replay_options *options, struct replay **ret)
{
	SCOPED(replay) struct replay *replay = calloc(1, sizeof(*replay));
	TRY(check_memory(replay));
	struct source *source = &replay->source;
	struct reader_options reading = { .notices = options->notices,
					  .check_owner = !options->force };
	struct binaries_options binaries = options->binaries;

	TRY(reader_open(options->path, &reading, &replay->reader));
	if (!options->skips_traces)
		TRY(spe_samples_create(replay->reader, &replay->spe));
	*source = (struct source){ reader_header(replay->reader), options->notices,
				   .run = replay_in_order };
	source->events.joins_core_kinds = options->joins_core_kinds;
	binaries.recorded_until_ns = last_modified(replay, options->path);
	TRY(source_init(source, binaries,
			(struct machine_options){ .trusts_any_owner = options->force }));
	if (time_ranges_need_sample_times(options->filter.time) &&
	    !source->header->last_sample_time && reader_can_seek(replay->reader))
		TRY(find_sample_times(replay));
	TRY(filter_create(&options->filter, source->header, &source->filter));
	*ret = TAKE(replay);
	return NULL;
}

void replay_destroy(struct replay *replay)
{
	if (!replay)
		return;
	drop_ordered_pass(replay);
	source_deinit(&replay->source);
	spe_samples_destroy(replay->spe);
	reader_destroy(replay->reader);
	free(replay);
}

static void load_embedded(struct replay *replay, const struct record *record)
{
	struct private_data data;
	struct error *err = NULL;

	if (record->type != RECORD_EVENT_UPDATE || replay->has_all_embedded ||
	    !private_decode(record, &data))
		return;
	if (data.kind == PRIVATE_NAMES)
		err = embedded_names_load(replay->source.binaries, &data);
	else if (data.kind == PRIVATE_FUNCTIONS)
		err = language_table_load(machine_languages(replay->source.machine), &data);
	else if (data.kind == PRIVATE_JIT)
		err = embedded_jit_load(machine_jits(replay->source.machine), &data);
	if (!err)
		return;
	notice_error(replay->source.notices,
		     replay->has_complained_of_embedded ? NOTICE_VERBOSE : NOTICE_WARNING, err);
	replay->has_complained_of_embedded = true;
}

/** Names can be stored long after their samples: a JVM gives its own only as it exits. */
static struct error *load_all_embedded(struct replay *replay)
{

	const struct reader_info *info = reader_info(replay->reader);
	const struct record *record;

	if (replay->has_all_embedded || !reader_can_seek(replay->reader))
		return NULL;
	rewind_if_read(replay);
	do {
		TRY(reader_next_side(replay->reader, &record));
		if (record)
			load_embedded(replay, record);
		// A file of sonde's starts with a private record, so others are spared this pass.
	} while (record && (info->has_private_records || info->is_pipe_format));
	replay->has_all_embedded = !record;
	return NULL;
}

static bool all_records_have_times(const struct header *header)
{
	vec_for_each(event, &header->events)
		if (!(*event)->attr.sample_id_all ||
		    !((*event)->attr.sample_type & PERF_SAMPLE_TIME))
			return false;
	return true;
}

static struct error *start_pass(struct replay *replay, bool keeps_history)
{
	if (replay->has_been_read && !reader_can_seek(replay->reader))
		return error_hint(error_new(ERROR_UNSUPPORTED, "a pipe cannot be read twice"),
				  "save the recording to a file first");
	rewind_if_read(replay);
	drop_ordered_pass(replay);
	totals_deinit(&replay->source.totals);
	command_lines_deinit(&replay->source.command_lines);
	return machine_restart(replay->source.machine, keeps_history);
}

static struct error *end_pass(struct replay *replay, struct error *err)
{
	notice_progress(replay->source.notices, PROGRESS_TASK, 1, 1);
	if (err)
		return err;
	replay->has_all_embedded = true;
	if (!replay->has_explained && replay->source.totals.samples) {
		totals_explain(&replay->source.totals, replay->source.notices);
		jits_explain(machine_jits(replay->source.machine));
		replay->has_explained = true;
	}
	return NULL;
}

static struct error *next_as_stored(struct reader *reader, struct ordered_record *next)
{
	TRY(reader_next(reader, &next->record));
	next->tag = reader_offset(reader);
	return NULL;
}

static struct error *start_ordered_pass(struct replay *replay, bool keeps_history)
{
	const struct header *header = replay->source.header;

	TRY(load_all_embedded(replay));
	TRY(start_pass(replay, keeps_history));
	// Where only samples have times, sorting would move them past the mappings that they need.
	replay->sorts = !header->events.count || header->events.items[0]->attr.sample_id_all;
	replay->joins_chains = header_defers_chains(header);
	return replay->spe ? spe_samples_begin(replay->spe) : NULL;
}

struct error *replay_begin(struct replay *replay, struct consumer *consumer, bool keeps_history)
{
	TRY(start_ordered_pass(replay, keeps_history));
	return dispatcher_create(&replay->source, consumer, &replay->source.totals,
				 &replay->dispatcher);
}

static struct error *next_stored(void *context, struct ordered_record *next)
{
	struct replay *replay = context;
	return replay->sorts ? order_read(&replay->order, replay->reader, next) :
			       next_as_stored(replay->reader, next);
}

static struct error *next_unjoined(void *context, struct ordered_record *next)
{
	struct replay *replay = context;
	return unlikely(replay->spe) ? spe_samples_next(replay->spe, next_stored, replay, next) :
				       next_stored(replay, next);
}

static struct error *next_in_order(void *context, struct ordered_record *next)
{
	struct replay *replay = context;
	TRY(unlikely(replay->joins_chains) ?
		    deferred_chains_next(&replay->deferred, replay->source.header, next_unjoined,
					 replay, next) :
		    next_unjoined(replay, next));
	if (!next->record)
		return NULL;
	if (++replay->records % RECORDS_BETWEEN_PROGRESS == 0) {
		const struct reader_info *info = reader_info(replay->reader);
		uint64_t end = info->data_offset + info->data_size;
		if (info->data_size && next->tag < end)
			notice_progress(replay->source.notices, PROGRESS_TASK, next->tag, end);
	}
	load_embedded(replay, next->record);
	return NULL;
}

static struct error *dispatch_next(struct replay *replay, bool *more)
{
	struct ordered_record next;

	TRY(next_in_order(replay, &next));
	*more = next.record;
	return next.record ? dispatch(replay->dispatcher, next.record, next.tag) : NULL;
}

struct error *replay_step(struct replay *replay, bool *more)
{
	*more = false;
	if (!replay->dispatcher)
		return NULL;
	struct error *err = dispatch_next(replay, more);
	if (likely(!err && *more))
		return NULL;

	*more = false;
	if (!err || err->code == ERROR_STOP)
		err = error_first(dispatch_end(replay->dispatcher), err);
	drop_ordered_pass(replay);
	return end_pass(replay, err);
}

static struct error *dispatch_released(struct order *order, struct dispatcher *dispatcher)
{
	for (struct ordered_record next; order_next(order, &next);)
		TRY(dispatch(dispatcher, next.record, next.tag));
	return NULL;
}

/** Build the machine's whole history, from the side records alone. */
static struct error *dispatch_sides(struct replay *replay, struct dispatcher *dispatcher)
{
	SCOPED(order) struct order order = {};

	for (;;) {
		const struct record *record;
		TRY(reader_next_side(replay->reader, &record));
		if (!record)
			break;
		load_embedded(replay, record);
		uint64_t time = header_time_of(replay->source.header, record);
		uint64_t offset = reader_offset(replay->reader);
		TRY(time ? order_push(&order, record, time, offset) :
			   dispatch(dispatcher, record, offset));
		if (record->type == RECORD_FINISHED_ROUND &&
		    !reader_info(replay->reader)->is_directory) {
			TRY(order_end_round(&order));
			TRY(dispatch_released(&order, dispatcher));
		}
	}
	TRY(order_release(&order, UINT64_MAX));
	return dispatch_released(&order, dispatcher);
}

struct crew {
	struct replay *replay;
	VEC(struct dispatcher *) dispatchers; // By worker, as are the totals.
	VEC(struct padded_totals {
		struct totals totals;
		char apart[CACHE_LINE];
	}) totals;
	size_t chunk_count;
	atomic_size_t next_chunk;
};

static void crew_deinit(struct crew *crew)
{
	vec_for_each(dispatcher, &crew->dispatchers)
		dispatcher_destroy(*dispatcher);
	vec_for_each(each, &crew->totals)
		totals_deinit(&each->totals);
	vec_deinit(&crew->dispatchers);
	vec_deinit(&crew->totals);
}
DEFINE_SCOPED_VALUE(crew);

static struct error *crew_hire(struct crew *crew, struct consumer *const *consumers, unsigned count)
{
	TRY(vec_resize(&crew->dispatchers, count));
	TRY(vec_resize(&crew->totals, count));
	for (unsigned i = 0; i < count; i++)
		TRY(dispatcher_create(&crew->replay->source, consumers[i],
				      &crew->totals.items[i].totals, &crew->dispatchers.items[i]));
	for (unsigned i = 1; i < count; i++)
		dispatcher_join(crew->dispatchers.items[i], crew->dispatchers.items[0]);
	return NULL;
}

static struct error *crew_end(const struct crew *crew)
{
	vec_for_each(each, &crew->totals)
		TRY(totals_add(&crew->replay->source.totals, &each->totals));
	vec_for_each(dispatcher, &crew->dispatchers)
		TRY(dispatch_end(*dispatcher));
	return NULL;
}

static struct error *dispatch_samples(struct reader *reader, struct dispatcher *dispatcher)
{
	for (;;) {
		const struct record *record;
		TRY(reader_next(reader, &record));
		if (!record)
			return NULL;
		if (record->type == PERF_RECORD_SAMPLE)
			TRY(dispatch(dispatcher, record, reader_offset(reader)));
	}
}

static struct error *take_chunks(void *context, unsigned worker)
{
	struct crew *crew = context;
	SCOPED(reader) struct reader *reader = NULL;
	struct error *err = reader_create_worker(crew->replay->reader, &reader);

	for (size_t chunk; !err && (chunk = crew->next_chunk++) < crew->chunk_count;) {
		if (!worker)
			notice_progress(crew->replay->source.notices, PROGRESS_TASK, chunk,
					crew->chunk_count);
		reader_seek_chunk(reader, chunk);
		err = dispatch_samples(reader, crew->dispatchers.items[worker]);
	}
	if (err)
		crew->next_chunk = crew->chunk_count;
	return err;
}

static struct error *dispatch_in_any_order(struct replay *replay, struct consumer *const *consumers,
					   unsigned count)
{
	SCOPED(crew) struct crew crew = { .replay = replay };

	TRY(crew_hire(&crew, consumers, count));
	TRY(dispatch_sides(replay, crew.dispatchers.items[0]));
	TRY(source_update(&replay->source));
	jits_settle(machine_jits(replay->source.machine), true);
	crew.chunk_count = reader_chunk_count(replay->reader);
	if (crew.chunk_count)
		TRY(workers_run(min((size_t)count, crew.chunk_count), take_chunks, &crew));
	return crew_end(&crew);
}

struct error *replay_in_any_order(struct replay *replay, struct consumer *const *consumers,
				  unsigned count)
{
	if (!reader_can_seek(replay->reader) || !all_records_have_times(replay->source.header) ||
	    header_sample_types(replay->source.header) & PERF_SAMPLE_READ ||
	    header_defers_chains(replay->source.header) || replay->source.stages.count ||
	    replay->spe)
		return source_run(&replay->source, consumers[0]);
	TRY(start_pass(replay, true));
	return end_pass(replay, dispatch_in_any_order(replay, consumers, count));
}

bool replay_can_take_turns(const struct replay *replay)
{
	// Turns are dealt by the thread in a sample's usual place.
	vec_for_each(event, &replay->source.header->events)
		if (event_has_raw_waits(*event))
			return false;
	// A pipe's header grows as it is read, and a group's counts depend on the sample before.
	return !reader_info(replay->reader)->is_pipe_format && !replay->source.stages.count &&
	       !(header_sample_types(replay->source.header) & PERF_SAMPLE_READ);
}

struct error *replay_in_turns(struct replay *replay, struct consumer *const *consumers,
			      unsigned count)
{
	SCOPED(crew) struct crew crew = { .replay = replay };

	TRY(start_ordered_pass(replay, false));
	TRY(crew_hire(&crew, consumers, count));
	struct turn_options turns = {
		.next = next_in_order,
		.context = replay,
		.header = replay->source.header,
		.machine = replay->source.machine,
		.dispatchers = crew.dispatchers.items,
		.consumers = consumers,
		.count = count,
	};
	return end_pass(replay, take_turns(&turns) ?: crew_end(&crew));
}
