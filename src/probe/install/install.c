#include "probe/install/install.h"

#include <errno.h>

#include "base/containers/intern.h"

enum { SUFFIX_ROOM = 6 };

static struct error *name_taken(const struct probe_event *event)
{
	return error_hint(
		error_new(ERROR_UNSUPPORTED, "event \"%s\" already exists in the group %s",
			  event->name, event->group),
		"remove it with 'sonde probe -d %s:%s', name the new one with NAME=, or force "
		"a duplicate with -f",
		event->group, event->name);
}

/** @claimed has the names that this command has given out, in the order of @events. */
static struct error *settle_name(const struct tracefs *tracefs, bool force, struct arena *arena,
				 struct interner *claimed, const struct probe_events *events,
				 struct probe_event *event)
{
	const char *stem = event->name;
	for (unsigned repeats = 1;; repeats++) {
		const char *whole = arena_printf(arena, "%s/%s", event->group, event->name);
		TRY(check_memory(event->name ? whole : NULL));
		uint32_t owner = interner_find(claimed, whole, strlen(whole));
		if (owner == INDEX_NONE &&
		    !(tracefs && tracefs_has(tracefs, event->group, event->name)))
			return check_memory(intern_string(claimed, whole));
		if (!force && (owner == INDEX_NONE || events->items[owner].spec != event->spec))
			return name_taken(event);
		event->name = arena_printf(arena, "%.*s_%u", DYNAMIC_NAME_MAX - SUFFIX_ROOM, stem,
					   repeats);
		TRY(check_memory(event->name));
	}
}

struct error *settle_names(const struct tracefs *tracefs, bool force, struct arena *arena,
			   struct probe_events *events)
{
	SCOPED(interner) struct interner claimed = {};
	vec_for_each(event, events)
		TRY(settle_name(tracefs, force, arena, &claimed, events, event));
	return NULL;
}

struct error *check_installable(const struct probe_event *event)
{
	if (event->hazard)
		return error_new(ERROR_UNSUPPORTED, "cannot probe '%s': %s",
				 event->spec->point.text, event->hazard);
	if (event->target && event->target->is_offline)
		return error_hint(error_new(ERROR_BAD_DATA,
					    "the file given for %s is not the one that "
					    "is running: their build ids differ",
					    event->target->name),
				  "-D, -L, -V and -F can use it all the same");
	return NULL;
}

struct installation {
	const struct tracefs *tracefs;
	struct temporary_events *temporary;
	struct notices *notices;
	struct probe_events added;
};

/** The kernel keeps probes out of its own probe code, and out of what must not be traced. */
static bool is_forbidden(const struct probe_event *event, const struct error *err)
{
	return err && event->sites->kind == DYNAMIC_KPROBE && err->errnum == EINVAL;
}

static struct error *install_event(struct installation *installation,
				   const struct probe_event *event)
{
	bool exists = false;
	for (size_t i = 0; i < event->site_count; i++) {
		struct dynamic_event site = probe_event_site(event, i);
		struct error *err = installation->temporary ?
					    temporary_events_add(installation->temporary, &site) :
					    dynamic_event_add(installation->tracefs, &site);
		if (is_forbidden(event, err) && event->is_optional && !site.arguments[0]) {
			notice(installation->notices, "the kernel forbids a probe on %s, skip it",
			       event->subject);
			error_destroy(err);
			continue;
		}
		if (is_forbidden(event, err) && !site.arguments[0])
			err = error_hint(err,
					 "the kernel allows no probe in a function that is marked "
					 "notrace or noinstr, or that probes themselves use");
		TRY(err);
		if (!exists)
			installation->added.items[installation->added.count++] = *event;
		exists = true;
	}
	return NULL;
}

struct error *install_events(const struct tracefs *tracefs, struct temporary_events *temporary,
			     struct probe_events *events, struct notices *notices)
{
	vec_for_each(event, events)
		TRY(check_installable(event));
	struct installation installation = { tracefs, temporary, notices };
	TRY(vec_reserve(&installation.added, events->count));
	struct error *err = NULL;
	for (size_t i = 0; !err && i < events->count; i++)
		err = install_event(&installation, &events->items[i]);
	if (!err && !installation.added.count)
		err = error_new(ERROR_UNSUPPORTED, "the kernel forbids every one of these probes");
	vec_for_each(event, &installation.added)
		if (err)
			notice_error(notices, NOTICE_WARNING,
				     dynamic_event_remove(tracefs, event->group, event->name));
	vec_deinit(events);
	*events = installation.added;
	return err;
}
