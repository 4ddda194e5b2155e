// Gives each distinct string of bytes one stable copy and a small number: 0, 1, 2...
// A zeroed interner is empty.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/index.h"
#include "base/containers/vec.h"

struct interned {
	const void *bytes; // Aligned to 8 bytes, and followed by a NUL.
	size_t size;
};

struct interner {
	VEC(struct interned) entries; // By id.
	struct index index;
	struct arena arena;
};

/** A new string gets the id entries.count. */
MUST_CHECK struct error *intern_bytes(struct interner *interner, const void *bytes, size_t size,
				      uint32_t *id);
/** The one copy of @string, or NULL when memory runs out. */
const char *intern_string(struct interner *interner, const char *string);
/** The id, or INDEX_NONE. */
uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size);

static inline const void *interner_bytes(const struct interner *interner, uint32_t id)
{
	return interner->entries.items[id].bytes;
}

void interner_deinit(struct interner *interner);
DEFINE_SCOPED_VALUE(interner);
