#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"

enum { DRAIN_SIZE = 128 << 10, FIRST_SIZE = 128, LONGEST_NUMBER = 21 };

static void fail(struct text *text, int errnum)
{
	text->errnum = errnum;
	text->length = text->capacity = 0;
}

static void drain(struct text *text)
{
	if (!text->destination || !text->length)
		return;
	int errnum = write_all(text->fd, text->data, text->length);
	text->length = 0;
	if (errnum)
		fail(text, errnum);
}

bool text_make_room(struct text *text, size_t size)
{
	drain(text);
	if (text->errnum)
		return false;
	if (size < text->capacity - text->length)
		return true;
	size_t least = text->destination ? DRAIN_SIZE : FIRST_SIZE;
	size_t capacity = max(text->length + size + 1, text->capacity ? text->capacity * 2 : least);
	char *data = size < PTRDIFF_MAX ? realloc(text->data, capacity) : NULL;
	if (!data) {
		fail(text, ENOMEM);
		return false;
	}
	text->data = data;
	text->capacity = capacity;
	return true;
}

struct error *text_flush(struct text *text)
{
	drain(text);
	if (!text->errnum)
		return NULL;
	if (text->errnum == ENOMEM)
		return error_no_memory();
	return error_os(text->errnum, "cannot write to %s", text->destination);
}

struct error *text_move(struct text *text, struct text *from)
{
	TRY(text_flush(from) ?: text_flush(text));
	int errnum = text->destination ? write_all(text->fd, from->data, from->length) : 0;
	if (errnum)
		fail(text, errnum);
	else if (!text->destination)
		text_bytes(text, from->data, from->length);
	from->length = 0;
	return text_flush(text);
}

const char *text_string(struct text *text)
{
	if (!text->length)
		return "";
	text->data[text->length] = '\0'; // text_reserve() always leaves one byte spare.
	return text->data;
}

void text_deinit(struct text *text)
{
	free(text->data);
	*text = (struct text){};
}

void text_repeat(struct text *text, char character, ptrdiff_t count)
{
	char *room = count > 0 ? text_reserve(text, count) : NULL;
	if (room) {
		memset(room, character, count);
		text->length += count;
	}
}

static void add_padded(struct text *text, const char *bytes, ptrdiff_t size, int width)
{
	text_repeat(text, ' ', width - size);
	text_bytes(text, bytes, size);
	text_repeat(text, ' ', -(ptrdiff_t)width - size);
}

void text_padded(struct text *text, const char *string, int width)
{
	add_padded(text, string, (ptrdiff_t)strlen(string), width);
}

static inline int count_digits(uint64_t value, unsigned base)
{
	int count = base == 16 ? (67 - __builtin_clzll(value | 1)) / 4 : 1;
	if (base == 16)
		return count;
	for (; value >= 10000; value /= 10000)
		count += 4;
	return count + (value >= 10) + (value >= 100) + (value >= 1000);
}

// Writes backwards from @end, and returns the first digit.
static inline char *digits_of(uint64_t value, unsigned base, char *end)
{
#define PAIRS(tens)                                                                           \
#tens "0" #tens "1" #tens "2" #tens "3" #tens "4" #tens "5" #tens "6" #tens "7" #tens \
	      "8" #tens "9"
	static const char pairs[] = PAIRS(0) PAIRS(1) PAIRS(2) PAIRS(3) PAIRS(4) PAIRS(5) PAIRS(6)
		PAIRS(7) PAIRS(8) PAIRS(9);
	for (; base == 10 && value >= 100; value /= 100)
		memcpy(end -= 2, &pairs[value % 100 * 2], 2);
	do {
		*--end = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	return end;
}

// The digits go straight to their place, over padding that is laid down without a call.
static inline __attribute__((always_inline)) void add_number(struct text *text, uint64_t value,
							     unsigned base, bool negative,
							     int width, char padding)
{
	size_t length = count_digits(value, base) + negative,
	       size = max(length, (size_t)abs(width));
	char *room = text_reserve(text, size + LONGEST_NUMBER);
	if (unlikely(!room))
		return;
	memset(room, padding, LONGEST_NUMBER);
	if (unlikely(size > LONGEST_NUMBER))
		memset(room, padding, size);
	char *first = digits_of(value, base, room + (width < 0 ? length : size));
	if (negative)
		first[-1] = '-';
	text->length += size;
}

/** The eight decimal digits of @value, one in each byte, in the order of memory. */
static inline uint64_t spread_decimal(uint64_t value)
{
	uint64_t fours = value / 10000 | value % 10000 << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
	uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f;

	return tens | (pairs - 10 * tens) << 8;
}

/** For most numbers: all digits at once, without a branch. False if it does not apply. */
static inline bool add_short_decimal(struct text *text, uint64_t value, int width, char padding)
{
	const uint64_t each = UINT64_MAX / 0xff;
	char *room = value < 100000000 && (unsigned)width <= 16 ? text_reserve(text, 24) : NULL;

	if (!room)
		return false;
	uint64_t digits = spread_decimal(value);
	int zeros = __builtin_ctzll(digits | UINT64_C(1) << 56) / 8, length = 8 - zeros;
	digits = (digits + '0' * each) >> 8 * zeros;
	memset(room, padding, 16);
	memcpy(room + max(width - length, 0), &digits, sizeof(digits));
	text->length += max(width, length);
	return true;
}

void text_unsigned(struct text *text, uint64_t value, int width)
{
	if (!add_short_decimal(text, value, width, ' '))
		add_number(text, value, 10, false, width, ' ');
}

void text_signed(struct text *text, int64_t value, int width)
{
	add_number(text, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, value < 0, width, ' ');
}

void text_hex(struct text *text, uint64_t value, int width)
{
	add_number(text, value, 16, false, width, ' ');
}

void text_zero_filled(struct text *text, uint64_t value, int digits)
{
	if (!add_short_decimal(text, value, digits, '0'))
		add_number(text, value, 10, false, max(digits, 0), '0');
}

void text_uleb128(struct text *text, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		text_char(text, (char)(value | 0x80));
	text_char(text, (char)value);
}

void text_vprintf(struct text *text, const char *format, va_list args)
{
	for (size_t size = 0; text_reserve(text, size);) {
		size_t room = text->capacity - text->length;
		va_list copy;
		va_copy(copy, args);
		int length = vsnprintf(text->data + text->length, room, format, copy);
		va_end(copy);
		size = length < 0 ? SIZE_MAX : (size_t)length;
		if (size < room) {
			text->length += size;
			return;
		}
	}
}

void text_printf(struct text *text, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	text_vprintf(text, format, args);
	va_end(args);
}

void text_duration(struct text *text, uint64_t ns, int width)
{
	static const struct {
		uint64_t ns;
		const char *name;
	} units[] = { { NS_PER_SECOND, "s " }, { NS_PER_MS, "ms" }, { NS_PER_US, "us" } };
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (ns >= units[i].ns) {
			uint64_t hundredths = (ns + units[i].ns / 200) / (units[i].ns / 100);
			text_printf(text, "%*" PRIu64 ".%02" PRIu64 " %s", width - 6,
				    hundredths / 100, hundredths % 100, units[i].name);
			return;
		}
	text_printf(text, "%*" PRIu64 " ns", width - 3, ns);
}
