// Finds what a mistyped name was meant to be.
//
//	struct suggestion nearest = { .typed = name };
//	for (...)
//		suggestion_consider(&nearest, candidate);
//	return suggestion_hint(&nearest, error_new(ERROR_USAGE, "unknown event '%s'", name));
#pragma once

#include "base/error.h"

struct suggestion {
	const char *typed;
	char best[256]; // Empty until a candidate comes near enough.
	unsigned distance;
};

/** Insertions, deletions, replacements and swaps, ignoring case; UINT_MAX if far apart. */
unsigned typo_distance(const char *typed, const char *candidate);
/** @candidate is copied if it is the best so far. */
void suggestion_consider(struct suggestion *suggestion, const char *candidate);
/** Make "did you mean ...?" the hint of @err, if a candidate was near. Returns @err. */
struct error *suggestion_hint(const struct suggestion *suggestion, struct error *err);
