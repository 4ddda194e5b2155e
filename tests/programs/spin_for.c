// Spins for so many milliseconds of CPU time in a function named by -DHOT=, which every build has
// at the same offset. It prints a line when it starts.
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void HOT(void)
{
	for (int i = 0; i < 500000; i++)
		__asm__ volatile("");
}

int main(int argc, char **argv)
{
	if (write(1, "\n", 1) < 0)
		return 1;
	for (clock_t end = strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000); clock() < end;)
		HOT();
	return 0;
}
