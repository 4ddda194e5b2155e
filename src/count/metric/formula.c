// A formula is compiled to a list of steps. What is known at that time is folded, so that the
// untaken side of `a if #smt_on else b` asks for no counters. A metric that is named twice is
// compiled once, which keeps the work linear however the definitions refer to each other.
#include "count/metric/formula.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "base/containers/intern.h"
#include "base/parse.h"

enum formula_operation {
	CONSTANT,
	EVENT,
	CHOOSE,
	MINIMUM,
	MAXIMUM,
	RATIO,
	// The others are their operator's character.
};

struct formula_step {
	int operation;
	size_t operands[3];
	double value;
	const char *event;
	size_t slot; // Of an event, in formula.events.
	bool needed;
};

#define UNFINISHED UINT64_MAX

struct compiler {
	struct formula *formula;
	const struct formula_scope *scope;
	const char *text, *at;
	unsigned depth;
	struct interner names;
	struct u64_vec step_of_name; // By id.
};

static double operate(int operation, double a, double b, double c)
{
	if (operation == CHOOSE)
		return isnan(c) ? NAN : c ? a : b;
	if (isnan(a) || isnan(b))
		return NAN;
	switch (operation) {
	case MINIMUM:
		return fmin(a, b);
	case MAXIMUM:
		return fmax(a, b);
	case RATIO:
		return b ? a / b : 0;
	case '+':
		return a + b;
	case '-':
		return a - b;
	case '*':
		return a * b;
	case '/':
		return b ? a / b : NAN;
	case '%':
		return fmod(trunc(a), trunc(b));
	case '<':
		return a < b;
	case '>':
		return a > b;
	case '&':
		return a && b;
	case '|':
		return a || b;
	default:
		return !a != !b;
	}
}

static struct error *add_step(struct compiler *compiler, struct formula_step step, size_t *index)
{
	*index = compiler->formula->steps.count;
	return vec_push(&compiler->formula->steps, step);
}

static struct error *add_constant(struct compiler *compiler, double value, size_t *index)
{
	return add_step(compiler, (struct formula_step){ CONSTANT, .value = value }, index);
}

static struct error *add_operation(struct compiler *compiler, int operation, size_t a, size_t b,
				   size_t *index)
{
	const struct formula_step *steps = compiler->formula->steps.items;
	if (steps[a].operation == CONSTANT && steps[b].operation == CONSTANT)
		return add_constant(compiler, operate(operation, steps[a].value, steps[b].value, 0),
				    index);
	return add_step(compiler, (struct formula_step){ operation, { a, b, b } }, index);
}

static char peek(struct compiler *compiler)
{
	while (isspace((unsigned char)*compiler->at))
		compiler->at++;
	return *compiler->at;
}

static struct error *expected(struct compiler *compiler, const char *what)
{
	if (!peek(compiler))
		return error_new(ERROR_BAD_DATA, "expected %s at the end", what);
	return error_new(ERROR_BAD_DATA, "expected %s at column %td, before '%.20s'", what,
			 compiler->at - compiler->text + 1, compiler->at);
}

static struct error *require(struct compiler *compiler, char character)
{
	if (peek(compiler) != character)
		return expected(compiler, (char[]){ '\'', character, '\'', 0 });
	compiler->at++;
	return NULL;
}

static bool in_name(char character)
{
	return isalnum((unsigned char)character) || (character && strchr("_.:@?\\", character));
}

static bool take_keyword(struct compiler *compiler, const char *keyword)
{
	size_t length = strlen(keyword);
	if (!peek(compiler) || strncmp(compiler->at, keyword, length) != 0 ||
	    in_name(compiler->at[length]))
		return false;
	compiler->at += length;
	return true;
}

