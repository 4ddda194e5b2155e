// From 3.3 on, Ruby exports neither its VM nor its loop. The code of what it does export shows
// both.
#pragma once

#include "runtime/interpreter.h"

/** Fill in those of the two that have no address yet, if they can be found. */
MUST_CHECK struct error *ruby_find_hidden(struct binary *binary, struct wanted_symbol *vm,
					  struct wanted_symbol *loop);
