#include "binary/settled.h"

// A search of the whole table would miss the cache a dozen times. So its span is cut into equal
// stretches, about one for each entry, and only one stretch is searched.
struct settled {
	const struct symtab *symtab;
	unsigned stretch_bits;
	size_t stretch_count;
	uint32_t *before; // How many entries start before each stretch, and before their end.
	const struct symbol *_Atomic by_entry[];
};

struct settled *settled_create(const struct symtab *symtab)
{
	size_t count = symtab->count, bits = 0;

	if (!count || count >= UINT32_MAX)
		return NULL;
	uint64_t first = symtab->items->start, span = vec_last(symtab)->start - first;
	while (span >> bits > count)
		bits++;
	size_t stretches = (span >> bits) + 1;
	struct settled *settled = calloc(1, sizeof(*settled) + count * sizeof(*settled->by_entry) +
						    (stretches + 1) * sizeof(*settled->before));
	if (!settled)
		return NULL;
	*settled = (struct settled){ symtab, bits, stretches,
				     (uint32_t *)(settled->by_entry + count) };
	vec_for_each(entry, symtab)
		settled->before[((entry->start - first) >> bits) + 1]++;
	for (size_t stretch = 0; stretch < stretches; stretch++)
		settled->before[stretch + 1] += settled->before[stretch];
	return settled;
}

static size_t count_until(const struct settled *settled, uint64_t offset)
{
	if (!settled || offset < settled->symtab->items->start)
		return 0;
	const struct symtab_entry *all = settled->symtab->items;
	size_t stretch = min((offset - all->start) >> settled->stretch_bits,
			     (uint64_t)settled->stretch_count - 1);
	size_t before = settled->before[stretch];
	return before +
	       count_at_most(all + before, settled->before[stretch + 1] - before, start, offset);
}

void settled_add(struct settled *settled, const struct symbol *symbol)
{
	size_t count = count_until(settled, symbol->start);

	if (count)
		settled->by_entry[count - 1] = symbol;
}

const struct symbol *settled_find(const struct settled *settled, uint64_t offset)
{
	size_t count = count_until(settled, offset);
	const struct symbol *symbol = count ? settled->by_entry[count - 1] : NULL;

	return symbol && offset - symbol->start < symbol->size ? symbol : NULL;
}
