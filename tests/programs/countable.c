// Does a known number of things: `countable faults|sleeps|moves|handoffs N`.
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void fault(int times)
{
	for (int i = 0; i < times; i++)
		*(char *)mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static void move(int times)
{
	cpu_set_t allowed, one;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = sched_getcpu(); times--;) {
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		sched_setaffinity(0, sizeof(one), &one);
	}
}

// On one CPU, each of the two processes must give way to the other for every byte.
static int hand_off(int times)
{
	int there[2], back[2];
	char byte = 0;
	move(1);
	if (pipe(there) || pipe(back))
		return 1;
	int is_parent = fork();
	while (times--) {
		if (!is_parent && read(there[0], &byte, 1) != 1)
			return 1;
		if (write(is_parent ? there[1] : back[1], &byte, 1) != 1)
			return 1;
		if (is_parent && read(back[0], &byte, 1) != 1)
			return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	int times = atoi(argv[2]);
	if (!strcmp(argv[1], "faults"))
		fault(times);
	else if (!strcmp(argv[1], "moves"))
		move(times);
	else if (!strcmp(argv[1], "handoffs"))
		return hand_off(times);
	else
		while (times--)
			usleep(5000);
}
