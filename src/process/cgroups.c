#include "process/cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "capture/snapshot/snapshot.h"

#define HANDLE_OF_KERNFS 0xfe // Its eight bytes are the cgroup's id.

struct known_cgroup {
	uint64_t gone_at; // When that was first noticed; or 0.
	char path[];
};

struct error *cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path)
{
	SCOPED(free) struct known_cgroup *cgroup = calloc(1, sizeof(*cgroup) + strlen(path) + 1);
	struct map_entry *entry = cgroup ? map_ensure(&cgroups->by_id, id) : NULL;

	TRY(check_memory(entry));
	memcpy(cgroup->path, path, strlen(path) + 1);
	free(entry->pointer);
	entry->pointer = TAKE(cgroup);
	return NULL;
}

const char *cgroups_path(const struct cgroups *cgroups, uint64_t id)
{
	const struct known_cgroup *cgroup = map_pointer(&cgroups->by_id, id);
	return cgroup ? cgroup->path : NULL;
}

struct cgroup_sweep {
	int mount;
	uint64_t settled, now;
};

// By its id, since in a cgroup namespace the path of a record may lead elsewhere.
static bool is_gone(int mount, uint64_t id)
{
	union {
		struct file_handle handle;
		char room[sizeof(struct file_handle) + sizeof(id)];
	} as = { { sizeof(id), HANDLE_OF_KERNFS } };

	memcpy(as.room + sizeof(as.handle), &id, sizeof(id));
	SCOPED(fd) int fd = open_by_handle_at(mount, &as.handle, O_PATH | O_CLOEXEC);
	return fd < 0 && errno == ESTALE;
}

static bool free_if_gone(void *context, const struct map_entry *entry)
{
	const struct cgroup_sweep *sweep = context;
	struct known_cgroup *cgroup = entry->pointer;

	if (!cgroup->gone_at && is_gone(sweep->mount, entry->key))
		cgroup->gone_at = sweep->now;
	if (!cgroup->gone_at || cgroup->gone_at >= sweep->settled)
		return false;
	free(cgroup);
	return true;
}

void cgroups_forget(struct cgroups *cgroups, uint64_t settled, uint64_t now)
{
	char root[PATH_MAX];

	if (!cgroups->by_id.count)
		return;
	SCOPED(error) struct error *absence = cgroup_root(root, sizeof(root));
	SCOPED(fd) int mount = absence ? -1 : open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;
	// If even the root is stale, this kernel has other handles.
	if (mount >= 0 && !fstat(mount, &status) && !is_gone(mount, status.st_ino))
		map_remove_if(&cgroups->by_id, free_if_gone,
			      &(struct cgroup_sweep){ mount, settled, now });
}

void cgroups_deinit(struct cgroups *cgroups)
{
	map_for_each(entry, &cgroups->by_id)
		free(entry->pointer);
	map_deinit(&cgroups->by_id);
}
