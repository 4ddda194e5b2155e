#include "system/root.h"

#include <errno.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/containers/hash.h"

enum { READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY };
enum { MOST_DIRECTORIES = 256, MOST_LINKS = 40 };

int root_open(pid_t pid)
{
	return open(PROC_PATH(pid, "root"), O_PATH | O_CLOEXEC);
}

static uint64_t identity_of(int dir_fd, const char *path)
{
	struct statx status;
	if (statx(dir_fd, path, AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status))
		return 0;
	// Before Linux 5.8 the mount's id is 0, and many file systems have one inode number for a
	// root.
	uint64_t device = hash_pair(status.stx_dev_major, status.stx_dev_minor);
	return hash_pair(hash_pair(status.stx_mnt_id, device), status.stx_ino);
}

uint64_t root_identity(int root_fd)
{
	return identity_of(root_fd, "");
}

bool root_is_ours(int root_fd)
{
	uint64_t identity = root_identity(root_fd);
	return identity && identity == identity_of(AT_FDCWD, "/");
}

/** The directories from a root down to where a path has led. It owns all but the root. */
struct descent {
	int directories[MOST_DIRECTORIES];
	size_t depth;
};

static void climb_to(struct descent *descent, size_t depth)
{
	int errnum = errno;
	while (descent->depth > depth)
		close(descent->directories[descent->depth--]);
	errno = errnum;
}

static int fail_with(int errnum)
{
	errno = errnum;
	return -1;
}

/** The kernel is never left to follow a link or a "..", since either could lead out. */
static int descend(struct descent *descent, const char *path, int flags, unsigned links)
{
	char name[NAME_MAX + 1], target[PATH_MAX];
	if (*path == '/')
		climb_to(descent, 0);
	while (*(path += strspn(path, "/"))) {
		int here = descent->directories[descent->depth];
		size_t length = strcspn(path, "/");
		if (length > NAME_MAX || descent->depth + 1 == MOST_DIRECTORIES)
			return fail_with(ENAMETOOLONG);
		*(char *)mempcpy(name, path, length) = '\0';
		path += length;
		if (!strcmp(name, ".") || !strcmp(name, "..")) {
			climb_to(descent, descent->depth - (name[1] && descent->depth));
			continue;
		}
		ssize_t size = readlinkat(here, name, target, sizeof(target));
		if (size >= 0 && (links == MOST_LINKS || size + strlen(path) >= sizeof(target)))
			return fail_with(ELOOP);
		if (size >= 0) {
			memcpy(target + size, path, strlen(path) + 1);
			return descend(descent, target, flags, links + 1);
		}
		int fd = openat(here, name,
				O_NOFOLLOW | (*path ? O_PATH | O_DIRECTORY | O_CLOEXEC : flags));
		if (fd < 0 || !*path)
			return fd;
		descent->directories[++descent->depth] = fd;
	}
	return openat(descent->directories[descent->depth], ".", flags);
}

int open_in_root(int root_fd, const char *path, int flags)
{
	struct open_how how = { .flags = flags,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	// It came in Linux 5.6, and a seccomp filter may be older than that.
	if (fd >= 0 || (errno != ENOSYS && errno != EPERM))
		return fd;

	struct descent descent = { { root_fd } };
	fd = descend(&descent, path, flags, 0);
	climb_to(&descent, 0);
	return fd;
}

static bool is_regular(int dir_fd, const char *path, int flags)
{
	struct stat status;
	if (fstatat(dir_fd, path, &status, flags))
		return false;
	errno = S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
	return S_ISREG(status.st_mode);
}

int open_regular(int dir_fd, const char *path)
{
	return is_regular(dir_fd, path, 0) ? openat(dir_fd, path, READ_FLAGS) : -1;
}

int open_regular_in_root(int root_fd, const char *path)
{
	SCOPED(fd) int place = open_in_root(root_fd, path, O_PATH | O_CLOEXEC);
	return place >= 0 && is_regular(place, "", AT_EMPTY_PATH) ?
		       open_in_root(root_fd, path, READ_FLAGS) :
		       -1;
}

bool paths_are_one_file(const char *one, const char *other)
{
	struct stat a, b;
	return !stat(one, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

const char *root_prefix(pid_t pid, char prefix[PROC_PATH_SIZE])
{
	const char *mounts = PROC_PATH(pid, "ns/mnt");
	struct stat status;
	if (stat(mounts, &status) || paths_are_one_file(mounts, "/proc/self/ns/mnt"))
		return "";
	return proc_path_in(prefix, "/proc/%d/root", pid);
}

const char *find_in_root(const char *prefix, const char *path, struct arena *arena)
{
	prefix = *path == '/' ? prefix : "";
	SCOPED(fd) int root_fd = *prefix ? open(prefix, O_PATH | O_CLOEXEC) : -1;
	SCOPED(fd)
	int fd = *prefix ? open_in_root(root_fd, path, O_PATH | O_CLOEXEC) :
			   open(path, O_PATH | O_CLOEXEC);
	char link[PROC_PATH_SIZE], real[PATH_MAX] = "";
	if (fd < 0 || !is_regular(fd, "", AT_EMPTY_PATH) ||
	    readlink(proc_path_in(link, "/proc/self/fd/%d", fd), real, sizeof(real) - 1) < 0)
		return NULL;
	const char *found = arena_printf(arena, "%s%s", prefix, real);
	if (!found || paths_are_one_file(found, link))
		return found;
	// After a chroot the kernel gives our own name for it. A deleted file has none.
	return paths_are_one_file(real, link) ? arena_strdup(arena, real) :
						arena_printf(arena, "%s%s", prefix, path);
}
