// Runs generated x86-64 code, described in /tmp/perf-PID.map, and prints its PID.
// Usage: mapped FORMAT. FORMAT is the whole map, with a printf conversion for the code's address.
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../unwind/busy.h"

static const unsigned char count_down[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };

int main(int argc, char **argv)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (code == MAP_FAILED)
		err(1, "mmap");
	memcpy(code, count_down, sizeof(count_down));

	char path[32];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = argc > 1 ? fopen(path, "w") : NULL;
	if (map) {
		fprintf(map, argv[1], code);
		fclose(map);
	}
	for (int round = 0; round < 5; round++)
		FOR_A_WHILE(1)
	((void (*)(long))code)(1000000);
	printf("%d\n", getpid());
	return 0;
}