/** A backslash makes the next character part of the name, and @ stands for a slash. */
static struct error *read_name(struct compiler *compiler, const char **ret)
{
	if (!in_name(peek(compiler)))
		return expected(compiler, "a number, an event or a metric");
	const char *end = compiler->at;
	while (in_name(*end))
		end += end[0] == '\\' && end[1] ? 2 : 1;
	char *name = arena_alloc(&compiler->formula->arena, end - compiler->at + 1);
	TRY(check_memory(name));
	for (*ret = name; compiler->at < end; compiler->at++) {
		bool escaped = *compiler->at == '\\' && compiler->at[1];
		compiler->at += escaped;
		*name++ = *compiler->at == '@' && !escaped ? '/' : *compiler->at;
	}
	return NULL;
}

static struct error *compile_number(struct compiler *compiler, size_t *result)
{
	const char *start = compiler->at, *end = start + strspn(start, "0123456789.");
	if (tolower((unsigned char)*end) == 'e') {
		const char *digits = end + 1 + (end[1] == '-' || end[1] == '+');
		end = digits + strspn(digits, "0123456789");
	}
	const char *number = arena_copy(&compiler->formula->arena, start, end - start);
	TRY(check_memory(number));
	double value;
	TRY(parse_double(number, &value));
	compiler->at = end;
	return add_constant(compiler, value, result);
}

static struct error *compile_expression(struct compiler *compiler, size_t *result);

static struct error *compile_text(struct compiler *compiler, const char *text, size_t *result)
{
	const char *outer_text = compiler->text, *outer_at = compiler->at;
	compiler->text = compiler->at = text;
	TRY(compile_expression(compiler, result));
	if (peek(compiler))
		return expected(compiler, "an operator");
	compiler->text = outer_text;
	compiler->at = outer_at;
	return NULL;
}

static struct error *compile_name(struct compiler *compiler, const char *name, size_t *result)
{
	uint32_t id;
	TRY(intern_bytes(&compiler->names, name, strlen(name), &id));
	if (id < compiler->step_of_name.count) {
		*result = compiler->step_of_name.items[id];
		if (*result == UNFINISHED)
			return error_new(ERROR_BAD_DATA, "%s is defined by itself", name);
		return NULL;
	}
	TRY(vec_push(&compiler->step_of_name, UNFINISHED));
	const char *definition = compiler->scope->definition(compiler->scope->context, name);
	if (definition)
		TRY(error_wrap(compile_text(compiler, definition, result), "%s", name));
	else
		TRY(add_step(compiler, (struct formula_step){ EVENT, .event = name }, result));
	compiler->step_of_name.items[id] = *result;
	return NULL;
}

static struct error *compile_call(struct compiler *compiler, const char *function, size_t *result)
{
	static const char *const of_two[] = {
		[MINIMUM] = "min", [MAXIMUM] = "max", [RATIO] = "d_ratio"
	};
	for (int operation = MINIMUM; operation <= RATIO; operation++) {
		size_t a, b;
		if (strcmp(function, of_two[operation]) != 0)
			continue;
		TRY(compile_expression(compiler, &a));
		TRY(require(compiler, ','));
		TRY(compile_expression(compiler, &b));
		return add_operation(compiler, operation, a, b, result);
	}
	bool counts = !strcmp(function, "source_count");
	if (!counts && strcmp(function, "has_event") != 0)
		return error_hint(error_new(ERROR_UNSUPPORTED, "unknown function %s", function),
				  "there are min, max, d_ratio, has_event and source_count");
	const char *event;
	TRY(read_name(compiler, &event));
	unsigned sources = compiler->scope->sources(compiler->scope->context, event);
	return add_constant(compiler, counts ? sources : !!sources, result);
}

static struct error *compile_operand(struct compiler *compiler, size_t *result)
{
	const char *name;
	char first = peek(compiler);
	if (isdigit((unsigned char)first) || first == '.')
		return compile_number(compiler, result);
	compiler->at += first == '(' || first == '#';
	if (first == '(') {
		TRY(compile_expression(compiler, result));
		return require(compiler, ')');
	}
	TRY(read_name(compiler, &name));
	if (first == '#') {
		double value;
		TRY(compiler->scope->literal(compiler->scope->context, name, &value));
		return add_constant(compiler, value, result);
	}
	if (peek(compiler) != '(')
		return compile_name(compiler, name, result);
	compiler->at++;
	TRY(compile_call(compiler, name, result));
	return require(compiler, ')');
}

