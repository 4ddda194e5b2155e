#include "record/store.h"

#include "base/containers/hash.h"
#include "source/addresses.h"
#include "source/wait.h"
#include "unwind/unwind.h"

struct error *store_init(struct store *store, const struct source *source, enum embed_level level)
{
	store->machine = source->machine;
	store->jit_embedder.level = level;
	store->function_embedder.table = machine_languages(source->machine);
	return embedder_create(source->binaries, level, &store->embedder);
}

void store_deinit(struct store *store)
{
	writer_destroy(store->writer);
	embedder_destroy(store->embedder);
	jit_embedder_deinit(&store->jit_embedder);
	function_embedder_deinit(&store->function_embedder);
}

void attr_store_chains(struct perf_event_attr *attr, uint64_t kept)
{
	attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_STACK_USER |
					 (kept ? 0 : PERF_SAMPLE_REGS_USER));
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_regs_user = kept;
	attr->sample_stack_user = attr->exclude_callchain_user = 0;
	attr->sample_max_stack = UNWOUND_MAX_STACK;
}

struct error *store_open(struct store *store, const char *path, const struct header *header,
			 const struct writer_options *options)
{
	// Each file needs its own names.
	if (store->header) {
		embedder_restart(store->embedder);
		jit_embedder_deinit(&store->jit_embedder);
		function_embedder_deinit(&store->function_embedder);
		memset(store->recently_noted, 0, sizeof(store->recently_noted));
	}
	store->header = header;
	return writer_create(path, header, options, &store->writer);
}

static struct error *note_address(void *context, const struct space *space,
				  const struct chain_frame *frame)
{
	struct store *store = context;
	uint64_t key = hash_pair(frame->address, space->generation * 2 + frame->is_return_address);
	uint64_t *recent = &store->recently_noted[key % RECENT_PLACES];

	if (*recent == key)
		return NULL;
	*recent = key;
	struct location at = space_locate(space, frame->cpumode, frame->address);
	if (at.mapping && at.mapping->jit)
		return jit_embedder_note(&store->jit_embedder, at.mapping->jit,
					 frame->address - frame->is_return_address);
	if (!at.binary)
		return NULL;
	if (at.binary->language)
		return function_embedder_note(&store->function_embedder, frame->address);
	return embedder_note(store->embedder, at.binary, at.offset,
			     frame->is_return_address ? EMBED_RETURN : EMBED_SAMPLED);
}

static struct error *note_waker(struct store *store, const struct sample *sample)
{
	struct wait wait = wait_decode(sample);
	uint64_t room[WAKER_DEPTH_MAX];
	struct task task;

	if (!wait.waker.chain_length)
		return NULL;
	machine_task(store->machine, wait.waker.pid, wait.waker.tid, wait_woken_at(&wait, sample),
		     &task);
	for (struct chain_frame frame =
		     chain_start(waker_chain(&wait.waker, room), PERF_RECORD_MISC_USER);
	     chain_next(&frame);)
		TRY(note_address(store, &task.space, &frame));
	return NULL;
}

struct error *store_names(struct store *store, const struct observation *seen)
{
	if (seen->off_cpu)
		TRY(note_waker(store, seen->sample));
	return observation_visit_addresses(seen, note_address, store);
}

// Unwinding needs registers that the user may not have asked to keep.
static void keep_registers(struct sample_regs *registers, uint64_t wanted, uint64_t values[64])
{
	size_t count = 0;

	for (uint64_t left = wanted & registers->mask; left; left &= left - 1)
		sample_regs_get(registers, __builtin_ctzll(left), &values[count++]);
	registers->mask &= wanted;
	registers->values = values;
}

struct error *store_sample(struct store *store, const struct observation *seen)
{
	static const uint64_t too_long[] = { PERF_CONTEXT_USER, TRUNCATED_ADDRESS };
	const struct recorded_event *event = seen->sample->event;
	const struct perf_event_attr *attr = &store->header->events.items[event->index]->attr;
	uint64_t changed = attr->sample_type ^ event->attr.sample_type, registers[64];

	if (seen->record && !changed && seen->weight == seen->sample->period)
		return writer_add(store->writer, seen->record);

	struct sample sample = *seen->sample;
	sample.period = seen->weight;
	keep_registers(&sample.user_regs, attr->sample_regs_user, registers);
	if (changed & PERF_SAMPLE_STACK_USER) {
		sample.callchain = seen->chain.entries;
		sample.callchain_length = seen->chain.length;
	}
	const struct record *record = sample_encode(attr, &sample, &store->encoded);
	if (unlikely(!record)) {
		sample.callchain = too_long;
		sample.callchain_length = ARRAY_SIZE(too_long);
		record = sample_encode(attr, &sample, &store->encoded);
	}
	if (unlikely(!record))
		return error_new(ERROR_LIMIT, "a sample of %s has no room for its chain",
				 event->name);
	return writer_add(store->writer, record);
}

struct error *store_flush_names(struct store *store)
{
	TRY(embedder_flush(store->embedder, store->writer, store->hurries));
	TRY(function_embedder_flush(&store->function_embedder, store->writer));
	return jit_embedder_flush(&store->jit_embedder, store->writer);
}

struct error *store_end_round(struct store *store)
{
	TRY(store_flush_names(store));
	return writer_end_round(store->writer);
}
