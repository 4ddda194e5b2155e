#include "tracefs/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/containers/intern.h"
#include "base/file.h"

#define GROUP_PREFIX "sonde_run_"
enum { TOKEN_DIGITS = 12 };

struct temporary_events {
	const struct tracefs *tracefs;
	int lock_fd;
	char group[sizeof(GROUP_PREFIX) + TOKEN_DIGITS];
	struct interner names;
};

bool is_temporary_group(const char *group)
{
	if (!starts_with(group, GROUP_PREFIX))
		return false;
	const char *token = group + strlen(GROUP_PREFIX);
	return strspn(token, "0123456789abcdef") == TOKEN_DIGITS && !token[TOKEN_DIGITS];
}

static struct flock lock_of(const char *group, short type)
{
	off_t token = strtoll(group + strlen(GROUP_PREFIX), NULL, 16);
	return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = token, .l_len = 1 };
}

static bool is_abandoned(int lock_fd, const char *group)
{
	if (!is_temporary_group(group))
		return false;
	struct flock lock = lock_of(group, F_WRLCK);
	return !fcntl(lock_fd, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK;
}

void temporary_events_sweep(const struct tracefs *tracefs)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct dynamic_events events = {};
	SCOPED(fd)
	int lock_fd = openat(tracefs_fd(tracefs), dynamic_events_file(tracefs),
			     O_RDONLY | O_CLOEXEC);
	error_destroy(dynamic_events_list(tracefs, &arena, &events));
	// Newest first: an event probe keeps the event that it is attached to.
	for (size_t i = events.count; i--;) {
		const struct dynamic_event *event = &events.items[i];
		if (is_abandoned(lock_fd, event->group))
			error_destroy(dynamic_event_remove(tracefs, event->group, event->name));
	}
}

static struct error *claim_group(struct temporary_events *events)
{
	uint64_t random;
	if (getrandom(&random, sizeof(random), 0) < 0)
		return error_os(errno, "cannot name this run's probes");
	snprintf(events->group, sizeof(events->group), GROUP_PREFIX "%0*" PRIx64, TOKEN_DIGITS,
		 random >> (64 - 4 * TOKEN_DIGITS));
	struct flock lock = lock_of(events->group, F_RDLCK);
	const char *lock_file = dynamic_events_file(events->tracefs);
	events->lock_fd = openat(tracefs_fd(events->tracefs), lock_file, O_RDONLY | O_CLOEXEC);
	if (events->lock_fd < 0 || fcntl(events->lock_fd, F_OFD_SETLK, &lock))
		return tracefs_error(events->tracefs, errno, lock_file);
	return NULL;
}

struct error *temporary_events_create(const struct tracefs *tracefs,
				      struct temporary_events **created)
{
	SCOPED(temporary_events) struct temporary_events *events = malloc(sizeof(*events));
	TRY(check_memory(events));
	*events = (struct temporary_events){ .tracefs = tracefs, .lock_fd = -1 };
	TRY(claim_group(events));
	temporary_events_sweep(tracefs);
	*created = TAKE(events);
	return NULL;
}

void temporary_events_destroy(struct temporary_events *events)
{
	if (!events)
		return;
	// One that cannot go now is swept by a later run.
	for (size_t id = events->names.entries.count; id--;)
		error_destroy(dynamic_event_remove(events->tracefs, events->group,
						   interner_bytes(&events->names, id)));
	interner_deinit(&events->names);
	fd_leave(&events->lock_fd);
	free(events);
}

const char *temporary_events_group(const struct temporary_events *events)
{
	return events->group;
}

struct error *temporary_events_add(struct temporary_events *events,
				   const struct dynamic_event *event)
{
	struct dynamic_event own = *event;
	own.group = events->group;
	TRY(check_memory(intern_string(&events->names, own.name)));
	return dynamic_event_add(events->tracefs, &own);
}
