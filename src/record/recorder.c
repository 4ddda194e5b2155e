#include "record/recorder.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/snapshot/host.h"
#include "capture/target/workload.h"
#include "record/aux_store.h"
#include "record/ledger.h"
#include "record/shelf.h"
#include "record/store.h"

// The longest that a record waits for the file. Each flush costs as much as a hundred samples.
#define FLUSH_NS (250 * NS_PER_MS)
#define UNBUFFERED_FLUSH_NS (2 * NS_PER_MS)

struct recorder {
	struct consumer consumer;
	const struct recorder_options *options;
	struct live *live;
	struct header header; // Of the file: its events are those of the rings, as they are stored.
	uint64_t file_started;	// On the monotonic clock.
	uint64_t earlier_bytes; // In the files that are finished.
	uint64_t last_round;	// No record before the end of the last round was newer.
	bool is_full;
	uint64_t stacks, truncated; // Of those that are stored.
	struct ledger ledger;
	struct shelf shelf;
	struct aux_store aux;
	struct store store;
};

static struct perf_event_attr stored_attr(const struct recorder *recorder, size_t at)
{
	const struct sampling_options *sampling = &recorder->options->live.sampling;
	const struct event_plan *plan = &recorder->live->sampler.plans[at];
	struct perf_event_attr attr = recorder->live->source.header->events.items[at]->attr;
	int64_t kernels_depth;

	attr.watermark = 0;
	attr.wakeup_watermark = 0;
	attr.write_backward = 0;
	if (attr.inherit_stat && !sampling->thread_counts) { // Only an instrument needs the counts.
		attr.inherit_stat = 0;
		if (!sampling->running_time)
			attr.read_format &= ~(uint64_t)(PERF_FORMAT_TOTAL_TIME_ENABLED |
							PERF_FORMAT_TOTAL_TIME_RUNNING);
	}
	attr.context_switch &= sampling->switch_events; // Not if only an instrument needs them.
	if (!at) {
		sampling_add_tracking(sampling, &attr);
		attr.build_id = !recorder->options->no_build_ids;
	}
	if (plan->stacks == STACKS_AUTO) {
		attr_store_chains(&attr, sampling->user_regs);
	} else if (attr.sample_type & PERF_SAMPLE_CALLCHAIN && !attr.sample_max_stack &&
		   file_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_max_stack",
				    &kernels_depth)) {
		// Readers tell by it which chains were cut.
		attr.sample_max_stack = min(kernels_depth, UINT16_MAX);
	}
	if (plan->gains_raw)
		attr.sample_type |= PERF_SAMPLE_RAW;
	if (plan->is_reweighed)
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	return attr;
}

static struct error *describe_events(struct recorder *recorder)
{
	const struct header *rings = recorder->live->source.header;
	const struct feature_body *formats = &rings->features[FEATURE_TRACING_DATA];
	struct header *header = &recorder->header;

	for (size_t at = 0; at < rings->events.count; at++) {
		const struct recorded_event *opened = rings->events.items[at];
		const struct event_plan *plan = &recorder->live->sampler.plans[at];
		struct perf_event_attr attr = stored_attr(recorder, at);
		struct recorded_event *stored;
		// A loss may be told under the id of any event.
		if (recorder->live->options.events->items[at].is_private)
			stored = header->events.items[0];
		else
			TRY(header_add_event(header, &attr, plan->stored_name ?: opened->name,
					     &stored));
		vec_for_each(id, &opened->ids)
			TRY(header_add_id(header, stored, *id));
		if (attr.sample_type & PERF_SAMPLE_BRANCH_STACK && plan->stacks != STACKS_LBR)
			TRY(header_set_feature(header, FEATURE_BRANCH_STACK, "", 0));
	}
	vec_for_each(opened, &rings->events)
		if ((*opened)->group_size)
			header_set_group(header, header->events.items[(*opened)->index],
					 (*opened)->group_size, (*opened)->group_name);
	return formats->bytes ? header_set_feature(header, FEATURE_TRACING_DATA, formats->bytes,
						   formats->size) :
				NULL;
}

static struct error *describe_recording(struct recorder *recorder)
{
	struct header *header = &recorder->header;
	struct timespec resolution = {};

	TRY(describe_events(recorder));
	TRY(host_describe(header));
	header->tool_version = "sonde " SONDE_VERSION;
	for (char *const *word = recorder->options->command_line; word && *word; word++)
		TRY(vec_push(&header->command_line, *word));
	if (!header->events.items[0]->attr.use_clockid)
		return NULL;
	clockid_t clock = header->events.items[0]->attr.clockid;
	clock_getres(clock, &resolution);
	header->clock_resolution_ns = resolution.tv_nsec;
	header->clock = (struct clock_reference){ clock, clock_ns(CLOCK_REALTIME),
						  live_now(recorder->live) };
	return NULL;
}

