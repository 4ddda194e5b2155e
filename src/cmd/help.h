#pragma once

#include "cmd/command.h"

MUST_CHECK struct error *help_show_command(struct terminal *terminal,
					   const struct command *command);
