// A user's own library. It wraps malloc(), and says at the end whether that was called.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>
#include <unistd.h>

static long calls;

void *malloc(size_t size)
{
	static void *(*real)(size_t);

	real = real ?: dlsym(RTLD_NEXT, "malloc");
	calls += size == 1000;
	return real(size);
}

#ifdef STOP_TIME
int clock_gettime(clockid_t clock, struct timespec *time)
{
	*time = (struct timespec){ 1 };
	return 0;
}

#endif

static __attribute__((destructor)) void tell(void)
{
	if (calls == 7 && write(1, "wrapped\n", 8) < 0)
		_exit(1);
}
