// The string of a "print fmt", compiled into steps: some literal text, then one conversion.
#include <arpa/inet.h>
#include <ctype.h>

#include "base/escape.h"
#include "tracefs/format/expression.h"

#define MAX_WIDTH 4096
#define LITERAL_BLOCK 16 // Literals are padded by this much, so that most are copied at once.

struct print_step {
	const char *literal;
	size_t literal_length;

	const struct expression *value; // NULL in the last step.
	struct direct_load load;
	const struct expression *width_from, *precision_from;
	char conversion;
	char extension[8]; // The letters after %p.
	uint8_t size;	   // Of a number, in bytes.
	char sign;	   // For a number that is not negative, or 0.
	bool pads_right, pads_with_zeros, is_alternate;
	bool is_plain; // It has none of these, no width and no precision.
	bool is_plain_number;
	int width, precision; // The latter is -1 if none is given.
};

struct step_parser {
	const char *at; // In the string.
	struct format_parser arguments;
};

/** Up to just past the % of the next conversion. False if there is none. */
static bool parse_literal(struct step_parser *parser, struct text *literal)
{
	for (char next; (next = *parser->at);) {
		parser->at++;
		if (next == '%' && *parser->at != '%')
			return true;
		if ((next == '%' || next == '\\') && *parser->at) {
			next = *parser->at++;
			next = (char)(next == 'n' ? '\n' : next == 't' ? '\t' : next);
		}
		text_char(literal, next);
	}
	return false;
}

static int parse_amount(struct step_parser *parser, const struct expression **from)
{
	int amount = 0;
	if (*parser->at == '*') {
		parser->at++;
		*from = format_parse_argument(&parser->arguments);
	}
	for (; isdigit((unsigned char)*parser->at); parser->at++)
		amount = min(amount * 10 + *parser->at - '0', MAX_WIDTH);
	return amount;
}

/** As the kernel does, %p takes all the letters and digits that follow it. */
static void parse_extension(struct step_parser *parser, struct print_step *step)
{
	for (size_t length = 0; isalnum((unsigned char)*parser->at); parser->at++)
		if (length < sizeof(step->extension) - 1)
			step->extension[length++] = *parser->at;
}

static void parse_conversion(struct step_parser *parser, struct print_step *step)
{
	const char *start = parser->at;
	for (; *parser->at && strchr("-0#+ ", *parser->at); parser->at++) {
		step->pads_right |= *parser->at == '-';
		step->pads_with_zeros |= *parser->at == '0';
		step->is_alternate |= *parser->at == '#';
		if (*parser->at == '+' || *parser->at == ' ')
			step->sign = *parser->at;
	}
	step->width = parse_amount(parser, &step->width_from);
	step->precision = -1;
	if (*parser->at == '.') {
		parser->at++;
		step->precision = parse_amount(parser, &step->precision_from);
	}
	step->is_plain = parser->at == start;
	step->size = sizeof(int);
	for (; *parser->at && strchr("hlLzZtj", *parser->at); parser->at++)
		step->size = *parser->at == 'h' ? max(step->size / 2, 1) : 8;
	step->conversion = *parser->at;
	parser->arguments.failed |= !step->conversion || !strchr("diuxXocsp", step->conversion);
	if (parser->arguments.failed)
		return;
	parser->at++;
	step->is_plain_number = step->is_plain && !strchr("csp", step->conversion);
	if (step->conversion == 'p')
		parse_extension(parser, step);
	if (step->extension[0] == 'b') // A bitmap, which is better shown as its bytes.
		parser->arguments.failed = true;
	step->value = format_parse_argument(&parser->arguments);
	if (step->value)
		step->load = expression_as_load(step->value);
}

