// Defining, adding and deleting probes, with perf's messages.
#include <signal.h>

#include "base/escape.h"
#include "base/file.h"
#include "cmd/probe/probe.h"
#include "probe/install/cache.h"

/** perf reports changes on standard error. */
static void announce(const struct probe_args *args, struct text *message)
{
	if (notices_want(args->options.notices, NOTICE_WARNING))
		write_all(STDERR_FILENO, message->data, message->length);
}

static struct error *define_request(struct probe_args *args, const struct probe_request *request,
				    struct probe_events *events)
{
	struct probe_spec *spec = arena_new(&args->prober->arena, struct probe_spec);
	TRY(spec ? probe_spec_parse(request->text, &args->prober->arena, spec) : error_no_memory());
	if (spec->group && is_temporary_group(spec->group))
		return error_new(ERROR_USAGE, "groups such as %s are for the probes of one run",
				 spec->group);
	struct probe_target *target = NULL;
	if (request->subject.name)
		TRY(open_subject(args, request->subject, &target));
	if (spec->point.kind == POINT_STORED)
		return define_stored(args->prober, target, spec, events);
	if (!target)
		TRY(kernel_target_of(args->prober, spec->point.function, &target));
	return define_probe(target, spec, PROBE_AS_TYPED, events);
}

static struct error *print_definition(const struct probe_args *args,
				      const struct probe_event *event)
{
	if (event->hazard)
		notice(args->options.notices, "%s: %s", event->spec->point.text, event->hazard);
	if (args->bootconfig && event->sites->kind != DYNAMIC_KPROBE)
		return error_new(ERROR_USAGE, "--bootconfig doesn't support uprobes");
	SCOPED(text) struct text lines = {};
	if (args->bootconfig)
		text_printf(&lines, "ftrace.event.kprobes.%s.probe = ", event->name);
	for (size_t i = 0; i < event->site_count; i++) {
		struct dynamic_event site = probe_event_site(event, i);
		if (args->bootconfig)
			text_printf(&lines, "'%s%s%s%s'%s", site.place,
				    site.at_return ? "%return" : "", site.arguments[0] ? " " : "",
				    site.arguments, i + 1 < event->site_count ? "," : "");
		else
			dynamic_event_print(&site, &lines);
		text_char(&lines, '\n');
	}
	text_lines(&args->call->terminal.out, text_string(&lines));
	return text_flush(&lines);
}

static void describe_added(const struct probe_event *event, struct text *out)
{
	const struct probe_point *point = &event->spec->point;
	SCOPED(text) struct text typed = {};
	SCOPED(text) struct text names = {};
	if (point->kind == POINT_STORED)
		text_printf(&typed, "%%%s",
			    strchr(event->subject, ':') ? strchr(event->subject, ':') + 1 :
							  event->subject);
	else if (point->function && is_glob(point->function) &&
		 starts_with(point->text, point->function))
		text_printf(&typed, "%s%s", event->subject, point->text + strlen(point->function));
	else
		text_add(&typed, point->text);
	for (size_t i = 0; i < event->spec->argument_count; i++) {
		const struct probe_argument *argument = &event->spec->arguments[i];
		text_printf(&names, "%s%s%s%s%s%s", i ? " " : "", argument->name ?: "",
			    argument->name ? "=" : "", argument->expression,
			    argument->type ? ":" : "", argument->type ?: "");
	}
	const struct probe_target *target = event->target;
	for (size_t i = 0; i < event->site_count; i++)
		show_event(event->group, event->name, text_string(&typed),
			   target && target->kind != PROBE_KERNEL ? target->name : NULL,
			   text_string(&names), out);
}

static void announce_added(const struct probe_args *args, const struct probe_events *events)
{
	SCOPED(text) struct text message = {};
	bool several = events->count > 1 || events->items[0].site_count > 1;
	text_printf(&message, "Added new event%s:\n", several ? "s" : "");
	vec_for_each(event, events)
		describe_added(event, &message);
	const char *program = args->call->persona->name;
	if (args->dry_run)
		text_add(&message, "\nThat was a dry run: the kernel was given nothing.\n");
	else
		text_printf(&message,
			    "\nYou can now use it in all %s tools, such as:\n\n"
			    "\t%s record -e %s:%s -aR sleep 1\n\n",
			    program, program, vec_last(events)->group, vec_last(events)->name);
	announce(args, &message);
}

