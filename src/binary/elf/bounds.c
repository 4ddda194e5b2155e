#include "binary/elf/bounds.h"

#include <dwarf.h>

#include "base/containers/map.h"

enum { FORMAT_BITS = 0x0f };

/** A number in the format of @encoding, without what it counts from. */
static uint64_t read_encoded(struct cursor *entry, uint8_t encoding, bool is_64_bit)
{
	switch (encoding & FORMAT_BITS) {
	case DW_EH_PE_absptr:
		return is_64_bit ? cursor_u64(entry) : cursor_u32(entry);
	case DW_EH_PE_udata4:
		return cursor_u32(entry);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(entry);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(entry);
	default:
		entry->failed = true;
		return 0;
	}
}

/** How the functions of a common entry give their addresses. */
static uint8_t address_encoding(struct cursor *entry, bool is_64_bit)
{
	uint8_t version = cursor_u8(entry);
	const char *augmentation = cursor_string(entry);
	if (entry->failed || *augmentation != 'z')
		return DW_EH_PE_absptr;
	cursor_uleb128(entry); // The alignments of code and of data.
	cursor_sleb128(entry);
	version == 1 ? cursor_u8(entry) : cursor_uleb128(entry); // The return address's register.
	cursor_uleb128(entry);
	for (; *augmentation; augmentation++) {
		if (*augmentation == 'R')
			return cursor_u8(entry);
		if (*augmentation == 'L')
			cursor_u8(entry);
		if (*augmentation == 'P')
			read_encoded(entry, cursor_u8(entry), is_64_bit);
	}
	return DW_EH_PE_absptr;
}

struct error *bounds_from_eh_frame(struct cursor eh_frame, uint64_t address, bool is_64_bit,
				   struct symtab *bounds)
{
	SCOPED(map) struct map encodings = {}; // By the offset of a common entry's id.
	while (cursor_left(&eh_frame)) {
		uint32_t length = cursor_u32(&eh_frame);
		size_t id_offset = cursor_offset(&eh_frame);
		struct cursor entry = cursor_slice(&eh_frame, length);
		uint32_t distance_to_common = cursor_u32(&entry);
		if (entry.failed)
			continue;
		if (!distance_to_common) {
			TRY(map_set(&encodings, id_offset, address_encoding(&entry, is_64_bit)));
			continue;
		}
		const struct map_entry *encoding =
			map_find(&encodings, id_offset - distance_to_common + sizeof(length));
		if (!encoding)
			continue;
		uint64_t here = address + id_offset + cursor_offset(&entry);
		uint64_t start = read_encoded(&entry, encoding->value, is_64_bit);
		uint64_t size = read_encoded(&entry, encoding->value, is_64_bit);
		if ((encoding->value & ~FORMAT_BITS) == DW_EH_PE_pcrel)
			start += here;
		if (!entry.failed && size && size <= UINT32_MAX)
			TRY(vec_push(bounds, (struct symtab_entry){ start, "", size }));
	}
	return NULL;
}
