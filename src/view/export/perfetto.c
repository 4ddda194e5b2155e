// The trace is one sequence of packets, whose names and stacks are interned. Perfetto sorts them by
// time as it loads them, so both ends of a slice are written at once. Slices on one track must
// nest: a thread's own track has its waits, and whatever else lasts goes on lanes below it.
#include "view/export/perfetto.h"

#include "analysis/slow/stored.h"
#include "base/escape.h"
#include "source/wait.h"
#include "view/export/export.h"
#include "view/export/protobuf.h"

// The field numbers of each message, from Perfetto's protos/perfetto/trace/.
enum { TRACE_PACKET = 1 };
enum {
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT,
	PACKET_INTERNED,
	PACKET_FLAGS,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK,
	PACKET_SAMPLE = 66,
};
enum { DEFAULTS_OF_SAMPLES = 12, SAMPLES_TIMEBASE = 1, TIMEBASE_NAME = 10 };
enum { TRACK_ID = 1, TRACK_NAME, TRACK_PROCESS, TRACK_THREAD, TRACK_PARENT };
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID, THREAD_NAME = 5 };
enum {
	EVENT_NOTE = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK = 11,
	EVENT_NAME = 23,
	EVENT_FLOW = 47,
	EVENT_FLOW_END
};
enum { NOTE_NAME = 10, NOTE_STRING_ID = 17 };
enum { SAMPLE_CPU = 1, SAMPLE_PID, SAMPLE_TID, SAMPLE_STACK, SAMPLE_MODE, SAMPLE_COUNT };
enum {
	INTERNED_FUNCTION = 5,
	INTERNED_FRAME,
	INTERNED_STACK,
	INTERNED_BUILD_ID = 16,
	INTERNED_PATH,
	INTERNED_MAPPING = 19,
	INTERNED_NOTE = 29,
};
enum { ITEM_ID = 1, ITEM_CONTENTS }; // Of an interned string, and of a stack.
enum { MAPPING_BUILD_ID = 2, MAPPING_PATH = 7 };
enum { FRAME_FUNCTION = 2, FRAME_MAPPING, FRAME_OFFSET };

// And the values of some.
enum { STATE_IS_CLEARED = 1, NEEDS_STATE };
enum event_type { SLICE_BEGINS = 1, SLICE_ENDS, INSTANT };
enum { MODE_KERNEL = 1, MODE_USER };

#define SEQUENCE 1

struct named_track {
	uint64_t id;
	const char *name; // The machine's.
};

struct span_lane {
	uint64_t id, taken_until;
};

struct thread_tracks {
	struct named_track own;
	uint64_t waited_until;
	uint64_t flow; // Of the wake-up at that time, or 0.
	VEC(struct span_lane) lanes;
};

struct perfetto_writer {
	struct consumer consumer;
	const struct naming *naming;
	struct source *source;
	struct text *out;
	struct profile profile;
	struct collector *collector;
	struct map processes, threads;
	struct map counts;			   // By CPU: the sum of the samples' weights.
	uint64_t last_id;			   // Of tracks and flows.
	size_t modules, functions, frames, stacks; // So many are interned.
	struct interner notes;
	struct u32_vec notes_of_stacks; // By stack, or 0.
	struct text packet, interned, event, inner, innermost, words;
};

static void perfetto_writer_deinit(struct perfetto_writer *writer)
{
	struct text *texts[] = { &writer->packet, &writer->interned,  &writer->event,
				 &writer->inner,  &writer->innermost, &writer->words };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		text_deinit(texts[i]);
	map_for_each(entry, &writer->processes)
		free(entry->pointer);
	map_for_each(entry, &writer->threads) {
		vec_deinit(&((struct thread_tracks *)entry->pointer)->lanes);
		free(entry->pointer);
	}
	map_deinit(&writer->processes);
	map_deinit(&writer->threads);
	map_deinit(&writer->counts);
	interner_deinit(&writer->notes);
	vec_deinit(&writer->notes_of_stacks);
	collector_destroy(writer->collector);
	profile_deinit(&writer->profile);
}
DEFINE_SCOPED_VALUE(perfetto_writer);

