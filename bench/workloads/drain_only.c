// The least that a tracer can do: run a command with the tracepoints whose ids are given, and
// throw their samples away. Usage: drain_only ID ID COMMAND...
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RING_SIZE = 8 << 20, MOST_CPUS = 1024 };

static int open_tracepoint(const char *id, int cpu)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_TRACEPOINT,
		.config = atoi(id),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.disabled = 1,
		.inherit = 1,
		.enable_on_exec = 1,
		.watermark = 1,
		.wakeup_watermark = RING_SIZE / 4,
	};
	return syscall(SYS_perf_event_open, &attr, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int main(int argc, char **argv)
{
	struct pollfd waits[MOST_CPUS + 1];
	volatile struct perf_event_mmap_page *rings[MOST_CPUS];
	int cpus = sysconf(_SC_NPROCESSORS_ONLN);
	for (int cpu = 0; cpu < cpus && cpu < MOST_CPUS; cpu++) {
		int fd = open_tracepoint(argv[1], cpu);
		rings[cpu] = mmap(NULL, RING_SIZE + getpagesize(), PROT_READ | PROT_WRITE,
				  MAP_SHARED, fd, 0);
		if (rings[cpu] == MAP_FAILED ||
		    ioctl(open_tracepoint(argv[2], cpu), PERF_EVENT_IOC_SET_OUTPUT, fd)) {
			perror("cannot open the tracepoints");
			return 1;
		}
		waits[cpu] = (struct pollfd){ fd, POLLIN };
	}
	pid_t child = fork();
	if (!child)
		_exit(execvp(argv[3], argv + 3));
	waits[cpus] = (struct pollfd){ syscall(SYS_pidfd_open, child, 0), POLLIN };
	while (poll(waits, cpus + 1, -1) > 0 && !waits[cpus].revents)
		for (int cpu = 0; cpu < cpus; cpu++)
			rings[cpu]->data_tail = rings[cpu]->data_head;
	int status;
	return waitpid(child, &status, 0) < 0 || status;
}
