// What stands between the slashes: cpu/event=0x3c,umask=1,name=clocks/.
#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "base/text.h"
#include "event/aux_events.h"
#include "event/branches.h"
#include "event/parser.h"

#define SPACES " \t\r\n"

static struct error *parse_value(struct parser *parser, struct term *term)
{
	char quote = *parser->at == '\'' || *parser->at == '"' ? *parser->at++ : 0;
	const char *start = parser->at;
	parser->at = quote ? strchrnul(start, quote) : start + strcspn(start, ",/" SPACES);
	if (quote && !*parser->at)
		return syntax_error(parser, start - 1, "this quote is never closed");
	if (parser->at == start)
		return syntax_error(parser, start, "expected a value for '%s'", term->name);
	TRY(parser_copy(parser, start, &term->value));
	parser->at += !!quote;
	return NULL;
}

static struct error *parse_term(struct parser *parser, struct term_vec *terms)
{
	struct term term = { .at = parser->at };
	parser->at += strcspn(parser->at, "=,/{}" SPACES);
	if (parser->at == term.at)
		return syntax_error(parser, term.at, "expected a term");
	TRY(parser_copy(parser, term.at, &term.name));
	parser->at += strspn(parser->at, SPACES);
	if (*parser->at == '=') {
		parser->at += 1 + strspn(parser->at + 1, SPACES);
		TRY(parse_value(parser, &term));
	}
	return vec_push(terms, term);
}

struct error *parse_terms(struct parser *parser, struct term_vec *terms)
{
	if (!*parser->at || *parser->at == '/')
		return NULL;
	for (;; parser->at++) {
		parser->at += strspn(parser->at, SPACES);
		TRY(parse_term(parser, terms));
		parser->at += strspn(parser->at, SPACES);
		if (*parser->at != ',')
			return NULL;
	}
}

bool raw_event_config(const char *word, uint64_t *config)
{
	if (*word++ != 'r')
		return false;
	word += strncasecmp(word, "0x", 2) ? 0 : 2;
	size_t digits = strspn(word, "0123456789abcdefABCDEF");
	if (!digits || word[digits] || digits - strspn(word, "0") > 16)
		return false;
	*config = strtoull(word, NULL, 16);
	return true;
}

enum term_id {
	TERM_CONFIG,
	TERM_CONFIG1,
	TERM_CONFIG2,
	TERM_NAME,
	TERM_PERIOD,
	TERM_FREQ,
	TERM_CALL_GRAPH,
	TERM_STACK_SIZE,
	TERM_MAX_STACK,
	TERM_BRANCH_TYPE,
	TERM_TIME,
	TERM_INHERIT,
	TERM_NO_INHERIT,
	TERM_OVERWRITE,
	TERM_NO_OVERWRITE,
	TERM_PERCORE,
};

static const struct common_term {
	const char *name;
	enum term_id id;
	uint64_t limit; // 0 for a term that takes text.
	const char *refusal;
} common_terms[] = {
	{ "config", TERM_CONFIG, UINT64_MAX },
	{ "config1", TERM_CONFIG1, UINT64_MAX },
	{ "config2", TERM_CONFIG2, UINT64_MAX },
	{ "name", TERM_NAME },
	{ "metric-id", TERM_NAME },
	{ "period", TERM_PERIOD, INT64_MAX },
	{ "freq", TERM_FREQ, INT32_MAX },
	{ "call-graph", TERM_CALL_GRAPH },
	{ "stack-size", TERM_STACK_SIZE, 65528 },
	{ "max-stack", TERM_MAX_STACK, UINT16_MAX },
	{ "branch_type", TERM_BRANCH_TYPE },
	{ "time", TERM_TIME, 1 },
	{ "inherit", TERM_INHERIT, 1 },
	{ "no-inherit", TERM_NO_INHERIT, 1 },
	{ "overwrite", TERM_OVERWRITE, 1 },
	{ "no-overwrite", TERM_NO_OVERWRITE, 1 },
	{ "percore", TERM_PERCORE, 1 },
	{ "nr", .refusal = "to stop after some events, use 'trace --max-events'" },
	{ "aux-output", .refusal = "sonde records whole AUX traces and snapshots only" },
	{ "aux-sample-size", .refusal = "sonde records whole AUX traces and snapshots only" },
	{},
};

static const struct common_term *find_common_term(const char *name)
{
	for (const struct common_term *term = common_terms; term->name; term++)
		if (!strcmp(name, term->name))
			return term;
	return NULL;
}

bool is_common_term(const char *name)
{
	return find_common_term(name);
}

/** A term without a value means 1. */
static struct error *term_number(const struct term *term, uint64_t limit, uint64_t *value)
{
	*value = 1;
	if (term->value)
		TRY(error_wrap(parse_unsigned(term->value, UINT64_MAX, value), "%s", term->name));
	if (*value > limit)
		return error_new(ERROR_USAGE, "%s is at most %" PRIu64 " (%#" PRIx64 ")",
				 term->name, limit, limit);
	return NULL;
}

static struct error *set_call_graph(const char *value, struct event_terms *terms)
{
	static const char *const methods[] = { "fp", "dwarf", "lbr", "auto", "none" };
	for (size_t at = 0; at < ARRAY_SIZE(methods); at++) {
		if (!strcasecmp(strcasecmp(value, "no") ? value : "none", methods[at])) {
			terms->call_graph = methods[at];
			return NULL;
		}
	}
	return error_new(ERROR_USAGE, "call-graph is one of fp, dwarf, lbr, auto and no");
}

