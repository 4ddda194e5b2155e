#include "system/namespaces.h"

#include <sys/stat.h>

#include "system/procfs.h"

#define FIRST_PID_NAMESPACE 0xEFFFFFFCU // Its inode, as linux/nsfs.h has it.

static int64_t read_offset(const char *path, clockid_t id)
{
	char offsets[TIME_OFFSETS_SIZE];

	procfs_read_start(path, offsets, sizeof(offsets));
	return time_offset_in(offsets, id);
}

struct host_clock host_clock(clockid_t id)
{
	return (struct host_clock){ id, read_offset(OWN_TIME_OFFSETS, id) };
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
	return read_offset(PROC_PATH(pid, "timens_offsets"), CLOCK_MONOTONIC);
}

bool in_pid_namespace(void)
{
	struct stat status;
	return !stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE;
}
