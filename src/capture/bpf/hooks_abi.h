// What the programs behind the hooks share with hooks.c.
#pragma once

/** The programs run in this order. Each goes on to the next by a tail call. */
enum hook_slot { HOOK_PEEK, HOOK_STAND_IN, HOOK_SLOTS };

// What a program returns.
#define DROP_SAMPLE 0
#define KEEP_SAMPLE 1

#define NO_STAND_IN 0xffff // As the number of the event: its sample must be kept.