static struct error *set_text_term(enum term_id id, const char *value, struct event *event)
{
	if (id == TERM_CALL_GRAPH)
		return set_call_graph(value, &event->terms);
	if (id == TERM_BRANCH_TYPE) {
		event->terms.no_branches = !strcmp(value, "no");
		return event->terms.no_branches ?
			       NULL :
			       branch_filter_parse(value, &event->terms.branch_type);
	}
	event->name = value;
	event->named = true;
	return NULL;
}

static void set_number_term(enum term_id id, uint64_t value, struct event *event)
{
	struct event_terms *terms = &event->terms;
	switch (id) {
	case TERM_CONFIG:
	case TERM_CONFIG1:
	case TERM_CONFIG2:
		pmu_format_set(&(struct pmu_format){ id - TERM_CONFIG, UINT64_MAX }, value,
			       &event->attr);
		break;
	case TERM_PERIOD:
	case TERM_FREQ:
		terms->period = id == TERM_PERIOD ? value : 0;
		terms->frequency = id == TERM_FREQ ? value : 0;
		break;
	case TERM_STACK_SIZE:
		terms->stack_size = align_up(value, 8);
		break;
	case TERM_MAX_STACK:
		terms->max_stack = value;
		break;
	case TERM_TIME:
		terms->time = value ? TERM_ON : TERM_OFF;
		break;
	case TERM_INHERIT:
	case TERM_NO_INHERIT:
		terms->inherit = value == (id == TERM_INHERIT) ? TERM_ON : TERM_OFF;
		break;
	case TERM_OVERWRITE:
	case TERM_NO_OVERWRITE:
		terms->overwrite = value == (id == TERM_OVERWRITE) ? TERM_ON : TERM_OFF;
		break;
	default:
		terms->per_core = value;
	}
}

static struct error *apply_common_term(const struct common_term *common, const struct term *term,
				       struct event *event)
{
	if (common->refusal)
		return error_hint(error_new(ERROR_UNSUPPORTED, "the term %s is not supported",
					    term->name),
				  "%s", common->refusal);
	if (!term->value && common->limit != 1)
		return error_new(ERROR_USAGE, "%s needs a value", term->name);
	if (!common->limit)
		return set_text_term(common->id, term->value, event);
	uint64_t value;
	TRY(term_number(term, common->limit, &value));
	set_number_term(common->id, value, event);
	return NULL;
}

/** Give @err the nearest of the terms and events that @pmu takes, or else a list of its terms. */
static struct error *hint_at_terms(const char *typed, const struct pmu *pmu, struct error *err)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct string_vec formats = {};
	SCOPED(vec) struct string_vec aliases = {};
	if (pmu) {
		error_destroy(pmu_format_names(pmu, &arena, &formats));
		error_destroy(pmu_alias_names(pmu, &arena, &aliases));
	}
	struct suggestion nearest = { .typed = typed };
	SCOPED(text) struct text valid = {};
	vec_for_each(alias, &aliases)
		suggestion_consider(&nearest, *alias);
	vec_for_each(format, &formats) {
		suggestion_consider(&nearest, *format);
		text_printf(&valid, "%s, ", *format);
	}
	for (const struct common_term *common = common_terms; !common->refusal; common++) {
		suggestion_consider(&nearest, common->name);
		text_printf(&valid, "%s%s", common->name, common[1].refusal ? "" : ", ");
	}
	return suggestion_hint(&nearest, error_hint(err, "the terms are %s", text_string(&valid)));
}

static struct error *apply_term(const struct term *term, const struct pmu *pmu, struct event *event)
{
	if (term->name[0] == '@' && pmu && pmu->aux == AUX_CORESIGHT)
		return aux_set_sink(pmu, term->name + 1, &event->attr);
	const struct common_term *common = find_common_term(term->name);
	if (common)
		return apply_common_term(common, term, event);
	if (!pmu)
		return hint_at_terms(term->name, NULL,
				     error_new(ERROR_USAGE, "unknown term '%s'", term->name));

	struct pmu_format format;
	uint64_t value;
	struct error *err = pmu_format_find(pmu, term->name, &format);
	if (!err) {
		TRY(term_number(term, pmu_format_maximum(&format), &value));
		pmu_format_set(&format, value, &event->attr);
		return NULL;
	}
	if (err->code != ERROR_NOT_FOUND)
		return err;
	if (term->value || !raw_event_config(term->name, &value))
		return hint_at_terms(term->name, pmu, err);
	error_destroy(err);
	event->attr.config = value;
	return NULL;
}

struct error *terms_apply(struct parser *parser, const struct term_vec *terms,
			  const struct pmu *pmu, struct event *event)
{
	vec_for_each(term, terms)
		TRY(parser_point(parser, term->at, apply_term(term, pmu, event)));
	return NULL;
}

static bool has_term(const struct term_vec *terms, const char *name)
{
	vec_for_each(term, terms)
		if (!strcmp(term->name, name))
			return true;
	return false;
}

struct error *alias_apply(struct parser *parser, const char *at, const struct pmu *pmu,
			  const struct pmu_alias *alias, const struct term_vec *given,
			  struct event *event)
{
	struct parser definition = { parser->list, alias->terms, alias->terms };
	SCOPED(vec) struct term_vec terms = {};
	TRY(error_wrap(parse_terms(&definition, &terms), "the kernel's definition of the event"));
	vec_for_each(term, &terms) {
		if (!term->value || strcmp(term->value, "?") != 0)
			TRY(parser_point(parser, at, apply_term(term, pmu, event)));
		else if (!has_term(given, term->name))
			return syntax_error(parser, at, "this event needs a term %s=VALUE",
					    term->name);
	}
	event->unit = alias->unit;
	event->scale = alias->scale;
	event->per_package = alias->per_package;
	event->snapshot = alias->snapshot;
	return NULL;
}
