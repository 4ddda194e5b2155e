#include "probe/dwarf/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>

#include "base/containers/intern.h"
#include "base/file.h"
#include "probe/dwarf/mentions.h"
#include "probe/text/names.h"

bool path_matches(const char *wanted, const char *path)
{
	while (starts_with(wanted, "./"))
		wanted += 2;
	for (const char *tail = path; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL)
		if (!strcmp(wanted, tail) || !fnmatch(wanted, tail, FNM_PATHNAME))
			return true;
	return false;
}

void source_lines_vec_deinit(struct source_lines_vec *all)
{
	vec_for_each(lines, all)
		vec_deinit(&lines->sites);
	vec_deinit(all);
}

/** Maps libdw's strings for files to one spelling of their paths, which pointers can compare. */
struct paths {
	struct probe_target *target;
	struct map by_spelling;
	struct interner interner;
};

static void paths_deinit(struct paths *paths)
{
	map_deinit(&paths->by_spelling);
	interner_deinit(&paths->interner);
}
DEFINE_SCOPED_VALUE(paths);

/** NULL if @file is, or when memory runs out. */
static const char *whole_path(struct paths *paths, struct unit *unit, const char *file)
{
	struct map_entry *known = file ? map_ensure(&paths->by_spelling, (uintptr_t)file) : NULL;
	if (!known || known->pointer)
		return known ? known->pointer : NULL;
	const char *directory = die_string(&unit->die, DW_AT_comp_dir);
	SCOPED(text) struct text path = {};
	// libdw has put the directory in front already, if it is the line table's first.
	if (file[0] != '/' && directory &&
	    !(starts_with(file, directory) && file[strlen(directory)] == '/'))
		text_printf(&path, "%s/", directory);
	text_add(&path, path.length && starts_with(file, "./") ? file + 2 : file);
	return known->pointer = (void *)intern_string(&paths->interner, text_string(&path));
}

static const char *declaring_path(struct paths *paths, struct unit *unit, struct instance *instance)
{
	return whole_path(paths, unit, die_file(&instance->die, DW_AT_decl_file));
}

/** Of the functions that run at an address, a line belongs to the last that starts before it. */
static struct instance *scope_of_line(struct paths *paths, struct unit *unit, uint64_t address,
				      const char *path, int line)
{
	struct instance *outer = unit_function_at(unit, address), *best = NULL;
	for (struct instance *scope = outer; scope; scope = unit_next_inlined(unit, scope, address))
		if (instance_line(unit, scope) <= line &&
		    declaring_path(paths, unit, scope) == path &&
		    (!best || instance_line(unit, scope) >= instance_line(unit, best)))
			best = scope;
	return best ?: outer;
}

struct line_search {
	struct paths *paths;
	struct unit *unit;
	const char *path;
	int first, last;
	struct probe_sites *sites;
};

static struct error *add_line_site(const struct line_search *search, uint64_t address,
				   const char *file, int line)
{
	if (line < search->first || line > search->last ||
	    whole_path(search->paths, search->unit, file) != search->path)
		return NULL;
	struct probe_site site = { .address = address, .unit = search->unit, .line = line };
	site.scope = scope_of_line(search->paths, search->unit, address, search->path, line);
	if (!site.scope)
		return NULL;
	site.is_inlined = instance_is_inlined(search->unit, site.scope);
	site.is_entry = site.scope->entry == address && !site.scope->is_remainder;
	return vec_push(search->sites, site);
}

static struct error *add_statement_sites(const struct line_search *search)
{
	Dwarf_Lines *rows;
	size_t count;
	if (dwarf_getsrclines(&search->unit->die, &rows, &count))
		return NULL;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		Dwarf_Addr address;
		bool starts_statement, ends_sequence;
		int line;
		if (!dwarf_linebeginstatement(row, &starts_statement) && starts_statement &&
		    !dwarf_lineendsequence(row, &ends_sequence) && !ends_sequence &&
		    !dwarf_lineaddr(row, &address) && !dwarf_lineno(row, &line))
			TRY(add_line_site(search, address, dwarf_linesrc(row, NULL, NULL), line));
	}
	return NULL;
}

/** Each start of a statement; and each inlined call on a line that has no statement of its own. */
static struct error *add_line_sites(const struct line_search *search)
{
	size_t first = search->sites->count;
	TRY(add_statement_sites(search));
	SCOPED(map) struct map covered = {};
	for (size_t i = first; i < search->sites->count; i++) {
		const struct probe_site *site = &search->sites->items[i];
		TRY(map_set(&covered, (uint64_t)site->scope->outer << 32 | (uint32_t)site->line,
			    0));
	}
	vec_for_each(call, &search->unit->instances) {
		uint32_t line = die_number(&call->die, DW_AT_call_line, 0);
		if (line && !call->is_remainder &&
		    !map_find(&covered, (uint64_t)call->outer << 32 | line))
			TRY(add_line_site(search, call->entry,
					  die_file(&call->die, DW_AT_call_file), (int)line));
	}
	return NULL;
}

