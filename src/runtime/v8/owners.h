// Whose a bytecode array is. It does not say so itself.
#pragma once

#include "runtime/v8/heap.h"

/** The shared part of that function, or 0. @closure is a frame's, and may have been moved since. */
uint64_t v8_owner_of(struct v8_heap *v8, uint64_t array, uint64_t closure);