static struct error *compile_signed(struct compiler *compiler, size_t *result)
{
	bool negative = false;
	for (; peek(compiler) == '-'; compiler->at++)
		negative = !negative;
	TRY(compile_operand(compiler, result));
	if (!negative)
		return NULL;
	size_t zero;
	TRY(add_constant(compiler, 0, &zero));
	return add_operation(compiler, '-', zero, *result, result);
}

static struct error *compile_level(struct compiler *compiler, size_t level, size_t *result)
{
	static const char *const loosest_first[] = { "|", "^", "&", "<>", "+-", "*/%" };
	if (level == ARRAY_SIZE(loosest_first))
		return compile_signed(compiler, result);
	TRY(compile_level(compiler, level + 1, result));
	while (peek(compiler) && strchr(loosest_first[level], *compiler->at)) {
		size_t right;
		char operation = *compiler->at++;
		TRY(compile_level(compiler, level + 1, &right));
		TRY(add_operation(compiler, operation, *result, right, result));
	}
	return NULL;
}

static struct error *compile_choice(struct compiler *compiler, size_t *result)
{
	size_t condition, otherwise;
	TRY(compile_level(compiler, 0, &condition));
	if (!take_keyword(compiler, "else"))
		return expected(compiler, "'else'");
	TRY(compile_expression(compiler, &otherwise));
	const struct formula_step *step = &compiler->formula->steps.items[condition];
	if (step->operation != CONSTANT || isnan(step->value))
		return add_step(compiler,
				(struct formula_step){ CHOOSE, { *result, otherwise, condition } },
				result);
	*result = step->value ? *result : otherwise;
	return NULL;
}

static struct error *compile_expression(struct compiler *compiler, size_t *result)
{
	if (++compiler->depth > FORMULA_DEPTH_LIMIT)
		return error_new(ERROR_LIMIT, "nested more than %d deep", FORMULA_DEPTH_LIMIT);
	TRY(compile_level(compiler, 0, result));
	if (take_keyword(compiler, "if"))
		TRY(compile_choice(compiler, result));
	compiler->depth--;
	return NULL;
}

static struct error *list_needed_events(struct formula *formula)
{
	struct formula_step *steps = formula->steps.items;
	steps[formula->result].needed = true;
	for (size_t at = formula->result + 1; at--;)
		for (int i = 0; i < 3 && steps[at].needed && steps[at].operation > EVENT; i++)
			steps[steps[at].operands[i]].needed = true;
	vec_for_each(step, &formula->steps) {
		step->slot = formula->events.count;
		if (step->needed && step->operation == EVENT)
			TRY(vec_push(&formula->events, step->event));
	}
	return NULL;
}

struct error *formula_compile(const char *text, const struct formula_scope *scope,
			      struct formula *formula)
{
	struct compiler compiler = { formula, scope };
	struct error *err = compile_text(&compiler, text, &formula->result);
	interner_deinit(&compiler.names);
	vec_deinit(&compiler.step_of_name);
	return err ?: list_needed_events(formula);
}

void formula_deinit(struct formula *formula)
{
	vec_deinit(&formula->events);
	vec_deinit(&formula->steps);
	arena_deinit(&formula->arena);
}

double formula_evaluate(struct formula *formula, const double *counts)
{
	struct formula_step *steps = formula->steps.items;
	vec_for_each(step, &formula->steps) {
		if (!step->needed || step->operation == CONSTANT)
			continue;
		step->value = step->operation == EVENT ?
				      counts[step->slot] :
				      operate(step->operation, steps[step->operands[0]].value,
					      steps[step->operands[1]].value,
					      steps[step->operands[2]].value);
	}
	return steps[formula->result].value;
}
