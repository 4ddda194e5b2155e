// The part of the stand-in that plays a tracing PMU: the event of type $STAND_IN_AUX_TYPE.
//
// The files $STAND_IN/aux/CPU.0, CPU.1... ("any" for a thread's area) are written into that CPU's
// AUX area in turn, and each is removed once sonde has taken it. What does not fit is dropped, and
// the event then stops until it is enabled again, as in the kernel. An area that is mapped
// read-only is overwritten, and its head shows only when the event is disabled, without its turns.
//
// The kernel's ring cannot be written to, so sonde gets a copy, with AUX records added. The eight
// bytes "TIMENOW!" in a file become the time of the last real record, which the copy's first page
// declares to be the trace's clock.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((typeof(&name))dlsym(RTLD_NEXT, #name))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define TRAILER_FIELDS \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
enum { MOST_FDS = 256, PAGE = 4096 };

static struct event {
	bool is_event, traces, overwrites, is_stopped, is_playing;
	int cpu, next_file;
	struct perf_event_mmap_page *real, *shown; // The same, unless this event maps its ring.
	size_t trailer_size;
	uint64_t trailer[4], head; // The last real record's; its second word is the time.
	char *area;
} events[MOST_FDS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void aux_note_event(int fd, const struct perf_event_attr *attr, int cpu)
{
	const char *type = getenv("STAND_IN_AUX_TYPE");

	if (!type || fd < 0 || fd >= MOST_FDS)
		return;
	pthread_mutex_lock(&lock);
	events[fd] = (struct event){ true, attr->type == (unsigned)atoi(type), .cpu = cpu,
				     .trailer_size = 8 * __builtin_popcountll(attr->sample_type &
									      TRAILER_FIELDS) };
	pthread_mutex_unlock(&lock);
}

static char *byte_of(struct perf_event_mmap_page *ring, uint64_t at)
{
	return (char *)ring + PAGE + at % ring->data_size;
}

static void append(struct event *event, const void *record, size_t size)
{
	struct perf_event_mmap_page *ring = event->shown;

	if (ring->data_head + size - LOAD(ring->data_tail) > ring->data_size)
		abort();
	for (size_t i = 0; i < size; i++)
		*byte_of(ring, ring->data_head + i) = ((const char *)record)[i];
	STORE(ring->data_head, ring->data_head + size);
}

static void forward(struct event *event)
{
	static uint64_t record[8192];
	struct perf_event_mmap_page *real = event->real;

	while (real != event->shown && real->data_tail != LOAD(real->data_head)) {
		const struct perf_event_header *header = (void *)byte_of(real, real->data_tail);
		for (size_t i = 0; i < header->size; i++)
			((char *)record)[i] = *byte_of(real, real->data_tail + i);
		append(event, record, header->size);
		if (header->type != PERF_RECORD_SAMPLE)
			memcpy(event->trailer, (char *)record + header->size - event->trailer_size,
			       event->trailer_size);
		STORE(real->data_tail, real->data_tail + header->size);
	}
}

static void add_record(struct event *event, uint32_t type, const uint64_t *body, size_t size)
{
	uint64_t record[8];
	struct perf_event_header header = { type, 0, sizeof(header) + size + event->trailer_size };

	memcpy(record, &header, sizeof(header));
	memcpy(record + 1, body, size);
	memcpy(record + 1 + size / 8, event->trailer, event->trailer_size);
	if (event->real != event->shown)
		append(event, record, header.size);
}

static void write_trace(struct event *event, char *bytes, size_t size)
{
	size_t room = event->shown->aux_size;
	uint64_t offset = event->head;

	for (char *at = bytes; (at = memmem(at, bytes + size - at, "TIMENOW!", 8));)
		memcpy(at, &event->trailer[1], 8);
	event->is_stopped = size > room && !event->overwrites;
	size = event->is_stopped ? room : size;
	for (size_t i = 0; i < size; i++)
		event->area[event->head++ % room] = bytes[i];
	if (!offset)
		add_record(event, PERF_RECORD_ITRACE_START, event->trailer, 8);
	if (event->overwrites)
		return;
	STORE(event->shown->aux_head, event->head);
	add_record(event, PERF_RECORD_AUX,
		   (uint64_t[]){ offset, size, event->is_stopped ? PERF_AUX_FLAG_TRUNCATED : 0 },
		   24);
}

static void play(struct event *event)
{
	char path[PATH_MAX], cpu[16] = "any";
	struct stat status;

	if (event->cpu >= 0)
		snprintf(cpu, sizeof(cpu), "%d", event->cpu);
	snprintf(path, sizeof(path), "%s/aux/%s.%d", getenv("STAND_IN"), cpu, event->next_file);
	if (event->is_playing) {
		if (event->is_stopped ||
		    (!event->overwrites && LOAD(event->shown->aux_tail) != event->head))
			return;
		unlink(path);
		event->next_file++;
		event->is_playing = false;
		return;
	}
	bool has_run = event->trailer[1] || event->real == event->shown;
	int fd = has_run ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0 || fstat(fd, &status))
		return;
	char *bytes = malloc(status.st_size);
	if (read(fd, bytes, status.st_size) != status.st_size)
		abort();
	forward(event); // So the time is from after the file's arrival.
	write_trace(event, bytes, status.st_size);
	event->is_playing = true;
	free(bytes);
	close(fd);
}

