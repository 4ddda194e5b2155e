// An open ELF file.
#pragma once

#include <gelf.h>

#include "base/containers/vec.h"
#include "base/cursor.h"
#include "perfdata/build_id.h"

/** A module has no addresses of its own. Its code is given these, since 0 marks dropped code. */
#define MODULE_ADDRESS 0x100000

struct segment {
	uint64_t address, offset, size, file_size;
	bool is_code;
};
DEFINE_VEC(segment_vec, struct segment);

struct image {
	Elf *elf; // Mapped privately, so that it can be patched.
	char *path;
	GElf_Ehdr header;
	struct build_id build_id;
	struct segment_vec segments; // In a module, its sections.
	uint64_t inode, modified_ns;
	uint32_t stamp; // file_stamp()
	VEC(void *) inflated;
};

/** @fd is borrowed, and may hold xz, gzip or zstd data. @path only names it. */
MUST_CHECK struct error *image_from_fd(int fd, const char *path, struct image **ret);
MUST_CHECK struct error *image_from_bytes(const void *bytes, size_t size, const char *path,
					  struct image **ret);
MUST_CHECK struct error *image_open(const char *path, struct image **ret);
/** Accepts NULL. */
void image_destroy(struct image *image);
DEFINE_SCOPED(image);

// These accept an @elf of NULL.
#define for_each_section(section, header, elf) \
	for (Elf_Scn *section = NULL;          \
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, header);)
/** Never NULL. */
const char *section_name(Elf *elf, const GElf_Shdr *header);
Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header);
/** Empty if there is no such section, or it is still compressed. */
struct cursor section_contents(Elf *elf, const char *name, GElf_Shdr *header);

/** Both give NULL unless there is such a section with contents. @image may be NULL. */
Elf_Scn *image_section(const struct image *image, const char *name);
Elf_Scn *image_section_of_type(const struct image *image, uint32_t type);
bool image_has_dwarf(const struct image *image);
/** @size bytes at the link-time @address, or NULL. */
const void *image_bytes(const struct image *image, uint64_t address, uint64_t size);

const struct segment *segment_at_address(const struct segment_vec *segments, uint64_t address);
const struct segment *segment_at_offset(const struct segment_vec *segments, uint64_t offset);

/** The GNU build id among the ELF @notes; empty if there is none. */
struct build_id build_id_in_notes(const void *notes, size_t size);

/** Whether the kernel keeps this section of a module among the code that stays loaded. */
bool module_section_is_resident_code(const struct image *image, const GElf_Shdr *header);
/** Give a module's sections addresses, those of resident code in the kernel's own order. */
MUST_CHECK struct error *module_lay_out(struct image *image);
/** Apply a module's relocations to its debug sections, which must be inflated. */
void module_relocate_dwarf(struct image *image);
