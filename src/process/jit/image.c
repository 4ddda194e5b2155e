#include "process/jit/image.h"

#include <dwarf.h>
#include <elf.h>

#include "base/containers/hash.h"

enum image_section_index {
	TEXT = 1,
	EH_FRAME,
	EH_FRAME_HEADER,
	NOTE,
	SYMBOLS,
	SYMBOL_NAMES,
	DEBUG_ABBREV,
	DEBUG_INFO,
	DEBUG_LINE,
	SECTION_NAMES,
	SECTION_COUNT,
};

struct image_builder {
	struct text *image;
	const struct jit_function *function;
	const struct jit_details *details;
	struct build_id id;
	Elf64_Shdr headers[SECTION_COUNT];
};

#define ADD(image, type, ...) text_bytes(image, &(type){ __VA_ARGS__ }, sizeof(type))
#define ADD_BYTES(image, ...) \
	text_bytes(image, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

static void add_string(struct text *image, const char *string)
{
	text_bytes(image, string, strlen(string) + 1);
}

/** Fill in the 32-bit length at @at with the size of all that follows it. */
static void close_length(struct text *image, size_t at)
{
	uint32_t length = image->length - at - sizeof(length);
	if (!image->errnum)
		memcpy(image->data + at, &length, sizeof(length));
}

static void write_code(struct image_builder *builder)
{
	text_bytes(builder->image, builder->details->code, builder->function->size);
}

static void write_eh_frame(struct image_builder *builder)
{
	text_bytes(builder->image, builder->details->eh_frame, builder->details->eh_frame_size);
}

static void write_eh_frame_header(struct image_builder *builder)
{
	const struct jit_details *details = builder->details;
	if (details->eh_frame)
		text_bytes(builder->image, details->eh_frame + details->eh_frame_size,
			   details->eh_frame_header_size);
}

/** Two functions with the same bytes must not share an id, or caches would mix up their names. */
static void write_note(struct image_builder *builder)
{
	const char *name = builder->function->name;
	uint64_t words[3];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		uint64_t seed = hash_bytes(name, strlen(name),
					   hash_pair(builder->details->index, i));
		words[i] = hash_bytes(builder->details->code, builder->function->size, seed);
	}
	builder->id = build_id_from(words, sizeof(words));
	ADD(builder->image, Elf64_Nhdr, sizeof(ELF_NOTE_GNU), builder->id.size, NT_GNU_BUILD_ID);
	add_string(builder->image, ELF_NOTE_GNU);
	text_bytes(builder->image, builder->id.bytes, builder->id.size);
}

static void write_symbols(struct image_builder *builder)
{
	ADD(builder->image, Elf64_Sym, 0);
	ADD(builder->image, Elf64_Sym, .st_name = 1, .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
	    .st_shndx = TEXT, .st_value = JIT_IMAGE_CODE_OFFSET,
	    .st_size = builder->function->size);
}

static void write_symbol_names(struct image_builder *builder)
{
	add_string(builder->image, "");
	add_string(builder->image, builder->function->name);
}

static void write_abbreviations(struct image_builder *builder)
{
	ADD_BYTES(builder->image, 1, DW_TAG_compile_unit, DW_CHILDREN_no, DW_AT_name,
		  DW_FORM_string, DW_AT_stmt_list, DW_FORM_sec_offset, DW_AT_low_pc, DW_FORM_addr,
		  DW_AT_high_pc, DW_FORM_data4, 0, 0, 0);
}

static void write_unit(struct image_builder *builder)
{
	struct text *image = builder->image;
	size_t start = image->length;

	ADD(image, uint32_t, 0);
	ADD(image, uint16_t, 4); // The version of DWARF.
	ADD(image, uint32_t, 0); // Where its abbreviations are.
	ADD_BYTES(image, sizeof(uint64_t), 1);
	add_string(image, builder->details->lines[0].file);
	ADD(image, uint32_t, 0);
	ADD(image, uint64_t, JIT_IMAGE_CODE_OFFSET);
	ADD(image, uint32_t, builder->function->size);
	close_length(image, start);
}

static bool starts_file(const struct jit_line *lines, size_t i)
{
	return !i || lines[i].file != lines[i - 1].file;
}

static void write_line_header(struct image_builder *builder)
{
	struct text *image = builder->image;
	const struct jit_line *lines = builder->details->lines;
	size_t start = image->length;

	ADD(image, uint32_t, 0);
	// Byte-sized steps, then the operand counts of the opcodes up to DW_LNS_set_file.
	ADD_BYTES(image, 1, 1, 1, 0, 1, DW_LNS_set_file + 1, 0, 1, 1, 1);
	add_string(image, ""); // No directories.
	for (size_t i = 0; i < builder->details->line_count; i++) {
		if (starts_file(lines, i)) {
			add_string(image, *lines[i].file ? lines[i].file : "?");
			ADD_BYTES(image, 0, 0, 0);
		}
	}
	add_string(image, "");
	close_length(image, start);
}

static void add_sleb128(struct text *image, int64_t value)
{
	for (; value < -64 || value >= 64; value >>= 7)
		text_char(image, (char)(value | 0x80));
	text_char(image, (char)(value & 0x7f));
}

