// A long list of numbers as one JSON string, which is a third of an array's size and much faster
// to read. The page's readColumn() is the other end.
//
// A number is written in base 32, high digits first, with the characters of base64: its last digit
// from their first half, and any other from the second. A '*' and a number repeat the number
// before them so many times.
#pragma once

#include "base/json.h"

struct packed_column {
	struct text *out;
	uint64_t last, repeats;
	bool has_last;
};

struct packed_column packed_column_open(struct json *json, const char *key);
void packed_column_add(struct packed_column *column, uint64_t number);
void packed_column_close(struct packed_column *column);
