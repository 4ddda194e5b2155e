#include "probe/install/semaphores.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "binary/elf/image.h"
#include "probe/install/start_hook.h"
#include "system/procfs.h"
#include "system/root.h"

#define RELINK "link it with -Wl,-z,separate-loadable-segments"

struct raised_site {
	uint64_t code, semaphore; // From the place where the binary starts.
	uint16_t rank; // The kernel counts each site of a semaphore, and this is the last of so
		       // many.
	uint8_t first_byte; // Of its code, where there is no probe.
};

struct shadowed_binary {
	struct image *image;
	uint64_t start; // The address of its first code to run, or 0.
	VEC(struct raised_site) sites;
	struct start_hook *hook;
	struct error *lack; // Why it has none.
	bool was_warned_of, has_failed;
};

/** The loader calls a library's DT_INIT before its constructors. */
static uint64_t start_of(const struct image *image)
{
	Elf_Data *dynamic = elf_getdata(image_section_of_type(image, SHT_DYNAMIC), NULL);
	uint64_t init = 0;
	bool is_program = image->header.e_type == ET_EXEC;
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(dynamic, i, &entry); i++) {
		init = entry.d_tag == DT_INIT ? entry.d_un.d_ptr : init;
		is_program |= entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE;
	}
	return is_program ? image->header.e_entry : init;
}

/** Whether a writable segment before its own maps the same page of the file. */
static bool is_shadowed(const struct image *image, uint64_t address, uint64_t offset)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W &&
		    segment.p_vaddr + segment.p_memsz <= address &&
		    offset < align_up(segment.p_offset + segment.p_filesz, (uint64_t)getpagesize()))
			return true;
	return false;
}

static uint64_t address_at(const struct image *image, uint64_t offset)
{
	const struct segment *segment = segment_at_offset(&image->segments, offset);
	return segment ? offset - segment->offset + segment->address : 0;
}

/** NULL for a file that is no longer at its path. */
static struct error *find_binary(struct semaphores *all, const char *path,
				 struct shadowed_binary **found)
{
	struct image *image = NULL;

	*found = NULL;
	vec_for_each(binary, all)
		*found = strcmp(binary->image->path, path) != 0 ? *found : binary;
	TRY(vec_reserve(all, all->count + !*found));
	SCOPED(error) struct error *absence = *found ? NULL : image_open(path, &image);
	if (!image)
		return NULL;
	*found = &all->items[all->count++];
	**found = (struct shadowed_binary){ image, start_of(image) };
	return NULL;
}

static struct error *add_site(struct shadowed_binary *binary, uint64_t code_offset,
			      uint64_t semaphore_offset)
{
	uint64_t code = address_at(binary->image, code_offset),
		 semaphore = address_at(binary->image, semaphore_offset);
	const uint8_t *first_byte = image_bytes(binary->image, code, 1);

	if (!first_byte || !is_shadowed(binary->image, semaphore, semaphore_offset))
		return NULL;
	struct raised_site site = { code - binary->start, semaphore - binary->start, 1,
				    *first_byte };
	vec_for_each(known, &binary->sites) {
		if (known->code == site.code)
			return NULL;
		site.rank += known->semaphore == site.semaphore;
	}
	return vec_push(&binary->sites, site);
}

struct error *semaphores_add(struct semaphores *all, const struct dynamic_event *site)
{
	const char *offsets = site->kind == DYNAMIC_UPROBE ? strrchr(site->place, ':') : NULL;
	struct shadowed_binary *binary;
	char *rest;

	uint64_t code = offsets ? strtoull(offsets + 1, &rest, 0) : 0;
	if (!offsets || *rest != '(')
		return NULL;
	SCOPED(free) char *path = strndup(site->place, offsets - site->place);
	TRY(check_memory(path) ?: find_binary(all, path, &binary));
	return binary ? add_site(binary, code, strtoull(rest + 1, NULL, 0)) : NULL;
}

/** Those that are probed in @pid, or with @is_observed all. False, with errno set, on failure. */
static bool raise_in(const struct shadowed_binary *binary, pid_t pid, uint64_t start,
		     bool is_observed)
{
	SCOPED(fd) int memory = open(PROC_PATH(pid, "mem"), O_RDWR | O_CLOEXEC);

	vec_for_each(site, &binary->sites) {
		off_t semaphore = (off_t)(start + site->semaphore);
		uint16_t count;
		uint8_t byte;

		if (pread(memory, &byte, sizeof(byte), (off_t)(start + site->code)) !=
			    sizeof(byte) ||
		    pread(memory, &count, sizeof(count), semaphore) != sizeof(count))
			return false;
		if ((is_observed || byte != site->first_byte) && count < site->rank &&
		    pwrite(memory, &site->rank, sizeof(count), semaphore) < 0)
			return false;
	}
	return true;
}

static void raise_at_start(void *context, pid_t pid, uint64_t start)
{
	struct shadowed_binary *binary = context;

	binary->has_failed |= !raise_in(binary, pid, start, false);
}

static struct error *watch(struct shadowed_binary *binary)
{
	const struct segment *segment = segment_at_address(&binary->image->segments, binary->start);

	if (!binary->start || !segment)
		return error_new(ERROR_UNSUPPORTED, "it runs no code as it is loaded");
	return start_hook_create(binary->image->path,
				 binary->start - segment->address + segment->offset, raise_at_start,
				 binary, &binary->hook);
}

bool semaphores_watch(struct semaphores *all)
{
	bool are_watched = true;

	vec_for_each(binary, all) {
		if (binary->sites.count && !binary->hook && !binary->lack)
			binary->lack = watch(binary);
		are_watched &= !binary->lack;
	}
	return are_watched;
}

/** Whether @pid runs @image, and if so where that has its entry point. */
static bool find_entry(const struct image *image, pid_t pid, uint64_t *address)
{
	if (!paths_are_one_file(image->path, PROC_PATH(pid, "exe")) ||
	    image->header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	SCOPED(fd) int fd = open(PROC_PATH(pid, "auxv"), O_RDONLY | O_CLOEXEC);
	Elf64_auxv_t entry = {};
	while (entry.a_type != AT_ENTRY)
		if (read_full(fd, &entry, sizeof(entry)) != sizeof(entry))
			return false;
	*address = entry.a_un.a_val;
	return true;
}

struct error *semaphores_raise(struct semaphores *all, pid_t pid, struct notices *notices)
{
	vec_for_each(binary, all) {
		uint64_t entry;

		if (!binary->sites.count || binary->hook)
			continue;
		bool is_held = pid && find_entry(binary->image, pid, &entry);
		if (is_held &&
		    !raise_in(binary, pid, entry - binary->image->header.e_entry + binary->start,
			      true))
			return error_os(errno, "cannot raise a marker's semaphore in process %d",
					pid);
		if (!is_held && !binary->was_warned_of)
			notice(notices,
			       "markers with semaphores will not fire in a new process of %s, two of whose segments share a page: %s. Attach with -p, or " RELINK,
			       binary->image->path, binary->lack->message);
		binary->was_warned_of = true;
	}
	return NULL;
}

void semaphores_deinit(struct semaphores *all, struct notices *notices)
{
	vec_for_each(binary, all) {
		if (!start_hook_destroy(binary->hook) || binary->has_failed)
			notice(notices,
			       "a process may have missed markers of %s, whose semaphore was not raised in time: " RELINK,
			       binary->image->path);
		image_destroy(binary->image);
		vec_deinit(&binary->sites);
		error_destroy(binary->lack);
	}
	vec_deinit(all);
}