static void write_lines(struct image_builder *builder)
{
	struct text *image = builder->image;
	const struct jit_line *lines = builder->details->lines;
	size_t start = image->length;
	uint32_t offset = 0, line = 1, file = 0;

	ADD(image, uint32_t, 0);
	ADD(image, uint16_t, 4);
	write_line_header(builder);
	ADD_BYTES(image, 0, 1 + sizeof(uint64_t), DW_LNE_set_address);
	ADD(image, uint64_t, JIT_IMAGE_CODE_OFFSET);
	for (size_t i = 0; i < builder->details->line_count; i++) {
		uint32_t next = i ? min(lines[i].offset, builder->function->size) : 0;
		file += starts_file(lines, i);
		text_char(image, DW_LNS_set_file);
		text_uleb128(image, file);
		text_char(image, DW_LNS_advance_pc);
		text_uleb128(image, next - offset);
		text_char(image, DW_LNS_advance_line);
		add_sleb128(image, (int64_t)lines[i].line - line);
		text_char(image, DW_LNS_copy);
		offset = next;
		line = lines[i].line;
	}
	text_char(image, DW_LNS_advance_pc);
	text_uleb128(image, builder->function->size - offset);
	ADD_BYTES(image, 0, 1, DW_LNE_end_sequence);
	close_length(image, start);
}

static void write_section_names(struct image_builder *builder);

static const struct section_kind {
	const char *name;
	void (*write)(struct image_builder *builder);
	uint32_t type, flags, alignment;
} sections[SECTION_COUNT] = {
	[0] = { "" },
	[TEXT] = { ".text", write_code, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 16 },
	[EH_FRAME] = { ".eh_frame", write_eh_frame, SHT_PROGBITS, SHF_ALLOC, 8 },
	[EH_FRAME_HEADER] = { ".eh_frame_hdr", write_eh_frame_header, SHT_PROGBITS, SHF_ALLOC, 1 },
	[NOTE] = { ".note.gnu.build-id", write_note, SHT_NOTE, SHF_ALLOC, 4 },
	[SYMBOLS] = { ".symtab", write_symbols, SHT_SYMTAB, 0, 8 },
	[SYMBOL_NAMES] = { ".strtab", write_symbol_names, SHT_STRTAB, 0, 1 },
	[DEBUG_ABBREV] = { ".debug_abbrev", write_abbreviations, SHT_PROGBITS, 0, 1 },
	[DEBUG_INFO] = { ".debug_info", write_unit, SHT_PROGBITS, 0, 1 },
	[DEBUG_LINE] = { ".debug_line", write_lines, SHT_PROGBITS, 0, 1 },
	[SECTION_NAMES] = { ".shstrtab", write_section_names, SHT_STRTAB, 0, 1 },
};

static bool has_section(const struct image_builder *builder, enum image_section_index section)
{
	if (section == EH_FRAME || section == EH_FRAME_HEADER)
		return builder->details->eh_frame;
	return section < DEBUG_ABBREV || section > DEBUG_LINE || builder->details->line_count;
}

static void write_section_names(struct image_builder *builder)
{
	size_t start = builder->image->length;

	for (int section = 0; section < SECTION_COUNT; section++) {
		if (has_section(builder, section)) {
			builder->headers[section].sh_name = builder->image->length - start;
			add_string(builder->image, sections[section].name);
		}
	}
}

static uint64_t pad(struct text *image, uint64_t alignment)
{
	text_repeat(image, '\0', align_up(image->length, alignment) - image->length);
	return image->length;
}

static void write_section(struct image_builder *builder, enum image_section_index section)
{
	const struct section_kind *kind = &sections[section];
	Elf64_Shdr *header = &builder->headers[section];

	header->sh_type = kind->type;
	header->sh_flags = kind->flags;
	header->sh_addralign = kind->alignment;
	header->sh_offset = pad(builder->image, kind->alignment);
	header->sh_addr = kind->flags & SHF_ALLOC ? header->sh_offset : 0;
	kind->write(builder);
	header->sh_size = builder->image->length - header->sh_offset;
}

static Elf64_Phdr segment(uint32_t type, uint32_t flags, uint64_t start, uint64_t size)
{
	return (Elf64_Phdr){ size ? type : PT_NULL, flags, start, start, start, size, size, 4 };
}

static void write_front(const struct image_builder *builder, uint16_t machine,
			uint64_t section_table)
{
	const Elf64_Shdr *note = &builder->headers[NOTE],
			 *index = &builder->headers[EH_FRAME_HEADER];
	const Elf64_Phdr segments[] = {
		segment(PT_LOAD, PF_R | PF_X, 0, note->sh_offset + note->sh_size),
		segment(PT_NOTE, PF_R, note->sh_offset, note->sh_size),
		segment(PT_GNU_EH_FRAME, PF_R, index->sh_offset, index->sh_size),
	};
	const Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_shoff = section_table,
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = ARRAY_SIZE(segments),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = SECTION_COUNT,
		.e_shstrndx = SECTION_NAMES,
	};

	_Static_assert(sizeof(header) + sizeof(segments) <= JIT_IMAGE_CODE_OFFSET, "they overlap");
	memcpy(builder->image->data, &header, sizeof(header));
	memcpy(builder->image->data + sizeof(header), segments, sizeof(segments));
}

struct error *jit_image_build(const struct jit_function *function, uint16_t elf_machine,
			      struct text *image, struct build_id *id)
{
	struct image_builder builder = {
		.image = image,
		.function = function,
		.details = function->details,
		.headers[SYMBOLS] = { .sh_link = SYMBOL_NAMES,
				      .sh_info = 1,
				      .sh_entsize = sizeof(Elf64_Sym) },
	};

	text_repeat(image, '\0', JIT_IMAGE_CODE_OFFSET);
	for (int section = TEXT; section < SECTION_COUNT; section++)
		if (has_section(&builder, section))
			write_section(&builder, section);
	uint64_t section_table = pad(image, 8);
	text_bytes(image, builder.headers, sizeof(builder.headers));
	TRY(text_flush(image));
	write_front(&builder, elf_machine, section_table);
	if (id)
		*id = builder.id;
	return NULL;
}
