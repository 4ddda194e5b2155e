// What the word of an event names. Each add_*() appends nothing if the word is not of its kind.
#include "base/file.h"
#include "base/suggest.h"
#include "event/aux_events.h"
#include "event/names.h"
#include "event/parser.h"
#include "event/vendor.h"
#include "tracefs/tracefs.h"

static void set_pmu(struct event *event, const struct pmu *pmu)
{
	event->attr.type = pmu->type;
	event->pmu = pmu->name;
	event->cpus = pmu->cpus;
	event->uncore = pmu->uncore;
	event->aux = pmu->aux;
	aux_set_defaults(pmu, &event->attr);
}

/** @pmu is one kind of core, or NULL. */
static void set_generic(struct event *event, const struct generic_event *generic,
			const struct pmu *pmu)
{
	event->attr.type = generic->type;
	event->attr.config = generic->config;
	event->tool = generic->tool;
	if (pmu && pmu->hybrid && generic->type == PERF_TYPE_RAW)
		event->attr.type = pmu->type;
	else if (pmu && pmu->hybrid)
		event->attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
}

static bool is_left_out(const struct parser *parser, const struct pmu *pmu)
{
	const char *only = parser->list->only_core_pmu;
	return pmu->hybrid && only && strcmp(only, pmu->name) != 0;
}

/** Rows for several kinds of core must be told apart: cycles:u becomes cpu_core/cycles/u. */
static struct error *place_on(struct parser *parser, const struct phrase *phrase, const char *word,
			      const struct pmu *pmu, struct event *event)
{
	set_pmu(event, pmu);
	if (!pmu->hybrid)
		return NULL;
	const char *terms = phrase->suffix + phrase->has_terms;
	int length = phrase->has_terms ? strrchr(terms, '/') - terms : 0;
	event->name = arena_printf(&parser->list->arena, "%s/%s%s%.*s/%s", pmu->name, word,
				   *word && length ? "," : "", length, terms, phrase->letters);
	return check_memory(event->name);
}

static struct error *add_generic_on(struct parser *parser, const struct phrase *phrase,
				    const struct generic_event *generic, const struct pmu *core)
{
	struct event event = blank_event;
	if (core)
		TRY(place_on(parser, phrase, phrase->word, core, &event));
	set_generic(&event, generic, core);
	return event_finish(parser, phrase, core, &event);
}

static bool find_generic_or_raw(const char *word, struct generic_event *generic)
{
	if (generic_event_find(word, generic))
		return true;
	*generic = (struct generic_event){ .type = PERF_TYPE_RAW };
	return raw_event_config(word, &generic->config);
}

static struct error *add_generic(struct parser *parser, const struct phrase *phrase)
{
	struct generic_event generic;
	if (!find_generic_or_raw(phrase->word, &generic))
		return NULL;
	size_t before = parser->list->count;
	if (generic.type != PERF_TYPE_SOFTWARE) {
		struct pmu_set *pmus;
		TRY(event_list_pmus(parser->list, &pmus));
		vec_for_each(pmu, pmus)
			if (pmu->hybrid && !is_left_out(parser, pmu))
				TRY(add_generic_on(parser, phrase, &generic, pmu));
	}
	return parser->list->count > before ? NULL : add_generic_on(parser, phrase, &generic, NULL);
}

/** If @term names an event of @pmu, make @event that one. */
static struct error *take_event_name(struct parser *parser, const struct phrase *phrase,
				     const struct term *term, const struct pmu *pmu,
				     struct event *event, bool *taken)
{
	*taken = false;
	if (term->value || is_common_term(term->name))
		return NULL;
	struct pmu_format format;
	SCOPED(error) struct error *no_format = pmu_format_find(pmu, term->name, &format);
	if (!no_format)
		return NULL;

	struct pmu_alias alias;
	struct generic_event generic;
	TRY(pmu_alias_find(pmu, term->name, &parser->list->arena, &alias));
	if (alias.terms) {
		*taken = true;
		return alias_apply(parser, term->at, pmu, &alias, &phrase->terms, event);
	}
	if (!pmu->core)
		return NULL;
	if (find_generic_or_raw(term->name, &generic)) {
		*taken = generic.type != PERF_TYPE_SOFTWARE && generic.type != PERF_TYPE_RAW;
		if (*taken)
			set_generic(event, &generic, pmu);
		return NULL;
	}
	SCOPED(error)
	struct error *no_vendor = vendor_event_encode(term->name, pmu->hybrid ? pmu->name : NULL,
						      &event->attr);
	event->attr.type = pmu->type;
	*taken = !no_vendor;
	return NULL;
}

