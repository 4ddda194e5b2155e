// Works under DEPTH frames of 512 bytes.
// Usage: frames DEPTH spin SECONDS     one thread stays busy for that much CPU time
//        frames DEPTH switch COUNT     two threads on one CPU wake each other that often in all
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int depth, pipes[2][2];
static double amount;
static void (*work)(long side);

static void spin(long side)
{
	struct timespec now;

	do {
		for (volatile int i = 0; i < 1000000; i++)
			;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while (now.tv_sec + now.tv_nsec / 1e9 < amount);
}

static void take_turns(long side)
{
	char ball = 0;

	for (long turn = 0; turn < amount / 2; turn++)
		if ((!side && write(pipes[1][1], &ball, 1) != 1) ||
		    read(pipes[side][0], &ball, 1) != 1 ||
		    (side && write(pipes[0][1], &ball, 1) != 1))
			err(1, "pipe");
}

#define LEVEL(name, next)                                        \
	void next(int left, long side);                          \
	__attribute__((noinline)) void name(int left, long side) \
	{                                                        \
		char held[496];                                  \
		memset(held, left, 8);                           \
		if (left > 1)                                    \
			next(left - 1, side);                    \
		else                                             \
			work(side);                              \
		asm volatile("" : : "r"(held) : "memory");       \
	}

LEVEL(accept_request, parse)
LEVEL(parse, plan)
LEVEL(plan, execute)
LEVEL(execute, evaluate)
LEVEL(evaluate, accept_request)

static void *descend(void *side)
{
	accept_request(depth, (long)side);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t other;
	cpu_set_t cpus;

	if (argc != 4)
		errx(2, "usage: frames DEPTH spin SECONDS | frames DEPTH switch COUNT");
	depth = atoi(argv[1]);
	amount = atof(argv[3]);
	work = strcmp(argv[2], "spin") ? take_turns : spin;
	if (work == spin)
		return !!descend(0);

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || pipe(pipes[0]) || pipe(pipes[1]) ||
	    pthread_create(&other, NULL, descend, (void *)1))
		err(1, "cannot start");
	descend(0);
	return pthread_join(other, NULL);
}
