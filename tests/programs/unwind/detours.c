// Spends a while under each kind of frame that an unwinder can trip over.
// Usage: detours LIBRARY, where LIBRARY is built from library.c.
#include <alloca.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "busy.h"

void framed_without_cfi(void (*callback)(void));
void calls_bare_leaf(void);
int next_number(int number);

static volatile sig_atomic_t handled;

STEP void in_handler(int signal)
{
	BUSY();
	handled = 1;
}

STEP void interrupted(void)
{
	signal(SIGALRM, in_handler);
	ualarm(1000, 0);
	while (!handled)
		continue;
}

STEP void through_vdso(void)
{
	struct timespec now;
	FOR_A_WHILE(20000)
	clock_gettime(CLOCK_MONOTONIC, &now);
}

STEP void through_plt(void)
{
	FOR_A_WHILE(200000)
	next_number(0);
}

STEP void through_dlopen(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		errx(1, "%s", dlerror());
	((void (*)(void))dlsym(library, "in_library"))();
	dlclose(library);
}

STEP void *in_thread(void *unused)
{
	BUSY();
	return unused;
}

STEP void under_realigned(void)
{
	BUSY();
}

// gcc describes this frame with an expression.
STEP void realigned(int size)
{
	char aligned[64] __attribute__((aligned(64)));
	char *variable = alloca(size);
	under_realigned();
	asm volatile("" : : "r"(aligned), "r"(variable) : "memory");
}

STEP void called_back(void)
{
	BUSY();
}

STEP __attribute__((noreturn)) void never_returns(char *program)
{
	BUSY();
	execl(program, program, NULL);
	err(1, "%s", program);
}

// Its return address lies past its last byte.
STEP void in_child(char *program)
{
	never_returns(program);
}

STEP void after_exec(void)
{
	BUSY();
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 2) {
		after_exec();
		return 0;
	}
	interrupted();
	through_vdso();
	through_plt();
	through_dlopen(argv[1]);
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	realigned(argc);
	framed_without_cfi(called_back);
	calls_bare_leaf();
	if (!fork())
		in_child(argv[0]);
	wait(NULL);
	return 0;
}