static struct error *add_on_pmu(struct parser *parser, const struct phrase *phrase,
				const struct pmu *pmu)
{
	struct event event = blank_event;
	TRY(place_on(parser, phrase, "", pmu, &event));

	// The named event comes first, wherever it was written, so that the other terms amend it.
	SCOPED(vec) struct term_vec others = {};
	vec_for_each(term, &phrase->terms) {
		bool taken;
		TRY(take_event_name(parser, phrase, term, pmu, &event, &taken));
		if (!taken)
			TRY(vec_push(&others, *term));
		else if ((size_t)(term - phrase->terms.items) > others.count)
			return syntax_error(parser, term->at, "a second event between the slashes");
	}
	struct phrase rest = *phrase;
	rest.terms = others;
	return event_finish(parser, &rest, pmu, &event);
}

/** PMU/TERMS/. A wildcard stands for those of its PMUs that know the terms. */
static struct error *add_pmu_events(struct parser *parser, const struct phrase *phrase)
{
	if (!phrase->has_terms)
		return NULL;
	struct pmu_set *pmus;
	TRY(event_list_pmus(parser->list, &pmus));
	const struct pmu *exact = pmu_by_name(pmus, phrase->word);
	if (exact)
		return add_on_pmu(parser, phrase, exact);

	size_t before = parser->list->count;
	SCOPED(error) struct error *unknown = NULL;
	vec_for_each(pmu, pmus) {
		if (!pmu_matches(pmu, phrase->word) || is_left_out(parser, pmu))
			continue;
		struct error *err = add_on_pmu(parser, phrase, pmu);
		if (err && err->code != ERROR_NOT_FOUND)
			return err;
		unknown = error_first(unknown, err);
	}
	return parser->list->count > before ? NULL : TAKE(unknown);
}

/** An alias without its PMU stands for all that have it. */
static struct error *add_aliases(struct parser *parser, const struct phrase *phrase)
{
	struct pmu_set *pmus;
	TRY(event_list_pmus(parser->list, &pmus));
	vec_for_each(pmu, pmus) {
		struct pmu_alias alias;
		TRY(pmu_alias_find(pmu, phrase->word, &parser->list->arena, &alias));
		if (!alias.terms || is_left_out(parser, pmu))
			continue;
		struct event event = blank_event;
		TRY(place_on(parser, phrase, phrase->word, pmu, &event));
		TRY(alias_apply(parser, phrase->start, pmu, &alias, &phrase->terms, &event));
		TRY(event_finish(parser, phrase, pmu, &event));
	}
	return NULL;
}

static struct error *add_vendor_event_on(struct parser *parser, const struct phrase *phrase,
					 const struct pmu *core)
{
	struct event event = blank_event;
	SCOPED(error)
	struct error *unknown = vendor_event_encode(phrase->word, core->name, &event.attr);
	if (unknown)
		return NULL;
	TRY(place_on(parser, phrase, phrase->word, core, &event));
	return event_finish(parser, phrase, core, &event);
}

static struct error *add_vendor_event(struct parser *parser, const struct phrase *phrase)
{
	struct event event = blank_event;
	struct pmu_set *pmus;
	bool is_for_each_kind = false;

	TRY(event_list_pmus(parser->list, &pmus));
	vec_for_each(pmu, pmus) {
		is_for_each_kind |= pmu->hybrid && !strstr(phrase->word, "::");
		if (is_for_each_kind && pmu->hybrid && !is_left_out(parser, pmu))
			TRY(add_vendor_event_on(parser, phrase, pmu));
	}
	if (is_for_each_kind)
		return NULL;

	SCOPED(error) struct error *unknown = vendor_event_encode(phrase->word, NULL, &event.attr);
	if (unknown)
		return NULL;
	const struct pmu *pmu = pmu_by_type(pmus, event.attr.type);
	if (pmu)
		set_pmu(&event, pmu);
	return event_finish(parser, phrase, pmu, &event);
}

static struct error *add_tracepoint(struct parser *parser, const struct phrase *phrase,
				    const struct tracefs *tracefs, struct tracepoint_name name)
{
	struct event event = blank_event;
	uint64_t id;
	TRY(parser_point(parser, phrase->start, tracefs_id(tracefs, name.group, name.name, &id)));
	event.attr.type = PERF_TYPE_TRACEPOINT;
	event.attr.config = id;
	event.tracepoint_group = name.group;
	event.tracepoint_name = name.name;
	event.name = arena_printf(&parser->list->arena, "%s:%s%s", name.group, name.name,
				  phrase->suffix);
	return event.name ? event_finish(parser, phrase, NULL, &event) : error_no_memory();
}

