#include "source/file/spe_samples.h"

#include "event/pmu.h"
#include "perfdata/sample.h"
#include "perfdata/side.h"
#include "source/file/spe_queue.h"

#define SPE_FIELDS                                                                      \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_WEIGHT | \
	 PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR)
#define FIRST_ID (UINT64_C(1) << 62) // The kernel counts its own from 1.

static const struct spe_kind {
	const char *name;
	enum spe_event event; // 0 for every load and store.
} spe_kinds[] = {
	{ "l1d-miss", SPE_L1D_REFILL },
	{ "l1d-access", SPE_L1D_ACCESS },
	{ "llc-miss", SPE_LLC_MISS },
	{ "llc-access", SPE_LLC_ACCESS },
	{ "tlb-miss", SPE_TLB_WALK },
	{ "tlb-access", SPE_TLB_ACCESS },
	{ "branch-miss", SPE_MISPREDICTED },
	{ "remote-access", SPE_REMOTE_ACCESS },
	{ SPE_MEMORY_EVENT },
};

/** The trace of one CPU, or of one thread on any. */
struct spe_lane {
	struct spe_queue queue;
	int32_t running; // The thread that is on its CPU, or -1.
	// A record without a timestamp has the time at which the kernel told of its bytes.
	uint64_t told_until, told_at;
	bool is_in_heap;
};

struct spe_due {
	uint64_t time;
	struct spe_lane *lane;
};

struct spe_samples {
	struct aux_sink sink;
	struct reader *reader;
	const struct perf_event_attr *attr;
	bool has_neoverse_sources;

	struct time_conversion conversion;
	struct map lanes;	  // By lane_key().
	struct map pids;	  // By tid.
	VEC(struct spe_due) heap; // Of the lanes whose next record has a time; the earliest first.
	struct ordered_record waiting; // Read, but later than some samples.
	bool is_waiting;
	uint64_t now;

	struct sample sample; // Of the current operation,
	unsigned kinds_left;  // and the kinds that it is still to be given as.
	union record_buffer buffer;
};

static void forget_pass(struct spe_samples *spe)
{
	map_for_each(entry, &spe->lanes) {
		if (entry->pointer)
			spe_queue_deinit(&((struct spe_lane *)entry->pointer)->queue);
		free(entry->pointer);
	}
	map_deinit(&spe->lanes);
	map_deinit(&spe->pids);
	vec_deinit(&spe->heap);
	spe->is_waiting = false;
	spe->kinds_left = 0;
	spe->now = 0;
}

void spe_samples_destroy(struct spe_samples *spe)
{
	if (spe)
		forget_pass(spe);
	free(spe);
}

static uint64_t lane_key(int32_t cpu, int32_t tid)
{
	return cpu >= 0 ? (uint32_t)cpu : UINT64_C(1) << 32 | (uint32_t)tid;
}

static struct spe_lane *lane_of(struct spe_samples *spe, int32_t cpu, int32_t tid)
{
	struct spe_lane *lane = map_pointer(&spe->lanes, lane_key(cpu, tid));

	if (!lane && (lane = map_ensure_object(&spe->lanes, lane_key(cpu, tid), sizeof(*lane))))
		*lane = (struct spe_lane){ { .cpu = cpu, .tid = -1 }, .running = -1 };
	return lane;
}

static struct error *heap_push(struct spe_samples *spe, struct spe_due due)
{
	TRY(vec_push(&spe->heap, due));
	struct spe_due *heap = spe->heap.items;
	for (size_t at = spe->heap.count - 1; at && heap[at].time < heap[(at - 1) / 2].time;
	     at = (at - 1) / 2)
		swap(heap[at], heap[(at - 1) / 2]);
	return NULL;
}

static struct spe_due heap_pop(struct spe_samples *spe)
{
	struct spe_due *heap = spe->heap.items, first = heap[0];
	size_t count = --spe->heap.count;

	heap[0] = heap[count];
	for (size_t at = 0, child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].time < heap[child].time;
		if (heap[at].time <= heap[child].time)
			break;
		swap(heap[at], heap[child]);
	}
	return first;
}

/** Put @lane in the heap, if it is not there and the time of its next record is known. */
static struct error *schedule(struct spe_samples *spe, struct spe_lane *lane)
{
	struct spe_queue *queue = &lane->queue;

