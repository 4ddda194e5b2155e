// Two named threads with known stacks, for the interactive views.
//
//	miller: miller_main > grind > crunch > (inlined) stir
//	weaver: weaver_main > weave, for a third as long; then a thread with a hostile name and
// function
//
// The argument is the miller's CPU time in milliseconds. With "forever" the two run until killed.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noipa))

static long budget_ms;

static int has_time(long ms)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return !budget_ms || used.tv_sec * 1000 + used.tv_nsec / 1000000 < ms;
}

static inline __attribute__((always_inline)) void stir(long rounds)
{
	unsigned long grain = 1;
	for (long i = 0; i < rounds; i++) {
		grain = grain * grain + 1;
		__asm__ volatile("" : "+r"(grain));
	}
}

NOINLINE void crunch(long rounds)
{
	stir(rounds);
}

NOINLINE void grind(void)
{
	while (has_time(budget_ms))
		crunch(2000000);
}

NOINLINE void weave(void)
{
	while (has_time(budget_ms / 3))
		stir(2000000);
}

// The tests rename this in the symbol table.
NOINLINE void hostile(void)
{
	while (has_time(budget_ms / 6))
		stir(2000000);
}

static void *miller_main(void *unused)
{
	pthread_setname_np(pthread_self(), "miller");
	grind();
	return NULL;
}

static void *weaver_main(void *unused)
{
	pthread_setname_np(pthread_self(), "weaver");
	weave();
	return NULL;
}

static void *hostile_main(void *unused)
{
	pthread_setname_np(pthread_self(), "</script>\033[2J\xff");
	hostile();
	return NULL;
}

static void run_together(void *(*first)(void *), void *(*second)(void *))
{
	pthread_t threads[2];
	pthread_create(&threads[0], NULL, first, NULL);
	if (second) {
		pthread_create(&threads[1], NULL, second, NULL);
		pthread_join(threads[1], NULL);
	}
	pthread_join(threads[0], NULL);
}

int main(int argc, char **argv)
{
	budget_ms = argc > 1 ? atol(argv[1]) : 300;
	run_together(miller_main, weaver_main);
	run_together(hostile_main, NULL);
	return 0;
}
