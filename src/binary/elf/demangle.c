#include "binary/elf/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/file.h"

// The demanglers use stack in proportion to their input, and back references can make their
// output grow exponentially. A name past either limit stays as it is.
enum { MANGLED_LIMIT = 8 << 10, DEMANGLED_LIMIT = 256 << 10 };

typedef int demangler(const char *mangled, int options, demangle_callbackref emit, void *context);

struct demangled_name {
	struct text *name;
	size_t start;
	jmp_buf too_long;
};

static void emit(const char *piece, size_t size, void *context)
{
	struct demangled_name *output = context;
	if (output->name->errnum || output->name->length - output->start > DEMANGLED_LIMIT)
		longjmp(output->too_long, 1);
	text_bytes(output->name, piece, size);
}

static bool attempt(demangler *run, const char *mangled, int options, struct text *name)
{
	struct demangled_name output = { name, name->length };
	if (!setjmp(output.too_long)) {
		if (run(mangled, options, emit, &output))
			return true;
	}
	name->length = output.start;
	return false;
}

// Only punctuation is escaped, so "$add" and "$fold" hold no escape.
static bool is_hex_escape(const char *at)
{
	return at[0] == '$' && at[1] >= '2' && at[1] <= '7' && isxdigit((unsigned char)at[2]);
}

// "camlStdlib__List__$40_12" is Stdlib.List.@_12. OCaml 5 has "." or "$" for the last "__".
static bool demangle_ocaml(const char *raw, struct text *name)
{
	if (!starts_with(raw, "caml") || !isupper((unsigned char)raw[strlen("caml")]) ||
	    (!strstr(raw, "__") && !strpbrk(raw, ".$")))
		return false;
	// Where "$" separates, "$$" begins an escape.
	const char *dollar = strchr(raw, '$');
	bool has_dollar_separator = dollar && !strchr(raw, '.') && !is_hex_escape(dollar);
	for (const char *at = raw + strlen("caml"); *at; at++) {
		const char *escape = at + (has_dollar_separator && *at == '$');
		if (is_hex_escape(escape) && (escape != at || !has_dollar_separator)) {
			text_char(name,
				  (char)strtol((char[]){ escape[1], escape[2], 0 }, NULL, 16));
			at = escape + 2;
		} else if (*at == '$' || starts_with(at, "__")) {
			text_char(name, '.');
			at += *at == '_';
		} else {
			text_char(name, *at);
		}
	}
	return true;
}

bool demangle(const char *raw, enum demangle_style style, struct text *name)
{
	if (!is_mangled(raw))
		return demangle_ocaml(raw, name);
	size_t length = strcspn(raw, "@"); // A version, or "@plt".
	char mangled[MANGLED_LIMIT];
	if (length >= sizeof(mangled))
		return false;
	*(char *)mempcpy(mangled, raw, length) = '\0';

	// A legacy Rust name is a valid C++ one too, so Rust goes first.
	int options = DMGL_NO_RECURSE_LIMIT;
	if (style != DEMANGLE_NAME)
		options |= DMGL_PARAMS | DMGL_ANSI;
	if (style == DEMANGLE_OVERLOAD)
		options |= DMGL_RET_DROP;
	if (!attempt(rust_demangle_callback, mangled, 0, name)) {
		if (style == DEMANGLE_OVERLOAD)
			*strchrnul(mangled, '.') = '\0';
		if (!attempt(cplus_demangle_v3_callback, mangled, options, name))
			return false;
	}
	text_add(name, raw + length);
	return true;
}

static const char *source_name(const char *raw, struct text *name)
{
	bool is_demangled = demangle(raw, DEMANGLE_OVERLOAD, name);
	if (is_demangled)
		name->length = strcspn(text_string(name), "@");
	else
		text_bytes(name, raw, strcspn(raw, "@."));
	return text_string(name);
}

bool is_same_function(const char *raw, const char *other)
{
	SCOPED(text) struct text name = {};
	SCOPED(text) struct text other_name = {};
	return !strcmp(source_name(raw, &name), source_name(other, &other_name));
}

const char *demangle_once(struct demangled_names *names, const char *raw, enum demangle_style style)
{
	struct map_entry *entry = map_ensure(&names->by_address, (uintptr_t)raw << 2 | style);
	SCOPED(text) struct text name = {};

	if (entry && !entry->pointer)
		entry->pointer = demangle(raw, style, &name) ?
					 arena_strdup(&names->arena, text_string(&name)) :
					 (char *)raw;
	return entry && entry->pointer ? entry->pointer : raw;
}

void demangled_names_deinit(struct demangled_names *names)
{
	map_deinit(&names->by_address);
	arena_deinit(&names->arena);
}
