// The main thread computes for 0.2 s, waits 0.4 s for a mutex whose holder computes, and then
// 0.3 s on a pipe for a child that sleeps. Twenty threads idle meanwhile, and one is busy for
// nothing. Each step goes by the clock, and the program prints how long it really took.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noipa))

static pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t taken, never;

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		for (int i = 0; i < 100000; i++)
			__asm__ volatile("");
}

STEP static void compute(void)
{
	spin(0.2);
}

STEP static void take_step(const char *name, void (*step)(void))
{
	double start = now();
	step();
	dprintf(STDOUT_FILENO, "%s %f %f\n", name, start, now());
}

STEP static void compute_under_lock(void)
{
	spin(0.4);
}

STEP static void release_lock(void)
{
	pthread_mutex_unlock(&big_lock);
	__asm__ volatile("");
}

STEP static void *hold(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	pthread_mutex_lock(&big_lock);
	sem_post(&taken);
	// It starts once the main thread waits, which the mutex's word shows.
	while (__atomic_load_n(&big_lock.__data.__lock, __ATOMIC_RELAXED) < 2)
		usleep(1000);
	take_step("compute_under_lock", compute_under_lock);
	release_lock();
	return unused;
}

STEP static void *idle(void *unused)
{
	prctl(PR_SET_NAME, "idler");
	sem_wait(&never);
	return unused;
}

STEP static void *stand_by(void *unused)
{
	prctl(PR_SET_NAME, "bystander");
	spin(60);
	return unused;
}

STEP static void wait_for_lock(void)
{
	pthread_mutex_lock(&big_lock);
	__asm__ volatile("");
}

STEP static void nap(void)
{
	usleep(300000);
	__asm__ volatile("");
}

STEP static void answer(int fd)
{
	if (write(fd, "x", 1) != 1)
		_exit(1);
}

STEP static void wait_for_child(void)
{
	int ends[2];
	char byte;

	if (pipe(ends))
		_exit(1);
	if (!fork()) {
		prctl(PR_SET_NAME, "sleeper");
		take_step("nap", nap);
		answer(ends[1]);
		_exit(0);
	}
	if (read(ends[0], &byte, 1) != 1)
		_exit(1);
}

int main(void)
{
	pthread_t thread;

	sem_init(&taken, 0, 0);
	sem_init(&never, 0, 0);
	for (int i = 0; i < 20; i++)
		pthread_create(&thread, NULL, idle, NULL);
	pthread_create(&thread, NULL, hold, NULL);
	sem_wait(&taken);
	pthread_create(&thread, NULL, stand_by, NULL);
	take_step("compute", compute);
	take_step("wait_for_lock", wait_for_lock);
	take_step("wait_for_child", wait_for_child);
	return 0;
}
