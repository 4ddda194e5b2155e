// Writing protocol buffers. An inner message is made in a text of its own, and then put whole.
#pragma once

#include <endian.h>

#include "base/text.h"

enum { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES };

static inline void put_number(struct text *out, unsigned field, uint64_t value)
{
	text_uleb128(out, field << 3 | WIRE_VARINT);
	text_uleb128(out, value);
}

static inline void put_fixed64(struct text *out, unsigned field, uint64_t value)
{
	text_uleb128(out, field << 3 | WIRE_FIXED64);
	text_bytes(out, &(uint64_t){ htole64(value) }, sizeof(value));
}

static inline void put_bytes(struct text *out, unsigned field, const void *bytes, size_t size)
{
	text_uleb128(out, field << 3 | WIRE_BYTES);
	text_uleb128(out, size);
	text_bytes(out, bytes, size);
}

/** Empties @message. */
static inline void put_message(struct text *out, unsigned field, struct text *message)
{
	put_bytes(out, field, message->data, message->length);
	out->errnum = out->errnum ?: message->errnum;
	message->length = 0;
}
