// Prints the samples of a recording with their stacks, root first.
//
//	cc read.c $(pkg-config --cflags --libs sonde) && ./a.out perf.data
#include <inttypes.h>
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>

static void check(struct sonde_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", sonde_error_message(error));
	exit(1);
}

int main(int argc, char **argv)
{
	struct sonde_source *source;
	check(sonde_source_open(argc > 1 ? argv[1] : "perf.data", &source));

	const struct sonde_sample *sample;
	while (check(sonde_source_next(source, &sample)), sample) {
		const struct sonde_frame *const *frames;
		size_t depth;
		check(sonde_sample_stack(sample, &frames, &depth));
		printf("%" PRIu64 " %s", sample->time, sample->comm);
		while (depth--)
			printf(";%s", frames[depth]->symbol ? frames[depth]->symbol : "[unknown]");
		putchar('\n');
	}
	for (const char *warning; (warning = sonde_source_warning(source));)
		fprintf(stderr, "%s\n", warning);
	sonde_source_destroy(source);
	return 0;
}
