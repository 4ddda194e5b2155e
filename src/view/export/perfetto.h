// A recording as a trace in Perfetto's protocol buffers, written as the samples come.
#pragma once

#include "base/text.h"
#include "profile/fill/collect.h"
#include "profile/names.h"

MUST_CHECK struct error *export_perfetto(struct source *source,
					 const struct collect_options *collect,
					 const struct naming *naming, struct text *out);
