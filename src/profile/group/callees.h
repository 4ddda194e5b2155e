// Gathers all that a function calls into the function itself.
#pragma once

#include <regex.h>

#include "profile/profile.h"

/**
 * In a named profile, start each stack at its outermost function that matches @pattern, and give
 * that function the weight. The profile cannot be filled further.
 */
MUST_CHECK struct error *profile_ignore_callees(struct profile *profile, const regex_t *pattern);
