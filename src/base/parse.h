// Numbers and lists as people type them. Spaces around a value do not matter.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/vec.h"

/** Decimal, or hexadecimal after 0x. */
MUST_CHECK struct error *parse_unsigned(const char *text, uint64_t limit, uint64_t *value);
MUST_CHECK struct error *parse_int(const char *text, int *value);
/** A finite number with a decimal point, whatever the locale. */
MUST_CHECK struct error *parse_double(const char *text, double *value);
/** Bytes, with an optional B, K, M, G or T (powers of 1024). */
MUST_CHECK struct error *parse_size(const char *text, uint64_t *bytes);
/** A time with ns, us, ms, s, m, h or d. A bare number counts in units of @bare_unit_ns. */
MUST_CHECK struct error *parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns);
/** Append the numbers of a list such as 0,2-4. An empty list adds none. */
MUST_CHECK struct error *parse_ranges(const char *text, int limit, struct int_vec *numbers);
/** Append the trimmed, non-empty parts of @text, copied into @arena. */
MUST_CHECK struct error *split(const char *text, char separator, struct arena *arena,
			       struct string_vec *parts);