static struct error *add_tracepoints(struct parser *parser, const struct phrase *phrase)
{
	struct arena *arena = &parser->list->arena;
	const char *name = strchr(phrase->word, ':') + 1;
	const char *group = arena_copy(arena, phrase->word, name - 1 - phrase->word);
	TRY(check_memory(group));
	struct tracefs *tracefs;
	SCOPED(vec) struct tracepoint_names found = {};
	TRY(error_wrap(event_list_tracefs(parser->list, &tracefs), "%s", phrase->word));
	TRY(tracefs_find(tracefs, group, name, arena, &found));
	vec_for_each(match, &found)
		TRY(add_tracepoint(parser, phrase, tracefs, *match));
	if (found.count)
		return NULL;
	if (!starts_with(group, "sdt_"))
		return parser_point(parser, phrase->start, tracefs_unknown(tracefs, group, name));
	// No probe has been added for the marker, so one is for this run.
	const char *spec = arena_printf(arena, "%%%s", phrase->word);
	return spec ? add_probe(parser, phrase, spec) : error_no_memory();
}

static struct error *consider_vendor_event(void *nearest, const struct vendor_event *event)
{
	suggestion_consider(nearest, event->name);
	return NULL;
}

static void consider_events(const struct pmu_set *pmus, struct suggestion *nearest)
{
	for (const struct generic_event *event = generic_events; event->name; event++) {
		suggestion_consider(nearest, event->name);
		if (event->alias)
			suggestion_consider(nearest, event->alias);
	}
	struct cache_event cache;
	for (unsigned position = 0; cache_event_next(&position, &cache);)
		suggestion_consider(nearest, cache.name);

	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct string_vec aliases = {};
	vec_for_each(pmu, pmus)
		error_destroy(pmu_alias_names(pmu, &arena, &aliases));
	vec_for_each(alias, &aliases)
		suggestion_consider(nearest, *alias);
	error_destroy(vendor_events_visit(consider_vendor_event, nearest));
}

static struct error *unknown_event(struct parser *parser, const struct phrase *phrase)
{
	struct pmu_set *pmus;
	TRY(event_list_pmus(parser->list, &pmus));
	enum aux_kind wanted = aux_kind_of(phrase->word);
	vec_for_each(pmu, pmus)
		wanted = pmu->aux == wanted ? AUX_NONE : wanted;
	if (wanted)
		return aux_missing(wanted);
	struct suggestion nearest = { .typed = phrase->word };
	if (phrase->has_terms)
		vec_for_each(pmu, pmus)
			suggestion_consider(&nearest, pmu->name);
	if (!*nearest.best)
		consider_events(pmus, &nearest);
	struct error *err = error_new(ERROR_NOT_FOUND, "unknown %s '%s'",
				      phrase->has_terms ? "PMU or event" : "event", phrase->word);
	err = error_hint(err, "'sonde list' shows the events and PMUs of this machine");
	return parser_point(parser, phrase->start, suggestion_hint(&nearest, err));
}

/** GROUP:NAME, unless it is a vendor's EVENT:UMASK. */
static struct error *look_up_pair(struct parser *parser, const struct phrase *phrase)
{
	size_t before = parser->list->count;
	SCOPED(error) struct error *err = add_tracepoints(parser, phrase);
	if (!err || parser->list->count > before)
		return TAKE(err);
	TRY(add_vendor_event(parser, phrase));
	return parser->list->count > before ? NULL : TAKE(err);
}

struct error *look_up(struct parser *parser, const struct phrase *phrase)
{
	static struct error *(*const kinds[])(struct parser *, const struct phrase *) = {
		add_generic,
		add_pmu_events,
		add_aliases,
		add_vendor_event,
	};
	const char *colon = strchr(phrase->word, ':');
	if (colon && colon == strrchr(phrase->word, ':'))
		return look_up_pair(parser, phrase);

	struct event_list *list = parser->list;
	size_t before = list->count;
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds) && list->count == before; kind++)
		TRY(kinds[kind](parser, phrase));
	if (list->count == before)
		return unknown_event(parser, phrase);
	if (list->count == before + 1)
		return NULL;

	list->families++;
	for (struct event *event = &list->items[before]; event <= vec_last(list); event++) {
		event->family = list->families;
		event->family_name = event->named ? event->name : phrase->text;
	}
	return NULL;
}
