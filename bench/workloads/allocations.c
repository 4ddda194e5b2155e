// Usage: allocations COUNT LARGEST
// Does nothing but replace one of a thousand blocks with another, of up to LARGEST bytes.
#include <stdint.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	static char *blocks[1024];
	uint64_t random = 1, largest = strtoull(argv[2], NULL, 10);

	for (long left = atol(argv[1]); left; left--) {
		random = random * 6364136223846793005 + 1442695040888963407;
		char **block = &blocks[left % 1024];
		free(*block);
		*block = malloc(1 + ((random >> 32) * largest >> 32));
		**block = 1;
	}
	return 0;
}
