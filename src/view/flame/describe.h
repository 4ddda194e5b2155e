// The name, module and kind that a flame graph gives to a profile's function.
#pragma once

#include "view/flame/flame.h"

/** New strings go into the flame's arena. The name is NULL if memory ran out. */
struct flame_function flame_describe(struct flame *flame, const struct profile *profile,
				     const struct profile_function *function);
