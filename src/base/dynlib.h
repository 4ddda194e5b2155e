// Loads a heavy library when it is first needed, so that other commands start without it.
//
//	#define PFM_FUNCTIONS(X) X(pfm_initialize) X(pfm_strerror)
//	DEFINE_DYNLIB(libpfm, DYNLIB_PFM, PFM_FUNCTIONS)
//
// defines struct libpfm, with a typed pointer for each function, and libpfm_load() to fill one.
// A library stays loaded for good. meson.build finds its file's name, and may find that the system
// has none: HAVE_PFM is then 0, and what would use it returns dynlib_not_built(DYNLIB_PFM).
#pragma once

#include "base/error.h"
#include "build_options.h"

enum dynlib_id {
	DYNLIB_ZYDIS,
	DYNLIB_CAPSTONE,
	DYNLIB_PFM,
	DYNLIB_DEBUGINFOD,
	DYNLIB_ARCHIVE,
	DYNLIB_CURSES,
	DYNLIB_JANSSON,
	DYNLIB_COUNT,
};

extern const struct dynlib {
	const char *name, *purpose;
	bool is_built;
	const char *soname, *package;
} dynlibs[DYNLIB_COUNT];

MUST_CHECK struct error *dynlib_not_built(enum dynlib_id id);
/** Store each of the NULL-terminated @names in the array of pointers at @functions. */
MUST_CHECK struct error *dynlib_load(enum dynlib_id id, const char *const *names, void *functions);

#define DYNLIB_MEMBER(function) typeof(function) *function;
#define DYNLIB_NAME(function) #function,
#define DEFINE_DYNLIB(name, id, FUNCTIONS)                                          \
	struct name {                                                               \
		FUNCTIONS(DYNLIB_MEMBER)                                            \
	};                                                                          \
	static inline MUST_CHECK struct error *name##_load(struct name *library)    \
	{                                                                           \
		static const char *const names[] = { FUNCTIONS(DYNLIB_NAME) NULL }; \
		return dynlib_load(id, names, library);                             \
	}