	if (lane->is_in_heap)
		return NULL;
	if (!queue->has_record)
		TRY(spe_queue_advance(queue));
	bool has_time = queue->record.timestamp && spe->conversion.is_known;
	if (!queue->has_record || (!has_time && queue->record_end > lane->told_until))
		return NULL;
	lane->is_in_heap = true;
	return heap_push(spe, (struct spe_due){ has_time ? time_convert(&spe->conversion,
									queue->record.timestamp) :
							   lane->told_at,
						lane });
}

static struct error *take_chunk(struct aux_sink *sink, const struct aux_chunk *chunk,
				struct aux_bytes *bytes)
{
	struct spe_samples *spe = container_of(sink, struct spe_samples, sink);
	struct spe_lane *lane = lane_of(spe, chunk->cpu, chunk->tid);

	TRY(check_memory(lane));
	lane->queue.tid = chunk->tid;
	TRY(spe_queue_add(&lane->queue, chunk, bytes));
	return schedule(spe, lane);
}

bool spe_has_events(const struct header *header)
{
	return map_find(&header->event_by_id, FIRST_ID);
}

static const struct recorded_event *find_spe_event(const struct header *header)
{
	const struct recorded_event *found = NULL;

	if (spe_has_events(header))
		return NULL;
	vec_for_each(event, &header->events) {
		if (aux_kind_of((*event)->name) == AUX_ARM_SPE)
			found = *event;
		vec_for_each(pmu, &header->host.pmus)
			if (pmu->type == (*event)->attr.type && pmu->name &&
			    aux_kind_of(pmu->name) == AUX_ARM_SPE)
				found = *event;
	}
	// Without it, the new events could not be told from the others.
	return found && found->attr.sample_type & PERF_SAMPLE_IDENTIFIER ? found : NULL;
}

struct error *spe_samples_create(struct reader *reader, struct spe_samples **ret)
{
	struct header *header = reader_header(reader);
	const struct recorded_event *traced = find_spe_event(header);
	struct recorded_event *event;

	if (!traced)
		return NULL;
	struct perf_event_attr attr = {
		.type = traced->attr.type,
		.size = traced->attr.size,
		.config = traced->attr.config,
		.sample_period = 1,
		.sample_type = SPE_FIELDS,
		.exclude_user = traced->attr.exclude_user,
		.exclude_kernel = traced->attr.exclude_kernel,
		.sample_id_all = traced->attr.sample_id_all,
	};
	for (size_t i = 0; i < ARRAY_SIZE(spe_kinds); i++) {
		TRY(header_add_event(header, &attr, spe_kinds[i].name, &event));
		TRY(header_add_id(header, event, FIRST_ID + i));
	}
	struct spe_samples *spe = *ret = calloc(1, sizeof(*spe));
	TRY(check_memory(spe));
	spe->sink.take = take_chunk;
	spe->reader = reader;
	spe->attr = &event->attr;
	spe->has_neoverse_sources =
		spe_has_neoverse_sources(strtoull(header->host.cpu_id ?: "", NULL, 16));
	reader_set_aux_sink(reader, reader_can_seek(reader) ? NULL : &spe->sink);
	return NULL;
}

static struct error *find_chunks(struct spe_samples *spe)
{
	for (const struct record *record;;) {
		TRY(reader_next_side(spe->reader, &record));
		if (!record)
			return NULL;
		time_conversion_decode(record, &spe->conversion);
	}
}

struct error *spe_samples_begin(struct spe_samples *spe)
{
	forget_pass(spe);
	if (!reader_can_seek(spe->reader))
		return NULL;
	reader_set_aux_sink(spe->reader, &spe->sink);
	struct error *err = find_chunks(spe);
	reader_set_aux_sink(spe->reader, NULL);
	reader_rewind(spe->reader);
	return err;
}

static struct error *note_task(struct spe_samples *spe, int32_t pid, int32_t tid)
{
	return map_set(&spe->pids, (uint32_t)tid, (uint32_t)pid);
}

static struct error *note_running(struct spe_samples *spe, int32_t cpu, int32_t pid, int32_t tid)
{
	struct spe_lane *lane = cpu < 0 ? NULL : lane_of(spe, cpu, -1);

	if (lane)
		lane->running = tid;
	return check_memory(lane || cpu < 0) ?: note_task(spe, pid, tid);
}

static struct error *note_told(struct spe_samples *spe, const struct side_record *side)
{
	struct spe_lane *lane = map_pointer(&spe->lanes, lane_key(-1, side->tid)) ?:
					lane_of(spe, side->cpu, side->tid);

	TRY(check_memory(lane));
	lane->told_until = side->aux.offset + side->aux.size;
	lane->told_at = side->time;
	if (lane->running < 0 && side->tid >= 0)
		TRY(note_running(spe, lane->queue.cpu, side->pid, side->tid));
	return schedule(spe, lane);
}

