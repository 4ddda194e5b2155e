// The symbols of a table that were asked for before, and whose alias is chosen already. Most
// offsets lie in one of them. Any thread may search without a lock, while one adds.
#pragma once

#include "binary/elf/symtab.h"

struct settled;

/** Borrows the sorted @symtab. NULL if that is empty, or memory runs out. Free it with free(). */
struct settled *settled_create(const struct symtab *symtab);
/** Both accept NULL for @settled. */
void settled_add(struct settled *settled, const struct symbol *symbol);
const struct symbol *settled_find(const struct settled *settled, uint64_t offset);
