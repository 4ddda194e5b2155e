// From the names in a binary to those that people read.
#include "binary/body.h"
#include "binary/elf/demangle.h"

enum { FOLDED_NAMES_SHOWN = 4 };

static bool keeps_perfs_names(const struct body *body)
{
	return body->registry->options.naming == NAMES_AS_PERF;
}

static const char *shown_name(struct body *body, const char *raw, bool with_parameters)
{
	if (!raw || body->registry->options.no_demangle)
		return raw;
	return demangle_once(&body->demangled, raw,
			     with_parameters ? DEMANGLE_OVERLOAD : DEMANGLE_NAME);
}

const char *body_frame_name(struct body *body, const struct source_frame *frame)
{
	bool is_distinguished = frame->distinct && !keeps_perfs_names(body);
	return shown_name(body, is_distinguished ? frame->distinct : frame->function,
			  is_distinguished);
}

/** In the form that generated code has, where an address had several names. */
static const char *folded_name(struct body *body, const struct symbol *symbol)
{
	SCOPED(text) struct text list = {};
	const char *previous = NULL;
	unsigned count = 0;
	for_each_folded(raw, symbol) {
		const char *name = shown_name(body, raw, symbol->is_overloaded);
		if (previous && !strcmp(name, previous))
			continue;
		text_add(&list, previous ? " | " : "[ambiguous: ");
		text_add(&list, count == FOLDED_NAMES_SHOWN ? "..." : name);
		if (count++ == FOLDED_NAMES_SHOWN)
			break;
		previous = name;
	}
	text_char(&list, ']');
	return arena_strdup(&body->arena, text_string(&list)) ?: symbol->raw_name;
}

const char *binary_symbol_name(struct binary *binary, const struct symbol *symbol)
{
	if (symbol->shown)
		return symbol->shown;
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	if (!symbol->shown)
		((struct symbol *)symbol)->shown =
			binary_is_ambiguous(binary, symbol) ?
				folded_name(body, symbol) :
				shown_name(body, symbol->raw_name,
					   symbol->is_overloaded && !keeps_perfs_names(body));
	return symbol->shown;
}

bool binary_is_ambiguous(const struct binary *binary, const struct symbol *symbol)
{
	return symbol->folded && !keeps_perfs_names(body_of(binary));
}

const char *binary_folded_name(struct binary *binary, const struct symbol *symbol,
			       const char *callee)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	for_each_folded(raw, symbol)
		if (is_same_function(raw, callee))
			return shown_name(body_of(binary), raw, symbol->is_overloaded);
	return NULL;
}

static bool any_form(struct body *body, const char *raw, name_test *test, const void *context)
{
	return test(context, raw) || test(context, shown_name(body, raw, false)) ||
	       test(context, shown_name(body, raw, true));
}

bool binary_any_name(struct binary *binary, const struct symbol *symbol, name_test *test,
		     const void *context)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	for_each_folded(raw, symbol)
		if (any_form(body_of(binary), raw, test, context))
			return true;
	return test(context, binary_symbol_name(binary, symbol)) ||
	       any_form(body_of(binary), symbol->raw_name, test, context);
}
