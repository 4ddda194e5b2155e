#include "base/containers/map.h"

static struct map_entry *free_slot(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1, at = hash_u64(key) & mask;
	while (map->slots[at].key)
		at = (at + 1) & mask;
	return &map->slots[at];
}

static bool grow(struct map *map, size_t total)
{
	struct map grown = *map;
	while (grown.capacity / 2 < total)
		grown.capacity = grown.capacity * 2 ?: 8;
	grown.slots = calloc(grown.capacity + 1, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	map_for_each(entry, map)
		*(entry->key ? free_slot(&grown, entry->key) :
			       &grown.slots[grown.capacity]) = *entry;
	free(map->slots);
	*map = grown;
	return true;
}

struct error *map_reserve(struct map *map, size_t total)
{
	return total <= map->capacity / 2 || grow(map, total) ? NULL : error_no_memory();
}

struct map_entry *map_ensure(struct map *map, uint64_t key)
{
	struct map_entry *entry = map_find(map, key);
	if (entry)
		return entry;
	if (map->count >= map->capacity / 2 && !grow(map, map->count + 1))
		return NULL;
	entry = key ? free_slot(map, key) : &map->slots[map->capacity];
	*entry = (struct map_entry){ .key = key };
	map->has_zero |= !key;
	map->count++;
	return entry;
}

void *map_ensure_object(struct map *map, uint64_t key, size_t size)
{
	struct map_entry *entry = map_ensure(map, key);

	if (!entry || entry->pointer || (entry->pointer = calloc(1, size)))
		return entry ? entry->pointer : NULL;
	map_remove(map, key);
	return NULL;
}

struct error *map_set(struct map *map, uint64_t key, uint64_t value)
{
	struct map_entry *entry = map_ensure(map, key);
	TRY(check_memory(entry));
	entry->value = value;
	return NULL;
}

struct error *map_set_pointer(struct map *map, uint64_t key, void *pointer)
{
	return map_set(map, key, (uintptr_t)pointer);
}

bool map_remove(struct map *map, uint64_t key)
{
	struct map_entry *entry = map_find(map, key);
	if (!entry)
		return false;
	map->count--;
	if (!key) {
		map->has_zero = false;
		return true;
	}
	// Pull back each later entry of the run that the gap would cut off from its home slot.
	size_t mask = map->capacity - 1, gap = entry - map->slots;
	for (size_t at = (gap + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
		size_t home = hash_u64(map->slots[at].key);
		if (((at - home) & mask) >= ((at - gap) & mask)) {
			map->slots[gap] = map->slots[at];
			gap = at;
		}
	}
	map->slots[gap].key = 0;
	return true;
}

void map_remove_if(struct map *map,
		   bool (*is_unwanted)(void *context, const struct map_entry *entry), void *context)
{
	size_t start = 0;

	if (map->has_zero && is_unwanted(context, &map->slots[map->capacity]))
		map_remove(map, 0);
	// No run reaches across a free slot, so from one on a removal pulls back only what is
	// unseen.
	while (start < map->capacity && map->slots[start].key)
		start++;
	for (size_t step = 0; step < map->capacity; step++) {
		const struct map_entry *entry = &map->slots[(start + step) & (map->capacity - 1)];

		while (entry->key && is_unwanted(context, entry))
			map_remove(map, entry->key);
	}
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
	size_t at = previous ? (size_t)(previous - map->slots) + 1 : 0;
	for (; at < map->capacity; at++)
		if (map->slots[at].key)
			return &map->slots[at];
	return at == map->capacity && map->has_zero ? &map->slots[at] : NULL;
}

void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){};
}
