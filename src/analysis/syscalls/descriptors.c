#include "analysis/syscalls/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/containers/vec.h"
#include "base/file.h"
#include "system/namespaces.h"
#include "system/procfs.h"

// The kernel hands out the lowest free number, so an array by number is dense.
enum { MOST_DESCRIPTORS = 1 << 20 };

struct slot {
	struct open_file *file;
	uint64_t known_since; // When /proc was read for it, with or without success; else 0.
	bool close_on_exec;
};

// The working directory comes first, then descriptor 0.
DEFINE_VEC(slots, struct slot);

struct open_file *open_file_hold(struct open_file *file)
{
	if (file)
		file->references++;
	return file;
}

void open_file_release(struct open_file *file)
{
	if (file && !--file->references)
		free(file);
}

// The result has no references yet.
static struct open_file *open_file_create(const char *directory, const char *path)
{
	if (directory && *path != '/') {
		while (path[0] == '.' && (path[1] == '/' || !path[1]))
			path += 1 + strspn(path + 1, "/");
	} else {
		directory = "";
	}
	size_t length = strlen(directory);
	bool needs_slash = length && *path && directory[length - 1] != '/';
	struct open_file *file = calloc(1, sizeof(*file) + length + strlen(path) + 2);
	if (file)
		stpcpy(stpcpy(stpcpy(file->path, directory), needs_slash ? "/" : ""), path);
	return file;
}

static void fill(struct slot *slot, struct slot contents)
{
	open_file_hold(contents.file);
	open_file_release(slot->file);
	*slot = contents;
}

static struct error *slots_of(struct descriptors *descriptors, int32_t pid, struct slots **slots)
{
	struct map_entry *entry = map_ensure(&descriptors->processes, pid);
	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(**slots));
	TRY(check_memory(entry && entry->pointer));
	*slots = entry->pointer;
	return NULL;
}

// *@slot is NULL for a number that no descriptor has.
static struct error *slot_of(struct descriptors *descriptors, int32_t pid, int fd,
			     struct slot **slot)
{
	*slot = NULL;
	if (fd != AT_FDCWD && (fd < 0 || fd >= MOST_DESCRIPTORS))
		return NULL;
	size_t index = fd == AT_FDCWD ? 0 : fd + 1;
	struct slots *slots;
	TRY(slots_of(descriptors, pid, &slots));
	if (index >= slots->count)
		TRY(vec_resize(slots, index + 1));
	*slot = &slots->items[index];
	return NULL;
}

static struct open_file *ask_proc(struct descriptors *descriptors, int32_t pid, int fd)
{
	char path[PATH_MAX];
	const char *link = fd == AT_FDCWD ? PROC_PATH(pid, "cwd") : PROC_PATH(pid, "fd/%d", fd);
	ssize_t length = readlink(link, path, sizeof(path) - 1);
	if (length < 0)
		return NULL;
	path[length] = '\0';

	SCOPED(text) struct text name = {};
	struct descriptor_ends ends = {};
	const char *socket = "socket:[";
	if (descriptors->names_sockets && starts_with(path, socket) &&
	    socket_look_up(&descriptors->sockets, pid, fd,
			   strtoull(path + strlen(socket), NULL, 10), &ends))
		text_ends(&name, &ends);
	return open_file_create(NULL, name.length ? text_string(&name) : path);
}

struct error *descriptors_find(struct descriptors *descriptors, int32_t pid, int fd, uint64_t time,
			       struct open_file **file)
{
	struct slot *slot;
	TRY(slot_of(descriptors, pid, fd, &slot));
	if (slot && !slot->file && !slot->known_since && descriptors->asks_proc) {
		struct open_file *now = ask_proc(descriptors, pid, fd);
		fill(slot,
		     (struct slot){ now, host_monotonic_ns(), .close_on_exec = fd != AT_FDCWD });
	}
	// A recording does not tell the working directory, so paths stay relative to it.
	if (fd == AT_FDCWD && slot && !slot->file && !descriptors->asks_proc)
		fill(slot, (struct slot){ open_file_create(NULL, "") });
	*file = slot && slot->known_since <= time ? slot->file : NULL;
	return NULL;
}

struct error *descriptors_set(struct descriptors *descriptors, int32_t pid, int fd,
			      struct open_file *file, bool close_on_exec)
{
	struct slot *slot;
	open_file_hold(file);
	struct error *err = slot_of(descriptors, pid, fd, &slot);
	if (slot)
		fill(slot, (struct slot){ file, .close_on_exec = close_on_exec });
	open_file_release(file);
	return err;
}