static struct error *lines_for(struct source_lines_vec *all, const struct source_lines *key,
			       struct source_lines **lines)
{
	vec_for_each(known, all)
		if (known->path == key->path && known->first_line == key->first_line) {
			*lines = known;
			return NULL;
		}
	TRY(vec_push(all, *key));
	*lines = vec_last(all);
	return NULL;
}

static struct error *add_function_lines(struct paths *paths, const struct probe_site *entry,
					struct source_lines_vec *all)
{
	struct source_lines key = { .path = declaring_path(paths, entry->unit, entry->scope),
				    .function = entry->function,
				    .first_line = instance_line(entry->unit, entry->scope) };
	if (!key.path)
		return NULL;
	SCOPED(vec) struct probe_sites below = {};
	TRY(add_line_sites(&(struct line_search){ paths, entry->unit, key.path, key.first_line,
						  INT_MAX, &below }));
	// DWARF does not say where a function ends. Other overloads and instantiations stay out.
	void *origin = die_origin(&entry->scope->die).addr;
	int last = key.first_line;
	vec_for_each(site, &below)
		if (die_origin(&site->scope->die).addr == origin)
			last = max(last, site->line);
	struct source_lines *lines;
	TRY(lines_for(all, &key, &lines));
	vec_for_each(site, &below) {
		site->function = entry->function;
		if (site->line <= last &&
		    (die_origin(&site->scope->die).addr == origin ||
		     instance_line(site->unit, site->scope) != key.first_line))
			TRY(vec_push(&lines->sites, *site));
	}
	return NULL;
}

static struct error *add_lines_of_function(struct paths *paths, const struct probe_point *point,
					   bool one_copy_is_enough, struct source_lines_vec *all)
{
	struct probe_target *target = paths->target;
	const struct probe_symbol *symbol = probe_symbol_named(target, point->function, NULL);
	bool is_called = symbol && symbol->is_function && !point->file;
	SCOPED(vec) struct probe_sites entries = {};
	TRY(find_entries(target, point, !(one_copy_is_enough && is_called), &entries));
	SCOPED(map) struct map done = {};
	vec_for_each(entry, &entries) {
		if (!entry->scope)
			continue;
		uint64_t key = hash_pair((uintptr_t)entry->unit,
					 (uintptr_t)die_origin(&entry->scope->die).addr);
		if (map_find(&done, key))
			continue;
		TRY(map_set(&done, key, 0));
		TRY(add_function_lines(paths, entry, all));
	}
	if (!all->count)
		return error_new(ERROR_NOT_FOUND, "the debug information has no lines of %s",
				 point->function);
	return NULL;
}

static struct error *add_unit_file_lines(struct paths *paths, const struct probe_point *point,
					 Dwarf_Die *unit_die, struct source_lines_vec *all)
{
	Dwarf_Files *files;
	size_t count;
	if (dwarf_getsrcfiles(unit_die, &files, &count))
		return NULL;
	struct unit unindexed = { .die = *unit_die };
	SCOPED(map) struct map done = {};
	for (size_t i = 0; i < count; i++) {
		const char *path = whole_path(paths, &unindexed,
					      dwarf_filesrc(files, i, NULL, NULL));
		if (!path_matches(point->file, path) || map_find(&done, (uintptr_t)path))
			continue;
		TRY(map_set(&done, (uintptr_t)path, 0));
		struct line_search search = { .paths = paths, .path = path, .last = INT_MAX };
		struct source_lines *lines;
		TRY(lines_for(all, &(struct source_lines){ .path = path }, &lines));
		TRY(debug_unit(paths->target, unit_die, &search.unit));
		search.sites = &lines->sites;
		TRY(add_line_sites(&search));
	}
	return NULL;
}

static struct error *add_lines_of_file(struct paths *paths, const struct probe_point *point,
				       struct source_lines_vec *all)
{
	Dwarf *dwarf = debug_dwarf(paths->target);
	const char *slash = strrchr(point->file, '/');
	struct mentions mentions;
	mentions_of_file(&mentions, dwarf, slash ? slash + 1 : point->file);
	Dwarf_Die unit_die;
	for (Dwarf_CU *position = NULL; debug_next_unit(dwarf, &position, &unit_die);)
		if (unit_may_use_file(&mentions, &unit_die))
			TRY(add_unit_file_lines(paths, point, &unit_die, all));
	if (!all->count)
		return error_new(ERROR_NOT_FOUND, "no source file of %s is called '%s'",
				 paths->target->name, point->file);
	return NULL;
}

static int compare_sites(const void *left, const void *right)
{
	const struct probe_site *a = left, *b = right;
	return compare(a->line, b->line) ?: compare(a->address, b->address);
}

