#include "base/index.h"

static void place(struct index *index, struct index_slot slot)
{
	size_t mask = index->capacity - 1, at = slot.hash & mask;
	while (index->slots[at].position_plus_one)
		at = (at + 1) & mask;
	index->slots[at] = slot;
}

static struct error *grow(struct index *index)
{
	struct index grown = *index;
	grown.capacity = index->capacity ? index->capacity * 2 : 16;
	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return error_no_memory();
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
	if (index->count >= index->capacity / 4 * 3)
		TRY(grow(index));
	place(index, (struct index_slot){ (uint32_t)hash, (uint32_t)position + 1 });
	index->count++;
	return NULL;
}

void index_deinit(struct index *index)
{
	free(index->slots);
	*index = (struct index){};
}
