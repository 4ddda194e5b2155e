#include "runtime/glimpses.h"

#include "base/clock.h"
#include "runtime/interpreters.h"
#include "system/remote.h"

#define MOST_BYTES ((size_t)128 << 20)
#define LONGEST_WAIT (10 * NS_PER_SECOND) // By then, its sample was lost or filtered out.
#define FARTHEST_OWN (20 * NS_PER_MS)	  // From a sample to its own, if the CPU is taken away.

struct thread_glimpses {
	struct glimpse *current; // The last that was due. Only glimpses_take() changes it.
	struct glimpse *first, *last;
};

#define for_each_entry(entry, result)                                          \
	for (const struct peek_entry *entry = (const void *)(result)->entries; \
	     (const uint8_t *)entry < (result)->entries + (result)->size;      \
	     entry = (const void *)((const uint8_t *)(entry + 1) + align_up(entry->size, 8)))

static void add_item(struct glimpse *glimpse, struct interpreter *interpreter, struct peek *peek,
		     const struct peek_entry *entry)
{
	uint64_t frame = entry->kind == PEEK_FRAME ?
				 interpreter_name_frame(interpreter, peek, entry) :
				 0;

	if (frame)
		glimpse->items[glimpse->count++] = frame;
	else if (entry->kind == PEEK_ANCHOR && !is_language_address(entry->address))
		glimpse->items[glimpse->count++] = entry->address;
	glimpse->is_cut |= entry->kind == PEEK_CUT;
	glimpse->awaits_lock |= entry->kind == PEEK_LOCK;
}

struct glimpse *glimpse_create(struct interpreter *interpreter, struct peek *peek,
			       const struct peek_result *result, size_t extra)
{
	size_t size = sizeof(struct glimpse) + extra;

	for_each_entry(entry, result)
	{
		if (entry->kind == PEEK_BYTES)
			error_destroy(
				vec_push(&peek->memory->pieces,
					 (struct remote_piece){ entry->address, entry->size,
								(const uint8_t *)(entry + 1) }));
		else
			size += sizeof(uint64_t);
	}
	struct glimpse *glimpse = malloc(size);
	if (!glimpse)
		return NULL;
	*glimpse = (struct glimpse){ NULL, result->began, result->ended, result->stack_pointer,
				     .size = size };
	for_each_entry(entry, result) add_item(glimpse, interpreter, peek, entry);
	return glimpse;
}

static struct glimpse *pop(struct glimpses *glimpses, struct thread_glimpses *thread)
{
	struct glimpse *first = thread->first;

	thread->first = first->next;
	glimpses->size -= first->size;
	return first;
}

static void thread_destroy(struct glimpses *glimpses, struct thread_glimpses *thread)
{
	while (thread->first)
		free(pop(glimpses, thread));
	free(thread->current);
	free(thread);
}

void glimpses_deinit(struct glimpses *glimpses)
{
	map_for_each(entry, &glimpses->by_thread)
		thread_destroy(glimpses, entry->pointer);
	map_deinit(&glimpses->by_thread);
}

void glimpses_add(struct glimpses *glimpses, pid_t tid, struct glimpse *glimpse)
{
	SCOPED(free) struct glimpse *owned = glimpse;
	struct thread_glimpses *thread = map_pointer(&glimpses->by_thread, tid);

	if (!glimpse)
		return;
	if (!thread) {
		SCOPED(free) struct thread_glimpses *new = calloc(1, sizeof(*new));
		SCOPED(error)
		struct error *err = check_memory(new) ?:
					    map_set_pointer(&glimpses->by_thread, tid, new);
		if (err)
			return;
		thread = TAKE(new);
	}
	while (thread->first &&
	       (glimpses->size > MOST_BYTES ||
		(!glimpses->keeps_old && thread->first->ended + LONGEST_WAIT < glimpse->began)))
		free(pop(glimpses, thread));
	*(thread->first ? &thread->last->next : &thread->first) = glimpse;
	thread->last = TAKE(owned);
	glimpses->size += glimpse->size;
}

static void advance(struct glimpses *glimpses, struct thread_glimpses *thread)
{
	free(thread->current);
	thread->current = pop(glimpses, thread);
}

static uint64_t distance(const struct glimpse *glimpse, uint64_t time)
{
	if (!glimpse || glimpse->was_used)
		return UINT64_MAX;
	return time < glimpse->began ? glimpse->began - time : time - min(time, glimpse->ended);
}

const struct glimpse *glimpses_take(struct glimpses *glimpses, const struct sample *sample,
				    uint64_t time)
{
	struct thread_glimpses *thread = map_pointer(&glimpses->by_thread, sample->tid);
	// A tracepoint's program runs before its sample gets a time. Another's may run just after.
	bool may_follow = sample->event->attr.type != PERF_TYPE_TRACEPOINT;
	uint64_t stack_pointer;

	if (!thread || !sample_regs_get(&sample->user_regs, arch_host()->sp_bit, &stack_pointer))
		return NULL;
	while (thread->first && thread->first->began <= time)
		advance(glimpses, thread);
	if (thread->first && thread->first->registers &&
	    !(thread->current && thread->current->registers))
		advance(glimpses, thread);
	if (thread->current && thread->current->registers) {
		if (sample->cpumode != PERF_RECORD_MISC_USER ||
		    distance(thread->current, time) >= LONGEST_WAIT)
			return NULL;
		thread->current->stood_in++;
		return thread->current;
	}

	uint64_t to_next = distance(thread->first, time);
	if (may_follow && to_next < min(distance(thread->current, time), FARTHEST_OWN) &&
	    thread->first->stack_pointer == stack_pointer)
		advance(glimpses, thread);
	if (distance(thread->current, time) >= FARTHEST_OWN ||
	    thread->current->stack_pointer != stack_pointer)
		return NULL;
	thread->current->was_used = true;
	return thread->current;
}

void glimpses_forget(struct glimpses *glimpses, pid_t tid, uint64_t time)
{
	struct thread_glimpses *thread = map_pointer(&glimpses->by_thread, tid);

	// Unless another thread has its id by now.
	if (thread && !(thread->first && thread->last->began > time)) {
		thread_destroy(glimpses, thread);
		map_remove(&glimpses->by_thread, tid);
	}
}
