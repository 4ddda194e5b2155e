#include "analysis/lock/contention.h"

#include <inttypes.h>
#include <unistd.h>

#include "analysis/lock/kernel_locks.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/parse.h"
#include "source/wait.h"

/** What is wanted of one stack. */
struct named_chain {
	const char *frames, *caller;
	const char *futex_type;
	bool passes;
};

/** One wait, for either kind of lock. */
struct lock_wait {
	const struct named_chain *stack;
	const char *type, *name;
	uint64_t address;
};

void contention_deinit(struct contention *contention)
{
	vec_for_each(row, &contention->rows) {
		vec_deinit(&row->waiters);
		vec_deinit(&row->releasers);
	}
	vec_deinit(&contention->rows);
	vec_deinit(&contention->places);
	map_deinit(&contention->row_positions);
	map_deinit(&contention->stack_positions);
	map_deinit(&contention->named);
	interner_deinit(&contention->strings);
	arena_deinit(&contention->arena);
	text_deinit(&contention->scratch);
}

static struct error *keep_scratch(struct contention *contention, const char **kept)
{
	TRY(text_flush(&contention->scratch));
	*kept = intern_string(&contention->strings, text_string(&contention->scratch));
	contention->scratch.length = 0;
	return check_memory(*kept);
}

/** What the C library's function tells of a futex, or NULL. */
static const char *futex_type_of(const char *function)
{
	static const struct {
		const char *part, *type;
	} types[] = {
		{ "pthread_mutex_", "mutex" },	   { "lll_lock_wait", "mutex" },
		{ "pthread_rwlock_", "rwlock" },   { "pthread_cond_", "cond" },
		{ "pthread_barrier_", "barrier" }, { "sem_wait", "semaphore" },
		{ "sem_timedwait", "semaphore" },  { "sem_clockwait", "semaphore" },
		{ "pthread_clockjoin", "join" },   { "pthread_join", "join" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strstr(function, types[i].part))
			return types[i].type;
	return NULL;
}

static void add_function(struct text *out, const struct place *place, struct place_frame frame,
			 bool with_distance)
{
	if (frame.function)
		text_name(out, frame.function);
	if (!frame.function || (with_distance && frame.symbol)) {
		text_add(out, frame.function ? "+0x" : "0x");
		text_hex(out, frame.function ? frame.distance : place->address, 0);
	}
}

static struct error *name_places(struct contention *contention, struct named_chain *named)
{
	enum { LIBRARY_FRAMES = 4 };
	struct text *text = &contention->scratch;
	size_t count = contention->places.count, skip = min((size_t)contention->stack_skip, count);
	const struct place *places = contention->places.items;

	named->passes = !contention->callers.count;
	for (size_t i = 0; i < count; i++) {
		struct place_frame frame = place_holder(&places[i]);

		vec_for_each(wanted, &contention->callers)
			named->passes |= frame.function && strstr(frame.function, *wanted);
		if (!named->futex_type && frame.function && i < LIBRARY_FRAMES)
			named->futex_type = futex_type_of(frame.function);
		if (i < skip || i - skip >= contention->max_stack)
			continue;
		if (!contention->of_futexes)
			text_printf(text, "%#" PRIx64 "  ", places[i].address);
		add_function(text, &places[i], frame, !contention->of_futexes);
		text_char(text, '\n');
	}
	TRY(keep_scratch(contention, &named->frames));
	if (skip < count)
		add_function(text, &places[skip], place_holder(&places[skip]), true);
	else
		text_add(text, "Unknown");
	return keep_scratch(contention, &named->caller);
}

static struct error *name_chain(struct contention *contention, const struct space *space,
				struct chain chain, unsigned cpumode,
				const struct named_chain **ret)
{
	uint64_t key = hash_bytes(chain.entries ?: (const void *)"",
				  chain.length * sizeof(uint64_t), space->generation);

	*ret = map_pointer(&contention->named, key);
	if (*ret)
		return NULL;
	struct named_chain *named = arena_new(&contention->arena, struct named_chain);
	TRY(check_memory(named));
	TRY(chain_places(&contention->places, space, chain, cpumode, false));
	TRY(name_places(contention, named));
	*ret = named;
	return map_set_pointer(&contention->named, key, named);
}

static bool passes_filters(const struct contention *contention, const struct lock_wait *wait)
{
	bool has_type = !contention->types.count, is_lock = !contention->locks.count;

	// "rwsem" stands for both "rwsem:R" and "rwsem:W".
	vec_for_each(type, &contention->types)
		has_type |= starts_with(wait->type, *type) &&
			    strchr(":", wait->type[strlen(*type)]);
	vec_for_each(lock, &contention->locks) {
		char *end;
		uint64_t address = strtoull(*lock, &end, 16);
		is_lock |= !strcmp(*lock, wait->name) || (!*end && address == wait->address);
	}
	return has_type && is_lock && wait->stack->passes;
}

static struct error *find_row(struct contention *contention, const struct observation *seen,
			      const struct lock_wait *wait, uint64_t *position)
{
	struct lock_row row = { .figures[LOCK_MIN] = UINT64_MAX,
				.type = wait->type,
				wait->name,
				wait->address,
				seen->task.pid };
	uint64_t key = hash_pair(wait->address, contention->of_futexes ? (uint32_t)row.id : 0);

	if (contention->grouping == BY_THREAD) {
		row.name = seen->task.comm;
		key = (uint32_t)(row.id = seen->task.tid);
	} else if (contention->grouping == BY_CALLER) {
		row.name = wait->stack->caller;
		key = hash_bytes(row.type, strlen(row.type), (uintptr_t)row.name);
	}
	const struct map_entry *known = map_find(&contention->row_positions, key);
	*position = known ? known->value : contention->rows.count;
	if (known)
		return NULL;
	row.name = intern_string(&contention->strings, row.name);
	TRY(check_memory(row.name));
	TRY(vec_push(&contention->rows, row));
	return map_set(&contention->row_positions, key, *position);
}

static struct error *add_stack(struct contention *contention, uint64_t position, bool releases,
			       const char *frames, uint64_t weight)
{
	struct lock_row *row = &contention->rows.items[position];
	struct lock_stacks *stacks = releases ? &row->releasers : &row->waiters;
	uint64_t key = hash_pair((uintptr_t)frames, 2 * position + releases);
	const struct map_entry *known = map_find(&contention->stack_positions, key);
	size_t at = known ? known->value : stacks->count;

	if (!known) {
		TRY(vec_push(stacks, (struct lock_stack){ frames }));
		TRY(map_set(&contention->stack_positions, key, at));
	}
	stacks->items[at].count++;
	stacks->items[at].total += weight;
	return NULL;
}

static struct error *add_releaser(struct contention *contention, uint64_t position,
				  const struct observation *seen)
{
	const struct waker *waker = seen->waker;
	const struct named_chain *named;
	uint64_t room[WAKER_DEPTH_MAX];
	const char *frames;
	struct task task;

	if (waker->chain_length) {
		machine_task(contention->source->machine, waker->pid, waker->tid, seen->end, &task);
		TRY(name_chain(contention, &task.space, waker_chain(waker, room),
			       PERF_RECORD_MISC_USER, &named));
		frames = named->frames;
	} else {
		text_name(&contention->scratch, waker->name);
		text_char(&contention->scratch, '\n');
		TRY(keep_scratch(contention, &frames));
	}
	return add_stack(contention, position, true, frames, seen->weight);
}

static struct error *add_wait(struct contention *contention, const struct observation *seen,
			      struct lock_wait wait)
{
	uint64_t position;

	TRY(name_chain(contention, &seen->task.space, seen->chain, seen->sample->cpumode,
		       &wait.stack));
	wait.type = wait.type ?: wait.stack->futex_type ?: "futex";
	if (!passes_filters(contention, &wait))
		return NULL;
	TRY(find_row(contention, seen, &wait, &position));

	uint64_t *figures = contention->rows.items[position].figures;
	figures[LOCK_TOTAL] += seen->weight;
	figures[LOCK_MAX] = max(figures[LOCK_MAX], seen->weight);
	figures[LOCK_MIN] = min(figures[LOCK_MIN], seen->weight);
	figures[LOCK_AVERAGE] = figures[LOCK_TOTAL] / ++figures[LOCK_CONTENDED];
	TRY(add_stack(contention, position, false, wait.stack->frames, seen->weight));
	return seen->waker ? add_releaser(contention, position, seen) : NULL;
}

static struct error *take_futex_wait(struct consumer *consumer, const struct observation *seen)
{
	struct contention *contention = container_of(consumer, struct contention, consumer);

	if (!seen->off_cpu || wait_reason_by_name(seen->labels[LABEL_WAIT]) != WAIT_LOCK)
		return NULL;
	const char *on = seen->labels[LABEL_WAITS_ON] ?: "";
	struct lock_wait wait = { .name = starts_with(on, "0x") ? "" : on,
				  .address = wait_decode(seen->sample).address };
	bool is_own = contention->source->is_live && seen->task.pid == getpid();
	return wait.address && !is_own ? add_wait(contention, seen, wait) : NULL;
}

static struct error *take_kernel_wait(struct consumer *consumer, const struct observation *seen)
{
	struct contention *contention = container_of(consumer, struct contention, consumer);
	const struct kernel_lock *lock = seen->detail;

	if (!lock || strcmp(seen->event->name, LOCK_WAIT_EVENT) != 0)
		return NULL;
	struct place_frame variable = holder_at(&seen->task.space, PERF_RECORD_MISC_KERNEL,
						lock->address);
	const char *name = variable.function && !variable.distance ? variable.function : "";
	return add_wait(contention, seen,
			(struct lock_wait){ NULL, lock->type, name, lock->address });
}

static int compare_rows(const void *left, const void *right, void *key)
{
	const struct lock_row *a = left, *b = right;
	enum lock_figure figure = *(enum lock_figure *)key;

	return compare(b->figures[figure], a->figures[figure]) ?:
		       strcmp(a->name, b->name)		       ?:
								 compare(a->address, b->address);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct lock_stack *a = left, *b = right;
	return compare(b->total, a->total) ?: strcmp(a->frames, b->frames);
}

struct error *contention_read(struct contention *contention, struct source *source,
			      enum lock_figure key)
{
	contention->source = source;
	contention->consumer = (struct consumer){
		.sample = contention->of_futexes ? take_futex_wait : take_kernel_wait,
		.explains_waits = contention->of_futexes,
	};
	TRY(contention->of_futexes ? source_needs_waits(source) : lock_wait_add_stage(source));
	TRY(source_run(source, &contention->consumer));
	vec_sort_with(&contention->rows, compare_rows, &key);
	vec_for_each(row, &contention->rows) {
		vec_sort(&row->waiters, compare_stacks);
		vec_sort(&row->releasers, compare_stacks);
	}
	return NULL;
}
