// Work that lasts a fixed amount of CPU time, however fast or loaded the machine is.
// Build with -fno-optimize-sibling-calls, so that every STEP keeps its frame.
#pragma once

#include <time.h>

#define STEP __attribute__((noinline, used))

static inline long thread_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define FOR_A_WHILE(batch)                                        \
	for (long until = thread_ms() + 40; thread_ms() < until;) \
		for (long i = 0; i < (batch); i++)

#define BUSY() FOR_A_WHILE(500000) asm volatile("")
