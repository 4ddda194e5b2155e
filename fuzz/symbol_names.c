// The input is a list of symbols' names, a line each.
#include "base/containers/arena.h"
#include "binary/elf/demangle.h"
#include "binary/elf/overloads.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(text) struct text readable = {};
	struct overloads overloads = {};
	struct demangled_names names = {};
	char *rest = arena_copy(&arena, data, min(size, (size_t)256));
	const char *first = rest;
	for (const char *name; (name = strsep(&rest, "\n"));) {
		error_destroy(overloads_add(&overloads, name));
		demangle(name, DEMANGLE_NAME, &readable);
	}
	if (first)
		is_overloaded(&overloads, first, &names);
	demangled_names_deinit(&names);
	overloads_deinit(&overloads);
	return 0;
}
