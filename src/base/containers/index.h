// A hash index over items that the caller keeps in an array: it maps a hash to the positions
// that may hold the item, and the caller compares. So any type can be a key, with no callback.
// A zeroed index is empty.
//
//	index_for_each_match(at, &index, hash)
//		if (same(&frames.items[at], &frame))
//			return at;
//	TRY(index_add(&index, hash, frames.count));
//	TRY(vec_push(&frames, frame));
#pragma once

#include "base/containers/hash.h"
#include "base/error.h"

#define INDEX_NONE UINT32_MAX

struct index_slot {
	uint32_t hash;
	uint32_t position_plus_one; // 0 in a free slot.
};

struct index {
	struct index_slot *slots;
	size_t capacity, count;
};

/** Search on from *@slot for @hash. Returns a position, or INDEX_NONE. */
static inline uint32_t index_next_match(const struct index *index, uint32_t hash, uint32_t *slot)
{
	if (unlikely(!index->slots))
		return INDEX_NONE;
	for (;;) {
		struct index_slot found = index->slots[(*slot)++ & (index->capacity - 1)];
		if (found.hash == hash || !found.position_plus_one)
			return found.position_plus_one - 1;
	}
}

#define index_for_each_match(position, index, hash)                      \
	for (uint32_t hash_ = (uint32_t)(hash), slot_ = hash_, position; \
	     (position = index_next_match(index, hash_, &slot_)) != INDEX_NONE;)

static inline void index_prefetch(const struct index *index, uint64_t hash)
{
	if (index->slots)
		__builtin_prefetch(&index->slots[(uint32_t)hash & (index->capacity - 1)]);
}

/** Make room for @total positions. */
MUST_CHECK struct error *index_reserve(struct index *index, size_t total);
MUST_CHECK struct error *index_add(struct index *index, uint64_t hash, size_t position);

/** Leaves the index empty and usable. */
void index_deinit(struct index *index);
DEFINE_SCOPED_VALUE(index);
