#include "probe/install/run.h"

#include "base/file.h"
#include "probe/install/cache.h"
#include "probe/install/install.h"

static const struct spec_kind {
	const char *prefix;
	bool in_program, at_return, is_marker;
} kinds[] = {
	{ "uprobe:", .in_program = true },
	{ "uretprobe:", .in_program = true, .at_return = true },
	{ "usdt:", .in_program = true, .is_marker = true },
	{ "kprobe:" },
	{ "kretprobe:", .at_return = true },
	{ "" }, // %sdt_PROVIDER:NAME
};

struct run_probes {
	const struct tracefs *tracefs;
	struct temporary_events *temporary;
	struct prober *prober;
};

struct error *run_probes_create(const struct tracefs *tracefs,
				const struct run_probe_options *options, struct run_probes **ret)
{
	SCOPED(run_probes) struct run_probes *probes = calloc(1, sizeof(*probes));
	TRY(check_memory(probes));
	probes->tracefs = tracefs;
	struct probe_options own = { .buildid_dir = options->buildid_dir,
				     .program = options->program,
				     .pid = options->pid,
				     .max_probes = RUN_MAX_PROBES,
				     .notices = options->notices };
	TRY(prober_create(&own, &probes->prober));
	TRY(temporary_events_create(tracefs, &probes->temporary));
	*ret = TAKE(probes);
	return NULL;
}

void run_probes_destroy(struct run_probes *probes)
{
	if (!probes)
		return;

	temporary_events_destroy(probes->temporary);
	prober_destroy(probes->prober);
	free(probes);
}

/** A spec, cut where its function or marker starts. */
struct run_request {
	const struct spec_kind *kind;
	const char *text, *point;
	struct probe_target *target; // NULL for the kernel and for the cache.
	struct probe_spec *spec;
};

/** A path may hold spaces and brackets, so only ':' and quotes mean anything in it. */
static struct error *scan_program(struct prober *prober, struct run_request *request)
{
	const char *at = request->point;
	bool quoted = at[0] == '"';
	const char *end = strstr(at + quoted, quoted ? "\":" : ":");
	if (!end || end == at + quoted)
		return error_new(ERROR_USAGE, "it should be %sBINARY:%s", request->kind->prefix,
				 request->kind->is_marker ? "PROVIDER:NAME" : "FUNCTION");
	const char *name = arena_copy(&prober->arena, at + quoted, end - at - quoted);
	request->point = end + 1 + quoted;
	return name ? prober_program(prober, name, &request->target) : error_no_memory();
}

/** kprobe:MODULE:FUNC, which a line number must not be taken for. */
static struct error *scan_module(struct prober *prober, struct run_request *request)
{
	const char *at = request->point;
	size_t length = strcspn(at, ":.@+;%\" ");
	if (!length || at[length] != ':' || strchr(":0123456789", at[length + 1]))
		return NULL;
	const char *name = arena_copy(&prober->arena, at, length);
	request->point += length + 1;
	return name ? prober_module(prober, name, &request->target) : error_no_memory();
}

static const struct spec_kind *kind_of(const char *spec)
{
	const struct spec_kind *kind = kinds;
	while (!starts_with(spec, kind->prefix))
		kind++;
	return kind;
}

bool run_probe_has_kind(const char *spec)
{
	return kind_of(spec)->prefix[0];
}

static struct error *parse_request(struct prober *prober, struct run_request *request)
{
	const struct spec_kind *kind = kind_of(request->text);
	request->kind = kind;
	request->point = request->text + strlen(kind->prefix);
	TRY((kind->in_program ? scan_program : scan_module)(prober, request));
	const char *text = request->point;
	if (kind->is_marker)
		text = arena_printf(&prober->arena, strchr(text, ':') ? "%%sdt_%s" : "%%sdt_*:%s",
				    text);
	struct probe_spec *spec = request->spec = arena_new(&prober->arena, struct probe_spec);
	TRY(spec && text ? probe_spec_parse(text, &prober->arena, spec) : error_no_memory());
	if (spec->event)
		return error_hint(error_new(ERROR_USAGE, "it cannot be named with '%s='",
					    spec->event),
				  "use /name=%s/ after it", spec->event);
	if (kind->at_return && spec->point.kind != POINT_ENTRY)
		return error_new(ERROR_USAGE, "a return probe takes a function and no more");
	if (kind->at_return)
		spec->point.kind = POINT_RETURN;
	return NULL;
}

static const char *label_of(const struct run_request *request, const struct probe_event *event,
			    struct arena *arena)
{
	const struct probe_point *point = &request->spec->point;
	int front = (int)(request->point - request->text);
	if (point->kind == POINT_STORED && !request->kind->is_marker)
		return arena_printf(arena, "%s:%s", event->group, event->name);
	if (point->kind == POINT_STORED && is_glob(request->point))
		return arena_printf(arena, "%.*s%s", front, request->text, event->subject);
	if (!point->function || !is_glob(point->function) ||
	    !strcmp(point->function, event->subject))
		return request->text;
	const char *quote = strpbrk(event->subject, ":, ") ? "\"" : "";
	return arena_printf(arena, "%.*s%s%s%s", front, request->text, quote, event->subject,
			    quote);
}

static struct error *define(struct prober *prober, const struct run_request *request,
			    struct probe_events *events)
{
	if (request->spec->point.kind == POINT_STORED)
		return define_stored(prober, request->target, request->spec, events);
	struct probe_target *target = request->target;
	if (!target)
		TRY(kernel_target_of(prober, request->spec->point.function, &target));
	return define_probe(target, request->spec, PROBE_EACH_CALL, events);
}

struct error *run_probes_add(struct run_probes *probes, const char *spec,
			     struct run_tracepoints *tracepoints)
{
	struct arena *arena = &probes->prober->arena;
	struct run_request request = { .text = arena_strdup(arena, spec) };
	TRY(check_memory(request.text));
	TRY(parse_request(probes->prober, &request));
	SCOPED(vec) struct probe_events events = {};
	TRY(define(probes->prober, &request, &events));
	vec_for_each(event, &events) {
		event->subject = label_of(&request, event, arena);
		event->group = temporary_events_group(probes->temporary);
		TRY(check_memory(event->subject));
	}
	TRY(settle_names(probes->tracefs, true, arena, &events));
	TRY(install_events(probes->tracefs, probes->temporary, &events,
			   probes->prober->options.notices));
	vec_for_each(event, &events) {
		struct run_tracepoint tracepoint = { event->subject,
						     { event->group, event->name } };
		TRY(tracefs_id(probes->tracefs, event->group, event->name, &tracepoint.id));
		TRY(vec_push(tracepoints, tracepoint));
	}
	return NULL;
}

const struct probe_machine *run_probes_go_machine(struct run_probes *probes, const char *spec)
{
	struct run_request request = { .text = spec };
	SCOPED(error) struct error *err = parse_request(probes->prober, &request);

	return !err && !request.kind->is_marker && request.target && request.target->is_go ?
		       request.target->machine :
		       NULL;
}
