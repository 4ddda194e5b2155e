// The arguments of a "print fmt". They are evaluated as perf does it, so that the text is the
// same: on 64 bits without sign, with a cast only cutting bits off and an unknown name worth 0.
#include <ctype.h>
#include <traceevent/event-parse.h>

#include "base/escape.h"
#include "tracefs/format_private.h"

#define MAX_DEPTH 200
#define UNKNOWN_VALUE UINT64_MAX

enum operation {
	CONSTANT,
	FIELD,
	ELEMENT,
	LENGTH,
	CHOICE,
	FLAGS,
	SYMBOL,
	HEX,
	HEX_STRING,
	NUMBERS,
	BITMASK,
	NOT,
	COMPLEMENT,
	ADD,
	SUBTRACT,
	MULTIPLY,
	DIVIDE,
	REMAINDER,
	AND,
	OR,
	XOR,
	BOTH,
	EITHER,
	LEFT_SHIFT,
	RIGHT_SHIFT,
	LESS,
	AT_MOST,
	GREATER,
	AT_LEAST,
	EQUAL,
	UNEQUAL,
};

static const char *const operators[] = {
	[NOT] = "!",	     [COMPLEMENT] = "~",   [ADD] = "+",	      [SUBTRACT] = "-",
	[MULTIPLY] = "*",    [DIVIDE] = "/",	   [REMAINDER] = "%", [AND] = "&",
	[OR] = "|",	     [XOR] = "^",	   [BOTH] = "&&",     [EITHER] = "||",
	[LEFT_SHIFT] = "<<", [RIGHT_SHIFT] = ">>", [LESS] = "<",      [AT_MOST] = "<=",
	[GREATER] = ">",     [AT_LEAST] = ">=",	   [EQUAL] = "==",    [UNEQUAL] = "!=",
};

struct named_value {
	uint64_t value;
	const char *name; // NULL ends a list.
};

struct expression {
	enum operation operation;
	uint64_t mask; // Of the bits that its field's size and its casts leave.
	uint64_t value;
	const char *text; // Of a constant, or between flags.
	const struct trace_field *field;
	const struct named_value *names;
	const struct expression *operands[3];
};

static uint64_t mask_of_size(uint32_t size)
{
	return size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
}

static uint64_t apply(enum operation operation, uint64_t a, uint64_t b)
{
	// clang-format off
	switch (operation) {
	case NOT:		return !b;
	case COMPLEMENT:	return ~b;
	case ADD:		return a + b;
	case SUBTRACT:		return a - b;
	case MULTIPLY:		return a * b;
	case DIVIDE:		return b ? a / b : 0;
	case REMAINDER:		return b ? a % b : 0;
	case AND:		return a & b;
	case OR:		return a | b;
	case XOR:		return a ^ b;
	case BOTH:		return a && b;
	case EITHER:		return a || b;
	case LEFT_SHIFT:	return a << b % 64;
	case RIGHT_SHIFT:	return a >> b % 64;
	case LESS:		return a < b;
	case AT_MOST:		return a <= b;
	case GREATER:		return a > b;
	case AT_LEAST:		return a >= b;
	case EQUAL:		return a == b;
	case UNEQUAL:		return a != b;
	default:		return 0;
	}
	// clang-format on
}

static const struct expression *chosen(const struct expression *choice, struct trace_data data)
{
	return choice->operands[expression_number(choice->operands[0], data) ? 1 : 2];
}

uint64_t expression_number(const struct expression *node, struct trace_data data)
{
	const struct expression *const *operands = node->operands;
	switch (node->operation) {
	case CONSTANT:
		return node->mask & node->value;
	case FIELD:
		return node->mask & trace_field_number(node->field, data);
	case ELEMENT:
		return node->mask &
		       trace_field_element(node->field, data, expression_number(operands[0], data));
	case LENGTH:
		return node->mask & trace_field_extent(node->field, data).size;
	case CHOICE:
		return node->mask & expression_number(chosen(node, data), data);
	case FLAGS ... BITMASK:
		return 0;
	default:
		return node->mask & apply(node->operation, expression_number(operands[0], data),
					  expression_number(operands[1], data));
	}
}

