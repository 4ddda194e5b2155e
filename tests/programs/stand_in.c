// Preloaded into sonde, this makes it meet another machine. tests/support/machines.py describes
// that machine through the environment, and answers for its kernel over a socket.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#define REAL(name) ((typeof(&name))dlsym(RTLD_NEXT, #name))
#define ATTR_ROOM 256

/** A call of perf_event_open. It comes back with .errnum set, or with what to open instead. */
struct request {
	int32_t pid, cpu, group_fd, flags, uid, errnum;
	uint32_t attr[ATTR_ROOM / 4]; // The second is its size.
};

void aux_note_event(int fd, const struct perf_event_attr *attr, int cpu); // In stand_in_aux.c.

static const char *setting(const char *name)
{
	return getenv(name) ?: "";
}

static void refuse(unsigned call, unsigned errnum, int argument, unsigned value)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, args) + 8 * (argument < 0 ? 0 : argument)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, argument >= 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | errnum),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(*code), code };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		abort();
}

// A filter also catches the calls that libc makes by itself.
__attribute__((constructor)) static void start(void)
{
	unsigned call, errnum, value;
	int argument, length;

	unsetenv("LD_PRELOAD"); // The workload runs on the real machine.
	for (const char *list = setting("STAND_IN_REFUSED");
	     sscanf(list, "%u:%u:%d:%u%n", &call, &errnum, &argument, &value, &length) == 4;
	     list += length)
		refuse(call, errnum, argument, value);
}

static long open_event(const uint32_t *attr, int pid, int cpu, int group_fd, int flags)
{
	struct request request = { pid, cpu, group_fd, flags, geteuid() };
	struct sockaddr_un address = { AF_UNIX };
	int kernel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	memcpy(request.attr, attr, attr[1] < ATTR_ROOM ? attr[1] : ATTR_ROOM);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/kernel", setting("STAND_IN"));
	if (connect(kernel, (struct sockaddr *)&address, sizeof(address)) ||
	    write(kernel, &request, sizeof(request)) < 0 ||
	    TEMP_FAILURE_RETRY(read(kernel, &request, sizeof(request))) != sizeof(request))
		abort();
	int fd = request.errnum ? -1 :
				  REAL(syscall)(SYS_perf_event_open, request.attr, request.pid,
						request.cpu, request.group_fd, request.flags);
	int errnum = request.errnum ?: errno;
	if (write(kernel, &fd, sizeof(fd)) < 0)
		abort();
	close(kernel);
	aux_note_event(fd, (const void *)attr, cpu);
	errno = errnum;
	return fd;
}

long syscall(long number, ...)
{
	long word[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		word[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open)
		return open_event((void *)word[0], word[1], word[2], word[3], word[4]);
	return REAL(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

/** The stand-in's own file for an absolute @path, if it has one. One name it may lack everywhere.
 */
static const char *in_place_of(const char *path, char own[PATH_MAX])
{
	snprintf(own, PATH_MAX, "%s/files%s", setting("STAND_IN"), path);
	if (*path && !strcmp(path, setting("STAND_IN_LACKS")))
		return "/proc/self/none";
	struct stat status;
	return *path == '/' && !stat(own, &status) && S_ISREG(status.st_mode) ? own : path;
}

#define WRAP_OPENAT(name)                                                                         \
	int name(int directory, const char *path, int flags, ...)                                 \
	{                                                                                         \
		char own[PATH_MAX];                                                               \
		va_list list;                                                                     \
		va_start(list, flags);                                                            \
		int fd = REAL(name)(directory, in_place_of(path, own), flags, va_arg(list, int)); \
		va_end(list);                                                                     \
		return fd;                                                                        \
	}
WRAP_OPENAT(openat)
WRAP_OPENAT(openat64)

int faccessat(int directory, const char *path, int mode, int flags)
{
	char own[PATH_MAX];
	return REAL(faccessat)(directory, in_place_of(path, own), mode, flags);
}

int uname(struct utsname *names)
{
	int result = REAL(uname)(names);
	snprintf(names->release, sizeof(names->release), "%s", setting("STAND_IN_RELEASE"));
	return result;
}

int get_nprocs(void)
{
	return atoi(setting("STAND_IN_CPUS")) ?: REAL(get_nprocs)();
}

long sysconf(int name)
{
	return name == _SC_NPROCESSORS_ONLN ? get_nprocs() : REAL(sysconf)(name);
}