/** Strings must be valid UTF-8. */
static void put_name(struct perfetto_writer *writer, struct text *out, unsigned field,
		     const char *name)
{
	text_name(&writer->words, name);
	put_message(out, field, &writer->words);
}

/** With what has been interned since the last one. It empties @body. */
static void write_packet(struct perfetto_writer *writer, uint64_t time, unsigned field,
			 struct text *body)
{
	struct text *packet = &writer->packet;

	put_number(packet, PACKET_TIME, time);
	put_number(packet, PACKET_SEQUENCE, SEQUENCE);
	put_number(packet, PACKET_FLAGS, field == PACKET_DEFAULTS ? STATE_IS_CLEARED : NEEDS_STATE);
	if (writer->interned.length || writer->interned.errnum)
		put_message(packet, PACKET_INTERNED, &writer->interned);
	put_message(packet, field, body);
	put_message(writer->out, TRACE_PACKET, packet);
}

// Tracks

static void describe_task(struct perfetto_writer *writer, const struct named_track *track,
			  const struct task *task, bool is_thread, uint64_t time)
{
	put_number(&writer->inner, is_thread ? THREAD_PID : PROCESS_PID, max(task->pid, 0));
	if (is_thread)
		put_number(&writer->inner, THREAD_TID, max(task->tid, 0));
	put_name(writer, &writer->inner, is_thread ? THREAD_NAME : PROCESS_NAME, track->name);
	put_number(&writer->event, TRACK_ID, track->id);
	put_message(&writer->event, is_thread ? TRACK_THREAD : TRACK_PROCESS, &writer->inner);
	write_packet(writer, time, PACKET_TRACK, &writer->event);
}

/** Whether @track has to be described anew. A task that is known only by its number keeps its name.
 */
static bool rename_track(struct perfetto_writer *writer, struct named_track *track,
			 const char *name)
{
	if (track->name == name || (track->name && *name == ':'))
		return false;
	*track = (struct named_track){ track->id ?: ++writer->last_id, name };
	return true;
}

static struct error *find_tracks(struct perfetto_writer *writer, const struct task *task,
				 uint64_t time, struct thread_tracks **ret)
{
	uint64_t pid = max(task->pid, 0), tid = max(task->tid, 0);
	struct named_track *process = map_ensure_object(&writer->processes, pid, sizeof(*process));

	*ret = map_ensure_object(&writer->threads, pid << 32 | tid, sizeof(**ret));
	TRY(check_memory(process && *ret));
	if (rename_track(writer, process, task->process_comm))
		describe_task(writer, process, task, false, time);
	if (rename_track(writer, &(*ret)->own, task->comm))
		describe_task(writer, &(*ret)->own, task, true, time);
	return NULL;
}

static struct error *find_lane(struct perfetto_writer *writer, struct thread_tracks *thread,
			       const struct observation *seen, uint64_t *id)
{
	size_t at = 0;

	while (at < thread->lanes.count && thread->lanes.items[at].taken_until > seen->start)
		at++;
	if (at == thread->lanes.count) {
		TRY(vec_push(&thread->lanes, (struct span_lane){ ++writer->last_id }));
		put_number(&writer->event, TRACK_ID, writer->last_id);
		put_number(&writer->event, TRACK_PARENT, thread->own.id);
		put_name(writer, &writer->event, TRACK_NAME, seen->event->name);
		write_packet(writer, seen->start, PACKET_TRACK, &writer->event);
	}
	thread->lanes.items[at].taken_until = seen->end;
	*id = thread->lanes.items[at].id;
	return NULL;
}

// Samples. An interned id is the profile's plus one.

static void intern_string_as(struct perfetto_writer *writer, unsigned kind, uint64_t id,
			     const void *bytes, size_t size)
{
	put_number(&writer->innermost, ITEM_ID, id);
	put_bytes(&writer->innermost, ITEM_CONTENTS, bytes, size);
	put_message(&writer->interned, kind, &writer->innermost);
}

