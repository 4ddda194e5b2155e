// Opens a binary's DWARF. libdw would inflate every compressed section, with zlib. Here only the
// sections in use are inflated, at twice the speed, and libdw is shown them as plain ones.
#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <zstd.h>

#include "base/file.h"
#include "binary/body.h"
#include "binary/elf/cfi_check.h"
#include "binary/find/files.h"

enum { COMPRESSED_WITH_ZSTD = 2 }; // ELFCOMPRESS_ZSTD, which older headers lack.

static const char *const unused_sections[] = {
	".debug_macro", ".debug_macinfo",      ".debug_pubnames",     ".debug_pubtypes",
	".debug_names", ".debug_gnu_pubnames", ".debug_gnu_pubtypes",
};

static bool is_needed(const struct body *body, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(unused_sections); i++)
		if (!strcmp(name, unused_sections[i]))
			return false;
	return body->is_target || !starts_with(name, ".debug_loc");
}

static bool inflate_bytes(const GElf_Chdr *header, const void *packed, size_t size, void *plain)
{
	if (header->ch_type == COMPRESSED_WITH_ZSTD)
		return ZSTD_decompress(plain, header->ch_size, packed, size) == header->ch_size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool inflated = inflater &&
			libdeflate_zlib_decompress(inflater, packed, size, plain, header->ch_size,
						   NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	return inflated;
}

static struct error *inflate_section(struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
	GElf_Chdr packing;
	Elf_Data *raw = elf_rawdata(section, NULL), *cooked = elf_getdata(section, NULL);
	size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
	const char *name = section_name(image->elf, header);
	if (!raw || !cooked || !gelf_getchdr(section, &packing) ||
	    packing.ch_size > UNPACKED_SIZE_LIMIT)
		return error_new(ERROR_BAD_DATA, "%s of %s is damaged", name, image->path);
	SCOPED(free) void *plain = malloc(packing.ch_size + 1);
	TRY(check_memory(plain));
	if (!inflate_bytes(&packing, (char *)raw->d_buf + skipped, raw->d_size - skipped, plain))
		return error_new(ERROR_BAD_DATA, "cannot decompress %s of %s", name, image->path);
	TRY(vec_push(&image->inflated, plain));
	raw->d_buf = cooked->d_buf = TAKE(plain);
	raw->d_size = cooked->d_size = header->sh_size = packing.ch_size;
	raw->d_type = cooked->d_type = ELF_T_BYTE;
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return NULL;
}

struct error *body_inflate_dwarf(const struct body *body, struct image *image)
{
	GElf_Shdr header;
	for_each_section(section, &header, image->elf) {
		if (!(header.sh_flags & SHF_COMPRESSED))
			continue;
		if (is_needed(body, section_name(image->elf, &header)))
			TRY(inflate_section(image, section, &header));
		else
			header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section, &header);
	}
	return NULL;
}

static struct error *begin_dwarf(const struct body *body, struct image *image, Dwarf **dwarf)
{
	TRY(body_inflate_dwarf(body, image));
	if (image->header.e_type == ET_REL)
		module_relocate_dwarf(image);
	*dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	return NULL;
}

// libdw would take whatever lies at the path of dwz's shared file, without checking its id.
static struct error *attach_shared_dwarf(struct body *body, const struct image *image)
{
	const char *path;
	const void *id_bytes;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(body->dwarf, &path, &id_bytes);
	if (id_size <= 0)
		return NULL;
	struct build_id id = build_id_from(id_bytes, id_size);
	body->shared_debug_file = find_shared_debug_file(body, image, path, &id);
	if (!body->shared_debug_file)
		return error_new(
			ERROR_NOT_FOUND,
			"cannot find %s with build id %s, which holds part of the DWARF of %s",
			path, build_id_text(&id).hex, body->binary.path);
	TRY(begin_dwarf(body, body->shared_debug_file, &body->shared_dwarf));
	if (body->shared_dwarf)
		dwarf_setalt(body->dwarf, body->shared_dwarf);
	return NULL;
}

static struct image *dwarf_image(struct body *body)
{
	if (image_has_dwarf(body_file(body)))
		return body->file;
	if (image_has_dwarf(body_debug_file(body)) ||
	    image_section(body->debug_file, ".debug_frame"))
		return body->debug_file;
	return image_section(body->file, ".debug_frame") ? body->file : NULL;
}

