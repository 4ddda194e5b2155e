#include "base/containers/intern.h"

static uint32_t find(const struct interner *interner, const void *bytes, size_t size, uint64_t hash)
{
	index_for_each_match(id, &interner->index, hash) {
		const struct interned *entry = &interner->entries.items[id];
		if (entry->size == size && (!size || !memcmp(entry->bytes, bytes, size)))
			return id;
	}
	return INDEX_NONE;
}

uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size)
{
	return find(interner, bytes, size, hash_bytes(bytes, size, 0));
}

struct error *intern_bytes(struct interner *interner, const void *bytes, size_t size, uint32_t *id)
{
	uint64_t hash = hash_bytes(bytes, size, 0);
	*id = find(interner, bytes, size, hash);
	if (*id != INDEX_NONE)
		return NULL;
	struct interned entry = { arena_copy(&interner->arena, bytes, size), size };
	TRY(check_memory(entry.bytes));
	*id = interner->entries.count;
	TRY(vec_push(&interner->entries, entry));
	return index_add(&interner->index, hash, *id);
}

const char *intern_string(struct interner *interner, const char *string)
{
	uint32_t id;
	SCOPED(error) struct error *err = intern_bytes(interner, string, strlen(string), &id);
	return err ? NULL : interner_bytes(interner, id);
}

void interner_deinit(struct interner *interner)
{
	vec_deinit(&interner->entries);
	index_deinit(&interner->index);
	arena_deinit(&interner->arena);
}
