// Two processes that compute in inlined code, touch fresh memory, sleep and make system calls.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sink;

static inline __attribute__((always_inline)) void inlined(void)
{
	for (long i = 0; i < 20000000; i++)
		sink += i;
}

__attribute__((noinline)) static void compute(void)
{
	inlined();
	sink++;
}

__attribute__((noinline)) static void work(void)
{
	char *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	compute();
	*page = 1;
	usleep(1000);
}

int main(void)
{
	pid_t child = fork();
	work();
	if (child)
		wait(NULL);
	_exit(0);
}
