// Uses the parts of libsonde that the examples leave out, and prints what it finds.
#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The static library must leave this name to the program.
int error_new;

static pthread_barrier_t start;

static void check(struct sonde_error *error)
{
	if (!error)
		return;
	printf("error: %s\n", sonde_error_message(error));
	exit(1);
}

static void expect_error(struct sonde_error *error)
{
	printf("refused: %s\n", error ? sonde_error_message(error) : "no");
	sonde_error_destroy(error);
}

static char *fresh_pages(long count)
{
	char *pages = mmap(NULL, count * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, count * 4096, MADV_NOHUGEPAGE);
	return pages;
}

__attribute__((noinline)) static void touch(char *pages, long first, long count)
{
	for (long i = first; i < first + count; i++)
		pages[i * 4096] = 1; // THE LINE
}

static struct sonde_source *map_faults(struct sonde_events **events,
				       const struct sonde_target *target,
				       struct sonde_open_options options)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_ADDR,
		.exclude_kernel = 1,
	};
	struct sonde_source *source;
	options.size = sizeof(options);
	check(sonde_events_create(events));
	check(sonde_events_add_attr(*events, &attr, "faults"));
	check(sonde_source_map(*events, target, &options, &source));
	return source;
}

struct run {
	long count, first, last;
	int in_order;
};

// Follows the samples that fell in @pages.
static void read_faults(struct sonde_source *source, const char *pages, long size, struct run *run)
{
	const struct perf_event_header *record;
	const struct sonde_sample *sample;
	while (check(sonde_source_next_record(source, &record, &sample)), record) {
		if (!sample || sample->address - (uintptr_t)pages >= size * 4096UL)
			continue;
		long page = (sample->address - (uintptr_t)pages) / 4096;
		run->first = run->count ? run->first : page;
		run->in_order = record->type == PERF_RECORD_SAMPLE &&
				(!run->count++ || (run->in_order && page == run->last + 1));
		run->last = page;
	}
}

// Records of 48 bytes do not divide a ring, so many wrap round its end.
static void small_ring(int overwrite)
{
	struct sonde_events *events;
	struct sonde_source *source = map_faults(
		&events, NULL,
		(struct sonde_open_options){ .ring_size = 4096, .overwrite = overwrite });
	char *pages = fresh_pages(2000);
	struct run run = {};
	for (long page = 0; page < 2000; page += 20) {
		check(sonde_events_enable(events));
		touch(pages, page, 20);
		check(sonde_events_disable(events));
		if (!overwrite || page == 1980)
			read_faults(source, pages, 2000, &run);
	}
	printf("count %ld first %ld last %ld in_order %d lost %lu\n", run.count, run.first,
	       run.last, run.in_order, sonde_source_lost(source));
	sonde_source_destroy(source);
	sonde_events_destroy(events);
}

static void *work(void *pages)
{
	static __thread int tid;
	*(int **)pages = &tid;
	tid = gettid();
	pthread_barrier_wait(&start);
	pthread_barrier_wait(&start);
	touch(pages, 1, 100);
	return NULL;
}

static void exiting_thread(void)
{
	char *pages = fresh_pages(101);
	pthread_t thread;
	pthread_barrier_init(&start, NULL, 2);
	pthread_create(&thread, NULL, work, pages);
	pthread_barrier_wait(&start);

	struct sonde_target *target;
	struct sonde_events *events;
	int tid = **(int **)pages;
	check(sonde_target_create(&target));
	check(sonde_target_add_thread(target, tid));
	struct sonde_source *source = map_faults(&events, target, (struct sonde_open_options){});
	check(sonde_events_enable(events));
	printf("live before %d\n", sonde_source_prune(source) > 0);
	pthread_barrier_wait(&start);
	while (sonde_source_prune(source)) {
		const int *fds;
		sonde_source_descriptors(source, &fds);
		poll(&(struct pollfd){ fds[0], POLLIN }, 1, -1);
	}
	struct run run = {};
	read_faults(source, pages, 101, &run);
	printf("after the exit %ld\n", run.count);
	pthread_join(thread, NULL);
	sonde_source_destroy(source);
	sonde_events_destroy(events);
	sonde_target_destroy(target);
}

static void names(void)
{
	struct sonde_events *events;
	struct sonde_source *source = map_faults(
		&events, NULL, (struct sonde_open_options){ .stacks = "auto", .registers = 1 });
	char *page = fresh_pages(1);
	check(sonde_events_enable(events));
	touch(page, 0, 1);
	check(sonde_events_disable(events));
	const struct sonde_sample *sample;
	while (check(sonde_source_next(source, &sample)), sample->address != (uintptr_t)page)
		;
	const struct sonde_frame *const *frames, *frame;
	const struct sonde_field *const *registers;
	size_t depth, count;
	check(sonde_sample_stack(sample, &frames, &depth));
	check(sonde_sample_registers(sample, &registers, &count));
	check(sonde_source_resolve(source, sample->tid, sample->ip, &frame));
	printf("%s from %s, %s:%u\n", frames[0]->symbol, frames[depth - 1]->symbol,
	       basename(frame->file), frame->line);
	for (size_t i = 0; i < count; i++)
		if (registers[i]->number == sample->ip)
			printf("the address is in %s\n", registers[i]->name);
	sonde_source_destroy(source);
	sonde_events_destroy(events);
}

static void mistakes(void)
{
	struct sonde_events *events;
	struct sonde_source *source;
	struct sonde_count count;
	struct {
		struct sonde_open_options known;
		uint64_t future;
	} newer = { { sizeof(newer) }, 1 };
	check(sonde_events_create(&events));
	expect_error(sonde_events_add(events, "task-clok"));
	check(sonde_events_add(events, "task-clock"));
	expect_error(sonde_events_enable(events));
	expect_error(sonde_events_open(events, NULL, &newer.known));
	newer.future = 0;
	check(sonde_events_open(events, NULL, &newer.known));
	expect_error(sonde_events_read(events, 1, SONDE_ALL, SONDE_ALL, &count));
	expect_error(sonde_source_open("/dev/null", &source));
	sonde_events_destroy(events);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "wrap") || !strcmp(argv[1], "overwrite"))
		small_ring(argv[1][0] == 'o');
	else if (!strcmp(argv[1], "exit"))
		exiting_thread();
	else if (!strcmp(argv[1], "names"))
		names();
	else
		mistakes();
	for (int number = 1; number < SIGRTMIN; number++) {
		struct sigaction action;
		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL &&
		    action.sa_handler != SIG_IGN)
			printf("signal %d has a handler\n", number);
	}
	return 0;
}
