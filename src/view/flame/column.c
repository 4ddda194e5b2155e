#include "view/flame/column.h"

#define BASE 32

static void write_packed(struct text *out, uint64_t number)
{
	static const char alphabet[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char digits[13], *first = digits + sizeof(digits);
	*--first = alphabet[number % BASE];
	while (number /= BASE)
		*--first = alphabet[BASE + number % BASE];
	text_bytes(out, first, digits + sizeof(digits) - first);
}

static void write_repeats(struct packed_column *column)
{
	if (!column->repeats)
		return;
	text_char(column->out, '*');
	write_packed(column->out, column->repeats);
	column->repeats = 0;
}

struct packed_column packed_column_open(struct json *json, const char *key)
{
	struct packed_column column = { json_next(json, key) };
	text_char(column.out, '"');
	return column;
}

void packed_column_add(struct packed_column *column, uint64_t number)
{
	if (column->has_last && number == column->last) {
		column->repeats++;
		return;
	}
	write_repeats(column);
	write_packed(column->out, number);
	column->last = number;
	column->has_last = true;
}

void packed_column_close(struct packed_column *column)
{
	write_repeats(column);
	text_char(column->out, '"');
}
