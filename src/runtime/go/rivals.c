#include "runtime/go/rivals.h"

#include "arch/arch.h"
#include "base/containers/map.h"
#include "base/containers/radix.h"
#include "binary/handles.h"

#define DIRECT_CALL 0xe8
#define MOST_TRIED 20000 // Beyond this, a rival is presumed.

void go_calls_deinit(struct go_calls *calls)
{
	vec_deinit(&calls->by_target);
}

static struct error *list_calls(struct go_calls *calls, struct binary *binary, uint64_t size)
{
	uint64_t start = calls->table->text;
	SCOPED(text) struct text code = {};
	int32_t displacement;

	TRY(binary_code(binary, binary_offset(binary, start), size, &code));
	const uint8_t *bytes = (const uint8_t *)code.data,
		      *end = bytes + size - sizeof(displacement);
	for (const uint8_t *call = bytes; (call = memchr(call, DIRECT_CALL, end - call)); call++) {
		uint64_t site = start + (call + 1 + sizeof(displacement) - bytes);

		memcpy(&displacement, call + 1, sizeof(displacement));
		if (site + displacement - start < size)
			TRY(vec_push(&calls->by_target,
				     (struct go_call){ site + displacement, site }));
	}
	return vec_sort_by(&calls->by_target, target);
}

bool go_calls_read(struct go_calls *calls, struct binary *binary)
{
	const struct pclntab *table = calls->table = binary_go_table(binary);
	struct go_function last;

	if (!pclntab_function(table, table->function_count - 1, &last) ||
	    last.end - table->text < ARCH_MAX_CALL_SIZE)
		return false;
	SCOPED(error) struct error *err = list_calls(calls, binary, last.end - table->text);
	return !err;
}

#define for_each_call_of(call, calls, function)                                                 \
	for (const struct go_call *call =                                                       \
		     (calls)->by_target.items + count_at_most((calls)->by_target.items,         \
							      (calls)->by_target.count, target, \
							      (function)-1);                    \
	     call < (calls)->by_target.items + (calls)->by_target.count &&                      \
	     call->target == (function);                                                        \
	     call++)

/** A function, and how far the top of its frame is above that of the callee in question. */
struct height {
	uint64_t function, bytes;
};

static bool climb(const struct pclntab *table, uint64_t site, struct height *height)
{
	struct go_function caller;
	int32_t depth = pclntab_function_at(table, site - 1, &caller) ?
				pclntab_stack_depth(table, &caller, site - 1) :
				-1;

	if (depth >= 0)
		*height = (struct height){ caller.start, height->bytes + depth + sizeof(site) };
	return depth >= 0;
}

/** A search from other callers upwards, for a way that meets the path at the path's own height. */
struct rival_search {
	struct map on_path, tried; // Sets of heights.
	uint64_t highest;
	VEC(struct height) untried;
};

static void rival_search_deinit(struct rival_search *search)
{
	map_deinit(&search->on_path);
	map_deinit(&search->tried);
	vec_deinit(&search->untried);
}
DEFINE_SCOPED_VALUE(rival_search);

static uint64_t key_of(struct height height)
{
	return hash_pair(height.function, height.bytes);
}

/** False if that settles it: @height is on the path, or the search cannot go on. */
static bool consider(struct rival_search *search, struct height height)
{
	if (height.bytes > search->highest || map_find(&search->tried, key_of(height)))
		return true;
	SCOPED(error)
	struct error *err = map_set(&search->tried, key_of(height), true) ?:
				    vec_push(&search->untried, height);
	return !err && !map_find(&search->on_path, key_of(height)) &&
	       search->tried.count < MOST_TRIED;
}

static bool meets_path(const struct go_calls *calls, struct rival_search *search)
{
	while (search->untried.count) {
		struct height below = search->untried.items[--search->untried.count];

		for_each_call_of(call, calls, below.function)
		{
			struct height height = below;

			if (climb(calls->table, call->site, &height) && !consider(search, height))
				return true;
		}
	}
	return false;
}

enum rivalry find_rival(const struct go_calls *calls, uint64_t callee, struct go_path path)
{
	SCOPED(rival_search) struct rival_search search = {};
	struct height own = {}, height = {};
	enum rivalry found = NO_RIVAL;

	for (size_t i = 0; i < path.count; i++) {
		if (!climb(calls->table, path.callers[i] - path.bias, &height) ||
		    !map_ensure(&search.on_path, key_of(height)))
			return RIVAL_ELSEWHERE;
		own = i ? own : height;
	}
	search.highest = height.bytes;
	for_each_call_of(call, calls, callee)
	{
		struct height other = {};

		if (call->site == path.callers[0] - path.bias ||
		    !climb(calls->table, call->site, &other))
			continue;
		// One with a frame of the same size may be called through a pointer, from the same
		// place.
		if (other.bytes == own.bytes ? other.function != own.function :
					       !consider(&search, other))
			return RIVAL_ELSEWHERE;
		found = other.bytes == own.bytes ? RIVAL_IN_CALLER : found;
	}
	return meets_path(calls, &search) ? RIVAL_ELSEWHERE : found;
}