struct direct_load expression_as_load(const struct expression *node)
{
	const struct trace_field *field = node->field;
	if (!field || field->swapped || field->is_dynamic || field->offset > UINT16_MAX)
		return (struct direct_load){};
	struct direct_load load = { field->offset, field->size, node->mask };
	if (node->operation == ELEMENT && node->operands[0]->operation == CONSTANT) {
		uint64_t index = expression_number(node->operands[0], (struct trace_data){});
		load.size = index < field->size / field->element_size ? field->element_size : 0;
		load.offset += index * load.size;
	} else if (node->operation != FIELD) {
		load.size = 0;
	}
	bool needs_no_sign = load.size == 8 || (load.size == 4 && load.mask <= UINT32_MAX);
	return needs_no_sign ? load : (struct direct_load){};
}

struct trace_data expression_bytes(const struct expression *node, struct trace_data data)
{
	return node->operation == FIELD ? trace_field_extent(node->field, data) :
					  (struct trace_data){ "" };
}

static void print_prefixed_hex(struct text *out, uint64_t value)
{
	text_bytes(out, "0x", 2);
	text_hex(out, value, 0);
}

static void print_flags(struct text *out, const struct expression *node, uint64_t value)
{
	const char *separator = "";
	for (const struct named_value *flag = node->names; flag->name; flag++) {
		if (!value && flag->value == UNKNOWN_VALUE && !*separator) {
			text_add(out, flag->name); // The name for no flags at all.
			return;
		}
		if (flag->value && flag->value != UNKNOWN_VALUE &&
		    (value & flag->value) == flag->value) {
			text_add(out, separator);
			text_add(out, flag->name);
			separator = node->text;
			value &= ~flag->value;
		}
	}
	if (value) {
		text_add(out, separator);
		print_prefixed_hex(out, value);
	}
}

static void print_symbol(struct text *out, const struct named_value *names, uint64_t value)
{
	while (names->name && names->value != value)
		names++;
	if (names->name)
		text_add(out, names->name);
	else
		print_prefixed_hex(out, value);
}

static void print_hex(struct text *out, const struct expression *node, struct trace_data data)
{
	struct trace_data field = expression_bytes(node->operands[0], data);
	const uint8_t *bytes = field.bytes;
	size_t count = min(expression_number(node->operands[1], data), field.size);
	for (size_t i = 0; i < count; i++) {
		text_repeat(out, ' ', i && node->operation == HEX);
		text_repeat(out, '0', bytes[i] < 0x10);
		text_hex(out, bytes[i], 0);
	}
}

static void print_numbers(struct text *out, const struct expression *node, struct trace_data data)
{
	struct trace_data array = expression_bytes(node->operands[0], data);
	uint64_t count = expression_number(node->operands[1], data);
	struct trace_field element = { .size = min(expression_number(node->operands[2], data),
						   8UL) };
	element.swapped = array.size && node->operands[0]->field->swapped;
	for (; count && element.size && element.offset + element.size <= array.size; count--) {
		text_repeat(out, ' ', element.offset > 0);
		text_unsigned(out, trace_field_number(&element, array), 0);
		element.offset += element.size;
	}
}

/** From the highest byte down, with a comma between each 32 bits. */
static void print_bitmask(struct text *out, const struct trace_field *field, struct trace_data data)
{
	struct trace_data mask = trace_field_extent(field, data);
	const uint8_t *bytes = mask.bytes;
	for (size_t left = mask.size; left--;)
		text_printf(out, "%02x%s", bytes[field->swapped ? mask.size - 1 - left : left],
			    left && left % 4 == 0 ? "," : "");
}

static void print_field(struct text *out, const struct trace_field *field,
			const struct trace_formats *formats, struct trace_data data)
{
	if (field->kind != TRACE_FIELD_NUMBER || field->size != formats->long_size) {
		print_untrusted(out, trace_field_extent(field, data));
		return;
	}
	uint64_t address = trace_field_number(field, data) & mask_of_size(field->size);
	const char *string = map_pointer(&formats->kernel_strings, address);
	if (string)
		text_name(out, string);
	else
		text_hex(out, address, 0);
}

void expression_print(struct text *out, const struct expression *node,
		      const struct trace_formats *formats, struct trace_data data)
{
	switch (node->operation) {
	case CONSTANT:
		text_add(out, node->text);
		break;
	case FIELD:
		print_field(out, node->field, formats, data);
		break;
	case CHOICE:
		expression_print(out, chosen(node, data), formats, data);
		break;
	case FLAGS:
		print_flags(out, node, expression_number(node->operands[0], data));
		break;
	case SYMBOL:
		print_symbol(out, node->names, expression_number(node->operands[0], data));
		break;
	case HEX:
	case HEX_STRING:
		print_hex(out, node, data);
		break;
	case NUMBERS:
		print_numbers(out, node, data);
		break;
	case BITMASK:
		print_bitmask(out, node->field, data);
		break;
	default:
		break;
	}
}

