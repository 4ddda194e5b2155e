// The names, scripts and lines of JavaScript's functions.
#include "base/containers/vec.h"
#include "base/file.h"
#include "runtime/v8/heap.h"

#define LONGEST_NAME 1024
#define LONGEST_SOURCE (256 << 20)
#define LONGEST_BYTES (16 << 20)
#define MOST_PIECES 4096
#define MOST_LISTED_NAMES 75 // Of a scope's variables. More are kept in one table.

// These have not moved in the versions that sonde knows.
enum { MAP_TYPE = 12, ARRAY_LENGTH = 8, SCOPE_VARIABLES = 24 };
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 };
enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_FIRST_LINE = 24 };
enum { SEQUENCE, PAIR, EXTERNAL, SLICE, FORWARD = 5, SHAPE = 7, IS_NARROW = 8, IS_UNCACHED = 16 };
#define STRING_TYPES 128

struct v8_script {
	struct witness witness;
	const char *name;
	uint32_t first_line;
	size_t count;
	struct v8_line {
		uint32_t start;
	} lines[];
};

uint32_t v8_type(struct v8_heap *v8, uint64_t object)
{
	uint64_t map = v8_member(v8, object, 0);
	const struct map_entry *known = map_find(&v8->found->kinds[V8_TYPES], map);
	uint16_t type;

	if (known)
		return known->value;
	if (!(map & 1) || !interpreter_read(v8->process, &type, sizeof(type), map - 1 + MAP_TYPE))
		return V8_NO_TYPE;
	if (type <= V8_AT(TYPE_SHARED)) // Those of a program's own objects come later.
		findings_keep(v8->found, V8_TYPES, map, type);
	return type;
}

static uint32_t array_length(const struct v8_heap *v8, uint64_t array)
{
	return v8_integer(v8_member(v8, array, ARRAY_LENGTH));
}

struct cursor v8_bytes(struct v8_heap *v8, uint64_t object, size_t head)
{
	uint32_t size = array_length(v8, object), type = v8_type(v8, object);
	// In place of a table that was never made there is `undefined`, whose type is among the
	// first.
	bool is_array = type > STRING_TYPES + 8 && type != V8_NO_TYPE && size <= LONGEST_BYTES;
	void *bytes = is_array ? findings_alloc(v8->found, size) : NULL;
	bool is_read = bytes && interpreter_read(v8->process, bytes, size, object - 1 + head);
	return cursor_over(is_read ? bytes : "", is_read ? size : 0, false);
}

struct string_piece {
	uint64_t string;
	uint32_t start, length;
};

static uint32_t string_length(const struct v8_heap *v8, uint64_t string)
{
	return interpreter_number(v8->process, string - 1 + STRING_LENGTH, sizeof(uint32_t));
}

/** Append it in characters of two bytes. */
static bool read_flat(struct v8_heap *v8, struct string_piece piece, uint32_t type,
		      struct text *out)
{
	size_t width = type & IS_NARROW ? 1 : 2;
	uint64_t data = (type & SHAPE) == SEQUENCE ? piece.string - 1 + STRING_FIRST :
			type & IS_UNCACHED	   ? 0 :
						     v8_member(v8, piece.string, STRING_SECOND);
	SCOPED(free) uint8_t *bytes = malloc(piece.length * width + 1);

	if (!bytes ||
	    !interpreter_read(v8->process, bytes, piece.length * width, data + piece.start * width))
		return false;
	if (width == 2)
		text_bytes(out, bytes, piece.length * width);
	for (size_t i = 0; width == 1 && i < piece.length; i++)
		text_bytes(out, (uint8_t[]){ bytes[i], 0 }, 2);
	return true;
}

static bool read_string(struct v8_heap *v8, uint64_t string, uint32_t limit, struct text *out)
{
	struct string_piece pending[64] = { { string, 0, min(string_length(v8, string), limit) } };

	for (size_t count = 1, turn = 0; count; turn++) {
		struct string_piece piece = pending[--count];
		uint32_t type = v8_type(v8, piece.string), shape = type & SHAPE;
		uint64_t first = v8_member(v8, piece.string, STRING_FIRST);
		if (type >= STRING_TYPES || turn > MOST_PIECES || count + 2 > ARRAY_SIZE(pending))
			return false;
		if (shape == SEQUENCE || shape == EXTERNAL) {
			if (piece.length && !read_flat(v8, piece, type, out))
				return false;
			continue;
		}
		uint64_t second = v8_member(v8, piece.string, STRING_SECOND);
		uint32_t left = shape == PAIR ? min(string_length(v8, first), piece.length) :
						piece.length;
		if (left < piece.length)
			pending[count++] = (struct string_piece){ second, 0, piece.length - left };
		pending[count++] = (struct string_piece){
			first, piece.start + (shape == SLICE ? v8_integer(second) : 0), left
		};
	}
	return true;
}

