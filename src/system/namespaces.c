#include "system/namespaces.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "system/procfs.h"

#define FIRST_PID_NAMESPACE 0xEFFFFFFCU // Its inode, as linux/nsfs.h has it.

/** Each line is a clock's name, seconds and nanoseconds. */
static int64_t read_offset(const char *path, const char *name)
{
	char offsets[256];
	procfs_read_start(path, offsets, sizeof(offsets));
	char *at = strstr(offsets, name);
	if (!at)
		return 0;
	int64_t seconds = strtoll(at + strlen(name), &at, 10);
	return seconds * (int64_t)NS_PER_SECOND + strtol(at, NULL, 10);
}

struct host_clock host_clock(clockid_t id)
{
	const char *name = id == CLOCK_BOOTTIME ? "boottime" : "monotonic";
	if (id != CLOCK_BOOTTIME && id != CLOCK_MONOTONIC && id != CLOCK_MONOTONIC_RAW)
		return (struct host_clock){ id };
	return (struct host_clock){ id, read_offset("/proc/self/timens_offsets", name) };
}

uint64_t host_monotonic_ns(void)
{
	static _Atomic int64_t offset_ns =
		INT64_MIN; // Read once: the kernel lets nobody change it.

	if (offset_ns == INT64_MIN)
		offset_ns = host_clock(CLOCK_MONOTONIC).offset_ns;
	return monotonic_ns() - offset_ns;
}

int64_t monotonic_offset_of(pid_t pid)
{
	return read_offset(PROC_PATH(pid, "timens_offsets"), "monotonic");
}

bool in_pid_namespace(void)
{
	struct stat status;
	return !stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE;
}
