#include "base/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define DESCRIPTORS "/proc/self/fd"

enum { LARGEST_COPY = 16 << 20 }; // Of an earlier file, kept in memory while it is written over.

void output_spare(const char *path)
{
	// The descriptor is the note, and so it is never closed.
	open(strcmp(path, "-") ? path : DESCRIPTORS "/0", O_PATH | O_CLOEXEC);
}

void audience_narrow(struct audience *audience, const struct stat *file)
{
	if (file->st_mode & S_IROTH || audience->reach == AUDIENCE_OWNER)
		return;
	bool shares_group = audience->reach == AUDIENCE_ANYONE || audience->group == file->st_gid;
	*audience = (struct audience){ file->st_mode & S_IRGRP && shares_group ? AUDIENCE_GROUP :
										 AUDIENCE_OWNER,
				       file->st_gid };
}

/** The permissions that a file of @group may have. */
static mode_t widest_mode(struct audience audience, gid_t group)
{
	if (audience.reach == AUDIENCE_ANYONE)
		return 0777;
	return audience.reach == AUDIENCE_GROUP && audience.group == group ? 0770 : 0700;
}

/** Another user's file stays as that user has made it. */
static void keep_to_audience(const struct output *output, struct audience audience)
{
	struct stat file;

	if (!fstat(output->fd, &file) && S_ISREG(file.st_mode) &&
	    file.st_mode & 0777 & ~widest_mode(audience, file.st_gid))
		fchmod(output->fd, file.st_mode & widest_mode(audience, file.st_gid));
}

static struct error *would_lose(const char *name, const char *what)
{
	return error_hint(error_new(ERROR_USAGE, "%s is %s, and would be lost", name, what),
			  "move it, or write elsewhere with -o");
}

/** Fails if sonde itself has @file open for reading. Sets @is_inherited if its parent opened it. */
static struct error *refuse_input(const char *name, const struct stat *file, bool *is_inherited)
{
	DIR *descriptors = opendir(DESCRIPTORS);
	bool is_read = false;

	if (!descriptors)
		return error_os(errno, "cannot tell whether %s is an input: " DESCRIPTORS, name);
	for (struct dirent *entry; (entry = readdir(descriptors));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		struct stat held;
		if (fstatat(dirfd(descriptors), entry->d_name, &held, 0) ||
		    held.st_dev != file->st_dev || held.st_ino != file->st_ino)
			continue;
		if (fcntl(fd, F_GETFD) & FD_CLOEXEC)
			is_read |= (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
		else
			*is_inherited = true;
	}
	closedir(descriptors);
	return is_read ? would_lose(name, "an input") : NULL;
}

static PRINTF_LIKE(2, 3) struct error *make_path(char **path, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	if (vasprintf(path, format, args) < 0)
		*path = NULL;
	va_end(args);
	return *path ? NULL : error_no_memory();
}

static struct error *cannot_create(const struct output *output)
{
	return error_hint(error_os(errno, "cannot create %s", output->name),
			  "choose another place with -o");
}

/** Sets .old if there is a recording to keep: a file that is not empty, or perf's directory. */
static struct error *plan_old(struct output *output)
{
	SCOPED(free) char *header = NULL;
	struct stat file;
	bool is_inherited;

	TRY(make_path(&header, "%s/data", output->name));
	if (lstat(output->name, &file) ||
	    !(S_ISDIR(file.st_mode) ? !access(header, F_OK) :
				      S_ISREG(file.st_mode) && file.st_size))
		return NULL;
	TRY(make_path(&output->old, "%s.old", output->name));
	return lstat(output->old, &file) ? NULL : refuse_input(output->old, &file, &is_inherited);
}

/** Where the file system allows, the new file has no name, so that a kill leaves no litter. */
static struct error *create_beside(struct output *output, const char *target, mode_t permissions)
{
	SCOPED(free) char *directory = NULL;
	const char *slash = strrchr(target, '/');

	TRY(make_path(&output->target, "%s", target));
	TRY(make_path(&directory, "%.*s.", slash ? (int)(slash + 1 - target) : 0, target));
	TRY(make_path(&output->scratch, "%s/sonde-%d-%" PRIx64, directory, getpid(),
		      monotonic_ns()));
	output->fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, permissions);
	output->is_unnamed = output->fd >= 0;
	if (output->is_unnamed)
		return NULL;
	output->fd = open(output->scratch, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
	output->is_partial = output->fd >= 0;
	return output->is_partial ? NULL : cannot_create(output);
}

static struct error *put_in_place(struct output *output)
{
	char self[32];

