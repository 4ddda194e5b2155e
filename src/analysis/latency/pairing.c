#include "analysis/latency/pairing.h"

#include "probe/install/calls.h"

struct open_call {
	struct timed_call call;
	uint64_t key;
	int32_t owner;
	uint64_t left; // When it took a tail call that could not be followed, or 0.
	bool is_looping;
	VEC(uint8_t) raw;
};

static void open_call_destroy(struct open_call *open)
{
	kept_stack_deinit(&open->call.stack);
	vec_deinit(&open->raw);
	free(open);
}

void pairing_deinit(struct pairing *pairing)
{
	map_for_each(entry, &pairing->open)
		open_call_destroy(entry->pointer);
	vec_for_each(open, &pairing->unused)
		open_call_destroy(*open);
	map_deinit(&pairing->open);
	map_deinit(&pairing->latest);
	map_deinit(&pairing->ended);
	vec_deinit(&pairing->unused);
}

/** Nothing more will come for it. */
static struct error *conclude(struct pairing *pairing, struct open_call *open)
{
	struct timed_call *call = &open->call;

	if (call->state == CALL_IS_OPEN) {
		call->state = open->left ? CALL_WAS_CUT_SHORT : CALL_WAS_ABANDONED;
		call->end = open->left;
	}
	return pairing->tell(pairing, call);
}

static struct error *close_call(struct pairing *pairing, struct open_call *open)
{
	TRY(vec_push(&pairing->unused, open));
	map_remove(&pairing->open, open->key);
	struct error *err = conclude(pairing, open);
	kept_stack_clear(&open->call.stack);
	return err;
}

struct error *pairing_close_all(struct pairing *pairing)
{
	SCOPED(vec) VEC(struct open_call *) all = {};

	map_for_each(entry, &pairing->open)
		TRY(vec_push(&all, entry->pointer));
	vec_for_each(open, &all)
		TRY(close_call(pairing, *open));
	map_deinit(&pairing->latest);
	return NULL;
}

struct error *pairing_note_exit(struct pairing *pairing, int32_t tid, uint64_t time)
{
	map_remove(&pairing->latest, (uint32_t)tid);
	return pairing->open.count ? map_set(&pairing->ended, (uint32_t)tid, time) : NULL;
}

static bool is_gone(void *machine, const struct map_entry *owner)
{
	return !machine_has_process(machine, (int32_t)owner->key);
}

struct error *pairing_sweep(struct pairing *pairing, const struct machine *machine)
{
	SCOPED(vec) VEC(struct open_call *) orphans = {};

	if (!pairing->ended.count)
		return NULL;
	map_for_each(entry, &pairing->open) {
		struct open_call *open = entry->pointer;
		const struct map_entry *owner = map_find(&pairing->ended, (uint32_t)open->owner);

		if (owner && open->call.start < owner->value && is_gone((void *)machine, owner))
			TRY(vec_push(&orphans, open));
	}
	map_remove_if(&pairing->ended, is_gone, (void *)machine);
	vec_for_each(open, &orphans)
		TRY(close_call(pairing, *open));
	return NULL;
}

static struct error *open_call(struct pairing *pairing, const struct call_hit *hit, uint64_t key,
			       struct open_call **ret)
{
	if (pairing->open.count == OPEN_CALLS_MAX) {
		pairing->has_overflowed = true;
		TRY(pairing_close_all(pairing));
	}
	if (!pairing->unused.count) {
		TRY(vec_reserve(&pairing->unused, 1));
		pairing->unused.items[0] = calloc(1, sizeof(struct open_call));
		TRY(check_memory(pairing->unused.items[0]));
		pairing->unused.count = 1;
	}
	struct open_call *open = *ret = *vec_last(&pairing->unused);
	TRY(map_set_pointer(&pairing->open, key, open));
	pairing->unused.count--;
	open->call = (struct timed_call){
		.function = hit->function,
		.pid = hit->pid,
		.tid = hit->tid,
		.cpu = hit->cpu,
		.start = hit->time,
		.ip = hit->ip,
		.caller = hit->caller,
		.goroutine = hit->goroutine,
		.stack = open->call.stack,
	};
	open->key = key;
	open->owner = hit->owner;
	open->left = 0;
	open->is_looping = false;
	if (!(hit->roles & CALL_HAS_ARGUMENTS))
		TRY(map_set(&pairing->latest, (uint32_t)hit->tid, key));
	return pairing->tell(pairing, &open->call);
}

/** *@open is the call that was open under @key, if any, and becomes the new one. */
static struct error *enter(struct pairing *pairing, const struct call_hit *hit, uint64_t key,
			   struct open_call **open)
{
	if (*open && (*open)->is_looping) {
		(*open)->is_looping = false;
		return NULL;
	}
	if (*open)
		TRY(close_call(pairing, *open));
	return open_call(pairing, hit, key, open);
}

static struct error *keep_arguments(struct open_call *open, const struct call_hit *hit)
{
	if (!open || open->call.function != hit->function || open->call.arguments.format)
		return NULL;
	open->raw.count = 0;
	TRY(vec_append(&open->raw, hit->arguments.data.bytes, hit->arguments.data.size));
	open->call.arguments = (struct call_arguments){ hit->arguments.format,
							{ open->raw.items, open->raw.count } };
	return NULL;
}

static struct open_call *latest_of(const struct pairing *pairing, int32_t tid)
{
	const struct map_entry *latest = map_find(&pairing->latest, (uint32_t)tid);
	return latest ? map_pointer(&pairing->open, latest->value) : NULL;
}

struct error *pairing_add(struct pairing *pairing, const struct call_hit *hit)
{
	const uint64_t identity[] = { hit->owner, hit->function, hit->goroutine,
				      hit->stack_pointer };
	uint64_t key = hash_bytes(identity, sizeof(identity), 0);
	struct open_call *open = map_pointer(&pairing->open, key);

	if (open && (hit->roles & CALL_IN_CALLEE) && hit->caller != open->call.caller &&
	    !(hit->roles & CALL_ENTERS))
		return NULL;
	if (open && (hit->roles & CALL_STAYS)) {
		open->is_looping = false;
		open->left = 0;
	}
	if (hit->roles & CALL_ENTERS)
		TRY(enter(pairing, hit, key, &open));
	if (hit->roles & CALL_HAS_ARGUMENTS)
		TRY(keep_arguments(hit->roles & CALL_ENTERS ? open : latest_of(pairing, hit->tid),
				   hit));
	if (!open)
		return NULL;
	if (pairing->is_in_gap) // It is counted, but its return could be a later call's.
		return close_call(pairing, open);

	struct timed_call *call = &open->call;
	if (hit->roles & CALL_HAS_STACK)
		TRY(kept_stack_set(&call->stack, hit->seen));
	open->is_looping |= hit->roles & CALL_LOOPS;
	if (hit->roles & CALL_LEAVES)
		open->left = hit->time;
	if (hit->roles & CALL_RETURNS && call->state == CALL_IS_OPEN) {
		call->state = CALL_HAS_RETURNED;
		call->end = max(hit->time, call->start);
	}
	// The two probes of a return fire in either order.
	bool is_done = call->state == CALL_HAS_RETURNED &&
		       (call->stack.is_set || call->end - call->start <= pairing->stack_due_after);
	return is_done ? close_call(pairing, open) : NULL;
}
