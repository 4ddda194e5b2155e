#include "base/dynlib.h"

#include <dlfcn.h>
#include <string.h>

#define LIBRARY(ID, name, purpose) \
	[DYNLIB_##ID] = { name, purpose, HAVE_##ID, ID##_SONAME, ID##_PACKAGE }

const struct dynlib dynlibs[DYNLIB_COUNT] = {
	LIBRARY(ZYDIS, "libzydis", "decoding x86 code"),
	LIBRARY(CAPSTONE, "libcapstone", "showing arm64 code"),
	LIBRARY(PFM, "libpfm4", "naming a CPU's own events"),
	LIBRARY(DEBUGINFOD, "debuginfod", "downloading debug information"),
	LIBRARY(ARCHIVE, "libarchive", "packing and unpacking archives"),
	LIBRARY(CURSES, "libncursesw", "the terminal browser"),
	LIBRARY(JANSSON, "libjansson", "reading the definitions of metrics"),
};

struct error *dynlib_not_built(enum dynlib_id id)
{
	return error_hint(error_new(ERROR_UNSUPPORTED, "%s is not in this build of sonde",
				    dynlibs[id].purpose),
			  "use the portable archive, or build with %s", dynlibs[id].name);
}

static struct error *missing(const struct dynlib *dynlib)
{
	return error_hint(error_new(ERROR_UNSUPPORTED, "cannot load the library for %s: %s",
				    dynlib->purpose, dlerror()),
			  "install the package %s", dynlib->package);
}

struct error *dynlib_load(enum dynlib_id id, const char *const *names, void *functions)
{
	if (!dynlibs[id].is_built)
		return dynlib_not_built(id);
	void *library = dlopen(dynlibs[id].soname, RTLD_LAZY);
	if (!library)
		return missing(&dynlibs[id]);
	for (size_t i = 0; names[i]; i++) {
		void *function = dlsym(library, names[i]);
		if (!function)
			return missing(&dynlibs[id]);
		memcpy((char *)functions + i * sizeof(function), &function, sizeof(function));
	}
	return NULL;
}
