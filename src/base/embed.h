// Puts a file of the source tree into the program, as a string.
#pragma once

/** EMBED_FILE(flame_script, "view/flame/page.js"); The path is relative to src/. */
#define EMBED_FILE(name, path)                       \
	__asm__(".pushsection .rodata\n" #name ":\n" \
		".incbin \"" path "\"\n"             \
		".byte 0\n"                          \
		".popsection");                      \
	extern const char name[] __attribute__((visibility("hidden")))
