#include "process/jit/parse.h"

#include <ctype.h>
#include <errno.h>

#include "base/cursor.h"
#include "base/escape.h"
#include "base/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

#define DUMP_MAGIC 0x4a695444
#define DUMP_HEADER_SIZE 40
#define DUMP_FLAG_CYCLE_COUNTER 1 // Its times are not nanoseconds.
#define RECORD_HEADER_SIZE 16
#define LINE_MIN_SIZE 17
#define SAME_FILE "\xff"
// V8, known by its padding, adds the size of an ELF header to the addresses of its lines.
#define V8_PADDING 0xdeadbeef
#define V8_LINE_BIAS 64
#define V8_SPOILED_BYTES 16

enum { CODE_LOAD, CODE_MOVE, CODE_DEBUG_INFO, CODE_CLOSE, CODE_UNWINDING_INFO };

void jit_parser_deinit(struct jit_parser *parser)
{
	map_deinit(&parser->by_index);
}

/** Take a hexadecimal number, with or without 0x, and the space after it. */
static bool take_hex(char **rest, uint64_t *value)
{
	if (!isxdigit((unsigned char)**rest))
		return false;
	errno = 0;
	*value = strtoull(*rest, rest, 16);
	size_t spaces = strspn(*rest, " \t");
	*rest += spaces;
	return !errno && spaces;
}

static struct error *parse_line(struct jit_parser *parser, char *line, struct jit_table *table)
{
	uint64_t start, size;

