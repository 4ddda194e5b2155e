// Runs a command under intel_pt// through libsonde, and copies the trace to standard output.
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void check(struct sonde_error *err)
{
	if (err) {
		fprintf(stderr, "%s\n", sonde_error_message(err));
		exit(1);
	}
}

int main(int argc, char **argv)
{
	struct sonde_open_options options = { sizeof(options), .inherit = 1, .aux_size = 120000 };
	const struct perf_event_header *record;
	const struct sonde_sample *sample;
	struct sonde_events *events;
	struct sonde_source *source;
	struct sonde_aux aux;
	uint64_t offset = 0;

	check(sonde_events_create(&events));
	check(sonde_events_add(events, "intel_pt//u"));
	check(sonde_source_map(events, NULL, &options, &source));
	check(sonde_events_enable(events));
	if (!fork()) {
		execvp(argv[1], argv + 1);
		_exit(127);
	}
	for (int has_ended = 0; !has_ended; usleep(1000)) {
		has_ended = waitpid(-1, NULL, WNOHANG);
		while (check(sonde_source_next_record(source, &record, &sample)), record) {
			if (!sonde_record_aux(record, &aux))
				continue;
			if (aux.offset != offset || aux.cpu < 0)
				return 2;
			offset += fwrite(aux.bytes, 1, aux.size, stdout);
		}
	}
	sonde_source_destroy(source);
	sonde_events_destroy(events);
	return 0;
}
