// The script that `script -g python` writes. It prints what perf's does.
#include "view/python/python.h"

#include "base/embed.h"

EMBED_FILE(skeleton_frame, "view/python/skeleton.py");

#define HANDLERS_MARK "# HANDLERS\n"

static bool is_reserved(const char *name)
{
	static const char words[] =
		" False None True and as assert async await break class continue def del elif else"
		" except finally for from global if import in is lambda nonlocal not or pass raise"
		" return try while with yield event_name context perf_sample_dict print_event"
		" flag_str symbol_str ";
	size_t length = strlen(name);

	for (const char *at = words; length && (at = strstr(at + 1, name));)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

/** A tracepoint may call a field "from", or give two the same name. */
static void print_parameter(struct text *out, const struct trace_format *format, size_t index)
{
	const struct trace_field *field = &format->fields[index];

	python_identifier(out, field->name);
	if (trace_format_field(format, field->name) != field)
		text_printf(out, "_%zu", index);
	else if (is_reserved(field->name))
		text_char(out, '_');
}

static void print_value(struct text *out, const struct trace_format *format, size_t index)
{
	const struct trace_field *field = &format->fields[index];
	struct trace_names names = trace_field_names(format, field);

	text_add(out, "        (\"");
	python_identifier(out, field->name);
	text_add(out, "\", ");
	if (names.names) {
		text_printf(out, "%s_str(event_name, \"", names.delimiter ? "flag" : "symbol");
		python_identifier(out, field->name);
		text_add(out, "\", ");
	}
	print_parameter(out, format, index);
	text_add(out, names.names ? ")),\n" : "),\n");
}

static void print_handler(struct text *out, const struct trace_format *format)
{
	text_add(out, "def ");
	python_handler_name(out, format);
	text_add(out,
		 "(\n    event_name, context, common_cpu, common_secs, common_nsecs, common_pid,"
		 " common_comm,\n    common_callchain,\n");
	for (size_t i = 0; i < format->field_count; i++) {
		if (format->fields[i].is_common)
			continue;
		text_add(out, "    ");
		print_parameter(out, format, i);
		text_add(out, ",\n");
	}
	text_add(out, "    perf_sample_dict,\n):\n    print_event(\n"
		      "        event_name, common_cpu, common_secs, common_nsecs, common_pid,"
		      " common_comm,\n        common_callchain, perf_sample_dict,\n");
	for (size_t i = 0; i < format->field_count; i++)
		if (!format->fields[i].is_common)
			print_value(out, format, i);
	text_add(out, "    )\n\n\n");
}

struct error *python_skeleton(struct text *out, const struct source *source)
{
	SCOPED(map) struct map written = {};
	const char *mark = strstr(skeleton_frame, HANDLERS_MARK);

	text_bytes(out, skeleton_frame, mark - skeleton_frame);
	vec_for_each(event, &source->header->events) {
		const struct trace_format *format = trace_format_of(source->formats, *event);
		if (!format || map_find(&written, format->id))
			continue;
		TRY(map_set(&written, format->id, true));
		print_handler(out, format);
	}
	text_add(out, mark + strlen(HANDLERS_MARK));
	return text_flush(out);
}