struct compiler {
	const struct trace_format *format;
	struct arena *arena;
	unsigned depth;
	bool failed;
};

static const char *escaped_copy(struct compiler *compiler, const char *string)
{
	SCOPED(text) struct text escaped = {};
	text_name(&escaped, string ?: "");
	const char *copy = arena_strdup(compiler->arena, text_string(&escaped));
	compiler->failed |= !copy;
	return copy;
}

/** Old kernels left the names of these constants in their formats. */
static uint64_t value_of_name(const char *name)
{
	static const struct named_value constants[] = {
		{ 0, "HI_SOFTIRQ" },	  { 1, "TIMER_SOFTIRQ" },     { 2, "NET_TX_SOFTIRQ" },
		{ 3, "NET_RX_SOFTIRQ" },  { 4, "BLOCK_SOFTIRQ" },     { 5, "IRQ_POLL_SOFTIRQ" },
		{ 6, "TASKLET_SOFTIRQ" }, { 7, "SCHED_SOFTIRQ" },     { 8, "HRTIMER_SOFTIRQ" },
		{ 9, "RCU_SOFTIRQ" },	  { 0, "HRTIMER_NORESTART" }, { 1, "HRTIMER_RESTART" },
	};
	if (isdigit((unsigned char)*name) || *name == '-')
		return strtoull(name, NULL, 0);
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		if (!strcmp(constants[i].name, name))
			return constants[i].value;
	return UNKNOWN_VALUE;
}

/** The parser keeps no quotes, so a lone character is taken for a character constant. */
static uint64_t value_of_atom(const char *atom)
{
	bool is_character = atom[0] && !atom[1] && !isdigit((unsigned char)*atom);
	return is_character ? (unsigned char)*atom : strtoull(atom, NULL, 0);
}

static const struct named_value *compile_names(struct compiler *compiler,
					       const struct tep_print_flag_sym *first)
{
	size_t count = 0;
	for (const struct tep_print_flag_sym *entry = first; entry; entry = entry->next)
		count++;
	struct named_value *names = arena_array(compiler->arena, count + 1, sizeof(*names));
	compiler->failed |= !names;
	for (size_t i = 0; names && first; first = first->next)
		names[i++] = (struct named_value){ value_of_name(first->value ?: ""),
						   escaped_copy(compiler, first->str) };
	return names;
}

