// Source lines, and with scopes.c the inlined functions, of the compilation units that are hit.
#include <dwarf.h>

#include "base/file.h"
#include "binary/elf/scopes.h"

struct lines {
	struct spans unit_ranges;
	VEC(struct scopes *) units;
	struct map full_paths; // By the address of libdw's name.
};

void lines_destroy(struct lines *lines)
{
	if (!lines)
		return;
	vec_for_each(unit, &lines->units)
		scopes_deinit(*unit);
	vec_deinit(&lines->units);
	spans_deinit(&lines->unit_ranges);
	map_deinit(&lines->full_paths);
}

static struct error *add_unit(struct body *body, Dwarf_Die *die)
{
	struct scopes *unit = arena_new(&body->arena, struct scopes);
	TRY(check_memory(unit));
	unit->skeleton = *die;
	TRY(vec_push(&body->lines->units, unit));
	die_for_each_range(start, end, die)
		if (is_live_code(body, start, end))
			TRY(spans_add(&body->lines->unit_ranges, start, end - start, unit));
	return NULL;
}

// From the units themselves, since clang leaves out .debug_aranges.
static struct error *index_units(struct body *body)
{
	body->lines = arena_new(&body->arena, struct lines);
	TRY(check_memory(body->lines));
	Dwarf_Die die;
	uint8_t type;
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(body->dwarf, unit, &unit, NULL, &type, &die, NULL);)
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			TRY(add_unit(body, &die));
	return NULL;
}

static const char *full_path(struct body *body, struct scopes *unit, const char *name)
{
	if (!name || name[0] == '/')
		return name;
	struct map_entry *known = map_ensure(&body->lines->full_paths, (uintptr_t)name);
	if (!known)
		return name;
	if (!known->pointer) {
		// libdw has already put a relative compilation directory before the files in it.
		const char *directory = die_string(&unit->skeleton, DW_AT_comp_dir);
		if (directory && !starts_with(name, directory))
			known->pointer = arena_printf(&body->arena, "%s/%s", directory, name);
		known->pointer = known->pointer ?: (char *)name;
	}
	return known->pointer;
}

static struct source_frame call_site(struct body *body, struct scopes *unit, struct scope *scope)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line = 0;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_file, &attribute), &file) ||
	    dwarf_getsrcfiles(&unit->skeleton, &files, NULL))
		return (struct source_frame){};
	dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_line, &attribute), &line);
	return (struct source_frame){ NULL,
				      full_path(body, unit, dwarf_filesrc(files, file, NULL, NULL)),
				      line };
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Addr address = UINT64_MAX;
	dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
	return address;
}

static struct source_frame find_line(struct body *body, struct scopes *unit, uint64_t address,
				     struct source_site *site)
{
	Dwarf_Lines *rows;
	size_t after = 0, high;
	if (dwarf_getsrclines(&unit->skeleton, &rows, &high))
		return (struct source_frame){};
	while (after < high) {
		size_t middle = after + (high - after) / 2;
		if (row_address(rows, middle) <= address)
			after = middle + 1;
		else
			high = middle;
	}
	site_narrow(site, after ? row_address(rows, after - 1) : 0, row_address(rows, after));
	Dwarf_Line *row = after ? dwarf_onesrcline(rows, after - 1) : NULL;
	bool ends_sequence;
	int line;
	if (dwarf_lineendsequence(row, &ends_sequence) || ends_sequence || dwarf_lineno(row, &line))
		return (struct source_frame){};
	return (struct source_frame){ NULL, full_path(body, unit, dwarf_linesrc(row, NULL, NULL)),
				      line };
}

static struct error *find_unit(struct body *body, uint64_t address, const struct span **range)
{
	if (first_try(body, PART_LINES))
		TRY(index_units(body));
	*range = body->lines ? spans_find(&body->lines->unit_ranges, address) : NULL;
	return NULL;
}

struct error *lines_callee(struct body *body, uint64_t address, const char **callee)
{
	const struct span *range;

	TRY(find_unit(body, address - 1, &range));
	return range ? scopes_callee(body, (struct scopes *)range->value, address, callee) : NULL;
}

struct error *lines_describe(struct body *body, uint64_t address, enum source_detail detail,
			     struct source_site *site)
{
	const struct span *range;
	TRY(find_unit(body, address, &range));
	if (!range)
		return NULL;
	struct scopes *unit = (struct scopes *)range->value;

	site->start = range->start;
	site->end = range->start + range->size;

	struct source_frame place = {};
	if (detail != DETAIL_INLINES)
		place = find_line(body, unit, address, site);
	struct scope *scope = NULL;
	if (detail != DETAIL_LINE)
		TRY(scopes_find(body, unit, address, site, &scope));
	for (; scope && scope->caller && site->count < SOURCE_FRAMES_MAX - 1;
	     scope = scope->caller) {
		TRY(scopes_name(body, unit, scope));
		place.function = scope->name;
		place.distinct = scope->distinct;
		int start_line = 0;
		if (detail == DETAIL_FRAMES)
			dwarf_decl_line(&scope->die, &start_line);
		place.start_line = start_line;

		if (place.function)
			site->frames[site->count++] = place;
		if (detail == DETAIL_FRAMES)
			place = call_site(body, unit, scope);
	}
	if (detail != DETAIL_INLINES && (place.file || site->count))
		site->frames[site->count++] = place;
	return NULL;
}
