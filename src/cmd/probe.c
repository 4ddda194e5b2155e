#include <signal.h>

#include "base/escape.h"
#include "base/file.h"
#include "cmd/command.h"
#include "probe/cache.h"
#include "probe/install.h"
#include "probe/show.h"

#define VARIABLE_FILTER "!__k???tab_* & !__crc_*"
#define FUNCTION_FILTER "!_*"

enum action { ADD, DEFINE, DELETE, LIST, LINES, VARIABLES, FUNCTIONS };

/** -x and -m hold for the probes after them, and the first one for those before it too. */
struct subject {
	const char *name; // NULL for the kernel.
	bool is_module;
};

struct request {
	enum action action;
	const char *text; // May be NULL for LIST and FUNCTIONS.
	struct subject subject;
};

struct probe_args {
	VEC(struct request) requests;
	struct subject subject;
	struct probe_options options;
	struct variable_listing listing;
	const char *filter;
	bool force, dry_run, cache, bootconfig, demangle, demangle_kernel;

	struct invocation *call;
	struct prober *prober;
	struct tracefs *tracefs;
};

static void probe_args_deinit(struct probe_args *args)
{
	vec_deinit(&args->requests);
	prober_destroy(args->prober);
	tracefs_destroy(args->tracefs);
}
DEFINE_SCOPED_VALUE(probe_args);

static struct error *add_request(struct probe_args *args, enum action action, const char *text)
{
	enum action earlier = args->requests.count ? args->requests.items[0].action : action;
	if (earlier != action && !(earlier == ADD && action == DELETE) &&
	    !(earlier == DELETE && action == ADD))
		return error_new(ERROR_USAGE,
				 "of -a, -D, -d, -l, -L, -V and -F, only -d and -a go together");
	return vec_push(&args->requests, (struct request){ action, text, args->subject });
}

static struct error *set_request(const struct option_use *use)
{
	return add_request(use->field, use->option->constant, use->value);
}

static void choose_subject(struct probe_args *args, const char *name, bool is_module)
{
	args->subject = (struct subject){ name, is_module || is_module_file(name) };
	vec_for_each(request, &args->requests)
		if (!request->subject.name)
			request->subject = args->subject;
}

static struct error *set_subject(const struct option_use *use)
{
	choose_subject(use->field, use->value, use->option->letter == 'm');
	return NULL;
}

static const struct option_type option_request = { VALUE_REQUIRED, set_request };
static const struct option_type option_listing = { VALUE_UNLESS_OPTION, set_request };
static const struct option_type option_subject = { VALUE_REQUIRED, set_subject };

#define FIELD(member) offsetof(struct probe_args, member)
static const struct option probe_options[] = {
	{ "add", 'a', &option_request, 0, "PROBE", "Add a probe", .constant = ADD,
	  .differs = "all are added or none; C++ and Rust names are written as in the source; an "
		     "indirect function is probed at its implementations" },
	{ "del", 'd', &option_request, 0, "[GROUP:]EVENT", "Delete the probes that a glob matches",
	  .constant = DELETE },
	{ "list", 'l', &option_listing, 0, "[GROUP:]EVENT", "List the probes", .constant = LIST },
	{ "definition", 'D', &option_request, 0, "PROBE",
	  "Print a probe as the kernel would be given it", .constant = DEFINE },
	{ "line", 'L', &option_request, 0, "FUNC[:FIRST[+COUNT|-LAST]]|SRC[:FIRST...]",
	  "Show source lines, numbering those that can be probed", .constant = LINES,
	  .differs = "a line that shares its address with another is numbered, and can be probed" },
	{ "vars", 'V', &option_request, 0, "POINT", "Show the variables at a point",
	  .constant = VARIABLES },
	{ "funcs", 'F', &option_listing, 0, "FILTER", "List the functions", .constant = FUNCTIONS,
	  .differs =
		  "variables are left out, and an overloaded name is followed by its overloads" },
	{ "exec", 'x', &option_subject, 0, "PROGRAM",
	  "Probe a program or library, by path or by name" },
	{ "module", 'm', &option_subject, 0, "MODULE",
	  "Probe a kernel module, by name or by file" },
	{ "vmlinux", 'k', &option_string, FIELD(options.vmlinux), "FILE",
	  "The kernel's file with debug information" },
	{ "source", 's', &option_string, FIELD(options.source_directory), "DIR",
	  "The top of the source tree" },
	{ "symfs", 0, &option_string, FIELD(options.symfs), "DIR",
	  "Look for debug files under DIR" },
	{ "target-ns", 0, &option_int, FIELD(options.pid), "PID",
	  "Find the program in the mount namespace of this process" },
	{ "force", 'f', &option_flag, FIELD(force), NULL,
	  "Add a probe whose name is taken, as NAME_1" },
	{ "dry-run", 'n', &option_flag, FIELD(dry_run), NULL, "Add and delete nothing" },
	{ "max-probes", 0, &option_unsigned, FIELD(options.max_probes), "N",
	  "The most places that one probe may match (default 128)" },
	{ "no-inlines", 0, &option_flag, FIELD(options.no_inlines), NULL,
	  "Leave out inlined copies" },
	{ "cache", 0, &option_flag, FIELD(cache), NULL,
	  "With -a, also store the probes by build id; with -l and -d, act on those stored" },
	{ "bootconfig", 0, &option_flag, FIELD(bootconfig), NULL,
	  "With -D, print in the syntax of boot-time tracing" },
	{ "externs", 0, &option_flag, FIELD(listing.with_globals), NULL,
	  "With -V, add the globals" },
	{ "range", 0, &option_flag, FIELD(listing.with_ranges), NULL,
	  "With -V, show where each variable lives",
	  .differs = "ranges where only the caller knows the value are left out" },
	{ "filter", 0, &option_string, FIELD(filter), "FILTER",
	  "With -V and -F, globs joined by !, &, | and parentheses" },
	{ "demangle", 0, &option_flag, FIELD(demangle), NULL, "With -F, demangle names (default)" },
	{ "demangle-kernel", 0, &option_flag, FIELD(demangle_kernel), NULL,
	  "With -F, demangle the kernel's names" },
	OPTION_GROUP(verbosity_options, 0),
	{},
};