static uint64_t mask_of_cast(const char *type)
{
	static const struct {
		const char *type;
		uint8_t size;
	} narrow[] = {
		{ "u8", 1 },  { "s8", 1 },  { "char", 1 },  { "unsigned char", 1 },
		{ "u16", 2 }, { "s16", 2 }, { "short", 2 }, { "unsigned short", 2 },
		{ "u32", 4 }, { "s32", 4 }, { "int", 4 },   { "unsigned int", 4 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(narrow); i++)
		if (type && !strcmp(narrow[i].type, type))
			return mask_of_size(narrow[i].size);
	return UINT64_MAX;
}

static struct expression of_field(struct compiler *compiler, enum operation operation,
				  const char *name)
{
	const struct trace_field *field = name ? trace_format_field(compiler->format, name) : NULL;
	compiler->failed |= !field;
	// As in C, a narrow field keeps its sign up to the size of an int.
	uint32_t size = field && operation == FIELD ? max(field->size, field->is_signed ? 4U : 0U) :
						      8;
	uint64_t mask = mask_of_size(size);
	return (struct expression){ operation, mask, .field = field };
}

static struct expression compile(struct compiler *compiler, const struct tep_print_arg *arg);

static const struct expression *operand(struct compiler *compiler, const struct tep_print_arg *arg)
{
	struct expression node = {};
	compiler->failed |= ++compiler->depth > MAX_DEPTH;
	if (!compiler->failed)
		node = compile(compiler, arg);
	compiler->depth--;
	const struct expression *copy = arena_copy(compiler->arena, &node, sizeof(node));
	compiler->failed |= !copy;
	return copy;
}

static struct expression constant(uint64_t value, const char *text)
{
	return (struct expression){ CONSTANT, UINT64_MAX, value, text };
}

static struct expression with_operands(struct compiler *compiler, enum operation operation,
				       const struct tep_print_arg *a, const struct tep_print_arg *b,
				       const struct tep_print_arg *c)
{
	return (struct expression){
		operation,
		UINT64_MAX,
		.operands = { operand(compiler, a), b ? operand(compiler, b) : NULL,
			      c ? operand(compiler, c) : NULL },
	};
}

static struct expression compile_operator(struct compiler *compiler,
					  const struct tep_print_arg_op *op)
{
	const char *name = op->op ?: "";
	const struct tep_print_arg *right = op->right;
	if (!strcmp(name, "?") && right && right->type == TEP_PRINT_OP && right->op.left &&
	    right->op.right)
		return with_operands(compiler, CHOICE, op->left, right->op.left, right->op.right);
	if (!strcmp(name, "[")) {
		struct expression node = with_operands(compiler, ELEMENT, right, op->left, NULL);
		compiler->failed |= !node.operands[1] || node.operands[1]->operation != FIELD;
		if (!compiler->failed) {
			node.field = node.operands[1]->field;
			node.mask = mask_of_size(node.field->element_size);
		}
		return node;
	}
	for (enum operation operation = NOT; right && operation <= UNEQUAL; operation++) {
		if (strcmp(name, operators[operation]) != 0)
			continue;
		struct expression node = with_operands(compiler, operation, op->left, right, NULL);
		if (!compiler->failed && node.operands[0]->operation == CONSTANT &&
		    node.operands[1]->operation == CONSTANT)
			return constant(expression_number(&node, (struct trace_data){}), "");
		return node;
	}
	compiler->failed = true;
	return constant(0, "");
}

static struct expression compile(struct compiler *compiler, const struct tep_print_arg *arg)
{
	struct expression node = constant(0, "");
	switch (arg ? arg->type : TEP_PRINT_NULL) {
	case TEP_PRINT_NULL: // The left of a unary operator.
		return node;
	case TEP_PRINT_ATOM:
		return constant(value_of_atom(arg->atom.atom ?: ""),
				escaped_copy(compiler, arg->atom.atom));
	case TEP_PRINT_FIELD:
		return of_field(compiler, FIELD, arg->field.name);
	case TEP_PRINT_STRING:
		return of_field(compiler, FIELD, arg->string.string);
	case TEP_PRINT_BITMASK:
	case TEP_PRINT_CPUMASK:
		return of_field(compiler, BITMASK, arg->bitmask.bitmask);
	case TEP_PRINT_DYNAMIC_ARRAY:
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		return of_field(compiler, arg->type == TEP_PRINT_DYNAMIC_ARRAY ? FIELD : LENGTH,
				arg->dynarray.field ? arg->dynarray.field->name : NULL);
	case TEP_PRINT_TYPE:
		node = *(operand(compiler, arg->typecast.item) ?: &node);
		node.mask &= mask_of_cast(arg->typecast.type);
		return node;
	case TEP_PRINT_FLAGS:
		node = with_operands(compiler, FLAGS, arg->flags.field, NULL, NULL);
		node.names = compile_names(compiler, arg->flags.flags);
		node.text = escaped_copy(compiler, arg->flags.delim);
		return node;
	case TEP_PRINT_SYMBOL:
		node = with_operands(compiler, SYMBOL, arg->symbol.field, NULL, NULL);
		node.names = compile_names(compiler, arg->symbol.symbols);
		return node;
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		compiler->failed |= !arg->hex.size;
		return with_operands(compiler, arg->type == TEP_PRINT_HEX ? HEX : HEX_STRING,
				     arg->hex.field, arg->hex.size, NULL);
	case TEP_PRINT_INT_ARRAY:
		compiler->failed |= !arg->int_array.count || !arg->int_array.el_size;
		return with_operands(compiler, NUMBERS, arg->int_array.field, arg->int_array.count,
				     arg->int_array.el_size);
	case TEP_PRINT_OP:
		return compile_operator(compiler, &arg->op);
	default:
		compiler->failed = true;
		return node;
	}
}

const struct expression *expression_compile(const struct compiled_format *format,
					    const struct tep_print_arg *arg)
{
	struct compiler compiler = { &format->format, &format->owner->arena };
	const struct expression *expression = operand(&compiler, arg);
	return compiler.failed ? NULL : expression;
}
