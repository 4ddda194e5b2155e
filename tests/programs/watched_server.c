// A process to attach breakpoints to. Each byte from the FIFO "requests" is one request; once it
// has served them all, it opens and closes the FIFO "answers".
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

volatile short served = 1;
volatile short table[32] = { 1 };
__thread int errors;

__attribute__((noinline)) void func1(void)
{
	served = 2;
}

__attribute__((noinline)) void func2(void)
{
	table[5] = getppid();
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	int requests = open("requests", O_RDONLY);
	if (requests < 0)
		return ++errors;
	for (char request; read(requests, &request, 1) == 1;) {
		func1();
		func2();
	}
	close(open("answers", O_WRONLY));
	pause();
}
