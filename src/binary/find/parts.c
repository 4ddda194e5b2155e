// The files of a binary as they are on disk, for copying into a cache or an archive.
#include "binary/body.h"
#include "binary/find/cache.h"
#include "binary/find/files.h"
#include "system/root.h"

const char *main_part_name(const struct binary *binary)
{
	if (binary->kind == BINARY_KERNEL)
		return "kallsyms";
	return binary->kind == BINARY_VDSO ? "vdso" : "elf";
}

/** Consumes @fd. Returns it if it still holds the contents of @image, or else -1. */
static int verified(int fd, const struct image *image)
{
	SCOPED(fd) int owned = fd;
	SCOPED(image) struct image *now = NULL;
	SCOPED(error)
	struct error *err = owned < 0 ? NULL : image_from_fd(owned, image->path, &now);
	return now && build_id_equal(&now->build_id, &image->build_id) ? TAKE_FD(owned) : -1;
}

static int reopen(struct body *body, const struct image *image)
{
	uint64_t modified_ns;
	int fd = image == body->file ? body_open_pinned(body, &modified_ns) : -1;
	if (fd < 0 && body->root_fd >= 0)
		fd = verified(open_regular_in_root(body->root_fd, image->path), image);
	return fd >= 0 ? fd : verified(open_regular(AT_FDCWD, image->path), image);
}

// From the loaded symbols and not from /proc, which takes longer to read than all the rest.
static struct error *open_kernel_symbols(struct body *body, int *fd)
{
	binary_symbol(&body->binary, 0);
	if (body->kallsyms_copy) {
		*fd = fcntl(kallsyms_copy_fd(body->kallsyms_copy), F_DUPFD_CLOEXEC, 0);
		return NULL;
	}
	SCOPED(text) struct text table = {};
	vec_for_each(entry, &body->symtab) {
		text_hex(&table, entry->start, 0);
		text_add(&table, " T ");
		text_add(&table, entry->name);
		text_char(&table, '\n');
	}
	TRY(text_flush(&table));
	return table.length ? memory_file(table.data, table.length, fd) : NULL;
}

static struct error *open_main_part(struct body *body, int *fd)
{
	if (body->binary.kind == BINARY_KERNEL)
		return open_kernel_symbols(body, fd);
	if (!body_file(body))
		return NULL;
	if (body->binary.kind != BINARY_VDSO) {
		*fd = reopen(body, body->file);
		return NULL;
	}
	size_t size = 0;
	const char *contents = elf_rawfile(body->file->elf, &size);
	return memory_file(contents, size, fd);
}

struct error *binary_each_part(struct binary *binary,
			       struct error *(*visit)(void *context, const struct cache_part *part),
			       void *context)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	SCOPED(fd) int main_fd = -1;
	TRY(open_main_part(body, &main_fd));
	if (main_fd >= 0)
		TRY(visit(context, &(struct cache_part){ main_part_name(binary), main_fd }));
	const struct image *debug_file = binary->kind == BINARY_KERNEL ? NULL :
									 body_debug_file(body);
	SCOPED(fd) int debug_fd = debug_file ? reopen(body, debug_file) : -1;
	if (debug_fd < 0)
		return NULL;
	return visit(context, &(struct cache_part){ "debug", debug_fd,
						    path_is_installed(debug_file->path) });
}
