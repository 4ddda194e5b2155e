// Which branches a sample's branch stack keeps.
#pragma once

#include "base/error.h"

/** Names such as any_call and u, joined by ',' or '|', to PERF_SAMPLE_BRANCH_* bits. */
MUST_CHECK struct error *branch_filter_parse(const char *text, uint64_t *bits);
