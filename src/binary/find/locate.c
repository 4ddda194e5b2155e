// Finds the file of a binary and its debug file. Whatever lies at a path is only a candidate: it
// is used if it has the recorded build id or, where none was recorded, the recorded inode.
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <libdeflate.h>
#include <limits.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "binary/body.h"
#include "binary/find/cache.h"
#include "binary/find/files.h"
#include "system/maps.h"
#include "system/root.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define REBUILT_HINT \
	"put the recorded file back, or use --symfs or 'sonde buildid-cache --add' to supply a copy"

enum { MISSING_FILES_SHOWN = 3 };

/** With the kernel's release between the two parts, where there is a second. */
static const char *const vmlinux_places[][2] = {
	{ "vmlinux" },
	{ "/boot/vmlinux" },
	{ "/boot/vmlinux-", "" },
	{ "/lib/modules/", "/build/vmlinux" },
	{ DEBUG_ROOT "/boot/vmlinux-", "" },
	{ DEBUG_ROOT "/boot/vmlinux-", ".debug" },
	{ DEBUG_ROOT "/lib/modules/", "/vmlinux" },
	{ DEBUG_ROOT "/vmlinux-", "" },
};

struct file_search {
	struct body *body;
	struct build_id id;
	bool for_debug_file, stays_local;
	struct whole_build_id whole; // If a file has told it, and it may be longer than .id.
	const uint32_t *checksum;    // Of .gnu_debuglink, where there is no id.
	struct image *found;
	struct error *rejection; // Of the first candidate that was there but did not fit.
};

static const struct binaries_options *options_of(const struct file_search *search)
{
	return &search->body->registry->options;
}

static struct error *mismatch(const struct image *image, const char *how)
{
	return error_hint(error_new(ERROR_BAD_DATA, "%s %s", image->path, how), REBUILT_HINT);
}

static struct error *check_build_id(const struct image *image, const struct build_id *expected)
{
	if (build_id_equal(&image->build_id, expected))
		return NULL;
	return error_hint(
		error_new(ERROR_BAD_DATA, "%s has build id %s, but %s is expected", image->path,
			  image->build_id.size ? build_id_text(&image->build_id).hex : "none",
			  build_id_text(expected).hex),
		REBUILT_HINT);
}

static struct error *check_without_id(const struct body *body, const struct image *image)
{
	const struct binaries_options *options = &body->registry->options;
	const struct binary_key *key = &body->key;
	if (key->generation >> 32 == STAMP_TAG && image->stamp == (uint32_t)key->generation)
		return NULL;
	bool has_host = !options->header || options->header->host.name;
	if (options->symfs || binary_is_kernel(&body->binary) || !key->inode || !has_host) {
		notice(options->notices,
		       "the recording has no build id for %s: names from %s are unverified",
		       body->binary.path, image->path);
		return NULL;
	}
	if (image->inode != key->inode)
		return mismatch(image, "is not the file that was recorded, which had no build id");
	if (key->generation >> 32 == STAMP_TAG ||
	    (options->recorded_until_ns && image->modified_ns > options->recorded_until_ns))
		return mismatch(image, "has changed since it was recorded, without a build id");
	return NULL;
}

static struct error *check(const struct file_search *search, const struct image *image)
{
	if (search->id.size)
		return check_build_id(image, &search->id);
	if (!search->for_debug_file)
		return check_without_id(search->body, image);

	size_t size = 0;
	const char *contents = elf_rawfile(image->elf, &size);
	if (!search->checksum || libdeflate_crc32(0, contents, size) != *search->checksum)
		return mismatch(image, "belongs to another build");
	return NULL;
}

static void reject(struct file_search *search, struct error *err)
{
	notice_verbose(body_notices(search->body), "%s", err->message);
	search->rejection = error_first(search->rejection, err);
}

