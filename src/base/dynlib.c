#include "base/dynlib.h"

#include <dlfcn.h>
#include <string.h>

static struct error *missing(const char *package)
{
	return error_hint(error_new(ERROR_UNSUPPORTED, "%s", dlerror()), "install the package %s",
			  package);
}

struct error *dynlib_load(const char *soname, const char *package, const char *const *names,
			  void *functions)
{
	void *library = dlopen(soname, RTLD_LAZY);
	if (!library)
		return missing(package);
	for (size_t i = 0; names[i]; i++) {
		void *function = dlsym(library, names[i]);
		if (!function)
			return missing(package);
		memcpy((char *)functions + i * sizeof(function), &function, sizeof(function));
	}
	return NULL;
}
