#include "event/pmu.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "base/file.h"
#include "base/parse.h"

#define LINE_SIZE 4096

/** The first line of the PMU's file @folder/@name@suffix. */
static bool read_attribute(const struct pmu *pmu, const char *folder, const char *name,
			   const char *suffix, char line[LINE_SIZE])
{
	char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), "%s/%s/%s%s", pmu->path, folder, name, suffix);
	return length < PATH_MAX && file_read_line(AT_FDCWD, path, line, LINE_SIZE);
}

uint64_t pmu_number(const struct pmu *pmu, const char *path, int base, uint64_t otherwise)
{
	char line[LINE_SIZE];
	return read_attribute(pmu, ".", path, "", line) ? strtoull(line, NULL, base) : otherwise;
}

enum aux_kind aux_kind_of(const char *name)
{
	return starts_with(name, "intel_pt") ? AUX_INTEL_PT :
	       starts_with(name, "cs_etm")   ? AUX_CORESIGHT :
	       starts_with(name, "arm_spe")  ? AUX_ARM_SPE :
					       AUX_NONE;
}

static int by_version(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static bool describes_alias(const char *name)
{
	return ends_with(name, ".scale") || ends_with(name, ".unit") ||
	       ends_with(name, ".per-pkg") || ends_with(name, ".snapshot");
}

static struct error *list_folder(const char *parent, const char *folder, struct arena *arena,
				 struct string_vec *names)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", parent, folder);
	DIR *directory = opendir(path);
	if (!directory)
		return errno == ENOENT ? NULL : error_os(errno, "cannot list %s", path);
	struct error *err = NULL;
	for (struct dirent *entry; !err && (entry = readdir(directory));) {
		if (entry->d_name[0] == '.' || describes_alias(entry->d_name))
			continue;
		const char *name = arena_strdup(arena, entry->d_name);
		err = name ? vec_push(names, name) : error_no_memory();
	}
	closedir(directory);
	vec_sort(names, by_version);
	return err;
}

static struct error *add_pmu(struct pmu_set *set, const char *directory, const char *name)
{
	struct pmu pmu = { .name = name,
			   .path = arena_printf(&set->arena, "%s/%s", directory, name) };
	TRY(check_memory(pmu.path));
	char line[LINE_SIZE];
	if (!read_attribute(&pmu, ".", "type", "", line))
		return NULL;
	pmu.type = strtoul(line, NULL, 10);

	bool has_cpus = read_attribute(&pmu, ".", "cpus", "", line);
	pmu.core = has_cpus || !strcmp(name, "cpu");
	pmu.hybrid = has_cpus && starts_with(name, "cpu_");
	pmu.uncore = !pmu.core && read_attribute(&pmu, ".", "cpumask", "", line);
	if ((has_cpus || pmu.uncore) && !(pmu.cpus = arena_strdup(&set->arena, line)))
		return error_no_memory();
	pmu.aux = aux_kind_of(name);
	pmu.uncore &= !pmu.aux; // SPE's cpumask only says which cores have it.
	return vec_push(set, pmu);
}

/** The kinds of core come first, in the kernel's order, which starts with the biggest. */
static int in_listing_order(const void *left, const void *right)
{
	const struct pmu *a = left, *b = right;
	if (a->hybrid && b->hybrid)
		return compare(a->type, b->type);
	return compare(b->hybrid, a->hybrid) ?: strverscmp(a->name, b->name);
}

struct error *pmu_set_create(const char *directory, struct pmu_set **ret)
{
	SCOPED(pmu_set) struct pmu_set *set = calloc(1, sizeof(*set));
	TRY(check_memory(set));
	if (!directory) {
		const char *sysfs = secure_getenv("SYSFS_PATH") ?: "/sys";
		directory = arena_printf(&set->arena, "%s/bus/event_source/devices", sysfs);
	}
	TRY(check_memory(directory));
	SCOPED(vec) struct string_vec names = {};
	TRY(list_folder(directory, ".", &set->arena, &names));
	vec_for_each(name, &names)
		TRY(add_pmu(set, directory, *name));
	vec_sort(set, in_listing_order);
	*ret = TAKE(set);
	return NULL;
}

void pmu_set_destroy(struct pmu_set *set)
{
	if (!set)
		return;
	arena_deinit(&set->arena);
	free(set->items);
	free(set);
}

const struct pmu *pmu_by_name(const struct pmu_set *set, const char *name)
{
	vec_for_each(pmu, set)
		if (!strcmp(pmu->name, name))
			return pmu;
	return NULL;
}

const struct pmu *pmu_by_type(const struct pmu_set *set, uint32_t type)
{
	vec_for_each(pmu, set)
		if (pmu->type == type)
			return pmu;
	return NULL;
}

