#include "runtime/ruby/objects.h"

#include "runtime/peek/walker.h"
#include "runtime/ruby/layouts.h"

#define LONGEST_STRING 1024
#define MOST_VARIABLES 256
#define IDS_IN_A_PART 512
#define FIRST_NAMED_ID \
	256 // An operator's id is its character. Others have a kind in their low bits.

enum { TYPE_MASK = 0x1f, TYPE_CLASS = 2, TYPE_MODULE = 3, TYPE_STRING = 5, TYPE_ARRAY = 7 };
enum { STRING_IS_APART = 1 << 13, ARRAY_IS_EMBEDDED = 1 << 13 };
enum { RUBY_SYMBOL_TABLE = OWN_FINDINGS };
enum { SYMBOLS_IDS = 16, VM_SHAPES = 0x178 };

static uint64_t flags_of(struct peek *peek, uint64_t object, unsigned type)
{
	uint64_t flags = object % 8 ? 0 : peek_word(peek, object);
	return (flags & TYPE_MASK) == type ? flags : 0;
}

bool ruby_read_string(struct peek *peek, uint64_t string, struct text *out)
{
	uint64_t flags = flags_of(peek, string, TYPE_STRING), length = peek_word(peek, string + 16);
	uint64_t start = flags & STRING_IS_APART ? peek_word(peek, string + 24) : string + 24;
	char bytes[LONGEST_STRING];

	if (RUBY_MINOR == 1 && !(flags & STRING_IS_APART)) {
		length = flags >> 14 & 31;
		start = string + 16;
	}
	length = min(length, sizeof(bytes));
	if (!flags || !length || !peek_read(peek, bytes, length, start))
		return false;
	text_bytes(out, bytes, strnlen(bytes, length));
	return true;
}

uint64_t ruby_element(struct peek *peek, uint64_t array, uint64_t index)
{
	uint64_t flags = flags_of(peek, array, TYPE_ARRAY);

	if (flags & ARRAY_IS_EMBEDDED)
		return index < (flags >> 15 & (RUBY_MINOR == 1 ? 3 : 127)) ?
			       peek_word(peek, array + 16 + index * 8) :
			       0;
	return flags && index < peek_word(peek, array + 16) ?
		       peek_word(peek, peek_word(peek, array + 32) + index * 8) :
		       0;
}

static bool read_symbol_in(struct peek *peek, uint64_t ids, uint64_t id, struct text *out)
{
	uint64_t serial = id < FIRST_NAMED_ID ? id : id >> 4;
	uint64_t part = ruby_element(peek, ids, serial / IDS_IN_A_PART);
	return ruby_read_string(peek, ruby_element(peek, part, serial % IDS_IN_A_PART * 2), out);
}

/** In a stripped library it is the variable that counts ids and leads to the name of `+`. */
static uint64_t find_symbol_table(const struct interpreter *interpreter, struct peek *peek)
{
	uint64_t start = peek->settings.root + (int32_t)RUBY_AT(SYMBOLS);
	size_t count = RUBY_AT(SYMBOLS_RANGE) / sizeof(uint64_t);
	SCOPED(free) uint64_t *words = calloc(count, sizeof(*words));

	if (!words || !interpreter_read(interpreter, words, count * sizeof(*words), start))
		return 0;
	for (size_t i = 0; i + SYMBOLS_IDS / 8 < count; i++) {
		SCOPED(text) struct text name = {};
		if (words[i] >= FIRST_NAMED_ID && words[i] <= UINT32_MAX &&
		    read_symbol_in(peek, words[i + SYMBOLS_IDS / 8], '+', &name) &&
		    !strcmp(text_string(&name), "+"))
			return start + i * sizeof(*words);
	}
	return 0;
}

bool ruby_read_symbol(struct interpreter *interpreter, struct peek *peek, uint64_t id,
		      struct text *out)
{
	uint64_t table = findings_value(&interpreter->findings, RUBY_SYMBOL_TABLE, 0);

	if (!table && (table = find_symbol_table(interpreter, peek)))
		findings_keep(&interpreter->findings, RUBY_SYMBOL_TABLE, 0, table);
	return read_symbol_in(peek, peek_word(peek, table + SYMBOLS_IDS), id, out);
}

static bool is_called(struct interpreter *interpreter, struct peek *peek, uint64_t id,
		      const char *wanted)
{
	SCOPED(text) struct text name = {};
	return ruby_read_symbol(interpreter, peek, id, &name) &&
	       !strcmp(text_string(&name), wanted);
}

/** 3.1 keeps a class's instance variables in a hash table. */
static uint64_t variable_in_table(struct interpreter *interpreter, struct peek *peek,
				  uint64_t class, const char *name)
{
	uint64_t table = peek_word(peek, peek_word(peek, class + 24) + 8);
	uint64_t count = peek_word(peek, table + 40), entry = peek_word(peek, table + 48);

	for (uint64_t i = 0; i < min(count, (uint64_t)MOST_VARIABLES); i++, entry += 24)
		if (is_called(interpreter, peek, peek_word(peek, entry + 8), name))
			return peek_word(peek, entry + 16);
	return 0;
}

/** 3.2 keeps them in an array, and their names in a chain of shapes. */
static uint64_t variable_by_shape(struct interpreter *interpreter, struct peek *peek,
				  uint64_t class, const char *name)
{
	uint64_t shapes = peek_word(peek, peek_word(peek, peek->settings.root) + VM_SHAPES);
	struct {
		uint64_t edges, name;
		uint32_t count, capacity, type, parent;
	} shape = { .parent = peek_word(peek, class) >> 32 };

	for (int i = 0;
	     i < MOST_VARIABLES &&
	     peek_read(peek, &shape, sizeof(shape), shapes + shape.parent * sizeof(shape)) &&
	     shape.count;
	     i++)
		if (is_called(interpreter, peek, shape.name, name))
			return peek_word(peek, peek_word(peek, class + 32) +
						       (shape.count - 1) * sizeof(uint64_t));
	return 0;
}

static uint64_t property_of(struct interpreter *interpreter, struct peek *peek, uint64_t class,
			    uint32_t offset, const char *name)
{
	if (offset)
		return peek_word(peek, class + offset);
	return (RUBY_MINOR == 1 ? variable_in_table : variable_by_shape)(interpreter, peek, class,
									 name);
}

bool ruby_read_owner(struct interpreter *interpreter, struct peek *peek, uint64_t owner,
		     struct text *out)
{
	bool is_singleton = flags_of(peek, owner, TYPE_CLASS) & RUBY_AT(SINGLETON_FLAG);

	if (is_singleton)
		owner = property_of(interpreter, peek, owner, RUBY_AT(CLASS_ATTACHED),
				    "__attached__");
	if (!(flags_of(peek, owner, TYPE_CLASS) || flags_of(peek, owner, TYPE_MODULE)) ||
	    !ruby_read_string(peek,
			      property_of(interpreter, peek, owner, RUBY_AT(CLASS_PATH),
					  "__classpath__"),
			      out))
		return false;
	text_char(out, is_singleton ? '.' : '#');
	return true;
}