struct error *print_steps_compile(struct compiled_format *format, const char *text)
{
	SCOPED(vec) VEC(struct print_step) steps = {};
	struct arena *arena = &format->owner->arena;
	SCOPED(text) struct text string = {};
	struct step_parser parser = { .arguments = { text, &format->format, arena } };
	format_parse_string(&parser.arguments, &string);
	parser.at = text_string(&string);
	for (bool has_conversion = true; has_conversion;) {
		SCOPED(text) struct text literal = {};
		SCOPED(text) struct text escaped = {};
		struct print_step step = {};
		has_conversion = parse_literal(&parser, &literal);
		if (has_conversion)
			parse_conversion(&parser, &step);
		if (parser.arguments.failed)
			return NULL;
		text_lines(&escaped, text_string(&literal));
		step.literal_length = escaped.length;
		text_repeat(&escaped, '\0', LITERAL_BLOCK);
		TRY(text_flush(&escaped));
		step.literal = arena_copy(arena, escaped.data, escaped.length);
		TRY(check_memory(step.literal));
		TRY(vec_push(&steps, step));
	}
	format->steps = arena_copy(arena, steps.items, steps.count * sizeof(*steps.items));
	return format->steps ? NULL : error_no_memory();
}

static inline uint64_t number_of(const struct print_step *step, struct trace_data data)
{
	const struct direct_load *load = &step->load;
	uint64_t word;
	// Eight bytes are read whatever the size, so the last field may have to go the long way.
	if (unlikely(!load->size || (size_t)load->offset + sizeof(word) > data.size))
		return expression_number(step->value, data);
	memcpy(&word, (const char *)data.bytes + load->offset, sizeof(word));
	return word & load->mask;
}

static inline void print_literal(struct text *out, const struct print_step *step)
{
	char *room = text_reserve(out, step->literal_length + LITERAL_BLOCK);
	if (unlikely(!room))
		return;
	memcpy(room, step->literal, LITERAL_BLOCK);
	if (unlikely(step->literal_length > LITERAL_BLOCK))
		memcpy(room, step->literal, step->literal_length);
	out->length += step->literal_length;
}

static void print_fancy_number(struct text *out, const struct print_step *step, uint64_t magnitude,
			       char sign, int width, int precision)
{
	char conversion = step->conversion, digits[24], *first = digits + sizeof(digits);
	const char *alphabet = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
	bool is_hex = conversion == 'x' || conversion == 'X';
	for (uint64_t left = magnitude; left; left = is_hex	       ? left / 16 :
						     conversion == 'o' ? left / 8 :
									 left / 10)
		*--first = alphabet[is_hex ? left % 16 : conversion == 'o' ? left % 8 : left % 10];
	int length = (int)(digits + sizeof(digits) - first);
	int prefix = sign ? 1 : is_hex && step->is_alternate && magnitude ? 2 : 0;
	int zeros = max((precision < 0 ? 1 : precision) - length,
			(int)(conversion == 'o' && step->is_alternate));
	if (step->pads_with_zeros && precision < 0)
		zeros = max(zeros, width - prefix - length);
	int padding = abs(width) - prefix - zeros - length;
	text_repeat(out, ' ', width > 0 ? padding : 0);
	text_bytes(out, sign ? &sign : conversion == 'X' ? "0X" : "0x", prefix);
	text_repeat(out, '0', zeros);
	text_bytes(out, first, length);
	text_repeat(out, ' ', width < 0 ? padding : 0);
}

static inline void print_number(struct text *out, const struct print_step *step, uint64_t value,
				int width, int precision)
{
	unsigned unused_bits = 64 - 8 * step->size;
	bool is_signed = step->conversion == 'd' || step->conversion == 'i';
	value <<= unused_bits;
	value = is_signed ? (uint64_t)((int64_t)value >> unused_bits) : value >> unused_bits;
	if (step->is_plain && is_signed)
		text_signed(out, (int64_t)value, 0);
	else if (step->is_plain && step->conversion == 'u')
		text_unsigned(out, value, 0);
	else if (step->is_plain && step->conversion == 'x')
		text_hex(out, value, 0);
	else if (is_signed && (int64_t)value < 0)
		print_fancy_number(out, step, -value, '-', width, precision);
	else
		print_fancy_number(out, step, value, is_signed ? step->sign : '\0', width,
				   precision);
}