static bool is_instance_of(const char *name, const char *pattern)
{
	if (!fnmatch(pattern, name, 0))
		return true;
	if (!starts_with(name, pattern))
		return false;
	const char *number = name + strlen(pattern);
	number += *number == '_';
	return *number && !number[strspn(number, "0123456789abcdef_")];
}

bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
	return is_instance_of(pmu->name, pattern) || (pmu->hybrid && !strcmp(pattern, "cpu")) ||
	       (starts_with(pmu->name, "uncore_") &&
		is_instance_of(pmu->name + strlen("uncore_"), pattern));
}

struct error *pmu_format_names(const struct pmu *pmu, struct arena *arena, struct string_vec *names)
{
	return list_folder(pmu->path, "format", arena, names);
}

struct error *pmu_format_find(const struct pmu *pmu, const char *name, struct pmu_format *format)
{
	static const char *const words[] = { "config:", "config1:", "config2:" };
	char line[LINE_SIZE];
	if (!read_attribute(pmu, "format", name, "", line))
		return error_new(ERROR_NOT_FOUND, "%s has no term or event '%s'", pmu->name, name);
	for (unsigned word = 0; word < ARRAY_SIZE(words); word++) {
		if (!starts_with(line, words[word]))
			continue;
		SCOPED(vec) struct int_vec bits = {};
		TRY(error_wrap(parse_ranges(line + strlen(words[word]), 63, &bits),
			       "the format of %s/%s/", pmu->name, name));
		*format = (struct pmu_format){ .word = word };
		vec_for_each(bit, &bits)
			format->mask |= UINT64_C(1) << *bit;
		return NULL;
	}
	return error_new(ERROR_UNSUPPORTED,
			 "%s/%s/ is in %s, and sonde sets only config to config2", pmu->name, name,
			 line);
}

struct pmu_format pmu_format_or_none(const struct pmu *pmu, const char *name)
{
	struct pmu_format format;
	SCOPED(error) struct error *err = pmu_format_find(pmu, name, &format);
	return err ? (struct pmu_format){} : format;
}

uint64_t pmu_format_maximum(const struct pmu_format *format)
{
	int bits = __builtin_popcountll(format->mask);
	return bits == 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
}

void pmu_format_set(const struct pmu_format *format, uint64_t value, struct perf_event_attr *attr)
{
	__u64 *word = (__u64 *[]){ &attr->config, &attr->config1, &attr->config2 }[format->word];
	*word &= ~format->mask;
	for (uint64_t left = format->mask; left; left &= left - 1, value >>= 1)
		*word |= value & 1 ? left & -left : 0;
}

struct error *pmu_alias_names(const struct pmu *pmu, struct arena *arena, struct string_vec *names)
{
	return list_folder(pmu->path, "events", arena, names);
}

struct error *pmu_alias_read(const struct pmu *pmu, const char *name, struct arena *arena,
			     struct pmu_alias *alias)
{
	char line[LINE_SIZE];
	*alias = (struct pmu_alias){ .unit = "", .scale = 1 };
	if (!read_attribute(pmu, "events", name, "", line))
		return error_os(errno, "cannot read the definition of %s/%s/", pmu->name, name);
	alias->terms = arena_strdup(arena, line);
	if (read_attribute(pmu, "events", name, ".unit", line))
		alias->unit = arena_strdup(arena, line);
	TRY(check_memory(alias->terms && alias->unit));
	if (read_attribute(pmu, "events", name, ".scale", line))
		TRY(error_wrap(parse_double(line, &alias->scale), "the scale of %s", name));
	alias->per_package = read_attribute(pmu, "events", name, ".per-pkg", line);
	alias->snapshot = read_attribute(pmu, "events", name, ".snapshot", line);
	return NULL;
}

struct error *pmu_alias_find(const struct pmu *pmu, const char *name, struct arena *arena,
			     struct pmu_alias *alias)
{
	*alias = (struct pmu_alias){};
	SCOPED(arena) struct arena scratch = {};
	SCOPED(vec) struct string_vec names = {};
	TRY(pmu_alias_names(pmu, &scratch, &names));
	vec_for_each(known, &names)
		if (!strcasecmp(*known, name))
			return pmu_alias_read(pmu, *known, arena, alias);
	return NULL;
}

struct error *pmu_capabilities(const struct pmu *pmu, struct arena *arena, struct string_vec *pairs)
{
	SCOPED(vec) struct string_vec names = {};
	char line[LINE_SIZE];

	TRY(list_folder(pmu->path, "caps", arena, &names));
	vec_for_each(name, &names) {
		if (!read_attribute(pmu, "caps", *name, "", line))
			continue;
		const char *value = arena_strdup(arena, line);
		TRY(check_memory(value));
		TRY(vec_push(pairs, *name) ?: vec_push(pairs, value));
	}
	return NULL;
}
