#include "base/suggest.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum { LONGEST_NAME = 255 };

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

unsigned typo_distance(const char *typed, const char *candidate)
{
	size_t typed_length = strlen(typed), length = strlen(candidate);
	size_t tolerance = min(1 + typed_length / 3, (size_t)4);
	if (length > LONGEST_NAME || length > typed_length + tolerance ||
	    typed_length > length + tolerance)
		return UINT_MAX;

	unsigned rows[3][LONGEST_NAME + 1];
	for (size_t j = 0; j <= length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= typed_length; i++) {
		unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3],
			 *two_above = rows[(i + 1) % 3];
		row[0] = i;
		for (size_t j = 1; j <= length; j++) {
			unsigned replaced = above[j - 1] +
					    !same_letter(typed[i - 1], candidate[j - 1]);
			unsigned added_or_dropped = min(above[j], row[j - 1]) + 1;
			row[j] = min(replaced, added_or_dropped);
			if (i > 1 && j > 1 && same_letter(typed[i - 1], candidate[j - 2]) &&
			    same_letter(typed[i - 2], candidate[j - 1]))
				row[j] = min(row[j], two_above[j - 2] + 1);
		}
	}
	unsigned distance = rows[typed_length % 3][length];
	return distance <= tolerance && distance < typed_length ? distance : UINT_MAX;
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
	unsigned distance = typo_distance(suggestion->typed, candidate);
	if (distance == UINT_MAX || (suggestion->best[0] && distance >= suggestion->distance))
		return;
	suggestion->distance = distance;
	memcpy(suggestion->best, candidate, strlen(candidate) + 1);
}

struct error *suggestion_hint(const struct suggestion *suggestion, struct error *err)
{
	return suggestion->best[0] ? error_hint(err, "did you mean '%s'?", suggestion->best) : err;
}
