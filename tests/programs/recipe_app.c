// Works and sleeps in turn, for as many rounds as its argument says.
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) void work(void)
{
	for (volatile long i = 0; i < 10000000; i++)
		;
}

int main(int argc, char **argv)
{
	for (int rounds = argc > 1 ? atoi(argv[1]) : 10; rounds; rounds--) {
		work();
		usleep(1000);
	}
	return 0;
}