static void print_string(struct text *out, const struct print_step *step,
			 const struct trace_formats *formats, struct trace_data data, int width,
			 int precision)
{
	if (step->is_plain) {
		expression_print(out, step->value, formats, data);
		return;
	}
	SCOPED(text) struct text whole = {};
	SCOPED(text) struct text cut = {};
	expression_print(&whole, step->value, formats, data);
	text_bytes(&cut, whole.data,
		   precision < 0 ? whole.length : min(whole.length, (size_t)precision));
	text_name_padded(out, text_string(&cut), width);
}

static void print_function(struct text *out, const struct trace_resolver *resolver,
			   uint64_t address, bool with_offset)
{
	uint64_t start = 0;
	const char *name = resolver ? resolver->name(resolver->context, address, &start) : NULL;
	if (name)
		text_name(out, name);
	if (name && !with_offset)
		return;
	text_add(out, name ? "+0x" : "0x");
	text_hex(out, name ? address - start : address, 0);
}

/** @pattern has a letter for each byte, 'a' for the first, and the characters between them. */
static bool print_pattern(struct text *out, struct trace_data data, size_t size,
			  const char *pattern, bool upper)
{
	if (data.size < size)
		return false;
	for (; *pattern; pattern++) {
		if (islower((unsigned char)*pattern))
			text_printf(out, upper ? "%02X" : "%02x",
				    ((const uint8_t *)data.bytes)[*pattern - 'a']);
		else
			text_char(out, *pattern);
	}
	return true;
}

static bool print_address(struct text *out, int family, struct trace_data data, const char *options)
{
	char text[INET6_ADDRSTRLEN];
	if (family == AF_INET6 && !strchr(options, 'c'))
		return print_pattern(out, data, 16, "ab:cd:ef:gh:ij:kl:mn:op", false);
	if (data.size < (family == AF_INET ? 4 : 16) ||
	    !inet_ntop(family, data.bytes, text, sizeof(text)))
		return false;
	text_add(out, text);
	return true;
}

static bool print_socket_address(struct text *out, struct cursor in, const char *options)
{
	int family = cursor_u16(&in);
	const uint8_t *port = cursor_bytes(&in, 2);
	cursor_bytes(&in, family == AF_INET6 ? 4 : 0); // The flow label.
	if (in.failed || (family != AF_INET && family != AF_INET6))
		return !in.failed;
	bool has_port = strchr(options, 'p');
	text_repeat(out, '[', has_port && family == AF_INET6);
	print_address(out, family, (struct trace_data){ in.at, cursor_left(&in) }, options);
	text_repeat(out, ']', has_port && family == AF_INET6);
	if (has_port)
		text_printf(out, ":%u", port[0] << 8 | port[1]);
	return true;
}

/** The kernel's %pM, %pU and %pI, of which the argument is an array. False for any other. */
static bool print_pointed_at(struct text *out, const char *kind, struct trace_data data,
			     bool swapped)
{
	if (kind[0] == 'M')
		return print_pattern(out, data, 6, kind[1] == 'R' ? "f:e:d:c:b:a" : "a:b:c:d:e:f",
				     false);
	if (kind[0] == 'm')
		return print_pattern(out, data, 6, kind[1] == 'R' ? "fedcba" : "abcdef", false);
	if (kind[0] == 'U')
		return print_pattern(out, data, 16,
				     tolower(kind[1]) == 'l' ? "dcba-fe-hg-ij-klmnop" :
							       "abcd-ef-gh-ij-klmnop",
				     isupper(kind[1]));
	if (tolower(kind[0]) != 'i')
		return false;
	if (kind[1] == 'S')
		return print_socket_address(out, cursor_over(data.bytes, data.size, swapped),
					    kind + 2);
	return print_address(out, kind[1] == '4' ? AF_INET : AF_INET6, data, kind + 2);
}

