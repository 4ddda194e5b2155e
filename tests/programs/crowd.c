// Makes many of one thing, and in each of them causes one page fault in visit().
//   processes N   forks N children
//   mappings N    maps its own code at N addresses
//   symbols N     generates N functions, names them in a perf map, and runs every tenth
//   threads N     starts N threads, prints "ready", and lets them run at the end of its input
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FUNCTION_SIZE = 16, PAGE = 1 << 16 }; // The largest page of any system.

typedef void visitor(volatile char *fresh);

extern char image_start[] asm("__executable_start");
static pthread_barrier_t released;

__attribute__((noipa, aligned(FUNCTION_SIZE))) void visit(volatile char *fresh)
{
	*fresh = 1;
}

static void *map(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *memory = mmap(address, size, protection, MAP_PRIVATE | flags, fd, offset);
	if (memory == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	return memory;
}

static void call_with_fresh_page(visitor *function)
{
	char *page = map(NULL, 1, PROT_WRITE, MAP_ANONYMOUS, -1, 0);
	function(page);
	munmap(page, 1);
}

static void fork_processes(long count)
{
	while (count--) {
		if (!vfork()) {
			call_with_fresh_page(visit);
			_exit(0);
		}
		wait(NULL);
	}
}

static void map_copies(long count)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	size_t offset = (char *)visit - image_start, within = offset % getpagesize();
	char *area = map(NULL, count * PAGE, PROT_NONE, MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	for (char *at = area; at < area + count * PAGE; at += PAGE) {
		map(at, within + FUNCTION_SIZE, PROT_READ | PROT_EXEC, MAP_FIXED | MAP_POPULATE, fd,
		    offset - within);
		call_with_fresh_page((visitor *)(at + within));
		munmap(at, PAGE); // The kernel allows only 65,530 at once, but tells of no removal.
	}
}

static void generate_functions(long count)
{
	char path[32];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *names = fopen(path, "w");
	char *code = map(NULL, count * FUNCTION_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			 MAP_ANONYMOUS, -1, 0);

	for (long i = 0; i < count; i++) {
		memcpy(code + i * FUNCTION_SIZE, visit, FUNCTION_SIZE);
		fprintf(names, "%lx %x visit%ld\n", (uintptr_t)code + i * FUNCTION_SIZE,
			FUNCTION_SIZE, i);
	}
	fclose(names);
	puts(path);
	__builtin___clear_cache(code, code + count * FUNCTION_SIZE);
	for (long i = 0; i < count; i += 10)
		call_with_fresh_page((visitor *)(code + i * FUNCTION_SIZE));
}

static void *visit_when_released(void *unused)
{
	pthread_barrier_wait(&released);
	call_with_fresh_page(visit);
	return unused;
}

static void start_threads(long count)
{
	pthread_t thread;

	pthread_barrier_init(&released, NULL, count + 1);
	while (count--)
		pthread_create(&thread, NULL, visit_when_released, NULL);
	puts("ready");
	fflush(stdout);
	getchar();
	pthread_barrier_wait(&released);
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? atol(argv[2]) : 0;

	if (!count)
		return 2;
	if (!strcmp(argv[1], "processes"))
		fork_processes(count);
	else if (!strcmp(argv[1], "mappings"))
		map_copies(count);
	else if (!strcmp(argv[1], "symbols"))
		generate_functions(count);
	else
		start_threads(count);
	return 0;
}
