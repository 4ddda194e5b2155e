// The names and lines of Java's methods.
#include "base/text.h"
#include "runtime/hotspot/jvm.h"

#define LONGEST_SYMBOL 1024
#define LONGEST_LINES (256 << 10)
#define HAS_LINES 1
#define LONG_STEP 0xff

// Each byte below a limit is the last. From JDK 20 on, 0 is never used.
uint32_t jvm_unpack(const struct jvm *jvm, struct cursor *stream)
{
	uint32_t excluded = jvm->layout.version >= 20, sum = 0;
	for (int shift = 0; shift < 30; shift += 6) {
		uint32_t byte = cursor_u8(stream);
		sum += (byte - excluded) << shift;
		if (byte < 192)
			break;
	}
	return sum;
}

static int32_t unpack_signed(const struct jvm *jvm, struct cursor *stream)
{
	uint32_t folded = jvm_unpack(jvm, stream);
	return (int32_t)(folded >> 1 ^ -(folded & 1));
}

/** That of the latest entry at or before @index, which need not be in order. */
static uint32_t line_at(const struct jvm *jvm, const uint8_t *lines, size_t size, int64_t index)
{
	struct cursor stream = cursor_over(lines, size, false);
	int64_t at = 0, best_at = -1;
	uint32_t line = 0, best = 0;

	for (uint8_t step; (step = cursor_u8(&stream));) {
		at += step == LONG_STEP ? unpack_signed(jvm, &stream) : step >> 3;
		line += step == LONG_STEP ? unpack_signed(jvm, &stream) : step & 7;
		if (at <= index && at >= best_at && !stream.failed) {
			best_at = at;
			best = line;
		}
	}
	return best;
}

uint64_t jvm_method_frame(const struct jvm *jvm, const struct jvm_method *method, int64_t index)
{
	if (!method)
		return jvm->process->unknown_frame;
	return language_address(method->function,
				line_at(jvm, method->lines, method->lines_size, index));
}

static bool read_symbol(const struct jvm *jvm, uint64_t symbol, char to[static LONGEST_SYMBOL])
{
	size_t length = min(jvm_short(jvm, symbol + JVM_AT(SYMBOL_LENGTH)),
			    (uint16_t)(LONGEST_SYMBOL - 1));
	bool is_read = length &&
		       interpreter_read(jvm->process, to, length, symbol + JVM_AT(SYMBOL_BODY));
	to[is_read ? length : 0] = '\0';
	return is_read && strlen(to) == length;
}

static bool read_constant(const struct jvm *jvm, uint64_t pool, uint16_t index,
			  char to[static LONGEST_SYMBOL])
{
	return index &&
	       read_symbol(jvm, jvm_word(jvm, pool + JVM_AT(POOL_SIZE) + index * sizeof(uint64_t)),
			   to);
}

static bool name_method(struct jvm *jvm, uint64_t constant, struct jvm_method *method)
{
	uint64_t pool = jvm_word(jvm, constant + JVM_AT(CONST_POOL));
	uint64_t holder = jvm_word(jvm, pool + JVM_AT(POOL_CLASS));
	uint64_t source = JVM_AT(POOL_SOURCE) ? pool + JVM_AT(POOL_SOURCE) :
						holder + JVM_AT(CLASS_SOURCE);
	char class[LONGEST_SYMBOL], own[LONGEST_SYMBOL], file[LONGEST_SYMBOL];
	SCOPED(text) struct text name = {}, path = {};

	if (!read_symbol(jvm, jvm_word(jvm, holder + JVM_AT(CLASS_NAME)), class) ||
	    !read_constant(jvm, pool, jvm_short(jvm, constant + JVM_AT(CONST_NAME)), own))
		return false;
	// A hidden class's name ends in its address, which would tell one run from the next.
	*(strstr(class, "+0x") ?: strstr(class, "/0x") ?: strchr(class, '\0')) = '\0';
	if (read_constant(jvm, pool, jvm_short(jvm, source), file))
		text_printf(&path, "%.*s%s", (int)(basename(class) - class), class, file);
	for (char *slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';
	text_printf(&name, "%s.%s", class, own);
	method->function =
		interpreter_add_function(jvm->process, text_string(&name), text_string(&path),
					 line_at(jvm, method->lines, method->lines_size, 0));
	return true;
}

const struct jvm_method *jvm_method_at(struct jvm *jvm, uint64_t address)
{
	struct jvm_method *method = findings_get(jvm->found, JVM_METHODS, address);
	if (likely(method && witness_holds(jvm->process, &method->witness)))
		return method;

	// The bytecodes follow the constant part, and the lines follow those.
	uint64_t constant = jvm_word(jvm, address + JVM_AT(METHOD_CONST));
	uint64_t start = constant + JVM_AT(CONST_METHOD_SIZE);
	uint64_t end = start + jvm_short(jvm, constant + JVM_AT(CONST_CODE_SIZE));
	uint64_t size = constant + jvm_int(jvm, constant + JVM_AT(CONST_WORDS)) * sizeof(uint64_t) -
			end;
	if (!constant || address % sizeof(uint64_t) || size > LONGEST_LINES)
		return NULL;
	size = jvm_short(jvm, constant + JVM_AT(CONST_FLAGS)) & HAS_LINES ? size : 0;
	if (!(method = findings_alloc(jvm->found, sizeof(*method) + size)))
		return NULL;
	// The size of the code and the places of its name and signature lie together.
	method->witness = witness_take(jvm->process, constant + JVM_AT(CONST_CODE_SIZE),
				       sizeof(uint64_t));
	method->bytecodes = (struct pc_range){ start, end };
	method->lines_size = remote_read_some(jvm->process->pid, method->lines, size, end);
	if (!name_method(jvm, constant, method))
		return NULL;
	return findings_add(jvm->found, JVM_METHODS, address, method);
}
