// A stored copy of /proc/kallsyms. To parse it all would take longer than the rest of many a
// command. But it is in the order of addresses, so only the pages that a search meets are read.
#pragma once

#include "binary/elf/symtab.h"

struct kallsyms_copy;

/**
 * Its addresses are moved so that the symbol @reference is at @base. NULL if there is no file at
 * @path, or that lacks the symbol.
 */
struct kallsyms_copy *kallsyms_copy_open(const char *path, const char *reference, uint64_t base);
/** Accepts NULL. */
void kallsyms_copy_destroy(struct kallsyms_copy *copy);

/** Some of the kernel's own symbols, with those on both sides of @address. */
const struct symtab *kallsyms_copy_near(struct kallsyms_copy *copy, uint64_t address);
/** Borrowed. */
int kallsyms_copy_fd(const struct kallsyms_copy *copy);