static void intern_words_as(struct perfetto_writer *writer, unsigned kind, uint64_t id)
{
	intern_string_as(writer, kind, id, writer->words.data, writer->words.length);
	writer->words.length = 0;
}

static void intern_module(struct perfetto_writer *writer, const struct profile_module *module,
			  uint64_t id)
{
	text_name(&writer->words, module->path + (*module->path == '/')); // Perfetto adds that.
	intern_words_as(writer, INTERNED_PATH, id);
	put_number(&writer->inner, ITEM_ID, id);
	put_number(&writer->inner, MAPPING_PATH, id);
	if (module->binary && module->binary->build_id.size) {
		const struct build_id *build_id = &module->binary->build_id;

		intern_string_as(writer, INTERNED_BUILD_ID, id, build_id->bytes, build_id->size);
		put_number(&writer->inner, MAPPING_BUILD_ID, id);
	}
	put_message(&writer->interned, INTERNED_MAPPING, &writer->inner);
}

static void add_function_name(struct perfetto_writer *writer,
			      const struct profile_function *function)
{
	struct text *plain = &writer->innermost;

	export_function_name(plain, &writer->profile, function);
	text_name(&writer->words, text_string(plain));
	plain->length = 0;
}

static void intern_new_stacks(struct perfetto_writer *writer)
{
	const struct profile *profile = &writer->profile;

	for (; writer->modules < profile->modules.count; writer->modules++)
		intern_module(writer, &profile->modules.items[writer->modules],
			      writer->modules + 1);
	while (writer->functions < profile->functions.count) {
		add_function_name(writer, &profile->functions.items[writer->functions]);
		intern_words_as(writer, INTERNED_FUNCTION, ++writer->functions);
	}
	while (writer->frames < profile->frames.count) {
		const struct profile_frame *frame = &profile->frames.items[writer->frames];

		put_number(&writer->inner, ITEM_ID, ++writer->frames);
		put_number(&writer->inner, FRAME_FUNCTION, frame->function + 1);
		put_number(&writer->inner, FRAME_MAPPING, frame->module + 1);
		put_number(&writer->inner, FRAME_OFFSET, frame->offset);
		put_message(&writer->interned, INTERNED_FRAME, &writer->inner);
	}
	while (writer->stacks < profile->stacks.count) {
		struct profile_stack stack = profile->stacks.items[writer->stacks];

		put_number(&writer->inner, ITEM_ID, ++writer->stacks);
		while (stack.depth--)
			put_number(&writer->inner, ITEM_CONTENTS, stack.frames[stack.depth] + 1);
		put_message(&writer->interned, INTERNED_STACK, &writer->inner);
	}
}

static struct error *write_sample(struct perfetto_writer *writer, const struct observation *seen,
				  const struct profile_tally *tally)
{
	uint32_t cpu = max(seen->sample->cpu, 0);
	struct map_entry *count = map_ensure(&writer->counts, cpu);
	TRY(check_memory(count));

	intern_new_stacks(writer);
	put_number(&writer->event, SAMPLE_CPU, cpu);
	put_number(&writer->event, SAMPLE_PID, max(seen->task.pid, 0));
	put_number(&writer->event, SAMPLE_TID, max(seen->task.tid, 0));
	put_number(&writer->event, SAMPLE_STACK, tally->stack + 1);
	put_number(&writer->event, SAMPLE_MODE,
		   seen->sample->cpumode == PERF_RECORD_MISC_KERNEL ? MODE_KERNEL : MODE_USER);
	put_number(&writer->event, SAMPLE_COUNT, count->value += seen->weight);
	write_packet(writer, seen->end, PACKET_SAMPLE, &writer->event);
	return NULL;
}

// Slices and instants. Their notes and flows are put in .event first.

/** Empties .words into the note whose id is *@id. */
static struct error *intern_note(struct perfetto_writer *writer, uint32_t *id)
{
	size_t known = writer->notes.entries.count;

