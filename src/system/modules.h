// The modules of the running kernel, and their files.
#pragma once

#include "base/containers/vec.h"
#include "base/text.h"

enum { MODULE_NAME_SIZE = 256 };

struct loaded_module {
	const char *name;
	uint64_t start, length;
};
DEFINE_VEC(loaded_modules, struct loaded_module);

/** Those whose addresses the kernel shows. Their names point into @contents. */
MUST_CHECK struct error *modules_loaded(struct text *contents, struct loaded_modules *modules);
/**
 * Write the directory of the installed modules under @root, with a final slash, and append the
 * paths of their files in it. Those point into @contents.
 */
MUST_CHECK struct error *modules_installed(const char *root, struct text *directory,
					   struct text *contents, struct string_vec *files);

bool is_module_file(const char *path);
/** Fills and returns @name: "nls_iso8859_1" for "fs/nls/nls_iso8859-1.ko.xz". */
const char *module_name_of(const char *path, char name[MODULE_NAME_SIZE]);
