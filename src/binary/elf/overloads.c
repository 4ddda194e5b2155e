// A mangled name has its parameters last, so in sorted order overloads are neighbours. Sorting
// every name would be slow: they are grouped by their first identifiers, and a group is sorted
// when it is asked about.
#include "binary/elf/overloads.h"

#include <ctype.h>

#include "base/containers/hash.h"
#include "base/containers/radix.h"
#include "base/file.h"

enum {
	NEIGHBOURS_LIMIT = 32, // Clones and templates of the same name may stand between.
	NAMES_AHEAD = 16,      // Each name is a miss in the cache.
};

/** Past the marks of a static or a const function, in which overloads can differ too. */
static const char *unqualified(const char *raw)
{
	raw += strlen("_Z");
	return *raw == 'N' ? raw + 1 + strspn(raw + 1, "rVKRO") : raw + (*raw == 'L');
}

/** The identifiers that a name starts with. The last one counts in full, the others in part. */
static uint64_t family_of(const char *raw)
{
	const char *at = unqualified(raw), *last = at;
	uint64_t outer = 0;

	at += starts_with(at, "St") ? strlen("St") : 0;
	const char *end = last;
	do {
		size_t length = 0;
		for (at += *at == 'L'; (unsigned)(*at - '0') < 10; at++)
			length = 10 * length + (*at - '0');
		if (!length || strnlen(at, length) < length)
			break;
		outer = hash_pair(outer,
				  length << 16 | (uint8_t)at[0] << 8 | (uint8_t)at[length - 1]);
		last = at;
		end = at += length;
	} while (raw[2] == 'N');
	return (hash_bytes(last, end - last, 0) ^ outer) % (RADIX * RADIX); // Sorted in two passes.
}

// Tables, thunks and guards begin with T or G.
static bool may_be_overloaded(const char *raw)
{
	return starts_with(raw, "_Z") && raw[2] != 'T' && raw[2] != 'G';
}

struct error *overloads_add(struct overloads *overloads, const char *raw)
{
	return vec_push(&overloads->names, (struct mangled_name){ .raw = raw });
}

static struct error *group_names(struct overloads *overloads)
{
	__auto_type names = &overloads->names;
	size_t kept = 0;

	overloads->has_families = true;
	for (size_t i = 0; i < names->count; i++) {
		const char *raw = names->items[i].raw;
		if (i + NAMES_AHEAD < names->count)
			__builtin_prefetch(names->items[i + NAMES_AHEAD].raw);
		if (may_be_overloaded(raw))
			names->items[kept++] = (struct mangled_name){ family_of(raw), raw };
	}
	names->count = kept;
	return vec_sort_by(names, family);
}

static int compare_mangled(const void *left, const void *right)
{
	const struct mangled_name *a = left, *b = right;
	return strcmp(unqualified(a->raw), unqualified(b->raw));
}

/** The names of the @family, sorted. */
static struct error *find_family(struct overloads *overloads, uint64_t family,
				 struct mangled_name **members, size_t *count)
{
	__auto_type names = &overloads->names;
	if (!overloads->has_families)
		TRY(group_names(overloads));
	size_t first = family ? count_at_most(names->items, names->count, family, family - 1) : 0;
	*count = count_at_most(names->items, names->count, family, family) - first;
	*members = names->items + first;
	if (!map_find(&overloads->sorted_families, family))
		qsort(*members, *count, sizeof(**members), compare_mangled);
	return map_set(&overloads->sorted_families, family, true);
}

/** Among the @count names that lead away from @raw, by @step, starting at @members[@at]. */
static bool has_overload_nearby(const char *raw, const struct mangled_name *members, size_t count,
				size_t at, int step, struct demangled_names *demangled)
{
	for (unsigned tries = 0; at < count && tries < NEIGHBOURS_LIMIT; at += step, tries++) {
		if (!strcmp(members[at].raw, raw))
			continue;
		const char *name = demangle_once(demangled, raw, DEMANGLE_NAME);
		const char *other = demangle_once(demangled, members[at].raw, DEMANGLE_NAME);
		if (name == raw || !starts_with(other, name))
			break;
		if (!other[strlen(name)] && !is_same_function(raw, members[at].raw))
			return true;
	}
	return false;
}

bool is_overloaded(struct overloads *overloads, const char *raw, struct demangled_names *demangled)
{
	if (!overloads->names.count || !may_be_overloaded(raw))
		return false;
	struct mangled_name wanted = { family_of(raw), raw }, *members = NULL;
	size_t count = 0, low = 0;
	SCOPED(error) struct error *err = find_family(overloads, wanted.family, &members, &count);
	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (compare_mangled(&members[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return has_overload_nearby(raw, members, count, low, 1, demangled) ||
	       has_overload_nearby(raw, members, count, low - 1, -1, demangled);
}

void overloads_deinit(struct overloads *overloads)
{
	vec_deinit(&overloads->names);
	map_deinit(&overloads->sorted_families);
}