static void *run_player(void *unused)
{
	for (;; usleep(1000)) {
		pthread_mutex_lock(&lock);
		for (struct event *event = events; event < events + MOST_FDS; event++) {
			if (event->area) {
				forward(event);
				play(event);
			}
		}
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

static void start_player(void)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_create(&thread, NULL, run_player, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void *map(size_t size, int protection, int flags, int fd, off_t offset)
{
	return REAL(mmap64)(NULL, size, protection, flags, fd, offset);
}

static void *map_zeros(size_t size)
{
	return map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/** By the kernel's rules. */
static void *map_area(struct event *event, size_t size, int protection, off_t offset)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const struct perf_event_mmap_page *ring = event->shown;

	errno = EINVAL;
	if (!event->traces || !ring || ring->aux_offset != (uint64_t)offset ||
	    ring->aux_size != size || size & (size - 1) ||
	    (uint64_t)offset < PAGE + ring->data_size)
		return MAP_FAILED;
	pthread_once(&once, start_player);
	event->overwrites = !(protection & PROT_WRITE);
	return event->area = map_zeros(size);
}

static void *map_ring(struct event *event, size_t size, int protection, int fd)
{
	event->real = event->shown = map(size, protection, MAP_SHARED, fd, 0);
	if (event->traces && event->real != MAP_FAILED) {
		event->shown = map_zeros(size);
		event->shown->data_size = size - PAGE;
		event->shown->time_mult = event->shown->cap_user_time_zero = 1;
	}
	return event->shown;
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	if (fd < 0 || fd >= MOST_FDS || !events[fd].is_event ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &(uint64_t){ 0 }))
		return REAL(mmap64)(address, size, protection, flags, fd, offset);
	pthread_mutex_lock(&lock);
	void *memory = offset ? map_area(&events[fd], size, protection, offset) :
				map_ring(&events[fd], size, protection, fd);
	pthread_mutex_unlock(&lock);
	return memory;
}

int munmap(void *address, size_t size)
{
	pthread_mutex_lock(&lock);
	for (struct event *event = events; event < events + MOST_FDS; event++)
		if (event->area == address)
			event->area = NULL;
	pthread_mutex_unlock(&lock);
	return REAL(munmap)(address, size);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list list;

	va_start(list, request);
	unsigned long argument = va_arg(list, unsigned long);
	va_end(list);
	if (fd < 0 || fd >= MOST_FDS || !events[fd].traces || request == PERF_EVENT_IOC_ID)
		return REAL(ioctl)(fd, request, argument);

	struct event *event = &events[fd];
	pthread_mutex_lock(&lock);
	if (request == PERF_EVENT_IOC_SET_OUTPUT)
		event->real = event->shown = events[argument].shown;
	if (request == PERF_EVENT_IOC_ENABLE)
		event->is_stopped = false;
	if (request == PERF_EVENT_IOC_DISABLE && event->area)
		forward(event);
	if (request == PERF_EVENT_IOC_DISABLE && event->area && event->overwrites)
		STORE(event->shown->aux_head, event->head % event->shown->aux_size);
	pthread_mutex_unlock(&lock);
	return REAL(ioctl)(fd, request, argument);
}