	if (starts_with(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	line = trim(line);
	if (!*line)
		return NULL;
	if (!take_hex(&line, &start) || !take_hex(&line, &size) ||
	    !jit_range_is_sound(start, size)) {
		parser->skipped++;
		return NULL;
	}
	return size ? jit_table_place(table, jit_table_add(table, line, start, size, NULL), start,
				      0) :
		      NULL;
}

struct error *jit_parse_map(struct jit_parser *parser, char *bytes, size_t size,
			    struct jit_table *table)
{
	char *line = bytes;

	for (char *at = bytes; at < bytes + size; at++) {
		if (*at != '\n' && *at != '\r')
			continue;
		if (memchr(line, '\0', at - line)) {
			parser->skipped++;
		} else {
			*at = '\0';
			TRY(parse_line(parser, line, table));
		}
		parser->position += at + 1 - line;
		line = at + 1;
	}
	return NULL;
}

/** False until the whole header is there. */
static bool parse_header(struct jit_parser *parser, struct cursor *file)
{
	if (cursor_left(file) < DUMP_HEADER_SIZE)
		return false;
	uint32_t magic = cursor_u32(file);
	file->swapped = parser->swapped = magic != DUMP_MAGIC;
	cursor_u32(file); // The version. Later ones have only added records.
	uint32_t size = cursor_u32(file);
	cursor_u32(file); // The machine.
	parser->is_v8 = cursor_u32(file) == V8_PADDING;
	cursor_bytes(file, 12); // The pid and the time.
	if (cursor_u64(file) & DUMP_FLAG_CYCLE_COUNTER)
		parser->trusts_times = false;

	parser->is_stuck = size < DUMP_HEADER_SIZE ||
			   (magic != DUMP_MAGIC && magic != bswap_32(DUMP_MAGIC));
	if (parser->is_stuck || !cursor_bytes(file, size - DUMP_HEADER_SIZE))
		return false;
	parser->position = size;
	return true;
}

static struct error *parse_load(struct jit_parser *parser, struct cursor *body, uint64_t time,
				struct jit_table *table)
{
	struct jit_details found = parser->pending;
	parser->pending = (struct jit_details){};

	cursor_bytes(body, 16); // The pid, the tid, and the address once more.
	uint64_t start = cursor_u64(body), size = cursor_u64(body);
	found.index = cursor_u64(body);
	const char *name = cursor_string(body);
	const void *code = cursor_bytes(body, size);
	body->failed |= !jit_range_is_sound(start, size);
	if (body->failed || !size)
		return NULL;

	if (parser->pending_address != start)
		found.line_count = 0;
	found.code = arena_copy(&table->arena, code, size);
	const struct jit_details *details = arena_copy(&table->arena, &found, sizeof(found));
	TRY(check_memory(found.code && details));
	const struct jit_function *function = jit_table_add(table, name, start, size, details);
	TRY(jit_table_place(table, function, start, time));
	return map_set_pointer(&parser->by_index, found.index, (void *)function);
}

static struct error *parse_move(struct jit_parser *parser, struct cursor *body, uint64_t time,
				struct jit_table *table)
{
	cursor_bytes(body, 24); // The pid, the tid, the new address once more, and the old one.
	uint64_t start = cursor_u64(body);
	cursor_u64(body); // The size, which cannot change.
	const struct jit_function *function = map_pointer(&parser->by_index, cursor_u64(body));
	body->failed |= !function || !jit_range_is_sound(start, function->size);
	return body->failed ? NULL : jit_table_place(table, function, start, time);
}

/** Whether the next line of the function at @start comes here, or the record's padding if none is
 * left. */
static bool is_at_next_line(struct cursor body, uint64_t start, uint64_t lines_left)
{
	if (!lines_left)
		return cursor_left(&body) < sizeof(uint64_t);
	return cursor_u64(&body) - start < JIT_MAX_FUNCTION_SIZE;
}

/** Some versions of V8 write a file's name after freeing it, spoiling its start, NULs and all. */
static const char *take_v8_file(struct cursor *body, uint64_t start, uint64_t lines_left)
{
	const char *name = cursor_string(body), *piece = name;

	while (piece && !is_at_next_line(*body, start, lines_left))
		piece = cursor_string(body);
	if (!piece || (piece == name && (name_is_printable(name) || !strcmp(name, SAME_FILE))))
		return piece;
	return (const char *)body->at - name > V8_SPOILED_BYTES ? name + V8_SPOILED_BYTES : "";
}

static struct error *parse_lines(struct jit_parser *parser, struct cursor *body,
				 struct jit_table *table)
{
	uint64_t start = cursor_u64(body), count = cursor_u64(body);
	body->failed |= count > cursor_left(body) / LINE_MIN_SIZE;
	if (body->failed || !count)
		return NULL;
	struct jit_line *lines = arena_array(&table->arena, count, sizeof(*lines));
	TRY(check_memory(lines));

	const char *file = "";
	uint32_t kept = 0;
	while (count--) {
		uint64_t offset = cursor_u64(body) - start - (parser->is_v8 ? V8_LINE_BIAS : 0);
		uint32_t line = cursor_u32(body);
		cursor_u32(body); // The column or discriminator.
		const char *name = parser->is_v8 ? take_v8_file(body, start, count) :
						   cursor_string(body);
		if (!name)
			return NULL;
		if (strcmp(name, SAME_FILE) != 0 && strcmp(name, file) != 0 &&
		    !(file = arena_strdup(&table->arena, name)))
			return error_no_memory();
		if (offset < JIT_MAX_FUNCTION_SIZE && (!kept || offset >= lines[kept - 1].offset))
			lines[kept++] = (struct jit_line){ offset, line, file };
	}
	parser->pending.lines = lines;
	parser->pending.line_count = kept;
	parser->pending_address = start;
	return NULL;
}

static struct error *parse_unwinding(struct jit_parser *parser, struct cursor *body,
				     struct jit_table *table)
{
	uint64_t size = cursor_u64(body), header_size = cursor_u64(body);
	cursor_u64(body); // How much of it the process has in memory.
	const void *bytes = cursor_bytes(body, size);
	body->failed |= header_size > size;
	if (body->failed || size == header_size) // A header alone means "use the frame pointer".
		return NULL;
	parser->pending.eh_frame = arena_copy(&table->arena, bytes, size);
	parser->pending.eh_frame_size = size - header_size;
	parser->pending.eh_frame_header_size = header_size;
	return parser->pending.eh_frame ? NULL : error_no_memory();
}

static struct error *parse_record(struct jit_parser *parser, uint32_t type, struct cursor *body,
				  uint64_t time, struct jit_table *table)
{
	switch (type) {
	case CODE_LOAD:
		return parse_load(parser, body, time, table);
	case CODE_MOVE:
		return parse_move(parser, body, time, table);
	case CODE_DEBUG_INFO:
		return parse_lines(parser, body, table);
	case CODE_UNWINDING_INFO:
		return parse_unwinding(parser, body, table);
	default:
		body->failed = type != CODE_CLOSE;
		return NULL;
	}
}

struct error *jit_parse_dump(struct jit_parser *parser, char *bytes, size_t size,
			     struct jit_table *table)
{
	struct cursor file = cursor_over(bytes, size, parser->swapped);

	if (!parser->position && !parse_header(parser, &file))
		return NULL;
	while (cursor_left(&file) >= RECORD_HEADER_SIZE) {
		uint32_t type = cursor_u32(&file), record_size = cursor_u32(&file);
		uint64_t time = cursor_u64(&file) - parser->clock_offset_ns;
		parser->is_stuck = record_size < RECORD_HEADER_SIZE;
		if (parser->is_stuck || record_size - RECORD_HEADER_SIZE > cursor_left(&file))
			break;
		struct cursor body = cursor_slice(&file, record_size - RECORD_HEADER_SIZE);
		TRY(parse_record(parser, type, &body, parser->trusts_times ? time ?: 1 : 0, table));
		parser->skipped += body.failed;
		parser->position += record_size;
	}
	return NULL;
}
