// Frames that are larger than the kernel's copy of a stack, at several distances from the root.
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "busy.h"

// The frame lasts until the recorder has surely come to its samples.
#define WITH_BUFFER(name)                                  \
	static STEP void *name(void *argument)             \
	{                                                  \
		char buffer[300000];                       \
		memset(buffer, 1, sizeof(buffer));         \
		asm volatile("" ::"r"(buffer) : "memory"); \
		BUSY();                                    \
		sleep(1);                                  \
		return argument;                           \
	}
#define CALLER(name, callee)                   \
	static STEP void *name(void *argument) \
	{                                      \
		return callee(argument);       \
	}

WITH_BUFFER(entry)
WITH_BUFFER(below_entry)
WITH_BUFFER(below_main)
WITH_BUFFER(further_down)
CALLER(shallow, below_entry)
CALLER(between, further_down)
CALLER(deep, between)

int main(void)
{
	void *(*const entries[])(void *) = { entry, shallow, deep };
	pthread_t thread;

	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, entries[i], NULL);
	below_main(NULL);
	return pthread_join(thread, NULL);
}
