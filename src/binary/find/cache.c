#include "binary/find/cache.h"

#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "binary/body.h"
#include "binary/find/files.h"
#include "system/root.h"

#define TO_CACHE_ROOT "../.."

struct error *file_build_id(const char *path, struct build_id *id)
{
	SCOPED(image) struct image *image = NULL;
	TRY(image_open(path, &image));
	*id = image->build_id;
	if (!id->size)
		return error_hint(error_new(ERROR_NOT_FOUND, "%s has no build id", path),
				  "link it with -Wl,--build-id");
	return NULL;
}

const char *cache_root(const char *directory, struct arena *arena)
{
	if (directory && *directory)
		return directory;
	const char *home = home_directory(arena);
	return home ? arena_printf(arena, "%s/.debug", home) : NULL;
}

const char *cache_link(const char *directory, const struct build_id *id, struct arena *arena)
{
	const char *root = cache_root(directory, arena);
	struct build_id_text text = build_id_text(id);
	if (!root || id->size < 2)
		return NULL;
	return arena_printf(arena, "%s/.build-id/%.2s/%s", root, text.hex, text.hex + 2);
}

bool build_id_parse(const char *hex, struct build_id *id)
{
	size_t length = strlen(hex);
	if (length % 2 || length < 4 || length / 2 > BUILD_ID_MAX ||
	    strspn(hex, "0123456789abcdef") != length)
		return false;
	*id = (struct build_id){ .size = length / 2 };
	for (size_t i = 0; i < id->size; i++)
		id->bytes[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	return true;
}

static bool climbs(const char *path)
{
	return !strcmp(path, "..") || starts_with(path, "../") || strstr(path, "/../") ||
	       ends_with(path, "/..");
}

bool cache_can_hold(const char *path, const struct build_id *id)
{
	return id->size >= 2 && !climbs(path);
}

/** A link leads to ../../PATH/ID. */
static bool read_entry(const char *root, const char *link, struct arena *arena,
		       struct cache_entry *entry)
{
	char target[PATH_MAX] = "";
	if (!root || !link || readlink(link, target, sizeof(target) - 1) < 0 ||
	    !starts_with(target, TO_CACHE_ROOT "/") || access(link, F_OK))
		return false;
	const char *place = target + strlen(TO_CACHE_ROOT), *id = basename(place);
	const char *path = place + (place[1] == '[');
	if (id <= path || climbs(place) || !build_id_parse(id, &entry->build_id))
		return false;
	entry->directory = arena_printf(arena, "%s%s", root, place);
	entry->path = arena_copy(arena, path, id - 1 - path);
	return entry->directory && entry->path;
}

bool cache_find(const char *directory, const struct build_id *id, struct arena *arena,
		struct cache_entry *entry)
{
	return read_entry(cache_root(directory, arena), cache_link(directory, id, arena), arena,
			  entry);
}

/** Call globfree() on @found afterwards. @pattern is relative to @directory. */
struct error *cache_glob(const char *directory, const char *pattern, glob_t *found)
{
	SCOPED(text) struct text full = {};
	for (; *directory; directory++) {
		if (strchr("*?[\\", *directory))
			text_char(&full, '\\');
		text_char(&full, *directory);
	}
	text_printf(&full, "/%s", pattern);
	TRY(text_flush(&full));
	return glob(text_string(&full), 0, NULL, found) == GLOB_NOSPACE ? error_no_memory() : NULL;
}

struct error *cache_list(const char *directory, struct arena *arena, struct cache_entries *entries)
{
	const char *root = cache_root(directory, arena);
	__attribute__((cleanup(globfree))) glob_t links = {};
	if (root)
		TRY(cache_glob(root, ".build-id/*/*", &links));
	for (size_t i = 0; i < links.gl_pathc; i++) {
		struct cache_entry entry;
		if (read_entry(root, links.gl_pathv[i], arena, &entry))
			TRY(vec_push(entries, entry));
	}
	return NULL;
}

const char *cache_path_in(const struct cache_entry *entry, const char *name, char path[PATH_MAX])
{
	return snprintf(path, PATH_MAX, "%s/%s", entry->directory, name) < PATH_MAX ? path : "";
}

bool cache_holds(const struct cache_entry *entry, const char *name)
{
	char path[PATH_MAX];
	return !access(cache_path_in(entry, name, path), F_OK);
}

struct error *cache_create_entry(const char *directory, const char *path, const struct build_id *id,
				 struct arena *arena, struct cache_entry *entry)
{
	if (!cache_can_hold(path, id))
		return error_new(ERROR_BAD_DATA, "%s cannot have an entry in the build-id cache",
				 path);
	const char *root = cache_root(directory, arena);
	if (!root)
		return error_hint(error_new(ERROR_NOT_FOUND,
					    "there is no home directory for the build-id cache"),
				  "set HOME, or name a place with 'sonde --buildid-dir DIR'");
	char *link = (char *)cache_link(directory, id, arena);
	const char *target = arena_printf(arena, TO_CACHE_ROOT "/%s/%s", path + strspn(path, "/"),
					  build_id_text(id).hex);
	TRY(check_memory(link && target));
	*entry = (struct cache_entry){ arena_printf(arena, "%s%s", root,
						    target + strlen(TO_CACHE_ROOT)),
				       arena_strdup(arena, path), *id };
	const char *links = arena_copy(arena, link, basename(link) - link);
	TRY(check_memory(entry->directory && entry->path && links));
	TRY(make_directories(entry->directory, 0755));
	TRY(make_directories(links, 0755));
	if (access(link, F_OK))
		unlink(link); // It may dangle.
	if (symlink(target, link) && errno != EEXIST)
		return error_os(errno, "cannot create %s", link);
	return NULL;
}

struct error *cache_add_empty(const char *directory, const char *path, const struct build_id *id,
			      struct arena *arena, struct cache_entry *entry)
{
	if (!cache_find(directory, id, arena, entry))
		return cache_create_entry(directory, path, id, arena, entry);
	char mark[PATH_MAX];
	unlink(cache_path_in(entry, CACHE_EVICTABLE_MARK, mark));
	return NULL;
}

// Always a copy: a hard link would change with a binary that is overwritten in place. Only its
// owner may read it, as the original may be private.
struct error *cache_store(const struct cache_entry *entry, const char *name, int fd)
{
	char partial[PATH_MAX] = "", path[PATH_MAX] = "";
	cache_path_in(entry, "partial-XXXXXX", partial);
	SCOPED(fd) int copy = mkostemp(partial, O_CLOEXEC);
	if (copy < 0)
		return error_os(errno, "cannot write to %s", entry->directory);
	struct stat original;
	int errnum = fstat(fd, &original) ? errno : copy_contents(fd, copy);
	if (!errnum)
		futimens(copy, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, original.st_mtim });
	if (!errnum && rename(partial, cache_path_in(entry, name, path)))
		errnum = errno;
	if (!errnum)
		return NULL;
	unlink(partial);
	return error_os(errnum, "cannot write %s/%s", entry->directory, name);
}

