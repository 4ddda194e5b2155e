// Causes page faults on demand, so that `-e page-faults -c 1` has an exact answer.
// Its orders are its arguments or, if there are none, lines of input, each answered by "done":
//   main N, thread N, child N   N faults in touch_in_main, touch_in_thread or touch_in_child
//   spin MS                     that much CPU time in spin
//   crowd N                     start N threads that sleep
//   exit N
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile char *page;
static sem_t ordered, obeyed;
static long thread_faults;

#define TOUCHER(name)                                            \
	__attribute__((noipa)) void name(long faults)            \
	{                                                        \
		while (faults--) {                               \
			madvise((void *)page, 1, MADV_DONTNEED); \
			*page = 1;                               \
		}                                                \
	}
TOUCHER(touch_in_main)
TOUCHER(touch_in_thread)
TOUCHER(touch_in_child)

static long cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noipa)) void spin(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		for (int i = 0; i < 1000000; i++)
			asm volatile("");
}

__attribute__((noipa)) void *await_orders(void *unused)
{
	while (!sem_post(&obeyed) && !sem_wait(&ordered))
		touch_in_thread(thread_faults);
	return unused;
}

static void *doze(void *unused)
{
	pause();
	return unused;
}

static void obey(const char *order, long number)
{
	pthread_t thread;

	if (!strcmp(order, "main")) {
		touch_in_main(number);
	} else if (!strcmp(order, "thread")) {
		thread_faults = number;
		sem_post(&ordered);
		sem_wait(&obeyed);
	} else if (!strcmp(order, "child")) {
		if (!fork()) {
			touch_in_child(number);
			_exit(0);
		}
		wait(NULL);
	} else if (!strcmp(order, "spin")) {
		spin(number);
	} else if (!strcmp(order, "crowd")) {
		while (number--)
			pthread_create(&thread, NULL, doze, NULL);
	} else {
		exit((int)number);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char order[16];
	long number;

	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sem_init(&ordered, 0, 0);
	sem_init(&obeyed, 0, 0);
	pthread_create(&thread, NULL, await_orders, NULL);
	sem_wait(&obeyed);
	for (int i = 1; i + 1 < argc; i += 2)
		obey(argv[i], atol(argv[i + 1]));
	while (argc == 1 && scanf("%15s %ld", order, &number) == 2) {
		obey(order, number);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
