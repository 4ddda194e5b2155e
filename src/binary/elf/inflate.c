// libdw would inflate every compressed section, with zlib. Here only the sections in use are
// inflated, twice as fast and side by side, and libdw is shown them as plain ones.
#include <libdeflate.h>
#include <zstd.h>

#include "base/file.h"
#include "base/workers.h"
#include "binary/body.h"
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

/** One section's way from packed to plain. */
struct inflation {
	Elf_Scn *section;
	GElf_Chdr packing;
	const char *packed;
	size_t packed_size;
	void *plain; // The image's.
	bool has_failed;
};

struct inflations {
	VEC_MEMBERS(struct inflation);
	atomic_size_t next;
};

static struct error *plan_inflation(struct image *image, Elf_Scn *section, const GElf_Shdr *header,
				    struct inflations *all)
{
	struct inflation one = { section };
	Elf_Data *raw = elf_rawdata(section, NULL);
	size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);

	if (!raw || !elf_getdata(section, NULL) || !gelf_getchdr(section, &one.packing) ||
	    one.packing.ch_size > UNPACKED_SIZE_LIMIT)
		return error_new(ERROR_BAD_DATA, "%s of %s is damaged",
				 section_name(image->elf, header), image->path);
	one.packed = (char *)raw->d_buf + skipped;
	one.packed_size = raw->d_size - skipped;
	TRY(vec_reserve(&image->inflated, image->inflated.count + 1));
	one.plain = malloc(one.packing.ch_size + 1);
	TRY(check_memory(one.plain));
	image->inflated.items[image->inflated.count++] = one.plain;
	return vec_push(all, one);
}

static struct error *inflate_some(void *context, unsigned worker)
{
	struct inflations *all = context;

	for (size_t at; (at = all->next++) < all->count;) {
		struct inflation *one = &all->items[at];
		one->has_failed = !inflate_bytes(&one->packing, one->packed, one->packed_size,
						 one->plain);
	}
	return NULL;
}

static struct error *show_as_plain(const struct image *image, const struct inflation *one)
{
	Elf_Data *raw = elf_rawdata(one->section, NULL), *cooked = elf_getdata(one->section, NULL);
	GElf_Shdr header;

	gelf_getshdr(one->section, &header);
	if (one->has_failed)
		return error_new(ERROR_BAD_DATA, "cannot decompress %s of %s",
				 section_name(image->elf, &header), image->path);
	raw->d_buf = cooked->d_buf = one->plain;
	raw->d_size = cooked->d_size = header.sh_size = one->packing.ch_size;
	raw->d_type = cooked->d_type = ELF_T_BYTE;
	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	gelf_update_shdr(one->section, &header);
	return NULL;
}

static struct error *inflate_all(const struct image *image, struct inflations *all)
{
	TRY(workers_run(min((size_t)workers_available(), all->count), inflate_some, all));
	vec_for_each(one, all)
		TRY(show_as_plain(image, one));
	return NULL;
}

struct error *body_inflate_dwarf(const struct body *body, struct image *image)
{
	SCOPED(vec) struct inflations all = {};
	GElf_Shdr header;

	for_each_section(section, &header, image->elf) {
		if (!(header.sh_flags & SHF_COMPRESSED))
			continue;
		if (is_needed(body, section_name(image->elf, &header))) {
			TRY(plan_inflation(image, section, &header, &all));
		} else {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
	return inflate_all(image, &all);
}

struct error *image_inflate_section(struct image *image, Elf_Scn *section, const GElf_Shdr *header)
{
	SCOPED(vec) struct inflations only = {};

	return plan_inflation(image, section, header, &only) ?: inflate_all(image, &only);
}
