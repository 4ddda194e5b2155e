// Samples a running process until it exits, and prints where each sample fell.
//
//	cc sample.c $(pkg-config --cflags --libs sonde) && ./a.out PID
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

static void print_samples(struct sonde_source *source)
{
	const struct sonde_sample *sample;
	while (check(sonde_source_next(source, &sample)), sample) {
		const struct sonde_frame *const *frames;
		size_t depth;
		check(sonde_sample_stack(sample, &frames, &depth));
		printf("%s %s\n", sample->comm, frames[0]->symbol ? frames[0]->symbol : "?");
	}
}

int main(int argc, char **argv)
{
	struct sonde_target *target;
	struct sonde_events *events;
	struct sonde_source *source;
	if (argc != 2)
		return 2;
	check(sonde_target_create(&target));
	check(sonde_target_add_process(target, atoi(argv[1])));
	check(sonde_events_create(&events));
	check(sonde_events_add(events, "cpu-clock/freq=99/"));
	check(sonde_source_map(events, target, NULL, &source));
	check(sonde_events_enable(events));

	// Read after pruning, so that the last samples of a thread are not missed.
	for (size_t live = 1; live;) {
		check(sonde_source_poll(source, -1));
		live = sonde_source_prune(source);
		print_samples(source);
	}
	sonde_source_destroy(source);
	sonde_events_destroy(events);
	sonde_target_destroy(target);
	return 0;
}
