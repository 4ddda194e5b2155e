#include "analysis/heap/scribe.h"

#include "analysis/heap/regions.h"
#include "process/language.h"
#include "process/place.h"

/** What a process has mapped without a file, whether or not that was sampled. */
struct anonymous_memory {
	struct regions usable, reserved;
	struct map movers; // The threads that are amid an mremap() of such memory.
};

static void anonymous_memory_destroy(struct anonymous_memory *memory)
{
	if (!memory)
		return;
	regions_deinit(&memory->usable);
	regions_deinit(&memory->reserved);
	map_deinit(&memory->movers);
	free(memory);
}

void scribe_deinit(struct scribe *scribe)
{
	map_for_each(entry, &scribe->anonymous)
		anonymous_memory_destroy(entry->pointer);
	map_deinit(&scribe->anonymous);
	holdings_deinit(&scribe->holdings);
	vec_deinit(&scribe->chain);
}

/** One deed on its way into the recording. */
struct scribe_entry {
	struct scribe *scribe;
	struct heap_deed deed;
	const struct observation *seen;
	uint32_t skipped;
};

/** The leaf is the call of the allocator, and so no return address. */
static struct error *cut_chain(struct u64_vec *chain, struct chain whole, uint32_t skipped)
{
	const uint64_t *leaf = whole.entries + skipped;

	chain->count = 0;
	TRY(vec_push(chain, PERF_CONTEXT_USER));
	if (skipped >= whole.length)
		return vec_push(chain, TRUNCATED_ADDRESS);
	TRY(vec_push(chain, *leaf - !(is_language_address(*leaf) || is_label(*leaf))));
	return vec_append(chain, leaf + 1, whole.length - skipped - 1);
}

static uint64_t weigh(struct heap_deed deed, uint64_t size)
{
	return deed.weight > deed.size && deed.size ? max(size * deed.weight / deed.size, size) :
						      size;
}

/** @size is all of what was sampled, or a part of it. */
static struct error *hold(const struct scribe_entry *entry, uint64_t address, uint64_t size)
{
	struct scribe *scribe = entry->scribe;
	const struct sample *at = entry->seen->sample;
	const struct recorded_event *event = heap_event_of(scribe->live->source.header);
	struct stored_block block = stored_block_encode(size, entry->deed.act != HEAP_ALLOCATE);

	if (!entry->deed.weight)
		return NULL;
	TRY(cut_chain(&scribe->chain, entry->seen->chain, entry->skipped));

	struct sample sample = { event,
				 .ip = scribe->chain.items[1],
				 .time = at->time,
				 .addr = address,
				 .id = event->ids.items[0],
				 .period = weigh(entry->deed, size),
				 .pid = at->pid,
				 .tid = at->tid,
				 .cpu = at->cpu,
				 .cpumode = PERF_RECORD_MISC_USER,
				 .raw = &block,
				 .raw_size = sizeof(block) };
	struct observation made = {
		.sample = &sample,
		.task = entry->seen->task,
		.chain = { scribe->chain.items, scribe->chain.count },
		.event = scribe->live->source.events.routes.items[event->index].event,
		.weight = sample.period,
		.start = sample.time,
		.end = sample.time,
	};
	TRY(holdings_add(&scribe->holdings, at->pid, address,
			 (struct holding){ size, sample.period, sample.time,
					   .is_mapping = block.is_mapping }));
	return stage_pass(scribe->stage, &made);
}

/** Only what was sampled needs its release stored. */
static struct error *release(const struct scribe_entry *entry, uint64_t address, uint64_t size)
{
	const struct sample *at = entry->seen->sample;
	struct stored_release stored = { at->time, address, size, at->pid };
	struct live *live = entry->scribe->live;
	bool was_held;

	TRY(holdings_release(&entry->scribe->holdings, at->pid, address, size, at->time,
			     &was_held));
	return was_held ? live_deliver(live, stored_release_encode(&stored, &live->made)) : NULL;
}

