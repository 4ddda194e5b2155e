// Every function that ever lay over a sampled address is stored, with its time, and not just the
// one that was sampled. A reader then settles reuse and ambiguity exactly as it would from the
// runtime's files, and it does not matter that a name may be written long after its samples.
#include "record/embed_jit.h"

#include "binary/binary.h"
#include "process/jit/embedded.h"

#define GRANULE 64	      // Addresses are remembered to this many bytes.
#define RECORD_PREFIX_SIZE 32 // Enough for the pid and the time.
#define RECORD_SUFFIX_SIZE 16 // And for the clock's offset.
#define ENTRIES_END (PRIVATE_MAX_SIZE - RECORD_SUFFIX_SIZE)

struct sampled_jit {
	struct jit *jit;
	struct map granules;  // A set.
	struct u64_vec fresh; // Those added since the last flush.
	struct map embedded;  // The sequence numbers of the placements written.
	size_t examined;      // Placements below this number were seen by the last flush.
};

/** The same for its successors, so that what was sampled is remembered. */
static uint64_t key_of(const struct jit *jit)
{
	struct jit_identity identity = jit_identity(jit);
	return hash_pair(identity.pid, identity.since);
}

static void sampled_jit_destroy(struct sampled_jit *sampled)
{
	map_deinit(&sampled->granules);
	map_deinit(&sampled->embedded);
	vec_deinit(&sampled->fresh);
	free(sampled);
}

void jit_embedder_deinit(struct jit_embedder *embedder)
{
	vec_for_each(entry, &embedder->jits)
		sampled_jit_destroy(*entry);
	vec_deinit(&embedder->jits);
	map_deinit(&embedder->by_jit);
}

void jit_embedder_forget(struct jit_embedder *embedder)
{
	size_t kept = 0;

	vec_for_each(entry, &embedder->jits) {
		if (!jit_binary((*entry)->jit)->is_forgotten) {
			embedder->jits.items[kept++] = *entry;
			continue;
		}
		map_remove(&embedder->by_jit, key_of((*entry)->jit));
		sampled_jit_destroy(*entry);
	}
	embedder->jits.count = kept;
}

static struct error *ensure_sampled(struct jit_embedder *embedder, struct jit *jit,
				    struct sampled_jit **ret)
{
	if (likely(*ret = map_pointer(&embedder->by_jit, key_of(jit))))
		return NULL;
	TRY(vec_reserve(&embedder->jits, embedder->jits.count + 1));
	if (!(*ret = calloc(1, sizeof(**ret))))
		return error_no_memory();
	(*ret)->jit = jit;
	embedder->jits.items[embedder->jits.count++] = *ret;
	return map_set_pointer(&embedder->by_jit, key_of(jit), *ret);
}

struct error *jit_embedder_note(struct jit_embedder *embedder, struct jit *jit, uint64_t address)
{
	struct sampled_jit *sampled;

	if (embedder->level == EMBED_NONE)
		return NULL;
	TRY(ensure_sampled(embedder, jit, &sampled));
	if (likely(map_find(&sampled->granules, address / GRANULE)))
		return NULL;
	TRY(map_set(&sampled->granules, address / GRANULE, 1));
	return vec_push(&sampled->fresh, address / GRANULE);
}

/** The record being filled for one process. */
struct jit_batch {
	struct sampled_jit *sampled;
	struct writer *writer;
	enum embed_level level;
	struct text record, entry;
};

static void jit_batch_deinit(struct jit_batch *batch)
{
	text_deinit(&batch->record);
	text_deinit(&batch->entry);
}
DEFINE_SCOPED_VALUE(jit_batch);

static struct error *write_record(struct jit_batch *batch)
{
	int64_t clock_offset = *jit_clock_offset(batch->sampled->jit);

	// A reader that finds the dump needs it, and the process will be gone by then.
	if (batch->record.length && clock_offset) {
		text_uleb128(&batch->record, 0);
		text_uleb128(&batch->record, clock_offset);
	}
	TRY(text_flush(&batch->record));
	struct private_data data = { PRIVATE_JIT, EMBEDDED_JIT_VERSION, batch->record.data,
				     batch->record.length };
	batch->record.length = 0;
	return data.size ? writer_add_private(batch->writer, &data) : NULL;
}

static struct error *embed(struct jit_batch *batch, const struct jit_placement *placement)
{
	if (map_find(&batch->sampled->embedded, placement->sequence))
		return NULL;
	TRY(map_set(&batch->sampled->embedded, placement->sequence, 1));

	embedded_jit_encode(&batch->entry, placement, batch->level == EMBED_CODE);
	if (batch->entry.length > ENTRIES_END - RECORD_PREFIX_SIZE)
		embedded_jit_encode(&batch->entry, placement, false);
	TRY(text_flush(&batch->entry));
	if (batch->record.length + batch->entry.length > ENTRIES_END)
		TRY(write_record(batch));
	if (!batch->record.length) {
		struct jit_identity identity = jit_identity(batch->sampled->jit);
		text_uleb128(&batch->record, (uint32_t)identity.pid);
		text_uleb128(&batch->record, identity.since);
	}
	text_bytes(&batch->record, batch->entry.data, batch->entry.length);
	return NULL;
}

static bool was_sampled(const struct sampled_jit *sampled, const struct jit_placement *placement)
{
	uint64_t last = (placement->start + placement->function->size - 1) / GRANULE;

	for (uint64_t granule = placement->start / GRANULE; granule <= last; granule++)
		if (map_find(&sampled->granules, granule))
			return true;
	return false;
}

/** New placements over any sampled address, and any placement over a newly sampled one. */
static struct error *embed_news(struct jit_batch *batch, const struct jit_table *table)
{
	struct sampled_jit *sampled = batch->sampled;

	for (size_t i = 0; sampled->examined < table->sorted && i < table->sorted; i++) {
		const struct jit_placement *placement = &table->placements.items[i];
		if (placement->sequence >= sampled->examined && was_sampled(sampled, placement))
			TRY(embed(batch, placement));
	}
	vec_for_each(granule, &sampled->fresh)
		for_each_overlapping(placement, table, *granule * GRANULE, (*granule + 1) * GRANULE)
			TRY(embed(batch, placement));
	sampled->examined = table->sorted;
	sampled->fresh.count = 0;
	return write_record(batch);
}

static struct error *embed_current(struct jit_batch *batch)
{
	struct error *err = embed_news(batch, jit_lock_current(batch->sampled->jit));

	jit_unlock(batch->sampled->jit);
	return err;
}

struct error *jit_embedder_flush(struct jit_embedder *embedder, struct writer *writer)
{
	SCOPED(jit_batch) struct jit_batch batch = { .writer = writer, .level = embedder->level };

	vec_for_each(sampled, &embedder->jits) {
		batch.sampled = *sampled;
		TRY(embed_current(&batch));

		struct jit *latest = jit_latest(batch.sampled->jit);
		if (latest == batch.sampled->jit)
			continue;
		batch.sampled->jit = latest;
		batch.sampled->examined = 0;
		map_deinit(&batch.sampled->embedded);
		TRY(embed_current(&batch));
	}
	return NULL;
}
