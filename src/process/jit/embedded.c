#include "process/jit/embedded.h"

#include "base/cursor.h"

#define MAX_NAME_LENGTH 4096 // Longer ones are cut.

static void encode_string(struct text *out, const char *string)
{
	text_bytes(out, string, strnlen(string, MAX_NAME_LENGTH));
	text_char(out, '\0');
}

void embedded_jit_encode(struct text *out, const struct jit_placement *placement, bool with_code)
{
	const struct jit_function *function = placement->function;
	const struct jit_details *details = function->details;

	with_code &= details && details->code;
	out->length = 0;
	text_uleb128(out, function->size);
	text_uleb128(out, placement->start);
	text_uleb128(out, placement->time);
	encode_string(out, function->name);
	text_char(out, with_code);
	if (!with_code)
		return;
	text_bytes(out, details->code, function->size);
	text_uleb128(out, details->line_count);
	for (size_t i = 0; i < details->line_count; i++) {
		const struct jit_line *line = &details->lines[i];
		text_uleb128(out, line->offset);
		text_uleb128(out, line->line);
		encode_string(out, i && line->file == line[-1].file ? "" : line->file);
	}
}

static struct error *decode_details(struct cursor *in, uint32_t size, struct arena *arena,
				    const struct jit_details **ret)
{
	const void *code = cursor_bytes(in, size);
	uint64_t count = cursor_uleb128(in);
	in->failed |= count > cursor_left(in);
	if (in->failed)
		return NULL;

	struct jit_details *details = arena_new(arena, struct jit_details);
	struct jit_line *lines = arena_array(arena, count + 1, sizeof(*lines));
	if (!details || !lines || !(details->code = arena_copy(arena, code, size)))
		return error_no_memory();
	const char *file = "";
	for (size_t i = 0; i < count; i++) {
		lines[i].offset = cursor_uleb128(in);
		lines[i].line = cursor_uleb128(in);
		const char *name = cursor_string(in);
		if (name && *name && !(file = arena_strdup(arena, name)))
			return error_no_memory();
		lines[i].file = file;
	}
	details->is_embedded = true;
	details->lines = lines;
	details->line_count = count;
	*ret = details;
	return NULL;
}

static struct error *decode_entries(struct cursor *in, struct jit_table *table)
{
	for (uint64_t size; cursor_left(in) && (size = cursor_uleb128(in));) {
		uint64_t start = cursor_uleb128(in), time = cursor_uleb128(in);
		const char *name = cursor_string(in);
		const struct jit_details *details = NULL;
		in->failed |= !jit_range_is_sound(start, size);
		if (cursor_u8(in))
			TRY(decode_details(in, size, &table->arena, &details));
		if (in->failed)
			break;
		TRY(jit_table_place(table, jit_table_add(table, name, start, size, details), start,
				    time));
	}
	return in->failed ? error_new(ERROR_BAD_DATA, "skipped damaged names of generated code") :
			    NULL;
}

struct error *embedded_jit_load(struct jits *jits, const struct private_data *data)
{
	struct cursor in = cursor_over(data->bytes, data->size, false);
	int32_t pid = cursor_uleb128(&in);
	uint64_t since = cursor_uleb128(&in);
	struct jit *jit;

	if (data->version != EMBEDDED_JIT_VERSION)
		return error_hint(
			error_new(ERROR_UNSUPPORTED,
				  "skipped names of generated code in version %u of their format",
				  data->version),
			"a later sonde reads them");
	TRY(jits_ensure(jits, pid, since, &jit));
	struct jit_table *table = jit_lock_for_embedded(jit);
	struct error *err = decode_entries(&in, table);
	uint64_t clock_offset = cursor_left(&in) ? cursor_uleb128(&in) : 0;
	if (!err && clock_offset)
		*jit_clock_offset(jit) = (int64_t)clock_offset;
	err = error_first(err, jit_table_sort(table));
	jit_unlock(jit);
	return err;
}
