// What a sample has for each field that a tally can keep.
#pragma once

#include "profile/profile.h"
#include "source/source.h"

/** For a field before FIELD_DATA_FRAME. */
uint64_t field_number(const struct source *source, uint64_t time_quantum,
		      const struct observation *seen, const struct branch *branch,
		      enum profile_field field);
/** For FIELD_CGROUP, FIELD_COMMAND_LINE or a label. Never NULL. */
const char *field_text(const struct source *source, const struct observation *seen,
		       enum profile_field field);
