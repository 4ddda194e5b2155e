// From an offset to its symbol: by what the recording carries, the symbol tables, or else the
// unwind tables.
#include <inttypes.h>

#include "binary/body.h"

const struct symbol *body_keep_symbol(struct body *body, struct symbol symbol)
{
	struct map_entry *entry = map_ensure(&body->symbols, symbol.start);
	if (entry && !entry->pointer)
		entry->pointer = arena_copy(&body->arena, &symbol, sizeof(symbol));
	return entry ? entry->pointer : NULL;
}

static struct error *load_symbols(struct body *body)
{
	if (body->binary.kind == BINARY_KERNEL)
		TRY(load_kernel_symbols(body));
	else if (body->binary.kind == BINARY_MODULE)
		TRY(load_module_symbols(body));
	else
		TRY(load_elf_symbols(body));
	if (!body->symtab.count && !body->kallsyms_copy && !body->embedded.is_present)
		body_complain(body);
	TRY(symtab_sort(&body->symtab));
	body->settled_names = settled_create(&body->symtab);
	return NULL;
}

static const struct symtab *body_symtab(struct body *body)
{
	if (first_try(body, PART_SYMBOLS)) {
		struct error *err = load_symbols(body);
		if (err)
			body->symtab.count = 0;
		notice_error(body_notices(body), NOTICE_WARNING,
			     error_wrap(err, "no names for %s", body->binary.path));
	}
	return &body->symtab;
}

static struct error *load_overloads(struct body *body)
{
	const struct symtab *symtab = body_symtab(body);
	vec_for_each(entry, symtab)
		if (entry->is_function)
			TRY(overloads_add(&body->overloads, entry->name));
	return NULL;
}

bool body_has_overload(struct body *body, const char *raw)
{
	if (body->binary.kind != BINARY_FILE || !is_mangled(raw))
		return false;
	if (first_try(body, PART_OVERLOADS))
		notice_error(body_notices(body), NOTICE_WARNING, load_overloads(body));
	return is_overloaded(&body->overloads, raw, &body->demangled);
}

static struct error *load_bounds(struct body *body)
{
	TRY(load_function_bounds(body));
	body->settled_bounds = settled_create(&body->bounds);
	return NULL;
}

/** It is cut to the gap between the symbols around @offset, which has none. */
static bool find_nameless(struct body *body, uint64_t offset, struct symbol *symbol)
{
	if (body->binary.kind != BINARY_FILE && body->binary.kind != BINARY_VDSO)
		return false;
	if (first_try(body, PART_BOUNDS))
		notice_error(body_notices(body), NOTICE_WARNING, load_bounds(body));
	if (!symtab_find(&body->bounds, offset, symbol))
		return false;
	const struct symtab_entry *named = body->symtab.items;
	size_t next = count_at_most(named, body->symtab.count, start, offset);
	uint64_t end = symbol->start + symbol->size;
	if (next)
		symbol->start = max(symbol->start, named[next - 1].start + named[next - 1].size);
	if (next < body->symtab.count)
		end = min(end, named[next].start);
	symbol->size = end - symbol->start;
	symbol->is_nameless = true;
	return symbol->start <= offset;
}

/** What is worked out only once for a symbol. */
static bool complete_symbol(struct body *body, struct symbol *symbol)
{
	if (symbol->is_nameless) {
		symbol->raw_name = arena_printf(&body->arena, "%s+0x%" PRIx64, body->binary.name,
						binary_address(&body->binary, symbol->start));
		return symbol->raw_name;
	}
	symbol->folded = body_folded_names(body, symbol->start);
	symbol->is_overloaded = body_has_overload(body, symbol->raw_name);
	for_each_folded(raw, symbol)
		symbol->is_overloaded = symbol->is_overloaded || body_has_overload(body, raw);
	return true;
}

static bool find_generated(struct body *body, uint64_t offset, struct symbol *symbol)
{
	const char *name = body->source.symbol(body->source.context, offset, &symbol->start,
					       &symbol->size);
	if (!name || map_pointer(&body->symbols, symbol->start))
		return name;
	return (symbol->raw_name = intern_string(&body->strings, name));
}

static bool find_named(struct body *body, uint64_t offset, struct symbol *symbol)
{
	if (body->binary.kind == BINARY_GENERATED)
		return find_generated(body, offset, symbol);
	const struct symtab *symtab = body_symtab(body);
	if (body->kallsyms_copy)
		symtab = kallsyms_copy_near(body->kallsyms_copy, offset);
	return symtab_find(symtab, offset, symbol);
}

static const struct symbol *hand_out(struct body *body, struct symbol *found)
{
	const struct symbol *symbol = map_pointer(&body->symbols, found->start);

	if (!symbol && complete_symbol(body, found))
		symbol = body_keep_symbol(body, *found);
	if (symbol)
		settled_add(symbol->is_nameless ? body->settled_bounds : body->settled_names,
			    symbol);
	return symbol;
}

/** Whether there may be symbols here that the recorder did not have. */
static bool has_gained_symbols(struct body *body)
{
	return !body->embedded.had_dwarf &&
	       (image_section_of_type(body_file(body), SHT_SYMTAB) || body_debug_file(body));
}

static const struct symbol *look_up(struct body *body, uint64_t offset, bool with_nameless)
{
	const struct span *span = spans_find(&body->embedded.symbols, offset);
	const struct symbol *embedded = span ? span->value : NULL;
	struct symbol found = {};

	if (embedded && !embedded->is_nameless)
		return embedded;
	if (!embedded || has_gained_symbols(body)) {
		const struct symbol *settled = settled_find(body->settled_names, offset);
		if (settled || find_named(body, offset, &found))
			return settled ?: hand_out(body, &found);
	}
	if (!with_nameless)
		return NULL;
	return !embedded && find_nameless(body, offset, &found) ? hand_out(body, &found) : embedded;
}

static const struct symbol *symbol_at(struct body *body, uint64_t offset, bool with_nameless)
{
	if (body->binary.kind == BINARY_ANONYMOUS || body_is_hidden(body))
		return NULL;
	if (!body->embedded.is_present && body->settled_names) {
		const struct symbol *settled = settled_find(body->settled_names, offset);
		if (!settled && with_nameless)
			settled = settled_find(body->settled_bounds, offset);
		if (settled ||
		    !(with_nameless || symtab_find(&body->symtab, offset, &(struct symbol){})))
			return settled;
	}
	SCOPED(lock) pthread_mutex_t *held = lock(&body->lock);
	return look_up(body, offset, with_nameless);
}

const struct symbol *binary_symbol(struct binary *binary, uint64_t offset)
{
	return symbol_at(body_of(binary), offset, true);
}

const struct symbol *binary_named_symbol(struct binary *binary, uint64_t offset)
{
	return symbol_at(body_of(binary), offset, false);
}

const struct symbol *binary_shown_symbol(struct binary *binary, uint64_t offset)
{
	struct body *body = body_of(binary);
	return symbol_at(body, offset, body->registry->options.naming == NAMES_IN_FULL);
}
