#include "analysis/heap/preloading.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "analysis/heap/mailbox.h"
#include "system/installed.h"

#define LIBRARY_NAME "libsonde-heap.so"

static struct inbox_item item_of(const struct sample *sample)
{
	struct inbox_item item = {};

	memcpy(&item, sample->raw, min((size_t)sample->raw_size, sizeof(item)));
	return item;
}

static enum stack_end make_stack(struct stack_maker *maker, struct unwinder *unwinder,
				 struct sample *sample, const struct space *space,
				 struct chain *chain)
{
	struct preloading *preloading = container_of(maker, struct preloading, maker);
	struct stack_maker *next = preloading->next_maker;
	struct deep_stack *deep = item_of(sample).deep;

	if (!sample->user_regs.mask)
		return STACK_ABSENT;
	if (deep) {
		sample->user_stack = deep->bytes;
		sample->user_stack_size = deep->size;
	}
	sample->user_stack_capacity = sample->user_stack_size + 1; // No option would copy more.

	enum stack_end end = next ? next->make(next, unwinder, sample, space, chain) :
				    unwind_sample(unwinder, sample, space, chain);
	if (deep) {
		inbox_drop_stack(preloading->inbox, deep);
		sample->user_stack = NULL;
		sample->user_stack_size = 0;
	}
	return end;
}

/** The marker, and the frames that are in the same mapping as the first. */
static uint32_t entries_of_library(const struct observation *seen)
{
	const struct chain *chain = &seen->chain;
	uint32_t count = min(chain->length, 2u);
	const struct mapping *own = count == 2 ?
					    space_locate(&seen->task.space, PERF_RECORD_MISC_USER,
							 chain->entries[1])
						    .mapping :
					    NULL;

	while (own && count < chain->length &&
	       chain->entries[count] - own->start < own->end - own->start)
		count++;
	return count;
}

static struct stored_caveat caveat_about(const struct task *task, uint64_t time,
					 enum blind_spot spot)
{
	struct stored_caveat caveat = { time, time, 1, spot, task->pid };

	snprintf(caveat.program, sizeof(caveat.program), "%s", task->comm);
	return caveat;
}

static struct error *welcome(struct preloading *preloading, const struct observation *seen,
			     uint64_t traits)
{
	struct stored_caveat caveat = caveat_about(
		&seen->task, seen->end, traits & HEAP_HAS_GO ? BLIND_TO_GO : BLIND_TO_OWN_MALLOC);

	free(map_pointer(&preloading->awaited, (uint32_t)seen->task.pid));
	map_remove(&preloading->awaited, (uint32_t)seen->task.pid);
	return traits ? scribe_write_caveat(preloading->scribe, &caveat) : NULL;
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct preloading *preloading = stage_of(consumer, struct preloading);
	struct heap_deed deed = item_of(seen->sample).deed;

	if (deed.act == HEAP_ARRIVE)
		return welcome(preloading, seen, deed.size);
	return scribe_write(preloading->scribe, deed, seen, entries_of_library(seen));
}

static struct error *stop_awaiting(struct preloading *preloading, int32_t pid, uint64_t time)
{
	SCOPED(free)
	struct stored_caveat *caveat = map_pointer(&preloading->awaited, (uint32_t)pid);

	if (!caveat)
		return NULL;
	map_remove(&preloading->awaited, (uint32_t)pid);
	caveat->time = caveat->until = time;
	return scribe_write_caveat(preloading->scribe, caveat);
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct preloading *preloading = stage_of(consumer, struct preloading);
	const struct side_record *side = seen->side;

	TRY(scribe_follow(preloading->scribe, seen));
	if (side->type == PERF_RECORD_EXIT && side->task.pid == side->task.tid)
		return stop_awaiting(preloading, side->task.pid, side->time);
	if (side->type != PERF_RECORD_COMM || !side->comm.is_exec)
		return NULL;
	TRY(stop_awaiting(preloading, side->comm.pid, side->time));

