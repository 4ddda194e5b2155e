#include "analysis/heap/regions.h"

#include <search.h>

/** Two that overlap are equal. */
static int by_address(const void *left, const void *right)
{
	const struct region *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

struct error *regions_add(struct regions *regions, struct region region)
{
	if (region.start >= region.end)
		return NULL;

	SCOPED(free) struct region *copy = malloc(sizeof(*copy));
	TRY(check_memory(copy));
	*copy = region;

	struct region **stored = tsearch(copy, &regions->tree, by_address);
	TRY(check_memory(stored));
	if (*stored == copy)
		copy = NULL;
	return NULL;
}

struct error *regions_cut(struct regions *regions, uint64_t start, uint64_t end,
			  struct region *part)
{
	struct region **found = start < end ? tfind(&(struct region){ start, end }, &regions->tree,
						    by_address) :
					      NULL;

	*part = (struct region){};
	if (!found)
		return NULL;

	SCOPED(free) struct region *whole = *found;
	tdelete(whole, &regions->tree, by_address);
	*part = (struct region){ max(start, whole->start), min(end, whole->end), whole->value };
	TRY(regions_add(regions, (struct region){ whole->start, part->start, whole->value }));
	return regions_add(regions, (struct region){ part->end, whole->end, whole->value });
}

void regions_deinit(struct regions *regions)
{
	tdestroy(TAKE(regions->tree), free);
}
