// cmocka, with the headers that it needs first, and assertions on error values.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/containers/hash.h"
#include "base/error.h"

#define assert_ok(call)                                       \
	do {                                                  \
		struct error *unexpected_ = (call);           \
		if (unexpected_)                              \
			fail_msg("%s", unexpected_->message); \
	} while (0)

/** @call fails, with @words in its message. */
#define assert_error(call, words)                                               \
	do {                                                                    \
		SCOPED(error) struct error *expected_ = (call);                 \
		assert_non_null(expected_);                                     \
		if (!strstr(expected_->message, words))                         \
			fail_msg("'%s' lacks '%s'", expected_->message, words); \
	} while (0)

/** The next number below @bound of the sequence that *@seed started. */
static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	return hash_pair(++*seed, 0x5eed) % bound;
}
