// What the running kernel tells about its own code.
#pragma once

#include "base/text.h"
#include "binary/elf/symtab.h"
#include "perfdata/build_id.h"

struct kallsyms_entry {
	uint64_t address; // 0 for a user who may not see it.
	char type;	  // As nm has it: 'T', 't', 'D'...
	const char *name;
	const char *module; // Without brackets: "loop", "bpf". NULL in the kernel itself.
};

/** Parse a line in place. */
bool kallsyms_parse(char *line, struct kallsyms_entry *entry);
/** Whether samples are named by it. */
bool kallsyms_names_a_place(const struct kallsyms_entry *entry);
/** Its start counts from @base. */
struct symtab_entry kallsyms_symbol(const struct kallsyms_entry *entry, uint64_t base);

/**
 * Visit the lines of @path (NULL for /proc/kallsyms) as they are read. An error ends the walk, and
 * error_stop() ends it with success: the kernel takes 50 ms to print them all. The strings are
 * valid during the visit.
 */
MUST_CHECK struct error *kallsyms_each(const char *path,
				       struct error *(*visit)(void *context,
							      const struct kallsyms_entry *entry),
				       void *context);

/** These three give an empty id where there is none. */
struct build_id running_kernel_build_id(void);
struct build_id running_module_build_id(const char *name);
struct build_id running_vdso_build_id(void);