Dwarf *body_dwarf(struct body *body)
{
	struct image *image = first_try(body, PART_DWARF) ? dwarf_image(body) : NULL;
	if (!image)
		return body->dwarf;
	struct error *err = begin_dwarf(body, image, &body->dwarf);
	if (body->dwarf && (err = attach_shared_dwarf(body, image)))
		dwarf_end(TAKE(body->dwarf));
	notice_error(body_notices(body), NOTICE_WARNING, err);
	return body->dwarf;
}

uint64_t binary_debug_info_size(struct binary *binary)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	const struct image *image = dwarf_image(body_of(binary));
	Elf_Scn *section = image_section(image, ".debug_info") ?:
								 image_section(image, ".zdebug_info");
	GElf_Shdr header;
	GElf_Chdr packing;

	if (!section || !gelf_getshdr(section, &header))
		return 0;
	return header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &packing) ?
		       packing.ch_size :
		       header.sh_size;
}

Dwarf *binary_dwarf(struct binary *binary, const char **path)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	if (!body_dwarf(body) || !image_has_dwarf(dwarf_image(body)))
		return NULL;
	if (path)
		*path = dwarf_image(body)->path;
	return body->dwarf;
}

/**
 * libdw uses the index only if its section comes first. Otherwise it scans, and stops at the
 * terminator that BOLT leaves between the new CFI and the old. If it sees no .eh_frame, it goes by
 * the program headers, which lead to the index.
 */
static Dwarf_CFI *open_eh_frame(Elf *elf)
{
	GElf_Shdr header, index_header;
	Elf_Scn *section = section_named(elf, ".eh_frame", &header);
	Elf_Scn *index = section_named(elf, ".eh_frame_hdr", &index_header);

	if (!section || !index || elf_ndxscn(index) < elf_ndxscn(section))
		return dwarf_getcfi_elf(elf);
	GElf_Shdr nameless = header;
	nameless.sh_name = 0;
	gelf_update_shdr(section, &nameless);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	gelf_update_shdr(section, &header);
	return cfi ?: dwarf_getcfi_elf(elf);
}

static bool may_read_cfi(const struct body *body, bool is_harmless)
{
	if (!is_harmless)
		notice(body_notices(body), "the unwind tables of %s are damaged: not read",
		       body->binary.path);
	return is_harmless;
}

Dwarf_CFI *binary_eh_frame(struct binary *binary)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	if (first_try(body, PART_EH_FRAME) && body_file(body) &&
	    may_read_cfi(body, eh_frame_is_harmless(body->file->elf)))
		body->eh_frame = open_eh_frame(body->file->elf);
	return body->eh_frame;
}

static void set_type_of_compressed(Elf *elf, uint32_t type)
{
	GElf_Shdr header;

	for_each_section(section, &header, elf) {
		header.sh_type = type;
		if (header.sh_flags & SHF_COMPRESSED)
			gelf_update_shdr(section, &header);
	}
}

/** A recorder cannot wait for the rest of the DWARF, so libdw is not shown what is compressed. */
static struct error *begin_frames(struct image *image, Dwarf **dwarf)
{
	GElf_Shdr header;
	Elf_Scn *section = section_named(image->elf, ".debug_frame", &header);

	if (section && header.sh_flags & SHF_COMPRESSED) {
		TRY(inflate_section(image, section, &header));
		gelf_update_shdr(section, &header);
	}
	set_type_of_compressed(image->elf, SHT_NOBITS);
	*dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	set_type_of_compressed(image->elf, SHT_PROGBITS);
	return NULL;
}

Dwarf_CFI *binary_debug_frame(struct binary *binary)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	struct image *image = dwarf_image(body);
	if (!image_section(image, ".debug_frame") && !image_section(image, ".zdebug_frame"))
		return NULL;
	if (!first_try(body, PART_DEBUG_FRAME))
		return body->debug_frame;
	notice_error(body_notices(body), NOTICE_WARNING, begin_frames(image, &body->frames_dwarf));
	if (body->frames_dwarf && may_read_cfi(body, debug_frame_is_harmless(image->elf)))
		body->debug_frame = dwarf_getcfi(body->frames_dwarf);
	return body->debug_frame;
}