static struct error *finish_lines(struct probe_target *target, struct source_lines_vec *all)
{
	vec_for_each(lines, all) {
		vec_sort(&lines->sites, compare_sites);
		lines->path = arena_strdup(&target->prober->arena, lines->path);
		TRY(check_memory(lines->path));
	}
	return NULL;
}

struct error *find_source_lines(struct probe_target *target, const struct probe_point *point,
				bool one_copy_is_enough, struct source_lines_vec *all)
{
	if (!debug_dwarf(target))
		return probe_needs_debug_info(target, "a source line");
	SCOPED(paths) struct paths paths = { .target = target };
	TRY(point->function ? add_lines_of_function(&paths, point, one_copy_is_enough, all) :
			      add_lines_of_file(&paths, point, all));
	return finish_lines(target, all);
}

struct error *find_lines_around(struct probe_target *target, const struct probe_site *site,
				struct source_lines_vec *all)
{
	SCOPED(paths) struct paths paths = { .target = target };
	TRY(add_function_lines(&paths, site, all));
	return finish_lines(target, all);
}

struct error *read_source(const struct probe_target *target, const char **path,
			  struct text *contents)
{
	const char *directory = target->prober->options.source_directory;

	// Drop more and more of where it was built, until the rest is under the directory.
	for (const char *tail = *path; directory && tail; tail = strchr(tail + 1, '/')) {
		const char *moved = arena_printf(&target->prober->arena, "%s/%s", directory,
						 tail + (tail[0] == '/'));
		if (moved && !access(moved, F_OK)) {
			*path = moved;
			break;
		}
	}
	if (access(*path, F_OK))
		return error_hint(error_os(errno, "Failed to find source file path %s", *path),
				  "give the top of the source tree with -s");
	return file_read(AT_FDCWD, *path, contents);
}

static char *without_spaces(char *text)
{
	char *out = text;
	for (const char *at = text; *at; at++)
		if (*at != ' ' && *at != '\t')
			*out++ = *at;
	*out = '\0';
	return text;
}

static struct error *match_source(const struct probe_target *target, const char *path,
				  const char *pattern, struct map *wanted)
{
	SCOPED(text) struct text source = {};
	TRY(read_source(target, &path, &source));
	char *glob = arena_strdup(&target->prober->arena, pattern);
	TRY(check_memory(glob));
	without_spaces(glob);
	int number = 1;
	for (char *rest = first_line(&source), *line; (line = next_line(&rest)); number++)
		if (!fnmatch(glob, without_spaces(line), 0))
			TRY(map_set(wanted, number, 0));
	return NULL;
}

static struct error *take_line_sites(struct probe_target *target, const struct probe_point *point,
				     const struct source_lines *lines, struct map *taken,
				     struct probe_sites *sites)
{
	SCOPED(map) struct map wanted = {};
	if (lines->sites.count)
		TRY(point->pattern ? match_source(target, lines->path, point->pattern, &wanted) :
				     map_set(&wanted, lines->first_line + point->line, 0));
	vec_for_each(site, &lines->sites) {
		if (!map_find(&wanted, site->line) || map_find(taken, site->address) ||
		    (site->is_inlined && target->prober->options.no_inlines))
			continue;
		TRY(map_set(taken, site->address, 0));
		if (!site->function)
			site->function = readable_name(die_raw_name(&site->scope->die) ?: "",
						       &target->prober->arena);
		TRY(site->function ? vec_push(sites, *site) : error_no_memory());
	}
	return NULL;
}

static struct error *no_such_line(const struct probe_point *point, const struct source_lines *lines)
{
	struct error *err =
		error_new(ERROR_NOT_FOUND, "Probe point '%s' not found: %s", point->text,
			  point->pattern ? "no line with code matches" : "that line has no code");
	const char *subject = point->function ?: point->file;
	if (point->pattern || !lines->sites.count)
		return error_hint(err, "'sonde probe -L %s' numbers the lines that have code",
				  subject);
	size_t before = count_at_most(lines->sites.items, lines->sites.count, line,
				      lines->first_line + point->line);
	int nearest = lines->sites.items[min(before, lines->sites.count - 1)].line;
	return error_hint(err, "the nearest that has is %s:%d", subject,
			  nearest - lines->first_line);
}

struct error *find_line_sites(struct probe_target *target, const struct probe_point *point,
			      struct probe_sites *sites)
{
	SCOPED(source_lines_vec) struct source_lines_vec all = {};
	SCOPED(map) struct map taken = {};
	TRY(find_source_lines(target, point, false, &all));
	vec_for_each(lines, &all)
		TRY(take_line_sites(target, point, lines, &taken, sites));
	return taken.count ? NULL : no_such_line(point, &all.items[0]);
}

bool line_at(struct unit *unit, uint64_t address, const char **file, int *line)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	return row && !dwarf_lineno(row, line) && (*file = dwarf_linesrc(row, NULL, NULL));
}