static struct error *open_subject(struct probe_args *args, struct subject subject,
				  struct probe_target **target)
{
	if (!subject.name)
		return prober_kernel(args->prober, target);
	return (subject.is_module ? prober_module : prober_program)(args->prober, subject.name,
								    target);
}

/** perf reports changes on standard error. */
static void announce(const struct probe_args *args, struct text *message)
{
	if (notices_want(args->options.notices, NOTICE_WARNING))
		write_all(STDERR_FILENO, message->data, message->length);
}

static struct error *define_request(struct probe_args *args, const struct request *request,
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
	const char *program = args->call->as_perf ? "perf" : "sonde";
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

/** What another run of sonde made for itself is not the user's, and goes with that run. */
static bool is_selected(const struct name_filter *filter, const struct dynamic_event *site)
{
	return site->kind != DYNAMIC_EPROBE && !is_temporary_group(site->group) &&
	       name_filter_passes_event(filter, site->group, site->name);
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
		struct error *failure = args->dry_run ?
						NULL :
						dynamic_event_remove(args->tracefs, site->group,
								     site->name);
		if (!failure)
			announce_removed(args, "event", site->group, site->name);
		err = error_first(err, failure);
	}
	return hit ? err : hits_nothing(text);
}

static struct error *change_probes(struct probe_args *args)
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
		struct error *failure = request->action == DELETE ?
						delete_probes(args, request->text) :
						NULL;
		// "-d NAME -a NAME" replaces a probe, which need not be there yet.
		if (failure && failure->code == ERROR_NOT_FOUND && events.count)
			notice_error(args->options.notices, NOTICE_VERBOSE, failure);
		else
			err = error_first(err, failure);
	}
	TRY(error_wrap(err, "Failed to delete events"));
	return events.count ? error_wrap(add_events(args, &events), "Failed to add events") : NULL;
}

static struct error *list_cached(struct probe_args *args, const struct name_filter *filter)
{
	struct text *out = &args->call->terminal.out;
	SCOPED(vec) struct cached_probes probes = {};
	TRY(probe_cache_list(args->options.buildid_dir, &args->prober->arena, &probes));
	const char *shown = NULL;
	vec_for_each(probe, &probes) {
		if (!name_filter_passes_event(filter, probe->group, probe->name))
			continue;
		if (probe->entry.directory != shown) {
			text_name(out, probe->entry.path);
			text_printf(out, " (%s):\n", build_id_text(&probe->entry.build_id).hex);
		}
		shown = probe->entry.directory;
		text_name(out, probe->heading);
		text_char(out, '\n');
	}
	return NULL;
}

static struct error *list_probes(struct probe_args *args, const struct request *request)
{
	const struct name_filter *filter;
	TRY(name_filter_parse(request->text ?: "*", &args->prober->arena, &filter));
	if (args->cache)
		return list_cached(args, filter);
	SCOPED(vec) struct dynamic_events sites = {};
	TRY(dynamic_events_list(args->tracefs, &args->prober->arena, &sites));
	vec_for_each(site, &sites)
		if (is_selected(filter, site))
			TRY(show_installed(args->prober, site, &args->call->terminal.out));
	return NULL;
}

