// What mem and c2c share.
#pragma once

#include "cmd/cli/command.h"
#include "cmd/cli/options.h"
#include "event/memory_events.h"
#include "perfdata/header.h"

/** For a struct memory_choice: "load,store". */
extern const struct option_type option_access_kinds;

extern const struct command cmd_mem_record, cmd_c2c_record;

/** Fails, with the way to record them for @command, if no event has data addresses and sources. */
MUST_CHECK struct error *require_accesses(const struct header *header, const char *command);
