// Names the stubs of the procedure linkage table. Linkers order and size them differently, so each
// stub is decoded: it jumps through a slot, and the relocation of that slot says to where.
#include "base/cursor.h"
#include "base/file.h"
#include "binary/body.h"

enum { STUB_SIZE = 16, SHORT_STUB_SIZE = 8 };

static uint64_t x86_64_slot(const uint8_t *stub, size_t size, uint64_t address)
{
	const uint8_t *jump = memmem(stub, size, "\xff\x25", 2); // jmp *slot(%rip)
	if (!jump)
		return 0;
	struct cursor operand = cursor_over(jump + 2, stub + size - jump - 2, false);
	int32_t distance = (int32_t)le32toh(cursor_u32(&operand));
	return operand.failed ? 0 : address + (operand.at - stub) + distance;
}

static uint64_t arm64_slot(const uint8_t *stub, size_t size, uint64_t address)
{
	struct cursor code = cursor_over(stub, size, false);
	uint32_t adrp = le32toh(cursor_u32(&code));
	if (adrp == 0xd503245f) // bti c
		adrp = le32toh(cursor_u32(&code));
	uint32_t load = le32toh(cursor_u32(&code));
	// adrp x16, page; ldr x17, [x16, offset]
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	int64_t pages = (int32_t)((adrp >> 5 << 13) | (adrp >> 29 & 3) << 11) >> 11;
	return (address & ~UINT64_C(0xfff)) + pages * 4096 + (uint64_t)(load >> 10 & 0xfff) * 8;
}

static const struct linkage {
	uint16_t machine;
	uint32_t relative, indirect; // The types of those relocations.
	uint64_t (*slot)(const uint8_t *stub, size_t size, uint64_t address);
} linkages[] = {
	{ EM_X86_64, R_X86_64_RELATIVE, R_X86_64_IRELATIVE, x86_64_slot },
	{ EM_AARCH64, R_AARCH64_RELATIVE, R_AARCH64_IRELATIVE, arm64_slot },
};

struct stub {
	uint64_t address, slot;
	uint32_t size;
};

struct plt {
	struct body *body;
	const struct linkage *linkage;
	VEC(struct stub) stubs; // Sorted by slot.
	struct symtab named;
	bool has_sorted; // The binary's symbols, which few stubs need.
};

static size_t stub_size(const struct image *image, const GElf_Shdr *header, const uint8_t *code)
{
	if (header->sh_entsize >= SHORT_STUB_SIZE && header->sh_entsize <= 2 * STUB_SIZE)
		return header->sh_entsize;
	// Stubs that need no lazy binding are a jump and two bytes of padding.
	bool is_short = image->header.e_machine == EM_X86_64 &&
			header->sh_size >= SHORT_STUB_SIZE && !memcmp(code, "\xff\x25", 2) &&
			code[6] != 0x68; // push
	return is_short ? SHORT_STUB_SIZE : STUB_SIZE;
}

static int compare_slots(const void *a, const void *b)
{
	return compare(((const struct stub *)a)->slot, ((const struct stub *)b)->slot);
}

static struct error *find_stubs(struct plt *plt)
{
	const struct image *image = plt->body->file;
	GElf_Shdr header;
	for_each_section(section, &header, image->elf) {
		const char *name = section_name(image->elf, &header);
		const uint8_t *code = image_bytes(image, header.sh_addr, header.sh_size);
		if (!code || (!starts_with(name, ".plt") && !starts_with(name, ".iplt")))
			continue;
		size_t size = stub_size(image, &header, code);
		for (uint64_t at = 0; at + size <= header.sh_size; at += size) {
			uint64_t address = header.sh_addr + at;
			TRY(vec_push(&plt->stubs,
				     (struct stub){ address,
						    plt->linkage->slot(code + at, size, address),
						    size }));
		}
	}
	vec_sort(&plt->stubs, compare_slots);
	return NULL;
}

static const char *target_name(struct plt *plt, const GElf_Rela *relocation, Elf_Scn *symbols)
{
	struct body *body = plt->body;
	if (GELF_R_TYPE(relocation->r_info) == plt->linkage->indirect) {
		uint64_t offset = body_offset(body, relocation->r_addend);
		struct symbol resolver;
		return symtab_find(&body->symtab, offset, &resolver) && resolver.start == offset ?
			       resolver.raw_name :
			       NULL;
	}
	GElf_Shdr header;
	GElf_Sym symbol;
	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
		return NULL;
	return elf_strptr(body->file->elf, header.sh_link, symbol.st_name);
}

static struct error *name_stubs(struct plt *plt, Elf_Data *relocations, Elf_Scn *symbols)
{
	struct body *body = plt->body;
	GElf_Rela relocation;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		if (GELF_R_TYPE(relocation.r_info) == plt->linkage->relative)
			continue;
		size_t after = count_at_most(plt->stubs.items, plt->stubs.count, slot,
					     relocation.r_offset);
		const struct stub *stub = after ? &plt->stubs.items[after - 1] : NULL;
		if (!stub || stub->slot != relocation.r_offset)
			continue;
		if (GELF_R_TYPE(relocation.r_info) == plt->linkage->indirect && !plt->has_sorted) {
			TRY(symtab_sort(&body->symtab));
			plt->has_sorted = true;
		}
		const char *target = target_name(plt, &relocation, symbols);
		if (!target || !*target)
			continue;
		const char *name = arena_printf(&body->arena, "%.*s@plt", (int)strcspn(target, "@"),
						target);
		TRY(check_memory(name));
		TRY(vec_push(&plt->named, (struct symtab_entry){ body_offset(body, stub->address),
								 name, stub->size, STB_GLOBAL }));
	}
	return NULL;
}

static struct error *add_stubs(struct plt *plt)
{
	struct body *body = plt->body;
	TRY(find_stubs(plt));

	GElf_Shdr header;
	for_each_section(section, &header, body->file->elf)
		if (header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC))
			TRY(name_stubs(plt, elf_getdata(section, NULL),
				       elf_getscn(body->file->elf, header.sh_link)));
	return vec_append(&body->symtab, plt->named.items, plt->named.count);
}

struct error *load_plt_symbols(struct body *body)
{
	struct plt plt = { body };
	for (size_t i = 0; i < ARRAY_SIZE(linkages); i++)
		if (linkages[i].machine == body->file->header.e_machine)
			plt.linkage = &linkages[i];
	struct error *err = plt.linkage && !binary_is_kernel(&body->binary) ? add_stubs(&plt) :
									      NULL;
	vec_deinit(&plt.stubs);
	vec_deinit(&plt.named);
	return err;
}
