// A treap. Every function here takes over the references to the trees that it is passed.
#include "process/ranges.h"

#include "base/containers/hash.h"
#include "binary/binary.h"

static void mapping_release(struct mapping *mapping)
{
	if (!mapping || --mapping->references)
		return;
	binary_release(mapping->binary);
	free(mapping);
}

void ranges_release(struct mapped_range *tree)
{
	while (tree && !--tree->references) {
		struct mapped_range *above = tree->above;
		ranges_release(tree->below);
		mapping_release(tree->mapping);
		free(tree);
		tree = above;
	}
}

static struct mapped_range *span_new(uint64_t start, uint64_t end, struct mapping *mapping,
				     bool *failed)
{
	struct mapped_range *span = malloc(sizeof(*span));
	if (!span) {
		*failed = true;
		return NULL;
	}
	// The heap's address is in the priority so that no recording can choose the tree's shape.
	uint32_t priority = hash_pair((uintptr_t)span, start);
	*span = (struct mapped_range){ start, end, NULL, NULL, mapping, priority, 1 };
	mapping->references++;
	return span;
}

/** @span, or a copy of it if it is shared. */
static struct mapped_range *unshare(struct mapped_range *span, bool *failed)
{
	if (!span || span->references == 1)
		return span;
	span->references--;
	struct mapped_range *copy = span_new(span->start, span->end, span->mapping, failed);
	if (copy) {
		copy->priority = span->priority;
		copy->below = ranges_share(span->below);
		copy->above = ranges_share(span->above);
	}
	return copy;
}

/** All of @low lies below all of @high. */
static struct mapped_range *join(struct mapped_range *low, struct mapped_range *high, bool *failed)
{
	if (!low || !high)
		return low ?: high;
	if (low->priority > high->priority) {
		if (!(low = unshare(low, failed)))
			return high;
		low->above = join(low->above, high, failed);
		return low;
	}
	if (!(high = unshare(high, failed)))
		return low;
	high->below = join(low, high->below, failed);
	return high;
}

struct halves {
	struct mapped_range *low, *high;
};

/** Divide @tree at the address @at. A span that lies across it becomes two. */
static struct halves divide(struct mapped_range *tree, uint64_t at, bool *failed)
{
	struct mapped_range *low, *high, *upper_part = NULL;
	struct mapped_range **low_end = &low, **high_end = &high;

	while ((tree = unshare(tree, failed))) {
		if (tree->start >= at) {
			*high_end = tree;
			high_end = &tree->below;
			tree = tree->below;
			continue;
		}
		if (tree->end > at) {
			upper_part = span_new(at, tree->end, tree->mapping, failed);
			tree->end = at;
		}
		*low_end = tree;
		low_end = &tree->above;
		tree = tree->above;
	}
	*low_end = *high_end = NULL;
	return (struct halves){ low, join(upper_part, high, failed) };
}

static struct error *replace(struct mapped_range **tree, uint64_t start, uint64_t end,
			     struct mapping *mapping)
{
	bool failed = false;
	struct halves at_start = divide(*tree, start, &failed);
	struct halves at_end = divide(at_start.high, end, &failed);
	struct mapped_range *middle = mapping ? span_new(start, end, mapping, &failed) : NULL;

	ranges_release(at_end.low);
	*tree = join(join(at_start.low, middle, &failed), at_end.high, &failed);
	return failed ? error_no_memory() : NULL;
}

struct error *ranges_map(struct mapped_range **tree, const struct mapping *mapping)
{
	if (mapping->start >= mapping->end)
		return NULL;
	// Any other path lasts as long as the binary.
	size_t path_size = mapping->jit ? strlen(mapping->path) + 1 : 0;
	struct mapping *copy = malloc(sizeof(*copy) + path_size);
	TRY(check_memory(copy));
	*copy = *mapping;
	if (path_size)
		copy->path = memcpy(copy + 1, mapping->path, path_size);
	copy->references = 1;
	binary_hold(copy->binary);
	struct error *err = replace(tree, copy->start, copy->end, copy);
	mapping_release(copy);
	return err;
}

struct error *ranges_unmap(struct mapped_range **tree, uint64_t start, uint64_t end)
{
	return start < end ? replace(tree, start, end, NULL) : NULL;
}
