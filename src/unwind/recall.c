#include "unwind/recall.h"

#include "base/clock.h"
#include "system/remote.h"
#include "unwind/calls.h"

#define ARGUMENTS_SIZE 128 // On either side of the record.
#define READ_SIZE (32 << 10)
#define OUTERMOST_SIZE 4096
#define SAVED_SIZE 256	   // Below a CFA.
#define CALLERS_OF_ENTRY 2 // The C library has so many frames above a thread's function.
#define MAX_CALLERS 512
#define MAX_PLACES 16384
#define REREAD_NS (2 * NS_PER_MS)

struct stack_place {
	uint64_t read_at;
	const struct recalled *seen;
	bool has_changed;
};

void recollections_deinit(struct recollections *all)
{
	map_deinit(&all->places);
	map_deinit(&all->chains);
	arena_deinit(&all->arena);
	*all = (struct recollections){};
}

/** False unless each record is where the frame below puts it, all the way to a root. */
static bool follow_records(struct rule_book *book, struct stack_copy *stack, uint64_t record,
			   struct late_frames *late)
{
	while (late->count < MAX_CALLERS) {
		uint64_t next, *caller = &late->callers[late->count++];
		if (!stack_read(stack, record, &next) ||
		    !stack_read(stack, record + stack->word_size, caller))
			return false;
		const struct rule *rule = rule_book_find(book, late->space, *caller, true);
		if (rule && rule->kind == RULE_ROOT)
			return true;
		record += rule ? rule->cfa_offset : 0;
		if (!rule || !(rule->flags & RULE_KEEPS_RECORD) || next != record)
			return false;
	}
	return false;
}

static struct recalled *vouch(struct recollections *all, const struct rule_book *book,
			      struct late_frames *late)
{
	size_t count = 0;

	for (const struct runtime *const *runtime = book->runtimes; !count && *runtime; runtime++)
		if ((*runtime)->vouch_for_callers)
			count = (*runtime)->vouch_for_callers(book->arch->frames, late);
	struct recalled *recalled = arena_array(&all->arena, 1,
						sizeof(*recalled) + count * sizeof(uint64_t));
	if (!recalled)
		return NULL;
	*recalled = (struct recalled){ count, count == late->count };
	memcpy(recalled->callers, late->callers, count * sizeof(uint64_t));
	return recalled;
}

static const struct recalled *read_callers(struct recollections *all, struct rule_book *book,
					   struct late_frames late, int32_t tid, uint64_t record)
{
	uint8_t bytes[READ_SIZE];
	uint64_t callers[MAX_CALLERS], start = record - ARGUMENTS_SIZE;
	size_t size = remote_read_some(tid, bytes, READ_SIZE, start);
	struct stack_copy stack = { bytes, start, size, book->arch->word_size };

	late.callers = callers;
	late.arguments = stack;
	late.arguments.size = min(stack.size, UINT64_C(2) * ARGUMENTS_SIZE);
	if (!follow_records(book, &stack, record, &late))
		return NULL;
	struct map_entry *entry = map_ensure(
		&all->chains, hash_bytes(callers, late.count * sizeof(*callers),
					 hash_pair(late.callee, late.space->generation)));
	if (entry && !entry->pointer)
		entry->pointer = vouch(all, book, &late);
	const struct recalled *recalled = entry ? entry->pointer : NULL;
	return recalled && recalled->count ? recalled : NULL;
}

static bool are_same(const struct recalled *a, const struct recalled *b)
{
	return a->count == b->count &&
	       !memcmp(a->callers, b->callers, a->count * sizeof(*a->callers));
}

/** NULL if memory runs out. */
static struct stack_place *place_of(struct recollections *all, const struct space *space,
				    uint64_t key)
{
	if (all->places.count + all->chains.count > MAX_PLACES)
		recollections_deinit(all);
	struct map_entry *entry = map_ensure(&all->places, hash_pair(key, space->generation));

	if (entry && !entry->pointer)
		entry->pointer = arena_new(&all->arena, struct stack_place);
	return entry ? entry->pointer : NULL;
}

static bool is_due(const struct stack_place *place)
{
	return place && !place->has_changed && monotonic_ns() - place->read_at > REREAD_NS;
}

static void note_reading(struct stack_place *place, const struct recalled *read)
{
	place->read_at = monotonic_ns();
	place->has_changed = read && place->seen && !are_same(read, place->seen);
	place->seen = read ?: place->seen;
}

const struct recalled *recall_callers(struct recollections *all, struct rule_book *book,
				      const struct space *space, int32_t tid, uint64_t record,
				      uint64_t callee)
{
	struct stack_place *place = place_of(all, space, hash_pair(record, callee));

	if (is_due(place))
		note_reading(place, read_callers(all, book, (struct late_frames){ space, callee },
						 tid, record));
	return place && !place->has_changed ? place->seen : NULL;
}

static const struct recalled *keep_chain(struct recollections *all, const uint64_t *callers,
					 size_t count)
{
	size_t size = count * sizeof(*callers);
	struct map_entry *entry = map_ensure(&all->chains, hash_bytes(callers, size, 0));
	struct recalled *new = entry && !entry->pointer ?
				       arena_array(&all->arena, 1, sizeof(*new) + size) :
				       NULL;

	if (new) {
		*new = (struct recalled){ count, true };
		memcpy(new->callers, callers, size);
		entry->pointer = new;
	}
	return entry ? entry->pointer : NULL;
}

static const struct recalled *read_outermost(struct recollections *all, struct rule_book *book,
					     const struct large_frame *frame)
{
	const struct arch_frames *frames = book->arch->frames;
	const struct rule *rule = frame->rule;
	struct registers registers = frame->registers;
	uint8_t bytes[OUTERMOST_SIZE];
	uint64_t callers[CALLERS_OF_ENTRY + 2], start = frame->cfa - SAVED_SIZE;
	struct stack_copy stack = { bytes, start,
				    remote_read_some(frame->tid, bytes, sizeof(bytes), start),
				    book->arch->word_size };
	size_t count = 0, above_entry = CALLERS_OF_ENTRY + frame->is_first_thread;

	for (enum step step;
	     (step = rule_apply(rule, frames, &stack, &registers)) != STEP_AT_ROOT;) {
		if (step != STEP_TO_CALLER || count > above_entry)
			return NULL;
		callers[count++] = registers.pc &= frame->code_address_mask;
		if (!(rule = rule_book_find(book, frame->space, registers.pc, true)))
			return NULL;
	}
	if (count > above_entry &&
	    !follows_call_of(frames, frame->space, callers[0], frame->registers.pc))
		return NULL;
	return keep_chain(all, callers, count);
}

const struct recalled *recall_outermost(struct recollections *all, struct rule_book *book,
					const struct large_frame *frame)
{
	uint64_t function = function_start(frame->space, frame->registers.pc);
	struct stack_place *place =
		place_of(all, frame->space, hash_pair(hash_pair(frame->cfa, function), frame->tid));

	if (is_due(place))
		note_reading(place, read_outermost(all, book, frame));
	return place && !place->has_changed ? place->seen : NULL;
}