	TRY(text_flush(&writer->words));
	TRY(intern_bytes(&writer->notes, text_string(&writer->words), writer->words.length, id));
	if ((*id)++ == known)
		intern_words_as(writer, INTERNED_NOTE, *id);
	writer->words.length = 0;
	return NULL;
}

static void put_note(struct perfetto_writer *writer, const char *name, uint32_t id)
{
	put_bytes(&writer->inner, NOTE_NAME, name, strlen(name));
	put_number(&writer->inner, NOTE_STRING_ID, id);
	put_message(&writer->event, EVENT_NOTE, &writer->inner);
}

static struct error *note_stack(struct perfetto_writer *writer, const struct profile_tally *tally)
{
	struct profile_stack stack = profile_stack_of(&writer->profile, tally);

	if (tally->stack >= writer->notes_of_stacks.count)
		TRY(vec_resize(&writer->notes_of_stacks, tally->stack + 1));
	uint32_t *id = &writer->notes_of_stacks.items[tally->stack];
	if (!*id) {
		for (uint32_t i = 0; i < stack.depth; i++) {
			text_repeat(&writer->words, '\n', i > 0);
			add_function_name(writer,
					  profile_function_of(&writer->profile, stack.frames[i]));
		}
		TRY(intern_note(writer, id));
	}
	put_note(writer, "stack", *id);
	return NULL;
}

static struct error *note_all(struct perfetto_writer *writer, const struct observation *seen,
			      const struct profile_tally *tally)
{
	uint32_t id;

	for (enum label label = 0; seen->labels && label < LABEL_COUNT; label++) {
		if (!seen->labels[label] || label == LABEL_WAIT)
			continue;
		text_name(&writer->words, seen->labels[label]);
		TRY(intern_note(writer, &id));
		put_note(writer, label_key(label), id);
	}
	return seen->chain.length ? note_stack(writer, tally) : NULL;
}

static void write_event(struct perfetto_writer *writer, enum event_type type, uint64_t track,
			const char *name, uint64_t time)
{
	put_number(&writer->event, EVENT_TYPE, type);
	put_number(&writer->event, EVENT_TRACK, track);
	if (name)
		put_name(writer, &writer->event, EVENT_NAME, name);
	write_packet(writer, time, PACKET_EVENT, &writer->event);
}

static struct error *describe(struct perfetto_writer *writer, const struct observation *seen,
			      struct profile_tally *tally)
{
	TRY(collector_describe(writer->collector, seen, tally));
	return profile_name(&writer->profile, writer->naming);
}

/** An instant on the waker's track, from which an arrow leads to the next slice of @woken. */
static struct error *write_wake_up(struct perfetto_writer *writer, const struct observation *wait,
				   struct thread_tracks *woken)
{
	uint64_t room[WAKER_DEPTH_MAX];
	struct sample sample = { wait->sample->event, .time = wait->end,
				 .cpumode = PERF_RECORD_MISC_USER };
	struct observation waking = { &sample, .chain = waker_chain(wait->waker, room),
				      .event = wait->event, .start = wait->end, .end = wait->end };
	struct thread_tracks *tracks;
	struct profile_tally tally;

	machine_task(writer->source->machine, wait->waker->pid, wait->waker->tid, wait->end,
		     &waking.task);
	if (*waking.task.comm == ':') {
		waking.task.comm = profile_string(&writer->profile, wait->waker->name);
		TRY(check_memory(waking.task.comm));
	}
	TRY(find_tracks(writer, &waking.task, wait->end, &tracks));
	TRY(describe(writer, &waking, &tally));
	TRY(note_all(writer, &waking, &tally));
	put_fixed64(&writer->event, EVENT_FLOW, woken->flow = ++writer->last_id);
	write_event(writer, INSTANT, tracks->own.id, "wake", wait->end);
	return NULL;
}

