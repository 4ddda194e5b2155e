#include "binary/spans.h"

// How far back to look for a span that holds later ones.
enum { NESTING_LIMIT = 32 };

static int compare_starts(const void *a, const void *b)
{
	return compare(((const struct span *)a)->start, ((const struct span *)b)->start);
}

static size_t run_start(const struct spans *spans, unsigned run)
{
	return run ? spans->run_ends[run - 1] : 0;
}

static void sort_additions(struct spans *spans)
{
	size_t end = spans->all.count, start = run_start(spans, spans->run_count);
	if (start == end)
		return;
	while (spans->run_count &&
	       start - run_start(spans, spans->run_count - 1) <= 2 * (end - start))
		start = run_start(spans, --spans->run_count);
	qsort(spans->all.items + start, end - start, sizeof(struct span), compare_starts);
	spans->run_ends[spans->run_count++] = end;
}

static const struct span *find_in_run(const struct span *run, size_t count, uint64_t at)
{
	size_t after = count_at_most(run, count, start, at);
	for (size_t i = after; i && after - i < NESTING_LIMIT; i--)
		if (at - run[i - 1].start < run[i - 1].size)
			return &run[i - 1];
	return NULL;
}

const struct span *spans_find(struct spans *spans, uint64_t at)
{
	sort_additions(spans);
	const struct span *best = NULL;
	for (unsigned run = 0; run < spans->run_count; run++) {
		size_t start = run_start(spans, run);
		const struct span *found = find_in_run(spans->all.items + start,
						       spans->run_ends[run] - start, at);
		if (found && (!best || found->start >= best->start))
			best = found;
	}
	return best;
}