static struct error *store_events(struct probe_args *args, const struct probe_events *events)
{
	struct error *err = NULL;
	for (size_t i = 0; !err && i < events->count; i++)
		err = probe_cache_store(args->prober, &events->items[i]);
	vec_for_each(event, events)
		if (err)
			error_destroy(
				dynamic_event_remove(args->tracefs, event->group, event->name));
	return err;
}

static struct error *add_events(struct probe_args *args, struct probe_events *events)
{
	// An interrupt now would leave some of the probes.
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	TRY(settle_names(args->tracefs, args->force, &args->prober->arena, events));
	vec_for_each(event, events)
		TRY(check_installable(event));
	if (!args->dry_run)
		TRY(install_events(args->tracefs, NULL, events, args->options.notices));
	if (!args->dry_run && args->cache)
		TRY(store_events(args, events));
	announce_added(args, events);

	return NULL;
}

static struct error *hits_nothing(const char *text)
{
	return error_hint(error_new(ERROR_NOT_FOUND, "\"%s\" does not hit any event", text),
			  "'sonde probe -l' lists them");
}

static void announce_removed(const struct probe_args *args, const char *kind, const char *group,
			     const char *name)
{
	SCOPED(text) struct text message = {};
	text_printf(&message, "Removed %s: ", kind);
	text_name(&message, group);
	text_char(&message, ':');
	text_name(&message, name);
	text_add(&message, args->dry_run ? " (dry run)\n" : "\n");
	announce(args, &message);
}

static struct error *delete_cached(struct probe_args *args, const char *text,
				   const struct name_filter *filter)
{
	SCOPED(vec) struct cached_probes probes = {};
	TRY(probe_cache_list(args->options.buildid_dir, &args->prober->arena, &probes));
	bool hit = false;
	vec_for_each(probe, &probes) {
		if (!name_filter_passes_event(filter, probe->group, probe->name))
			continue;
		if (!args->dry_run)
			TRY(probe_cache_remove(probe));
		announce_removed(args, "cached event", probe->group, probe->name);
		hit = true;
	}
	return hit ? NULL : hits_nothing(text);
}

static bool is_listed_before(const struct dynamic_events *sites, const struct dynamic_event *site)
{
	for (const struct dynamic_event *other = site; other-- > sites->items;)
		if (!strcmp(other->name, site->name) && !strcmp(other->group, site->group))
			return true;
	return false;
}

static struct error *delete_probes(struct probe_args *args, const char *text)
{
	const struct name_filter *filter;
	TRY(name_filter_parse(text, &args->prober->arena, &filter));
	if (args->cache)
		return delete_cached(args, text, filter);
	SCOPED(vec) struct dynamic_events sites = {};
	TRY(dynamic_events_list(args->tracefs, &args->prober->arena, &sites));
	struct error *err = NULL;
	bool hit = false;
	vec_for_each(site, &sites) {
		if (!is_selected(filter, site) || is_listed_before(&sites, site))
			continue;
		hit = true;
		struct error *failure = NULL;
		if (!args->dry_run)
			failure = dynamic_event_remove(args->tracefs, site->group, site->name);
		if (!failure)
			announce_removed(args, "event", site->group, site->name);
		err = error_first(err, failure);
	}
	return hit ? err : hits_nothing(text);
}

struct error *change_probes(struct probe_args *args)
{
	SCOPED(vec) struct probe_events events = {};
	vec_for_each(request, &args->requests)
		if (request->action != DELETE)
			TRY(error_wrap(define_request(args, request, &events),
				       "Failed to add events"));
	if (args->requests.items[0].action == DEFINE) {
		vec_for_each(event, &events)
			TRY(print_definition(args, event));
		return NULL;
	}
	struct error *err = NULL;
	vec_for_each(request, &args->requests) {
		if (request->action != DELETE)
			continue;
		struct error *failure = delete_probes(args, request->text);
		// "-d NAME -a NAME" replaces a probe, which need not be there yet.
		if (failure && failure->code == ERROR_NOT_FOUND && events.count)
			notice_error(args->options.notices, NOTICE_VERBOSE, failure);
		else
			err = error_first(err, failure);
	}
	TRY(error_wrap(err, "Failed to delete events"));
	return events.count ? error_wrap(add_events(args, &events), "Failed to add events") : NULL;
}
