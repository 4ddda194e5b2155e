#include "profile/fill/leaves.h"

#include "base/containers/radix.h"
#include "profile/fill/build.h"

#define FIRST_SLOTS 1024

void leaves_deinit(struct leaves *leaves)
{
	vec_deinit(&leaves->slots);
	interner_deinit(&leaves->owners);
	*leaves = (struct leaves){};
}

static inline size_t home_of(const struct leaves *leaves, const struct leaf *leaf)
{
	return hash_u64(leaf->offset + ((uint64_t)leaf->owner << 40)) & (leaves->slots.count - 1);
}

static inline void count_in(struct leaves *leaves, const struct leaf *leaf)
{
	for (size_t at = home_of(leaves, leaf);; at = (at + 1) & (leaves->slots.count - 1)) {
		struct leaf *slot = &leaves->slots.items[at];

		if (unlikely(!slot->samples)) {
			*slot = *leaf;
			leaves->used++;
			return;
		}
		if (likely(slot->offset == leaf->offset && slot->owner == leaf->owner)) {
			slot->address = min(slot->address, leaf->address);
			slot->period += leaf->period;
			slot->samples++;
			return;
		}
	}
}

static struct error *grow(struct leaves *leaves)
{
	SCOPED(vec) typeof(leaves->slots) old = {};

	TRY(vec_resize(&old, leaves->slots.count * 2 ?: FIRST_SLOTS));
	swap(old, leaves->slots);
	leaves->used = 0;
	vec_for_each(leaf, &old)
		if (leaf->samples)
			count_in(leaves, leaf);
	return NULL;
}

struct error *leaves_add(struct leaves *leaves, struct profile *profile,
			 const struct profile_tally *tally, const struct profile_frame *frame)
{
	struct leaf_owner *last = &leaves->last_owner;

	if (unlikely(leaves->added == UINT32_MAX)) // Before a count can overflow.
		TRY(leaves_flush(leaves, profile));
	if (unlikely(leaves->used + LEAVES_AHEAD >= leaves->slots.count / 3 * 2))
		TRY(grow(leaves));
	if (tally->thread != last->thread || frame->module != last->module ||
	    tally->event != last->event || frame->level != last->level ||
	    tally->off_cpu != last->off_cpu || !leaves->added) {
		*last = (struct leaf_owner){ tally->event, tally->thread, frame->module,
					     frame->level, tally->off_cpu };
		TRY(intern_bytes(&leaves->owners, last, sizeof(*last), &leaves->last_owner_id));
	}
	struct leaf *leaf = &leaves->waiting[leaves->added++ % LEAVES_AHEAD];
	if (leaf->samples)
		count_in(leaves, leaf);
	*leaf = (struct leaf){ frame->offset, frame->address, tally->weight.period, 1,
			       leaves->last_owner_id };
	const char *slot = (const char *)&leaves->slots.items[home_of(leaves, leaf)];
	__builtin_prefetch(slot);
	__builtin_prefetch(slot + 2 * sizeof(*leaf) - 1);
	return NULL;
}

/** Up to PROFILE_BATCH of them. */
static struct error *enter(const struct leaves *leaves, const struct leaf *batch, size_t count,
			   struct profile *profile)
{
	struct profile_frame frames[PROFILE_BATCH];
	struct profile_tally tallies[PROFILE_BATCH];

	for (size_t i = 0; i < count; i++) {
		const struct leaf *leaf = &batch[i];
		const struct leaf_owner *owner = interner_bytes(&leaves->owners, leaf->owner);

		frames[i] = (struct profile_frame){ leaf->offset, leaf->address, owner->module,
						    FRAME_SAMPLED, owner->level };
		tallies[i] = (struct profile_tally){ owner->event, owner->thread, PROFILE_NONE,
						     .off_cpu = owner->off_cpu,
						     .weight = { leaf->period, leaf->samples } };
		profile_expect_frame(profile, &frames[i]);
	}
	for (size_t i = 0; i < count; i++)
		TRY(profile_add_frame(profile, &frames[i], &tallies[i].leaf));
	return profile_add_many(profile, tallies, count);
}

struct error *leaves_flush(struct leaves *leaves, struct profile *profile)
{
	size_t kept = 0;

	for (size_t i = 0; i < LEAVES_AHEAD; i++)
		if (leaves->waiting[i].samples)
			count_in(leaves, &leaves->waiting[i]);
	vec_for_each(leaf, &leaves->slots)
		if (leaf->samples)
			leaves->slots.items[kept++] = *leaf;
	leaves->slots.count = kept;
	TRY(vec_sort_by(&leaves->slots, offset));
	TRY(vec_sort_by(&leaves->slots, owner));
	TRY(profile_reserve(profile, 2 * kept, 2 * kept)); // Another worker's may follow.
	for (size_t at = 0; at < kept; at += PROFILE_BATCH)
		TRY(enter(leaves, &leaves->slots.items[at], min(kept - at, (size_t)PROFILE_BATCH),
			  profile));
	leaves_deinit(leaves);
	return NULL;
}
