// many_stacks STACKS FAULTS: eight threads cause so many page faults, under so many distinct
// stacks of 24 to 40 frames among 4,096 functions. As in a real program, the stacks share their
// roots, part more and more towards their leaves, and differ widely in weight.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { THREADS = 8, PAGE = 4096, PAGES = 256, FUNCTIONS = 4096, SHARED_FRAMES = 6 };

struct walk {
	uint32_t choices, state;
	int depth;
	char *page;
};
typedef void step(struct walk *);
static step *const steps[FUNCTIONS];
static long stacks, faults;

/** Each frame takes one bit of the stack's number, and the function that it calls follows. */
static inline __attribute__((always_inline)) void go_on(struct walk *walk)
{
	if (walk->depth >= 24 + (int)(walk->state >> 8) % 64 || walk->depth == 40) {
		*walk->page = 1;
		return;
	}
	uint32_t bit = walk->depth >= SHARED_FRAMES &&
		       walk->choices >> (walk->depth - SHARED_FRAMES) % 32 & 1;
	walk->depth++;
	walk->state = (walk->state + bit) * 2654435761u + 1;
	steps[walk->state >> 20](walk);
}

// clang-format off
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
			 EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EIGHTH(X, n) SIXTY_FOUR(X, n##0) SIXTY_FOUR(X, n##1) SIXTY_FOUR(X, n##2) SIXTY_FOUR(X, n##3) \
		     SIXTY_FOUR(X, n##4) SIXTY_FOUR(X, n##5) SIXTY_FOUR(X, n##6) SIXTY_FOUR(X, n##7)
#define ALL(X) EIGHTH(X, 0) EIGHTH(X, 1) EIGHTH(X, 2) EIGHTH(X, 3) \
	       EIGHTH(X, 4) EIGHTH(X, 5) EIGHTH(X, 6) EIGHTH(X, 7)
#define DEFINE(n) static void step_##n(struct walk *walk) { go_on(walk); }
#define NAME(n) step_##n,
ALL(DEFINE)
static step *const steps[FUNCTIONS] = { ALL(NAME) };
// clang-format on

static void *work(void *first)
{
	char *pages = mmap(NULL, PAGES * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned seed = (uintptr_t)first;
	for (long fault = (long)first, page = 0; fault < faults; fault += THREADS) {
		uint32_t number = fault < stacks ? fault :
						   rand_r(&seed) % stacks >> rand_r(&seed) % 12;
		go_on(&(struct walk){ number, .page = pages + page * PAGE });
		if (!(page = (page + 1) % PAGES))
			madvise(pages, PAGES * PAGE, MADV_DONTNEED);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	if (argc != 3)
		return 2;
	stacks = atol(argv[1]);
	faults = atol(argv[2]);
	for (long i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, (void *)i);
	for (long i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
