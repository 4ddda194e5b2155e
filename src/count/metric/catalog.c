#include "count/metric/catalog.h"

#include <ctype.h>
#include <fcntl.h>
#include <jansson.h>
#include <strings.h>

#include "base/dynlib.h"
#include "base/embed.h"
#include "base/file.h"
#include "base/parse.h"

#define NAME_LIMIT 255

#define JANSSON_FUNCTIONS(X) \
	X(json_loadb)        \
	X(json_delete) X(json_array_size) X(json_array_get) X(json_object_get) X(json_string_value)
DEFINE_DYNLIB(jansson, DYNLIB_JANSSON, JANSSON_FUNCTIONS)

EMBED_FILE(built_in_metrics, "count/metric/metrics.json");

void metric_catalog_deinit(struct metric_catalog *catalog)
{
	vec_deinit(catalog);
	interner_deinit(&catalog->names);
	vec_deinit(&catalog->latest);
	arena_deinit(&catalog->arena);
}

static size_t lower_case(const char *name, char lower[NAME_LIMIT + 1])
{
	size_t length = strnlen(name, NAME_LIMIT + 1);
	for (size_t at = 0; at < length; at++)
		lower[at] = tolower((unsigned char)name[at]);
	return length;
}

const struct metric_definition *metric_catalog_find(const struct metric_catalog *catalog,
						    const char *name, const char *pmu)
{
	char lower[NAME_LIMIT + 1];
	uint32_t id = interner_find(&catalog->names, lower, lower_case(name, lower));
	if (id == INDEX_NONE)
		return NULL;
	for (size_t at = catalog->latest.items[id]; at; at = catalog->items[at - 1].same_name)
		if (!catalog->items[at - 1].replaced && !strcmp(catalog->items[at - 1].pmu, pmu))
			return &catalog->items[at - 1];
	return &catalog->items[catalog->latest.items[id] - 1];
}

static struct error *add_definition(struct metric_catalog *catalog, struct metric_definition metric)
{
	char lower[NAME_LIMIT + 1];
	uint32_t id;
	if (strlen(metric.name) > NAME_LIMIT)
		return error_new(ERROR_LIMIT, "its name is longer than %d bytes", NAME_LIMIT);
	TRY(intern_bytes(&catalog->names, lower, lower_case(metric.name, lower), &id));
	TRY(vec_resize(&catalog->latest, catalog->names.entries.count));
	metric.same_name = catalog->latest.items[id];
	for (size_t at = metric.same_name; at; at = catalog->items[at - 1].same_name) {
		struct metric_definition *earlier = &catalog->items[at - 1];
		if (earlier->built_in || !strcmp(earlier->pmu, metric.pmu)) {
			earlier->replaced = true;
			break;
		}
	}
	TRY(vec_push(catalog, metric));
	catalog->latest.items[id] = catalog->count;
	return NULL;
}

static struct error *read_string(const struct jansson *jansson, struct arena *arena,
				 const json_t *object, const char *key, const char **string)
{
	const json_t *value = jansson->json_object_get(object, key);
	if (value && !json_is_string(value))
		return error_new(ERROR_BAD_DATA, "%s is not a string", key);
	*string = arena_strdup(arena, value ? jansson->json_string_value(value) : "");
	return *string ? NULL : error_no_memory();
}

/** A ScaleUnit is a number and then a unit: "100%", "1e-6MB". */
static struct error *split_scale(struct arena *arena, struct metric_definition *metric)
{
	const char *text = metric->unit + strspn(metric->unit, " ");
	size_t length = strspn(text, "0123456789.eE+-");
	while (length && !isdigit((unsigned char)text[length - 1]))
		length--;
	metric->unit = text + length + strspn(text + length, " ");
	metric->scale = 1;
	if (!length)
		return NULL;
	const char *number = arena_copy(arena, text, length);
	TRY(check_memory(number));
	return error_wrap(parse_double(number, &metric->scale), "ScaleUnit");
}

