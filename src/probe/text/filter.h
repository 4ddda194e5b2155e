// Globs joined by !, &, | and parentheses, in that order of precedence: "foo* | (b?r & !bar)".
#pragma once

#include "base/containers/arena.h"
#include "base/error.h"

struct name_filter;

/** The filter lives in @arena. */
MUST_CHECK struct error *name_filter_parse(const char *text, struct arena *arena,
					   const struct name_filter **filter);
bool name_filter_passes(const struct name_filter *filter, const char *name);
/** A glob without a ':' is for the name alone, so that "probe*" does not take every probe. */
bool name_filter_passes_event(const struct name_filter *filter, const char *group,
			      const char *name);
