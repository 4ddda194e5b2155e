// Computes and reads random bytes in turn, and prints the share of its CPU time that the reads
// took.
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void)
{
	static char bytes[1 << 20];
	double reading = 0;

	while (cpu_seconds() < 0.4) {
		double start = cpu_seconds();

		if (syscall(SYS_getrandom, bytes, sizeof(bytes), 0) < 0)
			return 1;
		reading += cpu_seconds() - start;
		while (cpu_seconds() < 2 * reading)
			for (int i = 0; i < 500000; i++)
				__asm__ volatile("");
	}
	printf("%f\n", reading / cpu_seconds());
	return 0;
}
