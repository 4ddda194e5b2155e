#include "tracefs/format_private.h"

#include <traceevent/event-parse.h>

#include "base/escape.h"

#define PRINT_FORMAT "\nprint fmt:"
#define LONGEST_PRINT_FORMAT 24000 // Several times any of the kernel's.

void trace_formats_destroy(struct trace_formats *formats)
{
	if (!formats)
		return;
	tep_free(formats->parser);
	map_deinit(&formats->by_id);
	map_deinit(&formats->kernel_strings);
	arena_deinit(&formats->arena);
	free(formats);
}

struct error *trace_formats_create(const void *tracing_data, size_t size,
				   struct trace_formats **ret)
{
	SCOPED(trace_formats) struct trace_formats *formats = calloc(1, sizeof(*formats));
	if (!formats || !(formats->parser = tep_alloc()))
		return error_no_memory();
	tep_set_loglevel(TEP_LOG_NONE);
	formats->long_size = sizeof(long);
	struct cursor in = cursor_over(tracing_data, size, false);
	TRY(tracing_data_read(formats, &in));
	*ret = TAKE(formats);
	return NULL;
}

struct error *trace_formats_of(struct header *header, struct trace_formats **ret)
{
	SCOPED(trace_formats) struct trace_formats *formats = NULL;
	struct feature_body stored = header->features[FEATURE_TRACING_DATA];
	TRY(trace_formats_create(stored.bytes, stored.size, &formats));
	vec_for_each(each, &header->events) {
		struct recorded_event *event = *each;
		const struct trace_format *format = trace_format_of(formats, event);
		if (!format || event->has_stored_name)
			continue;
		const char *name = arena_printf(&formats->arena, "%s:%s", format->system,
						format->name);
		TRY(name ? header_rename_event(header, event, name, SIZE_MAX) : error_no_memory());
	}
	*ret = TAKE(formats);
	return NULL;
}

static bool is_number_size(uint32_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static struct trace_field convert_field(const struct tep_format_field *parsed, bool swapped)
{
	struct trace_field field = {
		.name = parsed->name,
		.type = parsed->type,
		.offset = parsed->offset,
		.size = parsed->size,
		.element_size = is_number_size(parsed->elementsize) ? parsed->elementsize : 1,
		.is_signed = parsed->flags & TEP_FIELD_IS_SIGNED,
		.is_pointer = parsed->flags & TEP_FIELD_IS_POINTER,
		.is_long = parsed->flags & TEP_FIELD_IS_LONG,
		.is_dynamic = parsed->flags & TEP_FIELD_IS_DYNAMIC,
		.is_relative = parsed->flags & TEP_FIELD_IS_RELATIVE,
		.swapped = swapped,
	};
	if (parsed->flags & TEP_FIELD_IS_ARRAY || field.is_dynamic || !is_number_size(field.size)) {
		// The library takes any array of bytes for a string, addresses and UUIDs included.
		bool is_text = strstr(field.type, "char") && !strstr(field.type, "unsigned") &&
			       !field.is_pointer;
		field.kind = is_text ? TRACE_FIELD_STRING : TRACE_FIELD_ARRAY;
	}
	return field;
}

static bool convert_fields(struct compiled_format *compiled, const struct tep_format *parsed)
{
	const struct tep_format_field *lists[] = { parsed->common_fields, parsed->fields };
	size_t count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (const struct tep_format_field *field = lists[i]; field; field = field->next)
			count++;
	struct trace_field *fields = arena_array(&compiled->owner->arena, count + 1,
						 sizeof(*fields));
	if (!fields)
		return false;
	compiled->format.fields = fields;
	compiled->format.field_count = count;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (const struct tep_format_field *field = lists[i]; field; field = field->next) {
			*fields = convert_field(field, compiled->owner->swapped);
			fields++->is_common = !i;
		}
	}
	return true;
}

/** The parser gives up at a tab in a quoted string, and recurses without a bound. */
static void adapt_for_parser(struct text *out, const char *text, size_t size)
{
	const char *end = text + size;
	const char *at = memmem(text, size, PRINT_FORMAT, strlen(PRINT_FORMAT)) ?: end;
	text_bytes(out, text, at - text);
	if (end - at > LONGEST_PRINT_FORMAT) {
		text_add(out, PRINT_FORMAT " too long");
		return;
	}
	for (bool is_quoted = false; at < end; at++) {
		is_quoted ^= *at == '"' && at[-1] != '\\';
		if (is_quoted && *at == '\t')
			text_add(out, "\\t");
		else
			text_char(out, *at);
	}
}

