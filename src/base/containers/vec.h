// Typed growable arrays. A zeroed one is empty. The macros evaluate @vec more than once.
//
//	SCOPED(vec) VEC(int) pids = {};
//	TRY(vec_push(&pids, 1));
//	vec_for_each(pid, &pids)
//		kill(*pid, SIGCONT);
#pragma once

#include <string.h>

#include "base/error.h"

#define VEC_MEMBERS(type) \
	type *items;      \
	size_t count, capacity
#define VEC(type)                  \
	struct {                   \
		VEC_MEMBERS(type); \
	}
/** A named vector, for passing between functions: DEFINE_VEC(int_vec, int); */
#define DEFINE_VEC(name, type)     \
	struct name {              \
		VEC_MEMBERS(type); \
	}

DEFINE_VEC(int_vec, int);
DEFINE_VEC(u32_vec, uint32_t);
DEFINE_VEC(u64_vec, uint64_t);
DEFINE_VEC(string_vec, const char *); // The strings are borrowed.

MUST_CHECK struct error *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/** Make room for @total items. */
#define vec_reserve(vec, total)                                                                    \
	({                                                                                         \
		size_t wanted_ = (total);                                                          \
		likely(wanted_ <= (vec)->capacity) ?                                               \
			NULL :                                                                     \
			vec_grow(&(vec)->items, &(vec)->capacity, wanted_, sizeof(*(vec)->items)); \
	})

#define vec_push(vec, ...)                                                    \
	({                                                                    \
		typeof((void)0, *(vec)->items) pushed_ = (__VA_ARGS__);       \
		struct error *unpushed_ = vec_reserve(vec, (vec)->count + 1); \
		if (likely(!unpushed_))                                       \
			(vec)->items[(vec)->count++] = pushed_;               \
		unpushed_;                                                    \
	})

#define vec_append(vec, source, number)                                           \
	({                                                                        \
		size_t added_ = (number);                                         \
		struct error *unadded_ = vec_reserve(vec, (vec)->count + added_); \
		if (likely(!unadded_) && added_) {                                \
			memcpy((vec)->items + (vec)->count, source,               \
			       added_ * sizeof(*(vec)->items));                   \
			(vec)->count += added_;                                   \
		}                                                                 \
		unadded_;                                                         \
	})

/** Set the count. New items are zeroed. */
#define vec_resize(vec, total)                                                   \
	({                                                                       \
		size_t total_ = (total);                                         \
		struct error *unsized_ = vec_reserve(vec, total_);               \
		if (!unsized_ && total_ > (vec)->count)                          \
			memset((vec)->items + (vec)->count, 0,                   \
			       (total_ - (vec)->count) * sizeof(*(vec)->items)); \
		if (!unsized_)                                                   \
			(vec)->count = total_;                                   \
		unsized_;                                                        \
	})

/** Remove one item, keeping the order of the rest. */
#define vec_remove(vec, index)                                            \
	({                                                                \
		size_t gap_ = (index);                                    \
		memmove((vec)->items + gap_, (vec)->items + gap_ + 1,     \
			(--(vec)->count - gap_) * sizeof(*(vec)->items)); \
	})

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/** @item is a pointer. With __auto_type, GCC 10 would make it as const as @vec. */
#define vec_for_each(item, vec)                          \
	for (typeof(*(vec)->items) *item = (vec)->items; \
	     item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, comparison)                                                              \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), comparison) : \
			(void)0)
#define vec_sort_with(vec, comparison, context)                                                    \
	((vec)->count ?                                                                            \
		 qsort_r((vec)->items, (vec)->count, sizeof(*(vec)->items), comparison, context) : \
		 (void)0)

/**
 * In an array sorted by @member, how many items have a @member of at most @key. The item before
 * that index, if there is one, is the last that starts at or before @key.
 */
#define count_at_most(array, number, member, key)                   \
	({                                                          \
		size_t low_ = 0, high_ = (number);                  \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((array)[middle_].member <= (key))       \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_;                                               \
	})

#define vec_deinit(vec) \
	(free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

static inline void vec_leave(void *vec)
{
	void *items;
	memcpy(&items, vec, sizeof(items));
	free(items);
}