static void print_pointer(struct text *out, const struct print_step *step,
			  const struct trace_formats *formats, struct trace_data data,
			  const struct trace_resolver *resolver)
{
	char kind = step->extension[0];
	uint64_t address = number_of(step, data);
	if (kind == 'S' || kind == 'F' || kind == 's' || kind == 'f') {
		print_function(out, resolver, address, kind == 'S' || kind == 'F');
	} else if (kind &&
		   print_pointed_at(out, step->extension, expression_bytes(step->value, data),
				    formats->swapped)) {
		return;
	} else if (address) {
		text_bytes(out, "0x", 2);
		text_hex(out, address, 0);
	} else {
		text_add(out, "(nil)");
	}
}

static int amount_of(const struct expression *from, int fixed, struct trace_data data)
{
	return from ? max(-MAX_WIDTH, min((int)expression_number(from, data), MAX_WIDTH)) : fixed;
}

static void print_conversion(struct text *out, const struct print_step *step,
			     const struct trace_formats *formats, struct trace_data data,
			     const struct trace_resolver *resolver)
{
	int width = amount_of(step->width_from, step->width, data);
	int precision = amount_of(step->precision_from, step->precision, data);
	if (step->pads_right)
		width = -abs(width);
	if (step->conversion == 's') {
		print_string(out, step, formats, data, width, precision);
	} else if (step->conversion == 'p') {
		print_pointer(out, step, formats, data, resolver);
	} else if (step->conversion == 'c') {
		char character = (char)expression_number(step->value, data);
		print_untrusted(out, (struct trace_data){ &character, 1 });
	} else {
		print_number(out, step, number_of(step, data), width, precision);
	}
}

static void print_fields(struct text *out, const struct trace_format *format,
			 struct trace_data data)
{
	text_add(out, "[FAILED TO PARSE]"); // perf's words, which scripts look for.
	for (const struct trace_field *field = format->fields;
	     field < format->fields + format->field_count; field++) {
		if (field->is_common)
			continue;
		text_char(out, ' ');
		text_name(out, field->name);
		text_char(out, '=');
		trace_field_print(out, field, data);
	}
}

void trace_format_print(struct text *out, const struct trace_format *format, struct trace_data data,
			const struct trace_resolver *resolver)
{
	const struct compiled_format *compiled = container_of(format, struct compiled_format,
							      format);
	if (!compiled->steps) {
		print_fields(out, format, data);
		return;
	}
	for (const struct print_step *step = compiled->steps;; step++) {
		print_literal(out, step);
		if (step->is_plain_number)
			print_number(out, step, number_of(step, data), 0, -1);
		else if (step->value)
			print_conversion(out, step, compiled->owner, data, resolver);
		else
			return;
	}
}

static bool reads_field(const struct expression *node, const struct trace_field *field)
{
	return node && (node->field == field || reads_field(node->operands[0], field) ||
			reads_field(node->operands[1], field));
}

static const struct expression *find_names(const struct expression *node,
					   const struct trace_field *field)
{
	const struct expression *found = NULL;

	if (node && (node->operation == FLAGS || node->operation == SYMBOL))
		return reads_field(node->operands[0], field) ? node : NULL;
	for (size_t i = 0; node && !found && i < ARRAY_SIZE(node->operands); i++)
		found = find_names(node->operands[i], field);
	return found;
}

struct trace_names trace_field_names(const struct trace_format *format,
				     const struct trace_field *field)
{
	const struct compiled_format *compiled = container_of(format, struct compiled_format,
							      format);

	for (const struct print_step *step = compiled->steps; step && step->value; step++) {
		const struct expression *node = find_names(step->value, field);
		if (node)
			return (struct trace_names){ node->names,
						     node->operation == FLAGS ? node->text : NULL };
	}
	return (struct trace_names){};
}
