// Uses the heap in ways whose figures are known. Each function's name says whose bytes they are.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noipa))
#define PAGE 4096
#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

static void *keep(void *block)
{
	CHECK(block && block != MAP_FAILED);
	asm volatile("" : : "r"(block) : "memory");
	return block;
}

SITE void churn(long count, size_t size)
{
	while (count--)
		free(keep(malloc(size)));
}

SITE void leak(long count, size_t size)
{
	while (count--)
		keep(malloc(size));
}

SITE void spike(long count, size_t size)
{
	void **last = NULL;
	while (count--) {
		void **block = keep(malloc(size));
		*block = last;
		last = block;
	}
	for (void **next; last; last = next) {
		next = *last;
		free(last);
	}
}

/** Each round churns through 1 MB and leaks 1000 bytes. Halfway, 50 rounds' worth is held. */
static void story(long rounds)
{
	for (long round = 0; round < rounds; round++) {
		churn(100, 10000);
		leak(10, 100);
		if (round == rounds / 2)
			spike(rounds * 25, 1000);
	}
}

SITE void small_blocks(void)
{
	for (int i = 0; i < 2000000; i++)
		free(keep(malloc(16)));
}

SITE void large_blocks(void)
{
	for (int i = 0; i < 4000; i++)
		free(keep(malloc(8000)));
}

// clang-format off
SITE void by_malloc(void) { keep(malloc(1001)); }
SITE void by_calloc(void) { keep(calloc(2, 501)); }
SITE void by_realloc(void *old) { keep(realloc(old, 100003)); }
SITE void by_reallocarray(void *old) { keep(reallocarray(old, 4, 251)); }
SITE void by_aligned_alloc(void) { keep(aligned_alloc(64, 1024)); }
SITE void by_memalign(void) { keep(memalign(64, 1005)); }
SITE void by_posix_memalign(void) { void *block; CHECK(!posix_memalign(&block, 64, 1006)); }
SITE void by_valloc(void) { keep(valloc(1007)); }
SITE void by_strdup(void) { keep(strdup(keep("twelve bytes"))); }
SITE void by_large_malloc(void) { keep(malloc(64 << 20)); }
SITE void *freed_by_realloc(void) { return keep(malloc(10)); }
SITE void *kept_by_failure(void) { return keep(malloc(1008)); }
// clang-format on

static void family(void)
{
	volatile size_t too_much = SIZE_MAX / 2;

	by_malloc();
	by_calloc();
	by_realloc(freed_by_realloc());
	by_reallocarray(freed_by_realloc());
	by_aligned_alloc();
	by_memalign();
	by_posix_memalign();
	by_valloc();
	by_strdup();
	by_large_malloc();
	CHECK(!realloc(kept_by_failure(), too_much));
	CHECK(errno == ENOMEM || getenv("OTHER_ALLOCATOR"));
	errno = EDOM;
	churn(1, 10);
	CHECK(errno == EDOM || getenv("OTHER_ALLOCATOR"));
}

#define MAP(pages, protection) \
	keep(mmap(NULL, (pages)*PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))

// clang-format off
SITE char *mapped_and_cut(void) { return MAP(10, PROT_WRITE); }
SITE char *mapped_and_moved(void) { return MAP(2, PROT_WRITE); }
SITE char *only_reserved(void) { return MAP(1000, PROT_NONE); }
SITE void opened(char *at) { CHECK(!mprotect(at, 5 * PAGE, PROT_WRITE)); }
SITE void remapped(char *at) { keep(mremap(at, 2 * PAGE, 300 * PAGE, MREMAP_MAYMOVE)); }
// clang-format on

SITE void file_mapped(void)
{
	int fd = memfd_create("", 0);
	char *at = keep(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));

	CHECK(!mprotect(at, PAGE, PROT_WRITE));
	keep(mremap(at, PAGE, 9 * PAGE, MREMAP_MAYMOVE));
}

static void mappings(void)
{
	char *reserved = only_reserved();

	CHECK(!munmap(mapped_and_cut() + 2 * PAGE, 3 * PAGE));
	remapped(mapped_and_moved());
	opened(reserved);
	opened(reserved + PAGE);
	CHECK(!mprotect(reserved, 2 * PAGE, PROT_NONE));
	file_mapped();
}

SITE void *in_thread(void *blocks)
{
	for (int i = 0; i < 1000; i++)
		((void **)blocks)[i] = keep(malloc(100));
	churn(2000, 50);
	return NULL;
}

