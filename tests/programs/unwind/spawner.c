// Works for a moment, starts a child that does the same, waits for it, and so on. Prints its own
// CPU time in nanoseconds. Usage: spawner thread|process
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CHILDREN = 1000, MOMENT_NS = 300000 };

static long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void work(void)
{
	for (long end = cpu_ns() + MOMENT_NS; cpu_ns() < end;)
		for (int i = 0; i < 20000; i++)
			__asm__ volatile("");
}

static void *child(void *unused)
{
	prctl(PR_SET_NAME, "child");
	work();
	return unused;
}

int main(int argc, char **argv)
{
	prctl(PR_SET_NAME, "parent");
	for (int i = 0; i < CHILDREN; i++) {
		pthread_t thread;

		work();
		if (!strcmp(argv[1], "thread")) {
			if (pthread_create(&thread, NULL, child, NULL))
				return 1;
			pthread_join(thread, NULL);
		} else if (fork()) {
			wait(NULL);
		} else {
			child(NULL);
			_exit(0);
		}
	}
	printf("%ld\n", cpu_ns());
	return 0;
}
