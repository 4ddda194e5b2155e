// Whole-file and whole-buffer input and output.
#pragma once

#include <sys/types.h>

#include "base/containers/arena.h"
#include "base/text.h"

/**
 * Both return 0, or an errno. While a blocked SIGINT, SIGTERM or SIGHUP is pending, write_all()
 * gives up with EINTR on a reader that takes nothing for two seconds.
 */
int write_all(int fd, const void *bytes, size_t size);
int pwrite_all(int fd, const void *bytes, size_t size, off_t offset);

struct file_patch {
	const void *bytes;
	size_t size;
	off_t offset;
};

/**
 * Overwrite two small places so that a kill leaves both changed or neither. Where @fd cannot be
 * mapped, they are written in turn. Returns 0 or an errno.
 */
int patch_together(int fd, const struct file_patch patches[2]);
/** Both return fewer than @size bytes only at the end of the file, or -1 with errno set. */
ssize_t read_full(int fd, void *bytes, size_t size);
ssize_t pread_full(int fd, void *bytes, size_t size, off_t offset);

/** Append all that @fd holds to the in-memory @contents. Errors call the file @name. */
MUST_CHECK struct error *file_read_fd(int fd, const char *name, struct text *contents);
/** The same for @path, relative to @dir_fd or AT_FDCWD. */
MUST_CHECK struct error *file_read(int dir_fd, const char *path, struct text *contents);
/** The first line of a small file of /proc or /sys. False, with errno set, if unreadable. */
bool file_read_line(int dir_fd, const char *path, char *line, size_t size);
/** The number, decimal or 0x, that such a file holds. */
bool file_read_number(int dir_fd, const char *path, int64_t *value);
bool file_is_elf(const char *path);
/** Copy @start and the rest of the pipe @fd to an unnamed file, which takes over that number. */
MUST_CHECK struct error *file_spool(int fd, const void *start, size_t size);
/** As mkdir -p. */
MUST_CHECK struct error *make_directories(const char *path, mode_t mode);
/** $HOME, or else the directory that the password database names. NULL if there is none. */
const char *home_directory(struct arena *arena);

/**
 * Cut the next line off *@rest, in place, without its LF, CRLF or CR; NULL at the end.
 *
 *	for (char *rest = first_line(&contents), *line; (line = next_line(&rest));)
 */
char *next_line(char **rest);
/** Where the lines of the in-memory @contents start: after any byte-order mark. */
char *first_line(struct text *contents);
/** Without the white space at its ends, in place. */
char *trim(char *string);

static inline bool starts_with(const char *string, const char *prefix)
{
	return !strncmp(string, prefix, strlen(prefix));
}

static inline bool ends_with(const char *string, const char *suffix)
{
	size_t length = strlen(string), suffix_length = strlen(suffix);
	return length >= suffix_length && !strcmp(string + length - suffix_length, suffix);
}

/** The PATH of a list's item file://PATH, or NULL for any other item. */
static inline const char *list_file(const char *item)
{
	return starts_with(item, "file://") ? item + strlen("file://") : NULL;
}