	snprintf(self, sizeof(self), DESCRIPTORS "/%d", output->fd);
	if (output->is_unnamed &&
	    linkat(AT_FDCWD, self, AT_FDCWD, output->scratch, AT_SYMLINK_FOLLOW))
		return cannot_create(output);
	output->is_partial = true;
	if (output->old && rename(output->target, output->old))
		return error_hint(error_os(errno, "cannot keep the previous %s as %s", output->name,
					   output->old),
				  "move it away, or write elsewhere with -o");
	if (rename(output->scratch, output->target))
		return cannot_create(output);
	output->is_partial = false;
	return NULL;
}

/** Whether a file of ours can take the place of @file, at @path, and be the same to its users. */
static bool can_replace(const char *path, const struct stat *file)
{
	SCOPED(free) char *directory = strndup(path, strrchr(path, '/') + 1 - path);
	struct statx more;

	return directory && !eaccess(directory, W_OK) && !eaccess(path, W_OK) &&
	       (file->st_uid == geteuid() || !geteuid()) && !statx(AT_FDCWD, path, 0, 0, &more) &&
	       !(more.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static struct error *replace(struct output *output, const char *path, const struct stat *file,
			     struct output_options options)
{
	TRY(create_beside(output, path, 0600));
	// The group's rights are for that group alone, and an earlier owner may not be in the
	// audience.
	uid_t owner = options.audience.reach == AUDIENCE_ANYONE ? file->st_uid : geteuid();
	mode_t kept = fchown(output->fd, owner, file->st_gid) ? 0707 : 0777;
	fchmod(output->fd, file->st_mode & kept & widest_mode(options.audience, file->st_gid));
	if (options.mode != OUTPUT_LIVE)
		return NULL;
	TRY(make_path(&output->old, "%s.earlier", output->scratch));
	output->has_displaced = true;
	return put_in_place(output);
}

static struct error *open_in_place(struct output *output, int flags, mode_t permissions)
{
	output->fd = open(output->name, O_CREAT | O_CLOEXEC | flags, permissions);
	return output->fd < 0 ? cannot_create(output) : NULL;
}

/**
 * Some hold the earlier file open, and wait for the output there: tail -f, the maker of an empty
 * temporary file, or the shell behind /dev/stdout. For them it is written over, not replaced.
 */
static struct error *open_over(struct output *output, const struct stat *file, bool is_inherited,
			       struct output_options options)
{
	SCOPED(free) char *target = realpath(output->name, NULL);
	struct rlimit limit; // Past 'ulimit -f', a copy could not be written back.
	bool is_small = !getrlimit(RLIMIT_FSIZE, &limit) &&
			(rlim_t)file->st_size <= min(limit.rlim_cur, (rlim_t)LARGEST_COPY);
	bool is_awaited = is_inherited || !file->st_size ||
			  (options.mode == OUTPUT_LIVE && is_small);

	if (!is_awaited && target && can_replace(target, file))
		return replace(output, target, file, options);
	if (is_small && !is_inherited) {
		SCOPED(error)
		struct error *unreadable = file_read(AT_FDCWD, output->name, &output->copy);
		output->has_copy = !unreadable;
		output->earlier_mode = file->st_mode;
	}
	return open_in_place(output, O_TRUNC | (eaccess(output->name, R_OK) ? O_WRONLY : O_RDWR),
			     0600);
}

static struct error *open_file(struct output *output, struct output_options options)
{
	const char *path = output->name;
	mode_t permissions = 0666 & widest_mode(options.audience, options.audience.group);
	struct stat file;
	bool is_new = *path && lstat(path, &file) && errno == ENOENT, is_inherited = false;
	mode_t kind = stat(path, &file) ? 0 : file.st_mode;

	if (S_ISREG(kind) || S_ISDIR(kind))
		TRY(refuse_input(path, &file, &is_inherited));
	// Binaries are opened only as samples lead to them, so any one may turn out to be an input.
	if (file_is_elf(path))
		return would_lose(path, "a binary");
	if (options.keeps_old)
		TRY(plan_old(output));
	if (options.mode == OUTPUT_APPEND)
		return open_in_place(output, O_WRONLY | O_APPEND, permissions);
	if (output->old || (is_new && options.mode == OUTPUT_WHOLE))
		return create_beside(output, path, permissions);
	return S_ISREG(kind) ? open_over(output, &file, is_inherited, options) :
			       open_in_place(output, kind ? O_WRONLY : O_RDWR, permissions);
}

static struct error *open_standard_output(struct output *output)
{
	struct stat file;
	bool is_inherited;

	output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	if (output->fd < 0 || fstat(output->fd, &file))
		return cannot_create(output);
	return S_ISREG(file.st_mode) ? refuse_input(output->name, &file, &is_inherited) : NULL;
}

struct error *output_open(const char *path, struct output_options options, struct output **ret)
{
	SCOPED(output) struct output *output = calloc(1, sizeof(*output));
	bool is_standard = !strcmp(path, "-");

	TRY(check_memory(output));
	output->fd = -1;
	TRY(make_path(&output->name, "%s", is_standard ? "standard output" : path));
	TRY(is_standard ? open_standard_output(output) : open_file(output, options));
	if (!is_standard)
		keep_to_audience(output, options.audience);
	*ret = TAKE(output);
	return NULL;
}

struct error *output_commit(struct output *output)
{
	// A network file system tells of a failed write when a descriptor is closed.
	int copy = fcntl(output->fd, F_DUPFD_CLOEXEC, 3);
	if (copy >= 0 && close(copy))
		return error_os(errno, "cannot write to %s", output->name);
	if (output->has_displaced)
		unlink(output->old);
	else if (output->target)
		TRY(put_in_place(output));
	output->has_displaced = output->has_copy = false;
	text_deinit(&output->copy);
	free(TAKE(output->target));
	return NULL;
}

void output_destroy(struct output *output)
{
	if (!output)
		return;
	if (output->is_partial)
		unlink(output->scratch);
	if (output->has_displaced)
		rename(output->old, output->target);
	if (output->has_copy && !ftruncate(output->fd, 0)) {
		pwrite_all(output->fd, output->copy.data, output->copy.length, 0);
		fchmod(output->fd, output->earlier_mode & 07777);
	}
	text_deinit(&output->copy);
	fd_leave(&output->fd);
	free(output->name);
	free(output->target);
	free(output->scratch);
	free(output->old);
	free(output);
}
