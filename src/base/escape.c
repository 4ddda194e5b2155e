#include "base/escape.h"

// mbrtowc() would tie the answer to the process's locale, which a library does not own.
size_t utf8_decode(const char *string, uint32_t *character)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)string;
	uint32_t value = *character = bytes[0];
	if (value < 0x80)
		return 1;
	if (value < 0xc0 || value >= 0xf8)
		return 0;
	size_t length = 2 + (value >= 0xe0) + (value >= 0xf0);
	value &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

// Controls, and the characters that break a line, reorder text or are barred from XML.
static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

/** How many of the first bytes are surely printable ASCII, judged eight at a time. */
static size_t ascii_prefix(const char *name)
{
	const uint64_t each = UINT64_MAX / 0xff;
	size_t at = 0;

	for (uint64_t word, length = strnlen(name, 256); at + sizeof(word) <= length;
	     at += sizeof(word)) {
		memcpy(&word, name + at, sizeof(word));
		if (((word - ' ' * each) | (word + each) | word) & 0x80 * each)
			break;
	}
	return at;
}

static size_t printable_prefix(const char *name)
{
	size_t at = ascii_prefix(name);
	for (;;) {
		while (name[at] >= ' ' && name[at] <= '~')
			at++;
		uint32_t character;
		size_t length = utf8_decode(name + at, &character);
		if (!length || is_control(character))
			return at;
		at += length;
	}
}

bool name_is_printable(const char *name)
{
	return !name[printable_prefix(name)];
}

static void add_escaped(struct text *text, const char *name, const char *allowed)
{
	for (;; name++) {
		size_t length = printable_prefix(name);
		text_bytes(text, name, length);
		name += length;
		if (!*name)
			return;
		if (strchr(allowed, *name))
			text_char(text, *name);
		else
			text_printf(text, "\\x%02x", (uint8_t)*name);
	}
}

void text_name(struct text *text, const char *name)
{
	add_escaped(text, name, "");
}

void text_lines(struct text *text, const char *lines)
{
	add_escaped(text, lines, "\n\t");
}

void text_name_padded(struct text *text, const char *name, int width)
{
	if (name_is_printable(name)) {
		text_padded(text, name, width);
		return;
	}
	SCOPED(text) struct text escaped = {};
	text_name(&escaped, name);
	text_padded(text, text_string(&escaped), width);
}

void text_json(struct text *text, const char *name)
{
	text_char(text, '"');
	for (;;) {
		const char *plain = name;
		while (*name >= ' ' && *name <= '~' && *name != '"' && *name != '\\' &&
		       *name != '<')
			name++;
		text_bytes(text, plain, name - plain);
		if (!*name)
			break;
		uint32_t c;
		size_t length = utf8_decode(name, &c);
		if (!length)
			text_printf(text, "\\\\x%02x", c);
		else if (c == '"' || c == '\\')
			text_bytes(text, (char[]){ '\\', (char)c }, 2);
		else if (is_control(c) || (c == '<' && (name[1] == '/' || name[1] == '!')))
			text_printf(text, "\\u%04x", c);
		else
			text_bytes(text, name, length);
		name += length ?: 1;
	}
	text_char(text, '"');
}

void text_json_of(struct text *text, struct text *from)
{
	text_json(text, text_string(from));
	text->errnum = text->errnum ?: from->errnum;
}

void text_xml(struct text *text, const char *name)
{
	SCOPED(text) struct text printable = {};
	text_name(&printable, name);
	for (const char *at = text_string(&printable); *at; at++) {
		if (strchr("<>&\"'", *at))
			text_printf(text, "&#%d;", *at);
		else
			text_char(text, *at);
	}
}
