// A hash table from 64-bit keys to 64-bit values or pointers. A zeroed map is empty.
// For any other key, see base/containers/index.h and base/containers/intern.h.
#pragma once

#include "base/containers/hash.h"
#include "base/error.h"

struct map_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
};

struct map {
	// Key 0 marks a free slot, so the entry for that key has its own slot after the others.
	struct map_entry *slots;
	size_t capacity, count;
	bool has_zero;
};

/** The entry for @key, or NULL. Valid until the map next changes. */
static inline struct map_entry *map_find(const struct map *map, uint64_t key)
{
	if (unlikely(!key || !map->slots))
		return !key && map->has_zero ? &map->slots[map->capacity] : NULL;
	for (size_t at = hash_u64(key);; at++) {
		struct map_entry *entry = &map->slots[at & (map->capacity - 1)];
		if (likely(entry->key == key))
			return entry;
		if (!entry->key)
			return NULL;
	}
}

/** The pointer stored for @key, or NULL. */
static inline void *map_pointer(const struct map *map, uint64_t key)
{
	struct map_entry *entry = map_find(map, key);
	return entry ? entry->pointer : NULL;
}

/** Make room for @total entries. */
MUST_CHECK struct error *map_reserve(struct map *map, size_t total);
/** The entry for @key, added with the value 0 if it is new. NULL when memory runs out. */
struct map_entry *map_ensure(struct map *map, uint64_t key);
/** The object of @size bytes for @key, from calloc() if it is new. NULL when memory runs out. */
void *map_ensure_object(struct map *map, uint64_t key, size_t size);
MUST_CHECK struct error *map_set(struct map *map, uint64_t key, uint64_t value);
MUST_CHECK struct error *map_set_pointer(struct map *map, uint64_t key, void *pointer);
/** Whether @key was there. */
bool map_remove(struct map *map, uint64_t key);

/** The entry after @previous (NULL for the first), in no particular order. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);
#define map_for_each(entry, map) \
	for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

/** Remove each entry for which @is_unwanted, which may release what the entry holds, says so. */
void map_remove_if(struct map *map,
		   bool (*is_unwanted)(void *context, const struct map_entry *entry),
		   void *context);
/** Leaves the map empty and usable. */
void map_deinit(struct map *map);
DEFINE_SCOPED_VALUE(map);
