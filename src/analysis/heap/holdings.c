// The peak needs no second pass. What was held at the highest point so far is whatever came before
// it, and has not gone or has gone since. So only the latter is listed, anew from each higher
// point.

#include "analysis/heap/holdings.h"

#include <math.h>

#include "analysis/heap/regions.h"

struct held {
	struct holding holding;
	uint64_t number;
};

struct heap_process {
	struct map blocks;	 // By address.
	struct regions mappings; // Each part of one points to the same struct held.
	struct map threads;
};

double heap_level_assured(struct heap_level level)
{
	double bytes = (double)level.bytes;

	return fmax(bytes - (double)level.unproven - 1.5 * sqrt(fmax(level.variance, 0)),
		    bytes / 0x1p20);
}

static double variance_of(struct holding holding)
{
	return (double)holding.weight * (double)(holding.weight - holding.size);
}

/** Until it has outlasted a few more, a sample may stand for blocks that are never held together.
 */
static void note_recent(struct holdings *holdings, const struct held *held)
{
	if (holdings->count - held->number >= RECENT_HOLDINGS)
		return;
	holdings->recent[held->number % RECENT_HOLDINGS] = held->holding.weight -
							   held->holding.size;
	holdings->level.unproven = 0;
	for (size_t age = 0; age < RECENT_HOLDINGS; age++)
		holdings->level.unproven +=
			holdings->recent[(holdings->count + RECENT_HOLDINGS - age) %
					 RECENT_HOLDINGS] *
			(RECENT_HOLDINGS - age) / RECENT_HOLDINGS;
}

/** The level has stood from the last change until @time, and is about to fall. */
static void consider_peak(struct holdings *holdings, uint64_t time)
{
	uint64_t since = holdings->last_change;

	if (heap_level_assured(holdings->level) <= heap_level_assured(holdings->peak))
		return;
	if (holdings->times) {
		const struct time_range *met = NULL;

		vec_for_each(range, holdings->times)
			if (!met && range->last >= since && range->first <= max(time, since))
				met = range;
		if (!met)
			return;
		since = max(since, met->first);
	}
	holdings->peak = holdings->level;
	holdings->peak_time = since;
	holdings->peak_count = holdings->count;
	holdings->gone_since_peak.count = 0;
}

/** Take @size of its bytes from @held, which is freed with its last. */
static struct error *let_go(struct holdings *holdings, struct held *held, uint64_t size,
			    uint64_t time, bool is_left_over)
{
	struct holding part = held->holding, *rest = &held->holding;
	bool was_at_peak;

	consider_peak(holdings, time);
	was_at_peak = held->number <= holdings->peak_count;
	if (size < rest->size)
		part.weight = (unsigned __int128)rest->weight * size / rest->size;
	part.size = size;
	holdings->level.variance -= variance_of(*rest);
	rest->size -= part.size;
	rest->weight -= part.weight;
	holdings->level.variance += variance_of(*rest);
	holdings->level.bytes -= part.weight;
	note_recent(holdings, held);

	holdings->last_change = max(holdings->last_change, time);
	holdings->left += is_left_over ? part.weight : 0;
	if (!rest->size)
		free(held);
	if (!holdings->left_over)
		return NULL;
	if (was_at_peak)
		TRY(vec_push(&holdings->gone_since_peak, part));
	return is_left_over ? holdings->left_over(holdings, &part) : NULL;
}

static struct error *unmap(struct holdings *holdings, struct heap_process *process,
			   struct region range, uint64_t time)
{
	struct regions newer = {};
	struct region part;
	struct error *err;

	// A release gets its time beforehand, so on a busy machine it may come after a later
	// mapping.
	while (!(err = regions_cut(&process->mappings, range.start, range.end, &part)) &&
	       part.value) {
		struct held *held = part.value;

		err = held->holding.time > time ?
			      regions_add(&newer, part) :
			      let_go(holdings, held, region_size(part), time, false);
		if (err)
			break;
	}
	while (!err && !(err = regions_cut(&newer, 0, UINT64_MAX, &part)) && part.value)
		err = regions_add(&process->mappings, part);
	regions_deinit(&newer);
	return err;
}

/** On failure too, all is freed. */
static struct error *let_all_go(struct holdings *holdings, struct heap_process *process,
				uint64_t time, bool is_left_over)
{
	struct error *err = NULL;
	struct region part = {};

	map_for_each(entry, &process->blocks) {
		struct held *held = entry->pointer;

		err = error_first(err,
				  let_go(holdings, held, held->holding.size, time, is_left_over));
	}
	map_deinit(&process->blocks);
	do {
		err = error_first(err, regions_cut(&process->mappings, 0, UINT64_MAX, &part));
		if (part.value)
			err = error_first(err, let_go(holdings, part.value, region_size(part), time,
						      is_left_over));
	} while (part.value);
	return err;
}