/** Move what @from has of @range to @to, which may be NULL. *@any tells if there was any. */
static struct error *move(struct regions *from, struct regions *to, struct region range, bool *any)
{
	for (struct region part;; *any = true) {
		TRY(regions_cut(from, range.start, range.end, &part));
		if (!region_size(part))
			return NULL;
		if (to)
			TRY(regions_add(to, part));
	}
}

static struct error *open_reserved(const struct scribe_entry *entry,
				   struct anonymous_memory *memory, struct region range)
{
	for (struct region part;;) {
		TRY(regions_cut(&memory->reserved, range.start, range.end, &part));
		if (!region_size(part))
			return NULL;
		TRY(regions_add(&memory->usable, part));
		TRY(hold(entry, part.start, region_size(part)));
	}
}

static struct error *change_mappings(const struct scribe_entry *entry)
{
	const struct sample *at = entry->seen->sample;
	struct anonymous_memory *memory = map_ensure_object(&entry->scribe->anonymous,
							    (uint32_t)at->pid, sizeof(*memory));
	struct heap_deed deed = entry->deed;
	struct region range = { deed.address, deed.address + align_up(deed.size, getpagesize()) };
	bool was_usable = false, was_reserved = false;

	TRY(check_memory(memory));
	if (range.start >= range.end)
		return NULL;
	if (deed.act == HEAP_PROTECT)
		return open_reserved(entry, memory, range);
	TRY(release(entry, range.start, region_size(range)));
	if (deed.act == HEAP_FORBID)
		return move(&memory->usable, &memory->reserved, range, &was_usable);
	TRY(move(&memory->usable, NULL, range, &was_usable));
	TRY(move(&memory->reserved, NULL, range, &was_reserved));
	if (deed.act == HEAP_RESERVE)
		return regions_add(&memory->reserved, range);
	if (deed.act == HEAP_REMAP_FROM && was_usable)
		return map_set(&memory->movers, (uint32_t)at->tid, 1);
	if (deed.act != HEAP_MAP &&
	    !(deed.act == HEAP_REMAP_INTO && map_remove(&memory->movers, (uint32_t)at->tid)))
		return NULL;
	TRY(regions_add(&memory->usable, range));
	return hold(entry, range.start, deed.size);
}

struct error *scribe_write(struct scribe *scribe, struct heap_deed deed,
			   const struct observation *seen, uint32_t skipped)
{
	struct scribe_entry entry = { scribe, deed, seen, skipped };

	if (deed.act == HEAP_ALLOCATE)
		return hold(&entry, deed.address, deed.size);
	return deed.act == HEAP_FREE ? release(&entry, deed.address, 0) : change_mappings(&entry);
}

struct error *scribe_write_caveat(struct scribe *scribe, const struct stored_caveat *caveat)
{
	union record_buffer buffer; // The record that is being delivered may lie in the source's.

	return live_deliver(scribe->live, stored_caveat_encode(caveat, &buffer));
}

struct error *scribe_follow(struct scribe *scribe, const struct side_observation *seen)
{
	const struct side_record *side = seen->side;
	bool is_exec = side->type == PERF_RECORD_COMM && side->comm.is_exec;
	struct stored_caveat caveat;

	if (stored_caveat_decode(seen->record, &caveat)) {
		caveats_add(&scribe->caveats, &caveat);
		scribe->live->source.totals.lost_elsewhere = caveats_lost(&scribe->caveats);
	}
	TRY(holdings_follow(&scribe->holdings, side));
	if (is_exec || (side->type == PERF_RECORD_EXIT &&
			!holdings_has_process(&scribe->holdings, side->task.pid))) {
		uint32_t pid = is_exec ? side->comm.pid : side->task.pid;

		anonymous_memory_destroy(map_pointer(&scribe->anonymous, pid));
		map_remove(&scribe->anonymous, pid);
	}
	return NULL;
}