static struct error *write_wait(struct perfetto_writer *writer, struct thread_tracks *thread,
				const struct observation *seen, const struct profile_tally *tally)
{
	const struct waker *waker = seen->waker;
	uint64_t start = max(seen->start, thread->waited_until);

	// A goroutine that is parked leaves its thread to others.
	if (start >= seen->end || !strcmp(seen->labels[LABEL_WAITS_ON] ?: "", PARKED_BY_GO))
		return NULL;
	if (thread->flow && start == thread->waited_until)
		put_fixed64(&writer->event, EVENT_FLOW_END, thread->flow);
	thread->flow = 0;
	thread->waited_until = seen->end;
	TRY(note_all(writer, seen, tally));
	write_event(writer, SLICE_BEGINS, thread->own.id, seen->labels[LABEL_WAIT], start);
	write_event(writer, SLICE_ENDS, thread->own.id, NULL, seen->end);

	// A filter may have cut the wait short of its end.
	struct wait whole = wait_decode(seen->sample);
	bool was_woken = waker && waker->kind >= WAKER_UNOBSERVED &&
			 seen->end == wait_woken_at(&whole, seen->sample);
	return was_woken ? write_wake_up(writer, seen, thread) : NULL;
}

static const char *name_of_span(const struct observation *seen)
{
	if (seen->labels && seen->labels[LABEL_CALL])
		return ((const struct stored_call *)seen->detail)->name;
	return (seen->labels ? seen->labels[LABEL_SYSCALL] : NULL) ?: seen->event->name;
}

static struct error *write_span(struct perfetto_writer *writer, struct thread_tracks *thread,
				const struct observation *seen, const struct profile_tally *tally)
{
	uint64_t lane;

	TRY(find_lane(writer, thread, seen, &lane));
	TRY(note_all(writer, seen, tally));
	write_event(writer, SLICE_BEGINS, lane, name_of_span(seen), seen->start);
	write_event(writer, SLICE_ENDS, lane, NULL, seen->end);
	return NULL;
}

/** Perfetto adds up a trace's samples, so only the first event gives any. The others' are instants.
 */
static void start_sequence(struct perfetto_writer *writer, const struct observation *seen)
{
	const struct profile_event *first = writer->profile.events.items;

	put_name(writer, &writer->innermost, TIMEBASE_NAME, first->name);
	put_message(&writer->inner, SAMPLES_TIMEBASE, &writer->innermost);
	put_message(&writer->event, DEFAULTS_OF_SAMPLES, &writer->inner);
	write_packet(writer, seen->start, PACKET_DEFAULTS, &writer->event);
}

static struct error *take_sample(struct consumer *consumer, const struct observation *seen)
{
	struct perfetto_writer *writer = container_of(consumer, struct perfetto_writer, consumer);
	struct thread_tracks *thread;
	struct profile_tally tally;

	TRY(describe(writer, seen, &tally));
	if (tally.event == PROFILE_NONE)
		return NULL;
	if (!writer->last_id)
		start_sequence(writer, seen);
	TRY(find_tracks(writer, &seen->task, seen->end, &thread));
	if (seen->off_cpu && seen->event->has_waits) {
		TRY(write_wait(writer, thread, seen, &tally));
	} else if (seen->start < seen->end && !seen->event->has_waits) {
		TRY(write_span(writer, thread, seen, &tally));
	} else if (!tally.event) {
		TRY(write_sample(writer, seen, &tally));
	} else {
		TRY(note_all(writer, seen, &tally));
		write_event(writer, INSTANT, thread->own.id, seen->event->name, seen->end);
	}
	return writer->out->errnum ? text_flush(writer->out) : NULL;
}

struct error *export_perfetto(struct source *source, const struct collect_options *collect,
			      const struct naming *naming, struct text *out)
{
	SCOPED(perfetto_writer)
	struct perfetto_writer writer = {
		.consumer = { .sample = take_sample,
			      .explains_waits = true,
			      .keeps_kernel_of_waits = collect->kernel_of_waits },
		.naming = naming,
		.source = source,
		.out = out,
	};

	TRY(collector_create(source, collect, &writer.profile, &writer.collector));
	TRY(source_run(source, &writer.consumer));
	if (!writer.last_id)
		return error_new(ERROR_NOT_FOUND,
				 "the recording has no samples, or none that pass the filters");
	return text_flush(&writer.words);
}
