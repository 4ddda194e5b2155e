#include "binary/elf/symtab.h"

#include <elf.h>

#include "base/containers/radix.h"
#include "binary/elf/demangle.h"

enum { NESTING_LIMIT = 32 }; // How far back to look for a symbol that holds later ones.

struct error *symtab_sort(struct symtab *symtab)
{
	uint64_t reach = 0;

	TRY(vec_sort_by(symtab, start));
	vec_for_each(entry, symtab) {
		entry->is_nested = entry->start < reach;
		if (!entry->open_ended)
			reach = max(reach, entry->start + entry->size);
	}
	return NULL;
}

static const char *readable(const char *raw, struct text *buffer)
{
	return demangle(raw, DEMANGLE_NAME, buffer) ? text_string(buffer) : raw;
}

// The order of preference among aliases is the one that perf's output shows.
static bool is_better_alias(const struct symtab_entry *a, const struct symtab_entry *b)
{
	if (a->open_ended || b->open_ended)
		return b->open_ended;
	if ((a->binding == STB_WEAK) != (b->binding == STB_WEAK))
		return b->binding == STB_WEAK;
	if ((a->binding == STB_GLOBAL) != (b->binding == STB_GLOBAL))
		return a->binding == STB_GLOBAL;
	if (!strcmp(a->name, b->name)) // Both tables have it.
		return false;

	SCOPED(text) struct text a_buffer = {};
	SCOPED(text) struct text b_buffer = {};
	const char *a_name = readable(a->name, &a_buffer), *b_name = readable(b->name, &b_buffer);
	size_t a_underscores = strspn(a_name, "_"), b_underscores = strspn(b_name, "_");
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return strlen(a_name) > strlen(b_name);
}

static uint64_t extent(const struct symtab *symtab, const struct symtab_entry *entry, size_t next)
{
	if (!entry->open_ended || next == symtab->count)
		return entry->size;
	return min((uint64_t)entry->size, symtab->items[next].start - entry->start);
}

/** Of the aliases from @first up to @end. */
static const struct symtab_entry *best_alias(const struct symtab *symtab, size_t first, size_t end)
{
	const struct symtab_entry *best = &symtab->items[first];
	for (size_t i = first + 1; i < end; i++)
		if (is_better_alias(&symtab->items[i], best))
			best = &symtab->items[i];
	return best;
}

uint64_t symtab_start_of(const struct symtab *symtab, const char *name)
{
	vec_for_each(entry, symtab)
		if (!strcmp(entry->name, name))
			return entry->start;
	return 0;
}

bool symtab_find(const struct symtab *symtab, uint64_t offset, struct symbol *symbol)
{
	size_t end = count_at_most(symtab->items, symtab->count, start, offset);
	for (unsigned tries = 0; end && tries < NESTING_LIMIT; tries++) {
		uint64_t start = symtab->items[end - 1].start, longest = 0;
		size_t first = end;
		while (first && symtab->items[first - 1].start == start)
			longest = max(longest, extent(symtab, &symtab->items[--first], end));
		// Choosing an alias demangles, so it waits until one of them is known to fit.
		if (offset - start < longest) {
			const struct symtab_entry *best = best_alias(symtab, first, end);
			*symbol = (struct symbol){ start, extent(symtab, best, end), best->name,
						   .binding = best->binding };
			if (offset - start < symbol->size)
				return true;
		}
		end = symtab->items[first].is_nested ? first : 0;
	}
	return false;
}
