// Loads a heavy library when it is first needed, so that other commands start without it.
//
//	#define PFM_FUNCTIONS(X) X(pfm_initialize) X(pfm_strerror)
//	DEFINE_DYNLIB(libpfm, "libpfm.so.4", "libpfm4", PFM_FUNCTIONS)
//
// defines struct libpfm, with a typed pointer for each function, and libpfm_load() to fill one.
// A library stays loaded for good.
#pragma once

#include "base/error.h"

/** Store each of the NULL-terminated @names in the array of pointers at @functions. */
MUST_CHECK struct error *dynlib_load(const char *soname, const char *package,
				     const char *const *names, void *functions);

#define DYNLIB_MEMBER(function) typeof(function) *function;
#define DYNLIB_NAME(function) #function,
#define DEFINE_DYNLIB(name, soname, package, FUNCTIONS)                             \
	struct name {                                                               \
		FUNCTIONS(DYNLIB_MEMBER)                                            \
	};                                                                          \
	static inline MUST_CHECK struct error *name##_load(struct name *library)    \
	{                                                                           \
		static const char *const names[] = { FUNCTIONS(DYNLIB_NAME) NULL }; \
		return dynlib_load(soname, package, names, library);                \
	}