/** False if it is no string, or an empty one. */
static bool read_name(struct v8_heap *v8, uint64_t string, struct text *out)
{
	SCOPED(text) struct text wide = {};
	if (!read_string(v8, string, LONGEST_NAME, &wide))
		return false;
	add_characters(out, (const uint8_t *)wide.data, wide.length, 2);
	return out->length;
}

static struct v8_script *read_script(struct v8_heap *v8, uint64_t address)
{
	struct witness witness = witness_take(v8->process, address - 1 + SCRIPT_SOURCE,
					      sizeof(uint64_t));
	SCOPED(text) struct text source = {}, name = {};
	SCOPED(vec) struct u32_vec starts = {};

	bool has_lines = read_string(v8, witness.value, LONGEST_SOURCE, &source);
	const uint16_t *text = (const void *)source.data;
	for (size_t at = 0; has_lines && at < source.length / 2; at++)
		if (!at || text[at - 1] == '\n' || (text[at - 1] == '\r' && text[at] != '\n') ||
		    (text[at - 1] | 1) == 0x2029)
			error_destroy(vec_push(&starts, at));

	struct v8_script *script =
		findings_alloc(v8->found, sizeof(*script) + starts.count * sizeof(*script->lines));
	read_name(v8, v8_member(v8, address, SCRIPT_NAME), &name);
	const char *path = text_string(&name);
	if (!script)
		return NULL;
	*script = (struct v8_script){
		witness,
		arena_strdup(&v8->found->arena,
			     path + (starts_with(path, "file:///") ? strlen("file://") : 0)),
		v8_integer(v8_member(v8, address, SCRIPT_FIRST_LINE)), starts.count
	};
	for (size_t i = 0; i < starts.count; i++)
		script->lines[i].start = starts.items[i];
	return findings_add(v8->found, V8_SCRIPTS, address, script);
}

static const struct v8_script *script_at(struct v8_heap *v8, uint64_t address)
{
	struct v8_script *script = findings_get(v8->found, V8_SCRIPTS, address);
	if (script && witness_holds(v8->process, &script->witness))
		return script;
	return v8_type(v8, address) == V8_AT(TYPE_SCRIPT) ? read_script(v8, address) : NULL;
}

static uint32_t line_at(const struct v8_script *script, uint32_t offset)
{
	return script && script->count ?
		       script->first_line +
			       count_at_most(script->lines, script->count, start, offset) :
		       0;
}

// A position has a bit for one that is not in JavaScript, and then 30 for its offset, plus 1.
uint64_t v8_function_frame(const struct v8_heap *v8, const struct v8_function *function,
			   uint64_t position)
{
	uint32_t offset = position & 1 ? 0 : position >> 1 & ((1 << 30) - 1);
	if (!function)
		return v8->process->unknown_frame;
	return language_address(function->number,
				offset ? line_at(function->script, offset - 1) : 0);
}

/** Gives where it starts in its script. After the variables come its name, and one that was
 * inferred. */
static uint32_t read_scope(struct v8_heap *v8, uint64_t scope, struct text *name)
{
	uint64_t variables = v8_integer(v8_member(v8, scope, SCOPE_VARIABLES));
	uint64_t first = (1 + V8_AT(SCOPE_FIRST_NAME)) * sizeof(uint64_t);
	uint64_t at = first + (variables + (variables < MOST_LISTED_NAMES ? variables : 1)) *
				      sizeof(uint64_t);
	uint64_t third = v8_member(v8, scope, at + 2 * sizeof(uint64_t));

	if (!read_name(v8, v8_member(v8, scope, at), name) && third & 1)
		read_name(v8, third, name);
	if (V8_MAJOR >= 13)
		return v8_integer(v8_member(v8, scope, SCOPE_VARIABLES + sizeof(uint64_t)));
	return v8_integer(third & 1 ? v8_member(v8, scope, at + 3 * sizeof(uint64_t)) : third);
}

const struct v8_function *v8_function_at(struct v8_heap *v8, uint64_t shared)
{
	uint64_t scope_at = V8_MAJOR >= 13 ? 24 : 16;
	struct v8_function *function = findings_get(v8->found, V8_FUNCTIONS, shared |= 3);
	SCOPED(text) struct text name = {};

	if (likely(function && witness_holds(v8->process, &function->witness)))
		return function;
	struct witness scope = witness_take(v8->process, shared - 3 + scope_at, sizeof(uint64_t));
	if (v8_type(v8, shared) != V8_AT(TYPE_SHARED) ||
	    v8_type(v8, scope.value) != V8_AT(TYPE_SCOPE) ||
	    !(function = findings_alloc(v8->found, sizeof(*function))))
		return NULL;
	uint32_t start = read_scope(v8, scope.value, &name);
	uint64_t script = v8_member(v8, shared, scope_at + 2 * sizeof(uint64_t));
	function->witness = scope;
	function->script = script_at(v8, script);
	function->number = interpreter_add_function(
		v8->process, name.length ? text_string(&name) : "(anonymous)",
		function->script ? function->script->name : NULL, line_at(function->script, start));
	findings_add(v8->found, V8_FUNCTIONS, shared, function);
	return function;
}
