// A toy x86-64 JIT that runs the same loop in three equal phases:
//   1. jit_first, at some address;
//   2. jit_second, written over it;
//   3. jit_moved, emitted elsewhere and moved (JIT_CODE_MOVE) before it runs.
// It describes its code in both /tmp/perf-PID.map and ./jit-PID.dump, and prints its PID.
// The code_index of jit_moved is 2^32 + 1, whose low half is that of jit_first; argv[1] overrides
// it.
#include <elf.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, ITERATIONS = 250000000 };
enum { JIT_CODE_LOAD = 0, JIT_CODE_MOVE = 1, JIT_CODE_CLOSE = 3 };

struct dump_header {
	uint32_t magic, version, size, machine, pad, pid;
	uint64_t time, flags;
};

struct record {
	uint32_t id, size;
	uint64_t time;
};

struct load_record { // Followed by the name and the code.
	struct record head;
	uint32_t pid, tid;
	uint64_t vma, addr, code_size, index;
};

struct move_record {
	struct record head;
	uint32_t pid, tid;
	uint64_t vma, old_addr, new_addr, code_size, index;
};

static const uint8_t loop[] = {
	0x48, 0x0f, 0xaf, 0xc0, // 1: imul %rax, %rax
	0x48, 0xff, 0xc0,	//    inc %rax
	0x48, 0xff, 0xcf,	//    dec %rdi
	0x75, 0xf4,		//    jnz 1b
	0xc3,			//    ret
};

static FILE *map, *dump;

static uint64_t now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000ull + t.tv_nsec;
}

static FILE *create(const char *pattern)
{
	char path[64];
	snprintf(path, sizeof(path), pattern, getpid());
	FILE *file = fopen(path, "w+");
	if (!file)
		err(1, "%s", path);
	setbuf(file, NULL);
	return file;
}

static void emit(uint8_t *at, const char *name, uint64_t index)
{
	size_t name_size = strlen(name) + 1;
	struct load_record load = {
		.head = { JIT_CODE_LOAD, sizeof(load) + name_size + sizeof(loop), now() },
		.pid = getpid(),
		.tid = getpid(),
		.vma = (uintptr_t)at,
		.addr = (uintptr_t)at,
		.code_size = sizeof(loop),
		.index = index,
	};
	memcpy(at, loop, sizeof(loop));
	fwrite(&load, sizeof(load), 1, dump);
	fwrite(name, name_size, 1, dump);
	fwrite(loop, sizeof(loop), 1, dump);
	fprintf(map, "%lx %zx %s\n", (uintptr_t)at, sizeof(loop), name);
}

static void relocate(uint8_t *from, uint8_t *to, const char *name, uint64_t index)
{
	struct move_record move = {
		.head = { JIT_CODE_MOVE, sizeof(move), now() },
		.pid = getpid(),
		.tid = getpid(),
		.vma = (uintptr_t)to,
		.old_addr = (uintptr_t)from,
		.new_addr = (uintptr_t)to,
		.code_size = sizeof(loop),
		.index = index,
	};
	memcpy(to, from, sizeof(loop));
	fwrite(&move, sizeof(move), 1, dump);
	fprintf(map, "%lx %zx %s\n", (uintptr_t)to, sizeof(loop), name);
}

static void run(uint8_t *code)
{
	((void (*)(long))code)(ITERATIONS);
}

int main(int argc, char **argv)
{
	uint64_t moved_index = argc > 1 ? strtoull(argv[1], NULL, 0) : (1ull << 32) + 1;

	map = create("/tmp/perf-%d.map");
	dump = create("jit-%d.dump");
	struct dump_header header = { 0x4a695444, 1,	    sizeof(header), EM_X86_64,
				      0,	  getpid(), now(),	    0 };
	fwrite(&header, sizeof(header), 1, dump);

	// An executable mapping of the dump is how a profiler learns of it.
	void *marker = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
	uint8_t *code = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (marker == MAP_FAILED || code == MAP_FAILED)
		err(1, "mmap");

	emit(code, "jit_first", 1);
	run(code);

	emit(code, "jit_second", 2);
	run(code);

	emit(code + PAGE, "jit_moved", moved_index);
	relocate(code + PAGE, code + 2 * PAGE, "jit_moved", moved_index);
	run(code + 2 * PAGE);

	struct record end = { JIT_CODE_CLOSE, sizeof(end), now() };
	fwrite(&end, sizeof(end), 1, dump);
	printf("%d\n", getpid());
	return 0;
}
