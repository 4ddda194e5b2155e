// One generated function as an ELF file: for other tools, and for libdw to read its CFI from.
#pragma once

#include "base/text.h"
#include "perfdata/build_id.h"
#include "process/jit/table.h"

/** Both the file offset and the address of the function in its image. */
#define JIT_IMAGE_CODE_OFFSET 0x100

/** Fill the empty, in-memory @image. @function must have code. @id may be NULL. */
MUST_CHECK struct error *jit_image_build(const struct jit_function *function, uint16_t elf_machine,
					 struct text *image, struct build_id *id);
