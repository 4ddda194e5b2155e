// What a command's file tells of how its heap can be observed.
#pragma once

enum program_kind {
	PROGRAM_TAKES_LIBRARY, // Or nothing speaks against it, as with a script.
	PROGRAM_HAS_OWN_MALLOC,
	PROGRAM_IS_STATIC,
	PROGRAM_IS_32_BIT,
};

/** @command is sought on PATH, as it will be when it is run. */
enum program_kind program_kind_of(const char *command);