static struct error *add_entry(const struct jansson *jansson, struct metric_catalog *catalog,
			       const json_t *entry)
{
	struct metric_definition metric = {};
	const char *constraint;
	const struct {
		const char *key, **string;
	} fields[] = {
		{ "MetricName", &metric.name },
		{ "MetricExpr", &metric.expression },
		{ "MetricGroup", &metric.groups },
		{ "BriefDescription", &metric.description },
		{ "PublicDescription", &metric.long_description },
		{ "Unit", &metric.pmu },
		{ "ScaleUnit", &metric.unit },
		{ "MetricConstraint", &constraint },
	};
	if (!json_is_object(entry))
		return error_new(ERROR_BAD_DATA, "not an object");
	for (size_t at = 0; at < ARRAY_SIZE(fields); at++)
		TRY(read_string(jansson, &catalog->arena, entry, fields[at].key,
				fields[at].string));
	// Vendors' files mix events with metrics.
	if (!*metric.name && !*metric.expression)
		return NULL;
	if (!*metric.name || !*metric.expression)
		return error_new(ERROR_BAD_DATA, "it lacks %s",
				 *metric.name ? "MetricExpr" : "MetricName");
	TRY(split_scale(&catalog->arena, &metric));
	metric.ungrouped = starts_with(constraint, "NO_");
	return add_definition(catalog, metric);
}

static struct error *add_entries(const struct jansson *jansson, struct metric_catalog *catalog,
				 const json_t *entries)
{
	size_t before = catalog->count;
	for (size_t at = 0; at < jansson->json_array_size(entries); at++)
		TRY(error_wrap(add_entry(jansson, catalog, jansson->json_array_get(entries, at)),
			       "entry %zu", at + 1));
	if (catalog->count > before)
		return NULL;
	return error_hint(error_new(ERROR_BAD_DATA, "it defines no metrics"),
			  "write a list: [{\"MetricName\": \"NAME\", \"MetricExpr\": \"A / B\"}]");
}

struct error *metric_catalog_add_json(struct metric_catalog *catalog, const char *json, size_t size)
{
	struct jansson jansson;
	TRY(jansson_load(&jansson));
	json_error_t fault;
	json_t *entries = jansson.json_loadb(json, size, 0, &fault);
	if (!entries)
		return error_hint(error_new(ERROR_BAD_DATA, "line %d, column %d: %s", fault.line,
					    fault.column, fault.text),
				  "a metrics file is JSON, in UTF-8");
	struct error *err = add_entries(&jansson, catalog, entries);
	jansson.json_delete(entries);
	return err;
}

struct error *metric_catalog_load(struct metric_catalog *catalog, const struct string_vec *paths)
{
	TRY(metric_catalog_add_json(catalog, built_in_metrics, strlen(built_in_metrics)));
	vec_for_each(metric, catalog)
		metric->built_in = true;
	vec_for_each(path, paths) {
		SCOPED(text) struct text file = {};
		TRY(file_read(AT_FDCWD, *path, &file));
		const char *json = first_line(&file);
		size_t size = file.length ? file.length - (json - file.data) : 0;
		TRY(error_wrap(metric_catalog_add_json(catalog, json, size), "%s", *path));
	}
	return NULL;
}

bool metric_is_in_group(const struct metric_definition *metric, const char *group)
{
	size_t length = strlen(group);
	for (const char *at = metric->groups; *(at += strspn(at, "; ")); at += strcspn(at, ";"))
		if (!strncasecmp(at, group, length) &&
		    strchr(";", at[length + strspn(at + length, " ")]))
			return true;
	return false;
}

static int by_name(const void *a, const void *b)
{
	return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

struct error *metric_catalog_groups(const struct metric_catalog *catalog, struct arena *arena,
				    struct string_vec *groups)
{
	SCOPED(vec) struct string_vec all = {};
	vec_for_each(metric, catalog)
		if (!metric->replaced)
			TRY(split(metric->groups, ';', arena, &all));
	vec_sort(&all, by_name);
	vec_for_each(group, &all)
		if (group == all.items || by_name(group, group - 1))
			TRY(vec_push(groups, *group));
	return NULL;
}