static struct error *end_process(struct holdings *holdings, struct heap_process *process,
				 uint64_t time)
{
	struct error *err = let_all_go(holdings, process, time, true);

	map_deinit(&process->threads);
	free(process);
	return err;
}

struct error *holdings_end(struct holdings *holdings, uint64_t time)
{
	struct error *err = NULL;

	map_for_each(entry, &holdings->processes)
		err = error_first(err, end_process(holdings, entry->pointer, time));
	map_deinit(&holdings->processes);
	return err;
}

void holdings_deinit(struct holdings *holdings)
{
	holdings->left_over = NULL;
	error_destroy(holdings_end(holdings, 0));
	vec_deinit(&holdings->gone_since_peak);
}

struct error *holdings_release(struct holdings *holdings, int32_t pid, uint64_t address,
			       uint64_t size, uint64_t time, bool *was_held)
{
	struct heap_process *process = map_pointer(&holdings->processes, (uint32_t)pid);
	struct held *held = process && !size ? map_pointer(&process->blocks, address) : NULL;
	uint64_t before = holdings->level.bytes;

	*was_held = held && held->holding.time <= time;
	if (*was_held) {
		map_remove(&process->blocks, address);
		return let_go(holdings, held, held->holding.size, time, false);
	}
	if (process && size)
		TRY(unmap(holdings, process, (struct region){ address, address + size }, time));
	*was_held = holdings->level.bytes != before;
	return NULL;
}

static struct heap_process *process_of(struct holdings *holdings, int32_t pid)
{
	return map_ensure_object(&holdings->processes, (uint32_t)pid, sizeof(struct heap_process));
}

struct error *holdings_add(struct holdings *holdings, int32_t pid, uint64_t address,
			   struct holding holding)
{
	struct heap_process *process = process_of(holdings, pid);
	struct region range = { address, address + holding.size };
	uint64_t time = max(holding.time, holdings->last_change);
	bool was_held;

	TRY(check_memory(process));
	if (holding.is_mapping && range.start >= range.end)
		return NULL;
	TRY(holdings_release(holdings, pid, address, holding.is_mapping ? holding.size : 0, time,
			     &was_held));

	SCOPED(free) struct held *held = malloc(sizeof(*held));
	TRY(check_memory(held));
	holding.weight = max(holding.weight, holding.size);
	range.value = held;
	TRY(holding.is_mapping ? regions_add(&process->mappings, range) :
				 map_set_pointer(&process->blocks, address, held));
	if (holdings->times) // They may end before the next fall.
		consider_peak(holdings, time);
	*held = (struct held){ holding, ++holdings->count };
	note_recent(holdings, TAKE(held));

	holdings->allocated += holding.weight;
	holdings->level.bytes += holding.weight;
	holdings->level.variance += variance_of(holding);
	holdings->last_change = time;
	return NULL;
}

static struct error *end_thread(struct holdings *holdings, const struct side_task *task,
				uint64_t time)
{
	struct heap_process *process = map_pointer(&holdings->processes, (uint32_t)task->pid);

	if (!process || !map_remove(&process->threads, (uint32_t)task->tid) ||
	    process->threads.count)
		return NULL;
	map_remove(&holdings->processes, (uint32_t)task->pid);
	return end_process(holdings, process, time);
}

struct error *holdings_follow(struct holdings *holdings, const struct side_record *side)
{
	bool is_fork = side->type == PERF_RECORD_FORK;

	if (side->type == PERF_RECORD_EXIT)
		return end_thread(holdings, &side->task, side->time);
	if (!is_fork && side->type != PERF_RECORD_COMM)
		return NULL;

	struct heap_process *process = process_of(holdings,
						  is_fork ? side->task.pid : side->comm.pid);
	TRY(check_memory(process));
	if (!is_fork && side->comm.is_exec) {
		map_deinit(&process->threads);
		TRY(let_all_go(holdings, process, side->time, false));
	}
	return map_set(&process->threads, (uint32_t)(is_fork ? side->task.tid : side->comm.tid), 1);
}

bool holdings_has_process(const struct holdings *holdings, int32_t pid)
{
	return map_find(&holdings->processes, (uint32_t)pid);
}

struct error *holdings_visit_peak(struct holdings *holdings, holding_visitor *visit)
{
	vec_for_each(holding, &holdings->gone_since_peak)
		TRY(visit(holdings, holding));
	return NULL;
}
