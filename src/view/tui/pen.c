#include "view/tui/pen.h"

#include <stdio.h>
#include <wchar.h>

#include "base/escape.h"

/** For a terminal whose locale lacks the first of each pair. */
static const wchar_t stand_ins[] = L"─-│|┌+┐+└+┘+→>←<↑^↓v…~·-█#▏ ▎ ▍ ▌#▋#▊#▉#";

static uint32_t stand_in(uint32_t character)
{
	const wchar_t *pair = wcschr(stand_ins, (wchar_t)character);
	return pair ? (uint32_t)pair[1] : '?';
}

/** Take one character, which is printable, off *@string. */
static uint32_t next_character(const char **string, int *width)
{
	uint32_t character = (unsigned char)**string;
	*width = 1;
	if (character < 0x80) {
		++*string;
		return character;
	}
	*string += utf8_decode(*string, &character);
	*width = abs(wcwidth((wchar_t)character));
	return character;
}

static const char *printable(const char *string, struct text *escaped)
{
	if (name_is_printable(string))
		return string;
	text_name(escaped, string);
	return text_string(escaped);
}

int string_width(const char *string)
{
	SCOPED(text) struct text escaped = {};
	int total = 0;
	string = printable(string, &escaped);
	for (int width; *string; total += width)
		next_character(&string, &width);
	return total;
}

static void write_styled_bytes(struct pen *pen, enum style style, const char *bytes, size_t size)
{
	const struct look *look = &looks[style];
	bool is_styled = pen->color && size && style != STYLE_PLAIN;
	if (is_styled)
		text_printf(pen->text, "\033[%d;%dm",
			    look->bold	? 1 :
			    look->faint ? 2 :
					  0,
			    look->foreground < 0 ? 39 : 30 + look->foreground);
	text_bytes(pen->text, bytes, size);
	if (is_styled)
		text_add(pen->text, "\033[m");
}

void pen_write(struct pen *pen, enum style style, const char *string)
{
	SCOPED(text) struct text escaped = {};
	const char *start = printable(string, &escaped), *end = start;
	style = pen->override ?: style;
	for (const char *next = start; *next; end = next) {
		int width;
		uint32_t character = next_character(&next, &width);
		if (pen->column + width > pen->limit)
			break;
		if (pen->screen && pen->column >= 0)
			screen_put(pen->screen, pen->row, pen->column, style,
				   wcwidth((wchar_t)character) < 0 ? stand_in(character) :
								     character);
		pen->column += width;
	}
	if (pen->text)
		write_styled_bytes(pen, style, start, end - start);
}

void pen_write_source(struct pen *pen, enum style style, const char *string)
{
	SCOPED(text) struct text spaced = {};
	for (; *string; string++)
		text_char(&spaced, (char)(*string == '\t' ? ' ' : *string));
	pen_write(pen, style, text_string(&spaced));
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
	char formatted[256];
	va_list args;
	va_start(args, format);
	vsnprintf(formatted, sizeof(formatted), format, args);
	va_end(args);
	pen_write(pen, style, formatted);
}

void pen_write_within(struct pen *pen, enum style style, const char *string, int width)
{
	int limit = pen->limit, end = (int)min((long)pen->column + width, (long)limit);
	bool is_cut = (long)pen->column + string_width(string) > end;
	pen->limit = end - is_cut;
	pen_write(pen, style, string);
	pen->limit = end;
	if (is_cut)
		pen_write(pen, style, "…");
	pen->limit = limit;
}

void pen_repeat(struct pen *pen, enum style style, const char *string, int count)
{
	int width = string_width(string),
	    fitting = min(count, (pen->limit - pen->column) / max(width, 1));

	// Where there is only text, a deep tree's indents are most of it.
	for (size_t size = strlen(string); !pen->screen && fitting > 0; fitting--, count--) {
		write_styled_bytes(pen, pen->override ?: style, string, size);
		pen->column += width;
	}
	for (; count > 0 && pen->column < pen->limit; count--)
		pen_write(pen, style, string);
}

void pen_spaces(struct pen *pen, int count)
{
	if (pen->screen) {
		pen_repeat(pen, STYLE_PLAIN, " ", count);
		return;
	}
	count = max(min(count, pen->limit - pen->column), 0);
	text_repeat(pen->text, ' ', count);
	pen->column += count;
}

void pen_tab(struct pen *pen)
{
	text_char(pen->text, '\t');
	pen->column += 8 - pen->column % 8;
}

void pen_end_line(struct pen *pen)
{
	if (pen->text)
		text_char(pen->text, '\n');
	else if (pen->override)
		pen_spaces(pen, pen->limit - pen->column);
	pen->column = 0;
	pen->row++;
}