/** Learn from a record that is about to be handed out. */
static struct error *note_record(struct spe_samples *spe, const struct record *record)
{
	struct side_record side;

	if (record->type == PERF_RECORD_SAMPLE ||
	    time_conversion_decode(record, &spe->conversion) ||
	    !side_decode(reader_header(spe->reader), record, &side))
		return NULL;
	const struct side_switch *change = &side.context_switch;
	switch (side.type) {
	case PERF_RECORD_SWITCH:
		return change->is_out ? NULL : note_running(spe, side.cpu, side.pid, side.tid);
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return change->is_out ?
			       note_running(spe, side.cpu, change->other_pid, change->other_tid) :
			       note_running(spe, side.cpu, side.pid, side.tid);
	case PERF_RECORD_ITRACE_START:
		return note_running(spe, side.cpu, side.task.pid, side.task.tid);
	case PERF_RECORD_FORK:
		return note_task(spe, side.task.pid, side.task.tid);
	case PERF_RECORD_COMM:
		return note_task(spe, side.comm.pid, side.comm.tid);
	case PERF_RECORD_AUX:
		return note_told(spe, &side);
	default:
		return NULL;
	}
}

/** In a PID namespace, a context holds the host's number for a thread, which no record has. */
static int32_t thread_of(const struct spe_samples *spe, const struct spe_lane *lane)
{
	const struct spe_record *record = &lane->queue.record;

	if (record->has_context && map_find(&spe->pids, record->context))
		return (int32_t)record->context;
	if (lane->running >= 0)
		return lane->running;
	return record->has_context && lane->queue.cpu >= 0 ? (int32_t)record->context :
							     lane->queue.tid;
}

static struct error *take_operation(struct spe_samples *spe)
{
	struct spe_due due = heap_pop(spe);
	const struct spe_record *record = &due.lane->queue.record;
	int32_t tid = thread_of(spe, due.lane);
	const struct map_entry *process = map_find(&spe->pids, (uint32_t)tid);
	uint8_t cpumode = record->is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	spe->sample = (struct sample){
		.ip = record->pc,
		.time = due.time,
		.addr = record->address,
		.period = 1,
		.pid = process ? (int32_t)process->value : tid,
		.tid = tid,
		.cpu = due.lane->queue.cpu,
		.misc = cpumode,
		.cpumode = cpumode,
		.weight = record->latency,
		.data_src = spe_data_source(record, spe->has_neoverse_sources),
		.phys_addr = record->physical_address,
	};
	for (size_t i = 0; i < ARRAY_SIZE(spe_kinds); i++)
		if (spe_kinds[i].event ? record->events & spe_kinds[i].event : spe->sample.data_src)
			spe->kinds_left |= 1u << i;
	due.lane->is_in_heap = due.lane->queue.has_record = false;
	return schedule(spe, due.lane);
}

/** At the end of the recording, what the kernel has not told of has the last time of all. */
static struct error *release_all(struct spe_samples *spe)
{
	map_for_each(entry, &spe->lanes) {
		struct spe_lane *lane = entry->pointer;
		lane->told_until = UINT64_MAX;
		lane->told_at = spe->now;
		TRY(schedule(spe, lane));
	}
	return NULL;
}

/** Whether a sample comes before the record that waits. */
static bool is_due(const struct spe_samples *spe)
{
	return spe->heap.count &&
	       (!spe->waiting.record || spe->heap.items->time < spe->waiting.time ||
		spe->heap.items->time <= spe->now);
}

struct error *spe_samples_next(struct spe_samples *spe,
			       struct error *(*read)(void *context, struct ordered_record *next),
			       void *context, struct ordered_record *next)
{
	if (!spe->is_waiting) {
		TRY(read(context, &spe->waiting));
		spe->is_waiting = true;
		if (!spe->waiting.record)
			TRY(release_all(spe));
	}
	while (!spe->kinds_left && is_due(spe))
		TRY(take_operation(spe));
	if (spe->kinds_left) {
		spe->sample.id = FIRST_ID + __builtin_ctz(spe->kinds_left);
		spe->kinds_left &= spe->kinds_left - 1;
		*next = (struct ordered_record){ sample_encode(spe->attr, &spe->sample,
							       &spe->buffer),
						 spe->sample.time, spe->waiting.tag };
		return NULL;
	}
	*next = spe->waiting;
	spe->is_waiting = false;
	spe->now = max(spe->now, next->time);
	return next->record ? note_record(spe, next->record) : NULL;
}
