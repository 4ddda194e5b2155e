// Counts a region of this program's own code.
//
//	cc count.c $(pkg-config --cflags --libs sonde)
#include <inttypes.h>
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void check(struct sonde_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", sonde_error_message(error));
	exit(1);
}

static void touch_pages(long count)
{
	long size = sysconf(_SC_PAGESIZE);
	for (long i = 0; i < count; i++)
		*(char *)mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

int main(void)
{
	struct sonde_events *events;
	check(sonde_events_create(&events));
	check(sonde_events_add(events, "task-clock,page-faults"));
	check(sonde_events_open(events, NULL, NULL));

	check(sonde_events_enable(events));
	touch_pages(1000);
	check(sonde_events_disable(events));

	for (size_t i = 0; sonde_events_name(events, i); i++) {
		struct sonde_count count;
		check(sonde_events_read(events, i, SONDE_ALL, SONDE_ALL, &count));
		printf("%s %" PRIu64 "\n", sonde_events_name(events, i), count.value);
	}
	sonde_events_destroy(events);
	return 0;
}
