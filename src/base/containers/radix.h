// A stable sort by an unsigned member or a pointer, in time proportional to the number of items.
#pragma once

#include "base/containers/vec.h"

/** vec_sort_by(&symbols, start). It can fail only for lack of memory. */
#define vec_sort_by(vec, member)                                                \
	radix_sort((vec)->items, (vec)->count, sizeof(*(vec)->items),           \
		   (struct radix_key){ offsetof(typeof(*(vec)->items), member), \
				       sizeof((vec)->items->member) })

enum { RADIX_BITS = 11, RADIX = 1 << RADIX_BITS };

struct radix_key {
	size_t offset, size;
};

static inline uint64_t radix_read(const char *item, struct radix_key key)
{
	uint64_t value = 0;
	memcpy(&value, item + key.offset, key.size); // The hosts are little-endian.
	return value;
}

// Inlined, so that each copy of an item is a few moves.
static inline __attribute__((always_inline)) MUST_CHECK struct error *radix_sort(
	void *items, size_t count, size_t size, struct radix_key by)
{
	char *from = items;
	uint64_t varying = 0, previous = count ? radix_read(from, by) : 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		uint64_t key = radix_read(from + i * size, by);
		is_sorted &= previous <= key;
		varying |= previous ^ key;
		previous = key;
	}
	if (is_sorted)
		return NULL;
	SCOPED(free) char *spare = reallocarray(NULL, count, size);
	TRY(check_memory(spare));
	for (char *to = spare; varying;) {
		unsigned shift = __builtin_ctzll(varying);
		size_t starts[RADIX + 1] = {};

		for (size_t i = 0; i < count; i++)
			starts[(radix_read(from + i * size, by) >> shift) % RADIX + 1]++;
		for (size_t digit = 1; digit < RADIX; digit++)
			starts[digit] += starts[digit - 1];
		for (const char *item = from; item < from + count * size; item += size)
			memcpy(to + starts[(radix_read(item, by) >> shift) % RADIX]++ * size, item,
			       size);
		swap(from, to);
		varying &= ~((uint64_t)(RADIX - 1) << shift);
	}
	if (from != items)
		memcpy(items, from, count * size);
	return NULL;
}