static struct error *repeat_command_lines(struct recorder *recorder)
{
	const struct command_lines *lines = &recorder->live->source.command_lines;

	map_for_each(entry, &lines->by_pid) {
		struct command_line_record command = { .pid = (int32_t)entry->key };

		command.line = command_line_at(lines, command.pid, UINT64_MAX);
		if (command.line)
			TRY(writer_add(recorder->store.writer,
				       command_line_encode(command, &recorder->store.encoded)));
	}
	return NULL;
}

static struct error *start_file(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	struct writer_options how = { .keep_old = true,
				      .compression_level = options->compression_level,
				      .has_aux = options->live.aux.size,
				      .compressed2 = options->compressed2 };

	header_deinit(&recorder->header);
	TRY(describe_recording(recorder));
	TRY(store_open(&recorder->store, options->path, &recorder->header, &how));
	recorder->store.hurries = !writer_has_pipe_format(recorder->store.writer);
	recorder->file_started = monotonic_ns();
	TRY(aux_store_describe(recorder->live, recorder->store.writer));

	ledger_forget(&recorder->ledger, recorder->live->source.machine);
	TRY(ledger_write(&recorder->ledger, &recorder->header.events.items[0]->attr,
			 recorder->store.writer));
	return repeat_command_lines(recorder);
}

static struct error *list_all_build_ids(struct recorder *recorder)
{
	struct binaries *binaries = recorder->live->source.binaries;

	for (size_t at = 0; at < binaries_count(binaries); at++)
		TRY(embedder_list(recorder->store.embedder, &recorder->header,
				  binaries_at(binaries, at)));
	return NULL;
}

static struct error *end_round(struct recorder *recorder)
{
	// A reader would let out all up to the round before, and a stage may hold something older.
	if (source_held_since(&recorder->live->source) <= recorder->last_round) {
		TRY(store_flush_names(&recorder->store));
	} else {
		TRY(store_end_round(&recorder->store));
		recorder->last_round = recorder->live->newest;
	}
	return writer_flush(recorder->store.writer);
}

static struct error *finish_file(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;

	TRY(end_round(recorder)); // The samples are safe before the wait for the last names.
	recorder->store.hurries = false;
	TRY(end_round(recorder));
	if (options->all_build_ids)
		TRY(list_all_build_ids(recorder));
	if (!options->no_build_ids)
		TRY(embedder_list_sampled(recorder->store.embedder, &recorder->header,
					  ALL_BINARIES));
	TRY(writer_finish(recorder->store.writer));

	struct finished_file file = { options->path, writer_totals(recorder->store.writer) };
	recorder->earlier_bytes += file.totals.file_bytes;
	writer_destroy(TAKE(recorder->store.writer));
	if (options->stamps_name || options->rotation.enabled) {
		TRY(shelf_add(&recorder->shelf, options->path));
		file.path = *vec_last(&recorder->shelf.files);
	}
	if (!options->no_cache)
		TRY(embedder_fill_cache(recorder->store.embedder, ALL_BINARIES));
	if (options->finished)
		options->finished(options->context, &file);
	return NULL;
}

struct error *recorder_rotate(struct recorder *recorder)
{
	TRY(live_cut(recorder->live));
	TRY(finish_file(recorder));
	return start_file(recorder);
}

// Ticks divide the time between files evenly, so that each file ends on one.
static uint64_t tick_interval(const struct recorder_options *options)
{
	uint64_t longest = options->no_buffering ? UNBUFFERED_FLUSH_NS : FLUSH_NS;
	uint64_t file_ns = options->rotation.ns;

	return file_ns ? max(file_ns / ((file_ns - 1) / longest + 1), NS_PER_MS) : longest;
}

static struct error *on_tick(void *context)
{
	struct recorder *recorder = context;
	const struct rotation *rotation = &recorder->options->rotation;

	TRY(end_round(recorder));
	if (embedder_is_loading(recorder->store.embedder))
		return NULL;

	uint64_t age = monotonic_ns() - recorder->file_started;
	struct writer_totals written = writer_totals(recorder->store.writer);
	if ((rotation->size && (written.samples || written.aux_bytes) &&
	     written.file_bytes >= rotation->size) ||
	    (rotation->ns && age + tick_interval(recorder->options) / 2 >= rotation->ns))
		return recorder_rotate(recorder);
	return NULL;
}

static struct error *stop_if_full(struct recorder *recorder)
{
	uint64_t limit = recorder->options->max_size;

	if (!limit || recorder->is_full ||
	    recorder->earlier_bytes + writer_totals(recorder->store.writer).file_bytes < limit)
		return NULL;
	recorder->is_full = true; // What the stages still hold is let in.
	notice(recorder->options->live.notices, "stopping: the size limit is reached");
	return error_stop();
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct recorder *recorder = container_of(consumer, struct recorder, consumer);

