// A run of a language's frames belongs to one call of the interpreter's loop. Newer interpreters
// keep something of the run on the native stack, and that anchor tells the native frame. For the
// others, runs and loops are counted off against each other.
#include "runtime/weave.h"

#include "base/file.h"
#include "binary/binary.h"
#include "process/jit/jit.h"

static void add(struct weaving *weaving, uint64_t entry)
{
	if (weaving->length < CHAIN_MAX_LENGTH)
		weaving->entries[weaving->length++] = entry;
	else
		weaving->entries[CHAIN_MAX_LENGTH - 1] = TRUNCATED_ADDRESS;
}

static void add_unknown(struct weaving *weaving)
{
	add(weaving, weaving->interpreter->unknown_frame);
}

/** False if no run is left. One that was cut has an *@anchor of 0. */
static bool peek_run(const struct weaving *weaving, uint64_t *anchor)
{
	const struct glimpse *glimpse = weaving->glimpse;

	*anchor = 0;
	for (size_t i = weaving->next; glimpse && i < glimpse->count; i++) {
		if (!is_language_address(glimpse->items[i])) {
			*anchor = glimpse->items[i];
			break;
		}
	}
	return glimpse && weaving->next < glimpse->count;
}

/** False if the run has no frame. */
static bool add_run(struct weaving *weaving)
{
	const struct glimpse *glimpse = weaving->glimpse;
	size_t first = weaving->next;

	while (weaving->next < glimpse->count && is_language_address(glimpse->items[weaving->next]))
		add(weaving, glimpse->items[weaving->next++]);
	bool has_frames = weaving->next > first;
	if (weaving->next++ >= glimpse->count - 1 && glimpse->is_cut)
		add_unknown(weaving);
	return has_frames;
}

static bool is_loop(const struct weaving *weaving, uint32_t at)
{
	const uint64_t *entries = weaving->native.entries;

	return interpreter_loops_at(weaving->interpreter,
				    entries[at] - (entries[at - 1] < PERF_CONTEXT_MAX));
}

static bool is_mirror(const struct weaving *weaving, uint64_t address)
{
	const char *prefix = weaving->interpreter->runtime->mirror_prefix;

	if (likely(!weaving->space->jit) || !prefix || !weaving->glimpse)
		return false;
	struct location at = space_locate(weaving->space, PERF_RECORD_MISC_USER, address);
	const struct jit_function *function = at.mapping && at.mapping->jit ?
						      jit_function_at(at.mapping->jit, at.offset) :
						      NULL;
	return function && starts_with(function->name, prefix);
}

static bool was_dispatched(const struct weaving *weaving, uint32_t at, uint32_t end)
{
	const uint64_t *entries = weaving->native.entries;
	if (!weaving->interpreter->runtime->loop_only_dispatches || is_loop(weaving, at))
		return false;
	struct location code = space_locate(weaving->space, PERF_RECORD_MISC_USER, entries[at]);
	if (code.mapping && code.mapping->jit)
		return true;
	return at + 1 < end && entries[at + 1] < PERF_CONTEXT_MAX && is_loop(weaving, at + 1) &&
	       code.binary && code.binary->id == weaving->interpreter->binary_id;
}

/**
 * How many more loops there are than runs without an anchor. Those are the innermost, which are
 * just starting or ending. Fewer means that some could not be told from other code.
 */
static ptrdiff_t spare_loops(const struct weaving *weaving, uint32_t first, uint32_t end)
{
	const struct glimpse *glimpse = weaving->glimpse;
	ptrdiff_t runs = 0, loops = 0;

	if (!glimpse || glimpse->is_cut || chain_is_truncated(weaving->native))
		return 0;
	for (size_t i = 0; i < glimpse->count; i++)
		runs += !glimpse->items[i];
	for (uint32_t at = first; runs && at < end; at++)
		loops += weaving->native.entries[at] < PERF_CONTEXT_MAX && is_loop(weaving, at);
	return loops - runs;
}

/** Whether the native frame at @at has given way. */
static bool replace_frame(struct weaving *weaving, uint32_t at, uint32_t end, ptrdiff_t *spare)
{
	uint32_t caller = at + 1 +
			  (at + 1 < end && weaving->native.entries[at + 1] >= PERF_CONTEXT_MAX);
	uint64_t bottom = weaving->stack_pointers[at], anchor;
	uint64_t top = caller < end	    ? weaving->stack_pointers[caller] :
		       is_loop(weaving, at) ? UINT64_MAX :
					      bottom;

	if (!top || !bottom) {
		while (is_loop(weaving, at) && peek_run(weaving, &anchor))
			if (add_run(weaving))
				return true;
	}
	while (top && peek_run(weaving, &anchor) && anchor) {
		if (anchor >= top)
			return false;
		// A signal's stack may lie anywhere, but a run's own frame is close by.
		if (anchor < bottom && !is_loop(weaving, at) && bottom - anchor > 4096)
			return false;
		if (add_run(weaving) && anchor >= bottom)
			return true;
	}
	if (!is_loop(weaving, at))
		return false;
	if (!peek_run(weaving, &anchor)) {
		if (weaving->glimpse && !weaving->glimpse->is_cut)
			return false;
		add_unknown(weaving);
		return true;
	}
	if (*spare > 0) {
		--*spare;
		return false;
	}
	for (; *spare < 0; ++*spare)
		add_run(weaving);
	return add_run(weaving);
}

void weave(struct weaving *weaving)
{

	const struct glimpse *glimpse = weaving->glimpse;
	const uint64_t *entries = weaving->native.entries;
	uint32_t at = 0, end = weaving->native.length - chain_is_truncated(weaving->native);
	uint64_t anchor;

	weaving->length = weaving->next = 0;
	while (at < end && (!at || entries[at - 1] != PERF_CONTEXT_USER))
		add(weaving, entries[at++]);
	if (glimpse && glimpse->awaits_lock) {
		add(weaving, weaving->interpreter->lock_frame);
		add(weaving, PERF_CONTEXT_USER);
	}
	for (ptrdiff_t spare = spare_loops(weaving, at, end); at < end; at++)
		if (entries[at] >= PERF_CONTEXT_MAX ||
		    !(replace_frame(weaving, at, end, &spare) || is_mirror(weaving, entries[at]) ||
		      was_dispatched(weaving, at, end)))
			add(weaving, entries[at]);
	while (peek_run(weaving, &anchor))
		add_run(weaving);
	if (end < weaving->native.length)
		add(weaving, TRUNCATED_ADDRESS);
}