static struct error *show_request(struct probe_args *args, const struct request *request)
{
	if (request->action == LIST)
		return list_probes(args, request);
	struct arena *arena = &args->prober->arena;
	struct text *out = &args->call->terminal.out;
	struct probe_target *target;
	TRY(open_subject(args, request->subject, &target));
	if (request->action == LINES) {
		struct line_range range;
		TRY(line_range_parse(request->text, arena, &range));
		return show_lines(target, &range, out);
	}
	if (request->action == FUNCTIONS) {
		const struct name_filter *filter;
		TRY(name_filter_parse(request->text	   ?:
					      args->filter ?:
							     FUNCTION_FILTER,
				      arena, &filter));
		bool demangle = target->kind == PROBE_PROGRAM ? args->demangle :
								args->demangle_kernel;
		return show_functions(target, filter, !demangle, out);
	}
	struct probe_spec spec;
	TRY(probe_spec_parse(request->text, arena, &spec));
	if (spec.argument_count)
		return error_new(ERROR_USAGE, "-V takes a point without arguments");
	TRY(name_filter_parse(args->filter ?: VARIABLE_FILTER, arena, &args->listing.filter));
	return show_variables(target, &spec.point, &args->listing, out);
}

/** The bare words are one probe with its arguments, perhaps after the path of what it is in. */
static struct error *take_operands(struct probe_args *args)
{
	char **words = args->call->argv;
	if (*words && words[0][0] == '/' && !args->subject.name && !access(*words, F_OK))
		choose_subject(args, *words++, false);
	if (!*words)
		return NULL;
	SCOPED(text) struct text joined = {};
	for (; *words; words++)
		text_printf(&joined, "%s ", *words);
	const char *text = arena_strdup(&args->call->arena, text_string(&joined));
	if (!text)
		return error_no_memory();
	struct request *last = args->requests.count ? vec_last(&args->requests) : NULL;
	if (last && !last->text) {
		last->text = text;
		return NULL;
	}
	return add_request(args, ADD, text);
}

static struct error *check_flags(const struct probe_args *args, enum action action)
{
	const char *misplaced =
		args->listing.with_globals && action != VARIABLES ? "--externs goes with -V" :
		args->listing.with_ranges && action != VARIABLES  ? "--range goes with -V" :
		args->bootconfig && action != DEFINE		  ? "--bootconfig goes with -D" :
		args->filter && action < VARIABLES		  ? "--filter goes with -V or -F" :
		args->cache && (action == DEFINE || action > LIST) ?
						     "--cache goes with -a, -d or -l" :
						     NULL;
	return misplaced ? error_new(ERROR_USAGE, "%s", misplaced) : NULL;
}

static struct error *open_tracefs(struct probe_args *args)
{
	bool needed = false;
	vec_for_each(request, &args->requests)
		needed |= request->action == ADD ||
			  (!args->cache && (request->action == DELETE || request->action == LIST));
	if (needed)
		TRY(tracefs_open(&args->tracefs));
	if (needed && !args->dry_run)
		temporary_events_sweep(args->tracefs);
	return NULL;
}

static struct error *run_probe(struct invocation *call)
{
	SCOPED(probe_args)
	struct probe_args args = {
		.options = { .max_probes = DEFAULT_MAX_PROBES },
		.demangle = true,
		.call = call,
	};
	TRY(options_parse(call, &args));
	TRY(take_operands(&args));
	if (!args.requests.count)
		return error_hint(error_new(ERROR_USAGE,
					    "probe needs a probe to add, or one of -d, -l, "
					    "-D, -F, -L and -V"),
				  "'sonde help probe' has examples");
	enum action action = args.requests.items[0].action;
	TRY(check_flags(&args, action));
	args.options.buildid_dir = call->buildid_dir;
	args.options.notices = &call->terminal.notices;
	TRY(prober_create(&args.options, &args.prober));
	TRY(open_tracefs(&args));
	if (action < LIST)
		return change_probes(&args);
	terminal_start_pager(&call->terminal);
	vec_for_each(request, &args.requests)
		TRY(show_request(&args, request));
	return NULL;
}

const struct command cmd_probe = {
	.name = "probe",
	.summary = "Define tracepoints on functions, lines and SDT markers",
	.usage = "[OPTIONS] [-a] PROBE\n"
		 "[OPTIONS] -d [GROUP:]EVENT\n"
		 "[OPTIONS] -l | -F | -L FUNC | -V POINT | -D PROBE",
	.description = "A PROBE is one of these, followed by the variables to record:\n"
		       "\n"
		       "  [[GROUP:]EVENT=]FUNC[@SRC][:LINE|+OFFSET|%return|;PATTERN]\n"
		       "  [[GROUP:]EVENT=]SRC:LINE\n"
		       "  %[GROUP:]NAME        an SDT marker or a cached probe\n"
		       "\n"
		       "  sonde probe -x libc.so.6 'malloc bytes'\n"
		       "  sonde probe -x ./cart 'hit=shop::Cart::add(int)'\n"
		       "  sonde probe 'vfs_read count file->f_path.dentry->d_name.name:string'\n"
		       "  sonde probe -x python3 '%sdt_python:*'\n"
		       "\n"
		       "For one run, no set-up is needed: sonde stat -e uprobe:libc.so.6:malloc ls",
	.options = probe_options,
	.operands = OPERANDS_ANYWHERE,
	.run = run_probe,
};