static struct error *store_if_absent(void *entry, const struct cache_part *part)
{
	return cache_holds(entry, part->name) ? NULL : cache_store(entry, part->name, part->fd);
}

struct error *cache_add_binary(const char *directory, struct binary *binary, struct arena *arena,
			       struct cache_entry *entry)
{
	TRY(cache_add_empty(directory, binary->path, &binary->build_id, arena, entry));
	return binary_each_part(binary, store_if_absent, entry);
}

/** A path through /proc/PID/root resolves to that of another file. */
static const char *resolved(const char *path, char real[PATH_MAX])
{
	return realpath(path, real) && paths_are_one_file(path, real) ? real : path;
}

struct error *cache_add_file(const char *directory, const char *path, struct arena *arena,
			     struct cache_entry *entry)
{
	struct build_id id;
	TRY(file_build_id(path, &id));
	char real[PATH_MAX];
	SCOPED(binaries) struct binaries *binaries = NULL;
	TRY(binaries_create(&(struct binaries_options){ .cache_directory = directory,
							.offline = true },
			    &binaries));
	struct binary *binary;
	TRY(binaries_open_file(binaries, resolved(path, real), &binary));
	return cache_add_binary(directory, binary, arena, entry);
}

struct error *cache_update_file(const char *directory, const char *path, struct arena *arena,
				struct cache_entry *entry)
{
	TRY(cache_add_file(directory, path, arena, entry));
	SCOPED(fd) int fd = open_regular(AT_FDCWD, path);
	return fd < 0 ? error_os(errno, "cannot open %s", path) : cache_store(entry, "elf", fd);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

struct error *cache_remove(const char *directory, const struct cache_entry *entry)
{
	SCOPED(arena) struct arena arena = {};
	const char *root = cache_root(directory, &arena);
	char *link = (char *)cache_link(directory, &entry->build_id, &arena);
	char *place = arena_strdup(&arena, entry->directory);
	TRY(check_memory(root && link && place));
	if (nftw(place, remove_one, 8, FTW_DEPTH | FTW_PHYS) && errno != ENOENT)
		return error_os(errno, "cannot remove %s", place);
	unlink(link);
	*strrchr(link, '/') = '\0';
	rmdir(link);
	do
		*strrchr(place, '/') = '\0';
	while (strlen(place) > strlen(root) && !rmdir(place));
	return NULL;
}
