// Every way into and out of a function. main() calls each CALLS times; those that wait take 2 ms.
#include <setjmp.h>
#include <stdio.h>
#include <unistd.h>

#define CALLS 10
#define FUNCTION __attribute__((noinline))

volatile int sink;
static jmp_buf landing;

FUNCTION int waits(int value)
{
	usleep(2000);
	return value + sink;
}

FUNCTION int tail_direct(int value)
{
	return waits(value + 1);
}

FUNCTION int tail_library(int value)
{
	sink = value;
	return usleep(2000);
}

int (*volatile chosen)(int) = waits;

FUNCTION int tail_indirect(int value)
{
	return chosen(value + 2);
}

FUNCTION int tail_sometimes(int value)
{
	return value & 1 ? waits(value) : 0;
}

FUNCTION void loops_to_entry(volatile int *left)
{
	do
		--*left;
	while (*left > 0);
}

FUNCTION __attribute__((cold)) void rare(int value)
{
	sink = value;
}

FUNCTION int has_cold_part(int value)
{
	if (__builtin_expect(value & 1, 0)) {
		rare(value);
		rare(value + 1);
		return sink + 7;
	}
	return value;
}

FUNCTION int switches(int value)
{
	switch (value) {
	case 0:
		return sink + 3;
	case 1:
		return sink * 5;
	case 2:
		return sink - 9;
	case 3:
		return sink ^ 77;
	case 4:
		return sink / 3;
	case 5:
		return sink << 2;
	}
	return 0;
}

FUNCTION int jumps_out(int value)
{
	if (value & 1)
		longjmp(landing, 1);
	return sink;
}

FUNCTION void starts_locked(volatile int *count)
{
	__atomic_fetch_add(count, 1, __ATOMIC_SEQ_CST);
}

static int fast_version(int value)
{
	return value + sink;
}

static int slow_version(int value)
{
	return value - sink;
}

__attribute__((used)) static void *choose_version(void)
{
	return sink ? slow_version : fast_version;
}

int indirect(int value) __attribute__((ifunc("choose_version")));

int main(int argc, char **argv)
{
	if (argc > 1) {
		puts("waiting");
		fflush(stdout);
		getchar();
	}
	for (volatile int i = 0; i < CALLS; i++) {
		volatile int left = 5;
		sink = tail_direct(i) + tail_library(i) + tail_indirect(i) + tail_sometimes(i);
		loops_to_entry(&left);
		starts_locked(&left);
		sink = has_cold_part(i) + switches(i) + indirect(i);
		if (!setjmp(landing))
			sink = jumps_out(i);
	}
	puts("finished");
	return 0;
}
