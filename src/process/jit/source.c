#include "process/jit/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "system/namespaces.h"
#include "system/root.h"

#define READ_SIZE (1 << 20)
#define TAIL_SIZE 64

void jit_view_fill(struct jit_view *view, int32_t pid, const char *dump_path)
{
	bool wants_dump = dump_path && view->dump_fd < 0;
	if (view->tmp_fd >= 0 && !wants_dump)
		return;

	SCOPED(fd) int root_fd = root_open(pid);
	if (root_fd < 0)
		return;
	if (view->tmp_fd < 0) {
		view->tmp_fd = open_in_root(root_fd, "/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
		pid_t inner_pid = procfs_inner_pid(pid);
		view->inner_pid = inner_pid > 0 ? inner_pid : view->inner_pid;
	}
	if (wants_dump) {
		view->dump_fd = open_in_root(root_fd, dump_path, JIT_OPEN_FLAGS);
		view->clock_offset_ns = monotonic_offset_of(pid);
	}
}

void jit_view_deinit(struct jit_view *view)
{
	fd_leave(&view->tmp_fd);
	fd_leave(&view->dump_fd);
	view->tmp_fd = view->dump_fd = -1;
}

static struct error *check_file(const char *path, int fd, bool trusts_any_owner)
{
	struct stat status;

	if (fd < 0 && errno == ELOOP)
		return error_hint(error_new(ERROR_BAD_DATA, "%s is a symbolic link: not read",
					    path),
				  "anyone could have planted it; put the file itself there");
	if (fd < 0 || fstat(fd, &status))
		return error_os(errno, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return error_new(ERROR_BAD_DATA, "%s is not a regular file: not read", path);
	if (status.st_nlink > 1 && !geteuid() && !trusts_any_owner)
		return error_hint(error_new(ERROR_BAD_DATA, "%s is a hard link: not read", path),
				  "anyone could have planted it; -f reads it all the same");
	if (geteuid() && status.st_uid && status.st_uid != geteuid() && !trusts_any_owner)
		return error_hint(error_new(ERROR_BAD_DATA, "%s is another user's: not read", path),
				  "-f reads it all the same");
	return NULL;
}

struct error *jit_source_adopt(struct jit_source *source, int fd, bool trusts_any_owner)
{
	SCOPED(fd) int candidate = fd;

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return NULL;
	struct error *err = check_file(source->path, fd, trusts_any_owner);
	source->was_refused = err;
	if (!err)
		source->fd = TAKE_FD(candidate);
	return err;
}

static uint64_t hash_tail(const struct jit_source *source)
{
	char tail[TAIL_SIZE];
	size_t wanted = min(source->parser.position, sizeof(tail));
	ssize_t size = pread_full(source->fd, tail, wanted, source->parser.position - wanted);
	return size > 0 ? hash_bytes(tail, size, 0) : 0;
}

/** Parse the file up to source->size, in pieces that grow only to hold a long record. */
static struct error *read_pieces(struct jit_source *source, struct jit_table *table)
{
	SCOPED(vec) VEC(char) piece = {};
	struct jit_parser *parser = &source->parser;

	for (uint64_t wanted = READ_SIZE; !parser->is_stuck && parser->position < source->size;) {
		uint64_t start = parser->position, left = source->size - start;
		TRY(vec_reserve(&piece, min(wanted, left)));
		ssize_t size = pread_full(source->fd, piece.items, min(wanted, left), start);
		if (size < 0)
			return error_os(errno, "cannot read %s", source->path);
		TRY(source->parse(parser, piece.items, size, table));
		if ((uint64_t)size < wanted)
			break;
		if (parser->position == start)
			wanted *= 2;
		parser->is_stuck |= wanted > 2 * (uint64_t)JIT_MAX_FUNCTION_SIZE;
	}
	return NULL;
}

struct error *jit_source_read(struct jit_source *source, struct jit_table *table)
{
	struct stat status;

	if (source->fd < 0 || fstat(source->fd, &status) ||
	    (uint64_t)status.st_size == source->size)
		return NULL;
	if ((uint64_t)status.st_size > JIT_MAX_FILE_SIZE) {
		jit_source_close(source);
		source->was_refused = true;
		return error_new(ERROR_LIMIT, "%s is over the limit of %" PRIu64 " GB: not read",
				 source->path, JIT_MAX_FILE_SIZE >> 30);
	}
	if (hash_tail(source) != source->tail_hash) // As the JVM does, each time that it is asked.
		source->parser.position = source->parser.is_stuck = 0;
	source->size = status.st_size;
	struct error *err = read_pieces(source, table);
	source->tail_hash = hash_tail(source);
	return err;
}

void jit_source_explain(const struct jit_source *source, struct notices *notices)
{
	const struct jit_parser *parser = &source->parser;
	uint64_t left = source->size - min(parser->position, source->size);

	if (parser->skipped)
		notice(notices, "%s: skipped %" PRIu64 " malformed %s%s", source->path,
		       parser->skipped, source->unit, parser->skipped == 1 ? "" : "s");
	if (left && parser->is_stuck)
		notice(notices, "%s is damaged at offset %" PRIu64 ": skipped %" PRIu64 " bytes",
		       source->path, parser->position, left);
	else if (left)
		notice(notices, "%s: skipped 1 unfinished %s at its end (%" PRIu64 " bytes)",
		       source->path, source->unit, left);
}

void jit_source_close(struct jit_source *source)
{
	fd_leave(&source->fd);
	source->fd = -1;
}
