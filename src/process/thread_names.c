#include "process/thread_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/containers/hash.h"
#include "base/scope.h"

const char *thread_names_add(struct thread_names *names, const char *name)
{
	uint64_t key = hash_bytes(name, strlen(name), 0);

	for (const char *known; (known = map_pointer(&names->copies, key)); key++)
		if (!strcmp(known, name))
			return known;

	SCOPED(free) char *copy = strdup(name);
	struct map_entry *entry = copy && map_ensure(&names->holds, (uintptr_t)copy) ?
					  map_ensure(&names->copies, key) :
					  NULL;

	return entry ? entry->pointer = TAKE(copy) : NULL;
}

void thread_names_hold(struct thread_names *names, const char *name, int change)
{
	struct map_entry *holds = map_find(&names->holds, (uintptr_t)name);

	if (holds)
		holds->value += change;
}

static bool free_unless_held(void *context, const struct map_entry *copy)
{
	struct thread_names *names = context;

	if (map_find(&names->holds, copy->value)->value)
		return false;
	map_remove(&names->holds, copy->value);
	free(copy->pointer);
	return true;
}

void thread_names_sweep(struct thread_names *names)
{
	map_remove_if(&names->copies, free_unless_held, names);
}

void thread_names_deinit(struct thread_names *names)
{
	map_for_each(copy, &names->copies)
		free(copy->pointer);
	map_deinit(&names->copies);
	map_deinit(&names->holds);
}
