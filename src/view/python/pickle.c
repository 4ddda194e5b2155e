#include "view/python/pickle.h"

#include <endian.h>
#include <errno.h>

#include "base/escape.h"

// By the names that the pickletools module gives them.
enum pickle_opcode {
	OP_STOP = '.',
	OP_BINBYTES = 'B',
	OP_BININT = 'J',
	OP_BININT1 = 'K',
	OP_NONE = 'N',
	OP_BINUNICODE = 'X',
	OP_LONG_BINGET = 'j',
	OP_LONG_BINPUT = 'r',
	OP_PROTO = 0x80,
	OP_NEWTRUE = 0x88,
	OP_NEWFALSE = 0x89,
	OP_LONG1 = 0x8a,
	OP_FRAME = 0x95,
	OP_BYTEARRAY8 = 0x96,
};

void pickle_deinit(struct pickle *pickle)
{
	text_deinit(&pickle->bytes);
	map_deinit(&pickle->names);
}

/** An opcode, and the low @size bytes of its argument. */
static inline void put(struct pickle *pickle, uint8_t opcode, uint64_t argument, size_t size)
{
	char *room = text_reserve(&pickle->bytes, 1 + sizeof(argument));
	if (unlikely(!room))
		return;
	room[0] = (char)opcode;
	memcpy(room + 1, &(uint64_t){ htole64(argument) }, sizeof(argument));
	pickle->bytes.length += 1 + size;
}

/** Give the argument of @size bytes that ends at @end the length of all that has followed it. */
static void patch_length(struct pickle *pickle, size_t end, size_t size)
{
	if (!pickle->bytes.errnum)
		memcpy(pickle->bytes.data + end - size,
		       &(uint64_t){ htole64(pickle->bytes.length - end) }, size);
}

void pickle_begin_message(struct pickle *pickle)
{
	put(pickle, OP_PROTO, 4, 1); // So that an old Python gets far enough to say that it is.
	put(pickle, OP_FRAME, 0, 8);
	pickle->message_at = pickle->bytes.length;
}

void pickle_end_message(struct pickle *pickle)
{
	put(pickle, OP_STOP, 0, 0);
	patch_length(pickle, pickle->message_at, 8);
}

void pickle_none(struct pickle *pickle)
{
	put(pickle, OP_NONE, 0, 0);
}

void pickle_bool(struct pickle *pickle, bool value)
{
	put(pickle, value ? OP_NEWTRUE : OP_NEWFALSE, 0, 0);
}

static void put_long(struct pickle *pickle, uint64_t bits, bool needs_sign_byte)
{
	put(pickle, OP_LONG1, sizeof(bits) + needs_sign_byte, 1);
	text_bytes(&pickle->bytes, &(uint64_t){ htole64(bits) }, sizeof(bits));
	if (needs_sign_byte)
		text_char(&pickle->bytes, 0);
}

void pickle_signed(struct pickle *pickle, int64_t value)
{
	if (value == (uint8_t)value)
		put(pickle, OP_BININT1, value, 1);
	else if (value == (int32_t)value)
		put(pickle, OP_BININT, value, 4);
	else
		put_long(pickle, value, false);
}

void pickle_unsigned(struct pickle *pickle, uint64_t value)
{
	if (value > INT64_MAX)
		put_long(pickle, value, true);
	else
		pickle_signed(pickle, (int64_t)value);
}

void pickle_bytes(struct pickle *pickle, const void *bytes, size_t size)
{
	put(pickle, OP_BINBYTES, size, 4);
	text_bytes(&pickle->bytes, bytes, size);
}

void pickle_bytearray(struct pickle *pickle, const void *bytes, size_t size)
{
	put(pickle, OP_BYTEARRAY8, size, 8);
	text_bytes(&pickle->bytes, bytes, size);
}

void pickle_string(struct pickle *pickle, const char *string)
{
	if (!string) {
		pickle_none(pickle);
		return;
	}
	put(pickle, OP_BINUNICODE, 0, 4);
	size_t start = pickle->bytes.length;
	while (*string) {
		uint32_t character;
		size_t length = (unsigned char)*string < 0x80 ? 1 : utf8_decode(string, &character);
		if (length)
			text_bytes(&pickle->bytes, string, length);
		else
			text_printf(&pickle->bytes, "\\x%02x", (unsigned char)*string);
		string += length ?: 1;
	}
	patch_length(pickle, start, 4);
}

/** Have the reader keep the last value, for @key. */
static void remember(struct pickle *pickle, const char *key)
{
	size_t place = pickle->names.count;
	struct map_entry *entry = map_ensure(&pickle->names, (uintptr_t)key);

	if (entry)
		entry->value = place;
	else
		pickle->bytes.errnum = ENOMEM;
	put(pickle, OP_LONG_BINPUT, place, 4);
}

void pickle_name(struct pickle *pickle, const char *name)
{
	const struct map_entry *known = map_find(&pickle->names, (uintptr_t)name);

	if (likely(known)) {
		put(pickle, OP_LONG_BINGET, known->value, 4);
	} else {
		pickle_string(pickle, name);
		remember(pickle, name);
	}
}

void pickle_shared_list(struct pickle *pickle, const char *mark)
{
	pickle_open(pickle);
	pickle_close(pickle, PICKLE_LIST);
	remember(pickle, mark);
}
