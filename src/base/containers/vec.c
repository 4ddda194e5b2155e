#include "base/containers/vec.h"

struct error *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = max(wanted, *capacity ? *capacity * 2 : 4);
	void *memory; // Copied in and out, since the vector's own pointer has another type.
	memcpy(&memory, items, sizeof(memory));
	memory = reallocarray(memory, grown, item_size);
	TRY(check_memory(memory));
	memcpy(items, &memory, sizeof(memory));
	*capacity = grown;
	return NULL;
}