static bool is_useful(const struct file_search *search, const struct image *image)
{
	return !search->for_debug_file || image_has_dwarf(image) ||
	       image_section(image, ".debug_str") ||
	       (image_section_of_type(image, SHT_SYMTAB) && !image_section(image, ".text"));
}

/** Consumes @fd, which may be -1 with errno set. */
static bool try_fd(struct file_search *search, int fd, const char *path)
{
	SCOPED(fd) int owned = fd;
	if (owned < 0) {
		if (errno != ENOENT && errno != ENOTDIR && errno != EISDIR)
			reject(search, error_os(errno, "cannot open %s", path));
		return false;
	}
	if (search->body->binary.kind == BINARY_FILE && !is_plain_elf(owned)) {
		reject(search, error_new(ERROR_BAD_DATA, "%s is not an ELF file", path));
		return false;
	}
	// A live run lasts, and reading a mapped file that has shrunk would end it.
	if (search->for_debug_file && !options_of(search)->header && !search->body->is_target &&
	    !shield_from_writers(&owned, path))
		return false;
	SCOPED(image) struct image *image = NULL;
	struct error *err = image_from_fd(owned, path, &image) ?: check(search, image);
	if (err)
		reject(search, err);
	else if (is_useful(search, image))
		search->found = TAKE(image);
	return search->found;
}

static bool try_exactly(struct file_search *search, const char *path)
{
	return path && try_fd(search, open_regular(AT_FDCWD, path), path);
}

/** A path of the recorded machine: under --symfs, or in the process's own root and in ours. */
static PRINTF_LIKE(2, 3) bool try_path(struct file_search *search, const char *format, ...)
{
	SCOPED(text) struct text path = {};
	const char *symfs = options_of(search)->symfs;
	if (symfs)
		text_printf(&path, "%s/", symfs);
	va_list args;
	va_start(args, format);
	text_vprintf(&path, format, args);
	va_end(args);
	const char *name = text_string(&path);
	int root_fd = search->body->root_fd;
	return (root_fd >= 0 && try_fd(search, open_regular_in_root(root_fd, name), name)) ||
	       try_exactly(search, name);
}

static bool try_cache(struct file_search *search, const char *file)
{
	if (!search->id.size)
		return false;
	SCOPED(arena) struct arena arena = {};
	const struct binaries_options *options = options_of(search);
	const char *directory = options->cache_directory;
	if (options->symfs && !directory)
		directory = arena_printf(&arena, "%s/.debug", options->symfs);
	const char *link = cache_link(directory, &search->id, &arena);
	// Early versions of perf linked to the file itself.
	return link && (try_exactly(search, arena_printf(&arena, "%s/%s", link, file)) ||
			try_exactly(search, link));
}

static struct whole_build_id whole_id_of(const struct file_search *search)
{
	return *search->whole.hex ? search->whole :
				    whole_build_id(search->id.bytes, search->id.size);
}

static bool try_by_id(struct file_search *search, const char *suffix)
{
	struct whole_build_id id = whole_id_of(search);
	return search->id.size &&
	       try_path(search, DEBUG_ROOT "/.build-id/%.2s/%s%s", id.hex, id.hex + 2, suffix);
}

static bool may_download(const struct body *body)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	// The vDSO is stripped everywhere, and in nearly every recording.
	return urls && *urls && !body->registry->options.offline &&
	       !(body->binary.kind == BINARY_VDSO && body->embedded.is_present);
}

static bool try_download(struct file_search *search, enum download what)
{
	if (search->stays_local || !search->id.size || !may_download(search->body) ||
	    search->body->registry->debuginfod_is_mute)
		return false;
	SCOPED(free) char *path = NULL;
	notice_error(body_notices(search->body), NOTICE_VERBOSE,
		     debuginfod_download(search->body, what, whole_id_of(search).hex, &path));
	return try_exactly(search, path);
}

