// Whether this user can count an event on this machine.
#pragma once

#include "event/event.h"

/** Opens and closes it. 0, or the errno of the refusal. */
int event_try(const struct event *event);