	struct stored_caveat *caveat = map_ensure_object(&preloading->awaited,
							 (uint32_t)side->comm.pid, sizeof(*caveat));
	TRY(check_memory(caveat));
	*caveat = caveat_about(&(struct task){ side->comm.pid, .comm = side->comm.name },
			       side->time, BLIND_TO_PROGRAM);
	return NULL;
}

static struct error *on_end(struct consumer *consumer)
{
	struct preloading *preloading = stage_of(consumer, struct preloading);
	struct live *live = preloading->scribe->live;

	map_for_each(entry, &preloading->awaited) {
		struct stored_caveat *caveat = entry->pointer;
		bool has_had_time = caveat->time + 100 * NS_PER_MS < live->complete_until;

		caveat->time = caveat->until = live->newest;
		if (has_had_time)
			TRY(scribe_write_caveat(preloading->scribe, caveat));
	}
	return NULL;
}

// The kernel writes nothing into the event's rings.
static struct error *shrink_rings(struct instrument *instrument, struct live *live)
{
	live->options.ring_size = live->options.ring_size ?: (size_t)getpagesize();
	return NULL;
}

static struct error *attach(struct instrument *instrument, struct live *live)
{
	struct preloading *preloading = container_of(instrument, struct preloading, instrument);

	preloading->scribe->stage = &preloading->stage;
	TRY(inbox_open(preloading->inbox, live, heap_event_of(live->source.header)));
	return source_add_stage(&live->source, &preloading->stage);
}

// By now, the runtimes have their own way to make a stack.
static struct error *start(struct instrument *instrument, struct live *live)
{
	struct preloading *preloading = container_of(instrument, struct preloading, instrument);

	preloading->next_maker = live->source.stack_maker;
	live->source.stack_maker = &preloading->maker;
	return NULL;
}

static struct error *collect(struct instrument *instrument, struct record_bytes *records)
{
	return inbox_collect(container_of(instrument, struct preloading, instrument)->inbox,
			     records);
}

static void stop(struct instrument *instrument)
{
	inbox_close(container_of(instrument, struct preloading, instrument)->inbox);
}

static struct error *find_library(struct preloading *preloading, char path[PATH_MAX])
{
	if (!installed_file("lib/sonde/" LIBRARY_NAME, path))
		return error_hint(
			error_new(ERROR_NOT_FOUND, "cannot find " LIBRARY_NAME),
			"it belongs in lib/sonde, beside the bin that holds sonde, and to the same owner");
	if (!strpbrk(path, " :$")) // LD_PRELOAD has no way to quote these.
		return NULL;
	if ((preloading->library = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return error_os(errno, "cannot open %s", path);
	snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), preloading->library);
	return NULL;
}

struct error *preloading_init(struct preloading *preloading, struct scribe *scribe,
			      uint32_t distance)
{
	const char *others = getenv("LD_PRELOAD") ?: "";
	char path[PATH_MAX];

	*preloading = (struct preloading){
		.instrument = { .add_events = shrink_rings,
				.attach = attach,
				.start = start,
				.collect = collect,
				.stop = stop },
		.scribe = scribe,
		.library = -1,
		.stage.consumer = { .sample = on_sample, .side = on_side, .end = on_end },
		.maker = { make_stack },
	};
	TRY(find_library(preloading, path));
	TRY(inbox_create(distance, &preloading->inbox));
	preloading->environment[0] = arena_printf(&preloading->arena, "LD_PRELOAD=%s%s%s", path,
						  *others ? ":" : "", others);
	preloading->environment[1] = arena_printf(&preloading->arena, MAILBOX_VARIABLE "=%s",
						  inbox_address(preloading->inbox));
	return check_memory(preloading->environment[0] && preloading->environment[1]);
}

void preloading_deinit(struct preloading *preloading)
{
	if (!preloading->scribe)
		return;
	inbox_destroy(preloading->inbox);
	map_for_each(entry, &preloading->awaited)
		free(entry->pointer);
	map_deinit(&preloading->awaited);
	arena_deinit(&preloading->arena);
	fd_leave(&preloading->library);
}