struct error *descriptors_open(struct descriptors *descriptors, int32_t pid, int fd,
			       const struct open_file *directory, const char *path,
			       bool close_on_exec)
{
	struct open_file *file = NULL;
	// Each step down and back up makes a path longer, so this also bounds memory.
	if (path && (*path == '/' || (directory && strlen(directory->path) < PATH_MAX))) {
		file = open_file_create(directory ? directory->path : NULL, path);
		TRY(check_memory(file));
	}
	return descriptors_set(descriptors, pid, fd, file, close_on_exec);
}

struct error *descriptors_rename(struct descriptors *descriptors, int32_t pid, int fd,
				 const char *name)
{
	struct slot *slot;
	TRY(slot_of(descriptors, pid, fd, &slot));
	if (!slot)
		return NULL;
	struct open_file *file = open_file_create(NULL, name);
	TRY(check_memory(file));
	fill(slot, (struct slot){ file, .close_on_exec = slot->close_on_exec });
	return NULL;
}

struct error *descriptors_look_at(struct descriptors *descriptors, int32_t pid)
{
	SCOPED(vec) struct int_vec fds = {};
	struct open_file *file;

	error_destroy(list_numbered(PROC_PATH(pid, "fd"), "", &fds)); // It may have ended.
	TRY(vec_push(&fds, AT_FDCWD));
	socket_tables_deinit(&descriptors->sockets);
	vec_for_each(fd, &fds)
		TRY(descriptors_find(descriptors, pid, *fd, 0, &file));
	return NULL;
}

struct error *descriptors_inherit_ours(struct descriptors *descriptors, int32_t pid)
{
	struct error *err = descriptors_set(descriptors, pid, AT_FDCWD,
					    ask_proc(descriptors, pid, AT_FDCWD), false);
	DIR *ours = opendir("/proc/self/fd");
	for (const struct dirent *entry; !err && ours && (entry = readdir(ours));) {
		int fd = atoi(entry->d_name);
		if (entry->d_name[0] != '.' && !fcntl(fd, F_GETFD))
			err = descriptors_set(descriptors, pid, fd, ask_proc(descriptors, pid, fd),
					      false);
	}
	if (ours)
		closedir(ours);
	return err;
}

void descriptors_change(struct descriptors *descriptors, int32_t pid, uint32_t first, uint32_t last,
			enum descriptor_change change)
{
	struct slots *slots = map_pointer(&descriptors->processes, pid);
	for (size_t fd = first; slots && fd <= last && fd + 1 < slots->count; fd++) {
		struct slot *slot = &slots->items[fd + 1];
		if (change == DESCRIPTOR_CLOSE)
			fill(slot, (struct slot){});
		else if (!slot->known_since)
			slot->close_on_exec = change == DESCRIPTOR_CLOSE_ON_EXEC;
	}
}

struct error *descriptors_fork(struct descriptors *descriptors, int32_t parent, int32_t child,
			       uint64_t time)
{
	descriptors_exit(descriptors, child);
	const struct slots *from = map_pointer(&descriptors->processes, parent);
	if (!from)
		return NULL;
	struct slots *to;
	TRY(slots_of(descriptors, child, &to));
	TRY(vec_resize(to, from->count));
	for (size_t i = 0; i < from->count; i++)
		if (from->items[i].known_since <= time)
			fill(&to->items[i], from->items[i]);
	return NULL;
}

void descriptors_exec(struct descriptors *descriptors, int32_t pid)
{
	struct slots *slots = map_pointer(&descriptors->processes, pid);
	for (size_t i = 0; slots && i < slots->count; i++)
		if (slots->items[i].close_on_exec)
			fill(&slots->items[i], (struct slot){});
}

static void slots_destroy(struct slots *slots)
{
	if (!slots)
		return;
	vec_for_each(slot, slots)
		open_file_release(slot->file);
	vec_deinit(slots);
	free(slots);
}

void descriptors_exit(struct descriptors *descriptors, int32_t pid)
{
	slots_destroy(map_pointer(&descriptors->processes, pid));
	map_remove(&descriptors->processes, pid);
}

static bool destroy_if_gone(void *machine, const struct map_entry *entry)
{
	if (machine_has_process(machine, (int32_t)entry->key))
		return false;
	slots_destroy(entry->pointer);
	return true;
}

void descriptors_forget(struct descriptors *descriptors, struct machine *machine)
{
	map_remove_if(&descriptors->processes, destroy_if_gone, machine);
}

void descriptors_deinit(struct descriptors *descriptors)
{
	map_for_each(entry, &descriptors->processes)
		slots_destroy(entry->pointer);
	map_deinit(&descriptors->processes);
	socket_tables_deinit(&descriptors->sockets);
}
