// Puts a file into the program, followed by a NUL.
#pragma once

#include "embedded_sums.h"

/** EMBED_FILE(flame_script, "view/flame/page.js"); The path starts in src/ or the build directory.
 */
#define EMBED_FILE(name, path)                                          \
	__asm__(".pushsection .rodata\n"                                \
		".balign 8\n" #name ":\n"                               \
		".incbin \"" path "\"\n" #name "_end:\n"                \
		".byte 0\n"                                             \
		".popsection");                                         \
	extern const char name[] __attribute__((visibility("hidden"))); \
	extern const char name##_end[] __attribute__((visibility("hidden")))

#define EMBEDDED_SIZE(name) ((uintptr_t)name##_end - (uintptr_t)name)
