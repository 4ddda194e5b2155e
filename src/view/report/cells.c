#include "view/report/cells.h"

#include "base/escape.h"

#define ADDRESS_WIDTH 16
#define LEAST_FITTED_WIDTH 12

void cell_writer_deinit(struct cell_writer *writer)
{
	text_deinit(&writer->raw);
	text_deinit(&writer->escaped);
}

struct error *cell_writer_check(struct cell_writer *writer)
{
	return error_first(text_flush(&writer->raw), text_flush(&writer->escaped));
}

/** A name must not look like two cells. */
static void hide_separators(struct text *text, const char *separator)
{
	if (!separator || !*separator)
		return;
	for (char *at = (char *)text_string(text); (at = strstr(at, separator)); at++)
		*at = '.';
}

const char *cell_text(struct cell_writer *writer, const struct table *table, const struct row *row,
		      unsigned index)
{
	const struct sort_key *key = &table->grouping.keys->items[index];

	writer->raw.length = writer->escaped.length = 0;
	sort_key_show(key, table->profile, table_value(table, row, index), &writer->raw);
	text_name(&writer->escaped, text_string(&writer->raw));
	hide_separators(&writer->escaped, writer->separator);
	return text_string(&writer->escaped);
}

/** perf leaves room for a whole address wherever a name is missing. */
static int least_width(const struct cell_writer *writer, const struct sort_key *key,
		       const char *text)
{
	if (!writer->separator && !strcmp(text, UNKNOWN_NAME))
		return ADDRESS_WIDTH;
	if (key->kind->needs_symbols && *text == '[' && strstr(text, "] 0000000000000000"))
		return ADDRESS_WIDTH + (int)strlen("[.] 0x");
	return 0;
}

int cell_width(struct cell_writer *writer, const struct table *table, unsigned index)
{
	const struct sort_key *key = &table->grouping.keys->items[index];
	int width = max((int)strlen(key->header), sort_key_width(key));
	const struct row *previous = NULL;

	vec_for_each(row, &table->rows) {
		if (previous &&
		    table_value(table, previous, index) == table_value(table, row, index))
			continue;
		const char *text = cell_text(writer, table, row, index);
		width = max(width,
			    max((int)writer->escaped.length, least_width(writer, key, text)));
		previous = row;
	}
	return width;
}

void cell_start(struct cell_writer *writer, bool is_first)
{
	text_add(writer->out, !writer->separator ? "  " : is_first ? "" : writer->separator);
}

void cell_start_header(struct cell_writer *writer, bool is_first)
{
	text_add(writer->out, is_first ? "# " : writer->separator ?: "  ");
}

/** Returns how many bytes it wrote: no more than @width, and no part of a character. */
static int write_cut(struct text *out, const char *text, int width)
{
	size_t length = strnlen(text, width);

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	text_bytes(out, text, length);
	return (int)length;
}

void cell_write(struct cell_writer *writer, const struct sort_key *key, const char *text, int width,
		bool is_last)
{
	if (key->kind->right_aligned) {
		text_repeat(writer->out, ' ', width - (ptrdiff_t)strlen(text));
		write_cut(writer->out, text, width);
		return;
	}
	int length = write_cut(writer->out, text, width);
	if (key->kind->padded || !is_last)
		text_repeat(writer->out, ' ', width - length);
}

void cell_write_header(struct cell_writer *writer, const struct sort_key *key, int width)
{
	writer->escaped.length = 0;
	text_name(&writer->escaped, key->header);
	const char *header = text_string(&writer->escaped);
	if (key->trace_field)
		cell_write(writer, key, header, width, false);
	else
		text_repeat(writer->out, ' ', width - write_cut(writer->out, header, width));
}

void cells_fit(int *widths, size_t count, int excess)
{
	for (; excess > 0 && count; excess--) {
		int *widest = widths;

		// The last column is usually the symbol, which is worth three of another.
		for (size_t i = 1; i < count; i++)
			if (widths[i] / (i + 1 == count ? 3 : 1) > *widest)
				widest = &widths[i];
		if (*widest <= LEAST_FITTED_WIDTH)
			widest = &widths[count - 1];
		if (*widest <= LEAST_FITTED_WIDTH)
			return;
		--*widest;
	}
}
