#include "base/containers/index.h"

static void place(struct index *index, struct index_slot slot)
{
	size_t mask = index->capacity - 1, at = slot.hash & mask;
	while (index->slots[at].position_plus_one)
		at = (at + 1) & mask;
	index->slots[at] = slot;
}

static bool has_room(const struct index *index, size_t total)
{
	return total <= index->capacity / 4 * 3;
}

struct error *index_reserve(struct index *index, size_t total)
{
	if (has_room(index, total))
		return NULL;
	struct index grown = *index;
	while (!has_room(&grown, total))
		grown.capacity = grown.capacity * 2 ?: 16;
	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	TRY(check_memory(grown.slots));
	for (size_t at = 0; at < index->capacity; at++)
		if (index->slots[at].position_plus_one)
			place(&grown, index->slots[at]);
	free(index->slots);
	*index = grown;
	return NULL;
}

struct error *index_add(struct index *index, uint64_t hash, size_t position)
{
	if (position >= INT32_MAX)
		return error_new(ERROR_LIMIT, "more than %d distinct items in one table",
				 INT32_MAX);
	TRY(index_reserve(index, index->count + 1));
	place(index, (struct index_slot){ (uint32_t)hash, (uint32_t)position + 1 });
	index->count++;
	return NULL;
}

void index_deinit(struct index *index)
{
	free(index->slots);
	*index = (struct index){};
}
