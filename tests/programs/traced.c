// The workload under a stand-in's trace: traced STAGED AUX .
// It hands the folder STAGED to the stand-in as AUX, and waits until all of it has been played.
#include <stdio.h>
#include <unistd.h>

struct counters {
	long requests;
	struct {
		int hits, misses;
	} by_kind[2];
} counters;

int main(int argc, char **argv)
{
	usleep(20000);
	if (rename(argv[1], argv[2]))
		return 1;
	for (int tries = 0; rmdir(argv[2]); tries++) {
		if (tries == 60000)
			return 2;
		usleep(1000);
	}
	return 0;
}
