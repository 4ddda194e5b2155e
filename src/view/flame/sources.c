// The text of hot functions. A profile tells only where one starts and which of its lines ran, so
// its bounds are read off the indentation.
#include "view/flame/code.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "binary/binary.h"
#include "view/annotate/source.h"

enum {
	LONGEST_GAP = 40, // Of more lines than this between two that ran, only the context goes in.
	CONTEXT = 5,
	LONGEST_HEADING = 4,
	LONGEST_LINE = 300, // A minified script is one line.
};

static int compare_flame_lines(const void *left, const void *right)
{
	const struct flame_line *a = left, *b = right;
	return compare(a->function, b->function) ?:
		       compare(a->file, b->file) ?:
						   compare(a->number, b->number);
}

static size_t indentation(const char *line)
{
	return strspn(line, " \t");
}

static bool is_statement(const char *line)
{
	static const char *const openers[] = {
		"if ", "for ", "while ", "switch ", "do ", "match "
	};
	for (size_t i = 0; i < ARRAY_SIZE(openers); i++)
		if (starts_with(line + indentation(line), openers[i]))
			return true;
	return indentation(line) && strchr(line, ';') && !strchr(line, '}');
}

/** Without a prologue, a function's first instruction is that of a statement in its body. */
static uint32_t start_of_body(const struct source_file *file, uint32_t first)
{
	const char *statement = source_line(file, first), *line;
	if (!statement || !is_statement(statement))
		return first;
	for (uint32_t at = first - 1; at + LONGEST_GAP >= first && (line = source_line(file, at));
	     at--) {
		const char *words = line + indentation(line);
		if (*words == '}')
			break;
		if (indentation(line) < indentation(statement) &&
		    (*words == '{' || ends_with(line, "{")))
			return at;
	}
	return first;
}

/** Compilers put a function's first instruction at its brace, which may be below its name. */
static uint32_t start_of_heading(const struct source_file *file, uint32_t first)
{
	const char *brace = source_line(file, first), *line;
	if (!brace || (brace[indentation(brace)] != '{' && !ends_with(brace, "{")))
		return first;
	for (uint32_t at = first; at + LONGEST_HEADING >= first && (line = source_line(file, at));
	     at--) {
		if (at < first && (!line[indentation(line)] || strpbrk(line, ";{}")))
			break;
		if (strchr(line, '('))
			return at;
	}
	return first;
}

/** The body goes on while it is indented more than @first, and then comes its closing word. */
static uint32_t end_of_function(const struct source_file *file, uint32_t first, uint32_t last)
{
	const char *head = source_line(file, first), *line = source_line(file, last);
	if (!head || !line || indentation(line) <= indentation(head))
		return last;
	for (uint32_t next = last + 1; (line = source_line(file, next)); next++) {
		const char *words = line + indentation(line);
		if (*words && indentation(line) <= indentation(head))
			return *words == '}' || !strcmp(words, "end") ? next : last;
		if (*words)
			last = next;
	}
	return last;
}

static void write_lines(const struct source_file *file, uint64_t from, uint64_t to,
			struct json *json)
{
	char cut[LONGEST_LINE + sizeof("…")];
	for (uint64_t number = from; number <= min(to, (uint64_t)file->lines.count); number++) {
		const char *line = source_line(file, number);
		size_t length = strnlen(line, LONGEST_LINE);
		while (length && (line[length] & 0xc0) == 0x80)
			length--;
		snprintf(cut, sizeof(cut), "%.*s%s", (int)length, line, line[length] ? "…" : "");
		json_unsigned(json, NULL, number);
		json_quoted(json, NULL, cut);
	}
}

/** The lines after @from, up to and with @to. */
static void write_gap(const struct source_file *file, uint64_t from, uint64_t to, struct json *json)
{
	if (to > from + LONGEST_GAP) {
		write_lines(file, from + 1, from + CONTEXT, json);
		from = to - CONTEXT - 1;
	}
	write_lines(file, from + 1, to, json);
}

static void write_text(const struct source_file *file, const struct flame_line *lines, size_t count,
		       struct json *json)
{
	uint32_t first = min(lines->first ?: UINT32_MAX, lines->number);
	if (!lines->binary->language)
		first = start_of_heading(file, start_of_body(file, first));
	uint32_t written = first - 1;
	for (size_t i = 0; i < count; written = lines[i++].number)
		write_gap(file, written, lines[i].number, json);
	write_gap(file, written, end_of_function(file, first, written), json);
}

static bool has_changed(const struct flame *flame, const struct source_file *file,
			struct binary *binary)
{
	struct binary_file built;
	SCOPED(error) struct error *no_file = binary_file(binary, &built);
	int64_t recorded_at = flame->source.text.recorded_at;
	if (!no_file)
		return built.modified_ns && file->modified_ns > built.modified_ns;
	return recorded_at && (int64_t)(file->modified_ns / NS_PER_SECOND) > recorded_at;
}

/** @lines are all of one function and one file. */
static struct error *write_source(const struct flame *flame, struct sources *sources,
				  const struct flame_line *lines, size_t count, struct json *json)
{
	const struct source_file *file;
	TRY(sources_get(sources, interner_bytes(&flame->files, lines->file), &file));
	json_in_object(json, NULL) {
		json_unsigned(json, "function", lines->function);
		json_unsigned(json, "file", lines->file);
		if (file->errnum)
			json_quoted(json, "unread", strerror(file->errnum));
		else if (has_changed(flame, file, lines->binary))
			json_bool(json, "hasChanged", true);
		json_in_array(json, "text")
			write_text(file, lines, count, json);
	}
	return NULL;
}

struct error *flame_write_sources(const struct flame *flame, struct json *json)
{
	const struct flame_text_options *options = &flame->source.text;
	struct sources sources = { options->prefix, options->prefix_strip };
	SCOPED(vec) VEC(struct flame_line) sorted = {};
	struct error *err = NULL;
	if (!options->wanted)
		return NULL;
	TRY(vec_append(&sorted, flame->lines.items, flame->lines.count));
	vec_sort(&sorted, compare_flame_lines);
	for (size_t from = 0, to = 0; !err && from < sorted.count; from = to) {
		const struct flame_line *lines = &sorted.items[from];
		while (to < sorted.count && sorted.items[to].function == lines->function &&
		       sorted.items[to].file == lines->file)
			to++;
		err = write_source(flame, &sources, lines, to - from, json);
	}
	sources_deinit(&sources);
	return err;
}