struct error *trace_formats_add(struct trace_formats *formats, const char *system, const char *text,
				size_t size, const struct trace_format **ret)
{
	SCOPED(text) struct text adapted = {};
	struct tep_event *event = NULL;
	adapt_for_parser(&adapted, text, size);
	TRY(text_flush(&adapted));
	tep_set_long_size(formats->parser, formats->long_size);
	// A "print fmt" that is too much for the parser is no failure; it only marks the event.
	if (tep_parse_format(formats->parser, &event, text_string(&adapted), adapted.length,
			     system) ||
	    !event)
		return error_new(ERROR_BAD_DATA, "a format of the tracepoints in %s is malformed",
				 system);
	struct compiled_format *compiled = arena_new(&formats->arena, struct compiled_format);
	if (!compiled)
		return error_no_memory();
	compiled->owner = formats;
	compiled->format = (struct trace_format){ (unsigned)event->id, event->system, event->name };
	if (!convert_fields(compiled, &event->format))
		return error_no_memory();
	TRY(print_steps_compile(compiled, event));
	if (ret)
		*ret = &compiled->format;
	return map_set_pointer(&formats->by_id, compiled->format.id, &compiled->format);
}

const struct trace_format *trace_formats_find(const struct trace_formats *formats, uint64_t id)
{
	return formats ? map_pointer(&formats->by_id, id) : NULL;
}

uint32_t trace_formats_page_size(const struct trace_formats *formats)
{
	return formats->page_size ?: 4096;
}

void trace_formats_set_resolver(struct trace_formats *formats, trace_symbol_fn *resolve,
				void *context)
{
	formats->resolve = resolve;
	formats->resolve_context = context;
}

const struct trace_field *trace_format_field(const struct trace_format *format, const char *name)
{
	for (size_t i = 0; i < format->field_count; i++)
		if (!strcmp(format->fields[i].name, name))
			return &format->fields[i];
	return NULL;
}

static uint64_t number_at(const struct trace_field *field, struct trace_data data, uint64_t offset,
			  uint32_t size)
{
	struct cursor in = cursor_over(data.bytes, data.size, field->swapped);
	cursor_bytes(&in, offset);
	switch (size) {
	case 1:
		return field->is_signed ? (uint64_t)(int8_t)cursor_u8(&in) : cursor_u8(&in);
	case 2:
		return field->is_signed ? (uint64_t)(int16_t)cursor_u16(&in) : cursor_u16(&in);
	case 4:
		return field->is_signed ? (uint64_t)(int32_t)cursor_u32(&in) : cursor_u32(&in);
	case 8:
		return cursor_u64(&in);
	default:
		return 0;
	}
}

uint64_t trace_field_number(const struct trace_field *field, struct trace_data data)
{
	return number_at(field, data, field->offset, field->size);
}

struct trace_data trace_field_extent(const struct trace_field *field, struct trace_data data)
{
	uint64_t offset = field->offset, size = field->size;
	if (field->is_dynamic) {
		uint32_t location = trace_field_number(field, data);
		offset = (location & 0xffff) + (field->is_relative ? offset + size : 0);
		size = location >> 16;
	} else if (!size && offset <= data.size) {
		size = data.size - offset; // An array without a length takes all the rest.
	}
	if (!data.bytes || offset + size > data.size)
		return (struct trace_data){ "", 0 };
	return (struct trace_data){ (const char *)data.bytes + offset, size };
}

uint64_t trace_field_element(const struct trace_field *field, struct trace_data data, size_t index)
{
	return number_at(field, trace_field_extent(field, data), index * field->element_size,
			 field->element_size);
}

struct trace_data trace_field_bytes(const struct trace_field *field, struct trace_data data)
{
	struct trace_data bytes = trace_field_extent(field, data);
	if (field->kind == TRACE_FIELD_STRING)
		bytes.size = strnlen(bytes.bytes, bytes.size);
	return bytes;
}

static size_t plain_length(struct trace_data data)
{
	const char *bytes = data.bytes;
	size_t length = 0;
	while (length < data.size && bytes[length] >= ' ' && bytes[length] <= '~')
		length++;
	return length;
}

void print_untrusted(struct text *out, struct trace_data data)
{
	size_t plain = plain_length(data);
	const char *rest = (const char *)data.bytes + plain;
	text_bytes(out, data.bytes, plain);
	if (likely(plain == data.size || !*rest))
		return;
	SCOPED(text) struct text copy = {};
	text_bytes(&copy, rest, data.size - plain);
	text_name(out, text_string(&copy));
}

static void print_array(struct text *out, const struct trace_field *field, struct trace_data data)
{
	const uint8_t *bytes = data.bytes;
	size_t plain = plain_length(data);
	if (field->kind == TRACE_FIELD_STRING ||
	    (field->element_size == 1 && (plain == data.size || !bytes[plain]))) {
		print_untrusted(out, data);
		return;
	}
	text_add(out, "ARRAY[");
	for (size_t i = 0; i < data.size; i++)
		text_printf(out, "%s%02x", i ? ", " : "", bytes[i]);
	text_char(out, ']');
}

void trace_field_print(struct text *out, const struct trace_field *field, struct trace_data data)
{
	uint64_t value = trace_field_number(field, data);
	if (field->kind != TRACE_FIELD_NUMBER) {
		print_array(out, field, trace_field_extent(field, data));
	} else if (field->is_pointer ||
		   (field->is_long && (!field->is_signed || field->size == 4))) {
		text_add(out, "0x");
		text_hex(out, field->size == 4 ? (uint32_t)value : value, 0);
	} else if (field->is_signed) {
		text_signed(out, (int64_t)value, 0);
	} else {
		text_unsigned(out, value, 0);
	}
}