/** Of each thread's blocks, the main thread frees all but 100. */
static void threads(void)
{
	static void *blocks[8][1000];
	pthread_t all[8];

	for (int i = 0; i < 8; i++)
		pthread_create(&all[i], NULL, in_thread, blocks[i]);
	for (int i = 0; i < 8; i++) {
		pthread_join(all[i], NULL);
		for (int j = 100; j < 1000; j++)
			free(blocks[i][j]);
	}
}

// clang-format off
SITE void *before_fork(void) { return keep(malloc(5000000)); }
SITE void in_child(void) { keep(malloc(3000000)); }
// clang-format on

/** One child after the other frees its copy of the parent's block. */
static void forks(void)
{
	void *block = before_fork();

	for (int i = 0; i < 3; i++) {
		if (!fork()) {
			in_child();
			free(block);
			_exit(0);
		}
		wait(NULL);
	}
}

static volatile long signals;

// glibc's malloc() may not be entered twice, but mmap() may.
SITE void in_handler(int signal)
{
	munmap(MAP(1, PROT_WRITE), PAGE);
	signals++;
}

static void interrupted(void)
{
	timer_t timer;
	long blocks = 0;

	signal(SIGALRM, in_handler);
	timer_create(CLOCK_MONOTONIC, NULL, &timer);
	for (long seen = -1; signals < 500; blocks++) {
		if (seen != signals) {
			seen = signals;
			timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 30000 },
				      NULL);
		}
		churn(1, 100);
	}
	signal(SIGALRM, SIG_IGN);
	printf("%ld %ld\n", blocks, signals);
}

SITE void descend(int depth)
{
	char room[1000];

	if (depth)
		descend(depth - 1);
	else
		leak(1, 777);
	keep(room);
}

SITE void on_fiber(void)
{
	leak(1, 888);
	keep("");
}

static void odd_stacks(void)
{
	ucontext_t home, fiber;
	char *stack = MAP(17, PROT_READ | PROT_WRITE);

	descend(500);
	munmap(stack + 16 * PAGE, PAGE);
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ stack, 0, 16 * PAGE };
	fiber.uc_link = &home;
	makecontext(&fiber, on_fiber, 0);
	swapcontext(&home, &fiber);
}

static void plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	CHECK(library);
	((void (*)(void))dlsym(library, "use_operators"))();
	dlclose(library);
}

/** Says a word, and goes on when it is sent one. */
static void pause_for_order(void)
{
	CHECK(write(1, "ready\n", 6) == 6 && read(0, &(char){ 0 }, 1) == 1);
}

SITE void *freed_later(void)
{
	return keep(malloc(9000000));
}

/** More than sonde has room for: 32 MB of stacks, and then calls that are as small as a free. */
static void flood(void)
{
	for (int i = 0; i < 700; i++)
		descend(48);
	for (int i = 0; i < 150000; i++)
		munmap((void *)PAGE, PAGE);
}

static void obey(long count)
{
	void *block = freed_later();

	pause_for_order();
	if (!count)
		flood();
	churn(count, 1000);
	free(block);
	leak(1, 4242);
	pause_for_order();
}

static void phases(void)
{
	void *block = freed_later();

	leak(1, 1000);
	usleep(20000);
	spike(1, 20000000);
	free(block);
	leak(1, 20);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];

	if (!strcmp(mode, "story"))
		story(atol(argv[2]));
	else if (!strcmp(mode, "sizes"))
		small_blocks(), large_blocks();
	else if (!strcmp(mode, "family"))
		family();
	else if (!strcmp(mode, "mappings"))
		mappings();
	else if (!strcmp(mode, "threads"))
		threads();
	else if (!strcmp(mode, "forks"))
		forks();
	else if (!strcmp(mode, "interrupted"))
		interrupted();
	else if (!strcmp(mode, "stacks"))
		odd_stacks();
	else if (!strcmp(mode, "plugin"))
		plugin(argv[2]);
	else if (!strcmp(mode, "obey"))
		obey(atol(argv[2]));
	else if (!strcmp(mode, "phases"))
		phases();
	else if (!strcmp(mode, "leak"))
		leak(atol(argv[2]), 1000);
	else if (!strcmp(mode, "killed"))
		leak(100, 100000), raise(SIGKILL);
	else
		return 2;
	return 0;
}