	recorder->stacks += chain_has_user_part(seen->chain);
	recorder->truncated += chain_is_truncated(seen->chain);
	TRY(store_names(&recorder->store, seen));
	TRY(store_sample(&recorder->store, seen));
	return stop_if_full(recorder);
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct recorder *recorder = container_of(consumer, struct recorder, consumer);
	const struct record *record = seen->record;
	struct side_record side = *seen->side;

	if ((side.type == PERF_RECORD_SWITCH || side.type == PERF_RECORD_SWITCH_CPU_WIDE) &&
	    !recorder->options->live.sampling.switch_events)
		return NULL;
	if (side.type == PERF_RECORD_READ && !recorder->options->live.sampling.thread_counts)
		return NULL;
	if (side.type == PERF_RECORD_MMAP2 && recorder->options->no_build_ids) {
		side.mmap.build_id = (struct build_id){};
		side.misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
		record = side_encode(&recorder->header.events.items[0]->attr, &side,
				     &recorder->store.encoded);
	}
	if (recorder->options->rotation.enabled)
		TRY(ledger_apply(&recorder->ledger, &side));
	// A trace may pass through any code, so all of it is kept in the build-id cache.
	if (recorder->options->live.aux.size && seen->mapping && !seen->mapping->jit &&
	    seen->mapping->prot & PROT_EXEC)
		TRY(embedder_note(recorder->store.embedder, seen->mapping->binary,
				  seen->mapping->binary_offset, EMBED_SAMPLED));
	TRY(aux_store_add(&recorder->aux, record, &side, recorder->store.writer));
	return stop_if_full(recorder);
}

/** Do now for these binaries what the end of the file does for the others. */
static struct error *on_forget(struct consumer *consumer, const struct binary_vec *binaries)
{
	struct recorder *recorder = container_of(consumer, struct recorder, consumer);
	const struct recorder_options *options = recorder->options;
	struct embedder *embedder = recorder->store.embedder;

	if (!binaries->count)
		return NULL;
	TRY(end_round(recorder));
	for (size_t at = 0; options->all_build_ids && at < binaries->count; at++)
		TRY(embedder_list(embedder, &recorder->header, binaries->items[at]));
	if (!options->no_build_ids)
		TRY(embedder_list_sampled(embedder, &recorder->header, FORGOTTEN_BINARIES));
	if (!options->no_cache)
		TRY(embedder_fill_cache(embedder, FORGOTTEN_BINARIES));
	embedder_forget(embedder);
	jit_embedder_forget(&recorder->store.jit_embedder);
	return NULL;
}

struct error *recorder_create(const struct recorder_options *options, struct live *live,
			      struct recorder **ret)
{
	SCOPED(recorder) struct recorder *recorder = calloc(1, sizeof(*recorder));
	TRY(check_memory(recorder));
	recorder->consumer = (struct consumer){ .sample = on_sample,
						.side = on_side,
						.forget = on_forget,
						.keeps_groups_whole = true };
	recorder->options = options;
	recorder->live = live;
	recorder->shelf.limit = options->rotation.max_files;
	live->ticker = (struct live_ticker){ on_tick, recorder, tick_interval(options),
					     .is_all_that_counts = true };
	TRY(store_init(&recorder->store, &live->source, options->embed));
	*ret = TAKE(recorder);
	return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	store_deinit(&recorder->store);
	header_deinit(&recorder->header);
	ledger_deinit(&recorder->ledger);
	shelf_deinit(&recorder->shelf);
	aux_store_deinit(&recorder->aux);
	free(recorder);
}

/** Beside -p or -u, a command only sets the time; and one that sonde will end has not failed. */
static struct error *store_exit(struct recorder *recorder)
{
	const struct target *target = recorder->live->options.target;

	if (!target->workload || target_has_tasks(target) || !workload_has_ended(target->workload))
		return NULL;
	int status = workload_wait(target->workload)->wait_status;
	struct exit_mark mark = { live_now(recorder->live),
				  WIFEXITED(status) ? WEXITSTATUS(status) : 0,
				  WIFSIGNALED(status) ? WTERMSIG(status) : 0 };
	return writer_add(recorder->store.writer, exit_mark_encode(mark, &recorder->store.encoded));
}

struct error *recorder_run(struct recorder *recorder)
{
	TRY(start_file(recorder));
	TRY(source_run(&recorder->live->source, &recorder->consumer));

	// Stages drop stacks, repeat them and make others: what counts is what a reader will find.
	struct totals *totals = &recorder->live->source.totals;
	totals->stacks = recorder->stacks;
	totals->truncated = recorder->truncated;
	TRY(store_exit(recorder));
	aux_store_explain(&recorder->aux, recorder->options->live.notices);
	return finish_file(recorder);
}