static bool try_pinned(struct file_search *search)
{
	struct body *body = search->body;
	uint64_t modified_ns;
	SCOPED(fd) int fd = body_open_pinned(body, &modified_ns);
	if (fd < 0)
		return false;
	SCOPED(image) struct image *image = NULL;
	struct error *err = image_from_fd(fd, body->file_path, &image);
	if (!err && search->id.size)
		err = check_build_id(image, &search->id);
	if (err) {
		reject(search, err);
		return false;
	}
	image->modified_ns = modified_ns;
	search->found = TAKE(image);
	return true;
}

static bool try_recorded_path(struct file_search *search)
{
	const char *path = search->body->file_path;
	if (!path)
		return false;
	size_t length = strlen(path) -
			(ends_with(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
	// Those who copy a recording's binaries often put them all in one directory.
	return try_path(search, "%.*s", (int)length, path) ||
	       (options_of(search)->symfs && search->id.size &&
		try_path(search, "%s", basename(path)));
}

// perf takes its table of build ids from the paths when the run is over. If the file at a path
// was swapped during the run, the table describes a binary that never ran.
static bool was_swapped_while_recording(const struct body *body)
{
	const struct binaries_options *options = &body->registry->options;
	if (!body->id_is_from_table || !body->key.inode || options->symfs || !body->file_path ||
	    !recorded_here(body->registry))
		return false;
	struct stat now;
	if (stat(body->file_path, &now) || now.st_ino == body->key.inode)
		return false;
	struct build_id id = {};
	error_destroy(file_build_id(body->file_path, &id));
	if (!build_id_equal(&id, &body->binary.build_id))
		return false;
	uint64_t duration = options->header->last_sample_time - options->header->first_sample_time;
	uint64_t age = options->recorded_until_ns - timespec_ns(now.st_mtim);
	// A recording that was copied together with its binaries is about as old as they are.
	return age > 50 * NS_PER_MS && age < duration + 2 * NS_PER_SECOND;
}

static void find_user_file(struct file_search *search)
{
	if (was_swapped_while_recording(search->body)) {
		reject(search, error_hint(error_new(ERROR_BAD_DATA,
						    "%s was replaced while it was being recorded",
						    search->body->file_path),
					  "'sonde record' keeps the names of the file that ran"));
		first_try(search->body, PART_DEBUG_FILE);
	} else if (!try_pinned(search) && !try_recorded_path(search) && !try_cache(search, "elf") &&
		   !try_by_id(search, "")) {
		try_download(search, DOWNLOAD_EXECUTABLE);
	}
}

static void find_vdso(struct file_search *search)
{
	struct build_id own_id = running_vdso_build_id();
	size_t size;
	const void *own = running_vdso(&size);
	bool is_own = search->id.size ? build_id_equal(&search->id, &own_id) :
					recorded_here(search->body->registry);
	if (search->body->key.base) // The table's id is that of the 64-bit one.
		first_try(search->body, PART_DEBUG_FILE);
	else if (own && is_own)
		search->rejection = image_from_bytes(own, size, "[vdso]", &search->found);
	else
		try_cache(search, "vdso");
}

static bool try_vmlinux_places(struct file_search *search)
{
	const struct header *header = options_of(search)->header;
	struct utsname here = {};
	uname(&here);
	const char *release = header && header->host.os_release ? header->host.os_release :
								  here.release;
	for (size_t i = 0; i < ARRAY_SIZE(vmlinux_places); i++) {
		const char *before = vmlinux_places[i][0], *after = vmlinux_places[i][1];
		if (try_path(search, "%s%s%s", before, after ? release : "", after ?: ""))
			return true;
	}
	return false;
}

static void find_vmlinux(struct file_search *search)
{
	const struct binaries_options *options = options_of(search);
	if (options->ignore_vmlinux)
		return;
	if (options->vmlinux) {
		if (search->body->is_target) // It may be meant for another machine.
			search->rejection = image_open(options->vmlinux, &search->found);
		else if (!try_exactly(search, options->vmlinux) && !search->rejection)
			reject(search, error_os(ENOENT, "cannot open %s", options->vmlinux));
		return;
	}
	if (search->id.size && !try_recorded_path(search) && !try_vmlinux_places(search) &&
	    !try_cache(search, "elf") && !try_by_id(search, ".debug") && search->body->is_target)
		try_download(search, DOWNLOAD_DEBUG_FILE);
}

static void find_module(struct file_search *search)
{
	// Without an id, only a module that is asked for by name is taken on trust.
	if (!search->id.size && search->body->is_target && search->body->file_path)
		search->rejection = image_open(search->body->file_path, &search->found);
	if (!search->id.size || try_recorded_path(search) || try_cache(search, "elf"))
		return;
	SCOPED(arena) struct arena arena = {};
	try_exactly(search, installed_module_path(body_module_name(search->body),
						  options_of(search)->symfs, &arena));
}

static struct error *absence(const struct body *body)
{
	const struct binary *binary = &body->binary;
	if (binary->kind > BINARY_MODULE)
		return error_new(ERROR_NOT_FOUND, "no file holds the code of %s", binary->path);
	bool is_kernel = binary->kind == BINARY_KERNEL;
	struct error *err = error_new(ERROR_NOT_FOUND, "cannot find %s%s%s",
				      is_kernel ? "a vmlinux" : binary->path,
				      binary->build_id.size ? " with build id " : "",
				      build_id_text(&binary->build_id).hex);
	if (is_kernel)
		return error_hint(
			err, "install the kernel's debug package, or name its vmlinux with -k");
	return error_hint(err, "supply a copy with --symfs or 'sonde buildid-cache --add'");
}

static void find_kernel_slide(struct body *body)
{
	uint64_t linked = body->reference ? image_symbol_address(body->file, body->reference) : 0;
	if (linked && body->key.base)
		body->slide = body->key.base - linked;
}

static void find_file(struct file_search *search)
{
	static void (*const finders[])(struct file_search * search) = {
		[BINARY_FILE] = find_user_file,
		[BINARY_VDSO] = find_vdso,
		[BINARY_KERNEL] = find_vmlinux,
		[BINARY_MODULE] = find_module,
	};
	struct body *body = search->body;
	search->id = body->binary.build_id;
	if (!search->id.size && body->binary.kind == BINARY_KERNEL && recorded_here(body->registry))
		search->id = running_kernel_build_id();
	if (body->binary.kind < ARRAY_SIZE(finders))
		finders[body->binary.kind](search);
}

struct image *body_file(struct body *body)
{
	if (!first_try(body, PART_FILE))
		return body->file;
	struct file_search search = { body };
	find_file(&search);
	body->file = search.found;
	if (!body->file) {
		body->problem = search.rejection ?: absence(body);
		return NULL;
	}
	error_destroy(search.rejection);
	notice_verbose(body_notices(body), "reading %s from %s", body->binary.name,
		       body->file->path);
	if (body->binary.kind == BINARY_KERNEL)
		find_kernel_slide(body);
	return body->file;
}

static int directory_length(const char *path)
{
	return (int)(basename(path) - path);
}

static bool try_debuglink(struct file_search *search, const struct image *file)
{
	uint32_t checksum;
	const char *link = file ? dwelf_elf_gnu_debuglink(file->elf, &checksum) : NULL;
	const char *path = search->body->file_path;
	if (!link || !path)
		return false;
	int length = directory_length(path);
	search->checksum = &checksum;
	bool found = try_path(search, "%.*s%s", length, path, link) ||
		     try_path(search, "%.*s.debug/%s", length, path, link) ||
		     try_path(search, DEBUG_ROOT "/%.*s%s", length, path, link);
	search->checksum = NULL;
	return found;
}

static bool try_debug_root(struct file_search *search)
{
	const char *path = search->body->file_path;
	if (!path || !search->id.size)
		return false;
	const char *module_suffix = strstr(basename(path), ".ko.");
	int length = module_suffix ? (int)(module_suffix + strlen(".ko") - path) :
				     (int)strlen(path);
	return try_path(search, DEBUG_ROOT "/%.*s.debug", length, path) ||
	       try_path(search, DEBUG_ROOT "/%.*s", length, path);
}

/** @file may be NULL. The caller owns the result. */
static struct image *find_debug_file(struct file_search search, const struct image *file)
{
	const struct binary *binary = &search.body->binary;
	if (binary->kind > BINARY_MODULE || (!file && binary->kind == BINARY_KERNEL))
		return NULL;
	search.for_debug_file = true;
	search.id = file ? file->build_id : binary->build_id;
	const void *id;
	ssize_t id_size = file ? dwelf_elf_gnu_build_id(file->elf, &id) : 0;
	if (id_size > 0)
		search.whole = whole_build_id(id, id_size);
	if (!try_by_id(&search, ".debug") && !try_debuglink(&search, file) &&
	    !try_debug_root(&search) && !try_cache(&search, "debug") && !try_cache(&search, "elf"))
		try_download(&search, DOWNLOAD_DEBUG_FILE);
	error_destroy(search.rejection);
	return search.found;
}

struct image *body_debug_file(struct body *body)
{
	const struct image *file = body_file(body);
	bool is_whole = image_has_dwarf(file) && image_section_of_type(file, SHT_SYMTAB);
	if (!first_try(body, PART_DEBUG_FILE) || is_whole)
		return body->debug_file;
	body->debug_file = find_debug_file((struct file_search){ body }, file);
	if (body->debug_file)
		notice_verbose(body_notices(body), "reading debug information of %s from %s",
			       body->binary.name, body->debug_file->path);
	return body->debug_file;
}

// This searches apart, so that the answer does not depend on what has been downloaded so far.
bool body_dwarf_takes_download(struct body *body)
{
	if (!may_download(body))
		return false;
	if (!first_try(body, PART_LOCAL_DWARF))
		return !body->has_local_dwarf;
	const struct file_search local = { body, .stays_local = true };
	struct file_search search = local;
	find_file(&search);
	error_destroy(search.rejection);
	SCOPED(image) struct image *file = search.found;
	SCOPED(image) struct image *debug_file = find_debug_file(local, file);
	body->has_local_dwarf = image_has_dwarf(file) || debug_file;
	return !body->has_local_dwarf;
}

struct image *find_shared_debug_file(struct body *body, const struct image *user, const char *path,
				     const struct build_id *id)
{
	struct file_search search = { body, *id, true };
	char real[PATH_MAX];
	const char *from = realpath(user->path, real) ?: user->path;
	SCOPED(text) struct text beside = {};
	text_printf(&beside, "%.*s%s", directory_length(from), from, path);
	if (!(path[0] == '/' ? try_path(&search, "%s", path) :
			       try_exactly(&search, text_string(&beside))) &&
	    !try_by_id(&search, ".debug") && !try_cache(&search, "elf"))
		try_download(&search, DOWNLOAD_DEBUG_FILE);
	error_destroy(search.rejection);
	return search.found;
}

struct error *body_problem(const struct body *body)
{
	struct error *copy = error_new(body->problem->code, "%s", body->problem->message);
	return body->problem->hint ? error_hint(copy, "%s", body->problem->hint) : copy;
}

void body_complain(struct body *body)
{
	if (!body->problem || body->binary.kind > BINARY_MODULE || !first_try(body, PART_COMPLAINT))
		return;
	// A recording from elsewhere may lack hundreds of files.
	unsigned earlier = body->problem->code == ERROR_NOT_FOUND ?
				   body->registry->missing_files++ :
				   0;
	notice_error(body_notices(body),
		     earlier < MISSING_FILES_SHOWN ? NOTICE_WARNING : NOTICE_VERBOSE,
		     body_problem(body));
	if (earlier == MISSING_FILES_SHOWN && !notices_want(body_notices(body), NOTICE_VERBOSE))
		notice(body_notices(body), "more files are missing; -v lists them");
}
