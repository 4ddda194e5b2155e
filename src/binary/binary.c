// Each question goes first to what the recording carries, and only then to a file.
#include "binary/binary.h"

#include <inttypes.h>

#include "arch/arch.h"
#include "binary/body.h"
#include "binary/elf/demangle.h"
#include "binary/go/pclntab.h"

pthread_mutex_t *binary_lock(struct binary *binary)
{
	return lock(&body_of(binary)->lock);
}

void body_deinit(struct body *body)
{
	lines_destroy(body->lines);
	if (body->eh_frame)
		dwarf_cfi_end(body->eh_frame);
	dwarf_end(body->dwarf);
	dwarf_end(body->shared_dwarf);
	dwarf_end(body->frames_dwarf);
	image_destroy(body->file);
	image_destroy(body->debug_file);
	image_destroy(body->mini_debug_file);
	image_destroy(body->shared_debug_file);
	image_destroy(body->package);
	error_destroy(body->problem);
	vec_deinit(&body->symtab);
	vec_deinit(&body->bounds);
	overloads_deinit(&body->overloads);
	map_deinit(&body->symbols);
	demangled_names_deinit(&body->demangled);
	vec_deinit(&body->embedded.segments);
	spans_deinit(&body->embedded.symbols);
	spans_deinit(&body->embedded.inlines);
	spans_deinit(&body->embedded.lines);
	spans_deinit(&body->embedded.code);
	map_deinit(&body->embedded.callees);
	interner_deinit(&body->strings);
	arena_deinit(&body->arena);
}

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
	if (!body->symtab.count && !body->embedded.is_present)
		body_complain(body);
	return symtab_sort(&body->symtab);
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

/** It is cut to the gap between the symbols around @offset, which has none. */
static bool find_nameless(struct body *body, uint64_t offset, struct symbol *symbol)
{
	if (body->binary.kind != BINARY_FILE && body->binary.kind != BINARY_VDSO)
		return false;
	if (first_try(body, PART_BOUNDS))
		notice_error(body_notices(body), NOTICE_WARNING, load_function_bounds(body));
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

static bool find_symbol(struct body *body, uint64_t offset, struct symbol *symbol)
{
	if (body->binary.kind == BINARY_GENERATED) {
		const char *name = body->source.symbol(body->source.context, offset, &symbol->start,
						       &symbol->size);
		if (!name || map_pointer(&body->symbols, symbol->start))
			return name;
		return (symbol->raw_name = intern_string(&body->strings, name));
	}
	return symtab_find(body_symtab(body), offset, symbol);
}

static bool is_hidden(const struct body *body)
{
	return body->registry->options.no_kernel_symbols && binary_is_kernel(&body->binary);
}

/** Most offsets lie in a symbol that was asked for before, whose alias is chosen already. */
static const struct symbol *known_symbol(const struct body *body, uint64_t offset)
{
	const struct symtab *symtab = &body->symtab;
	size_t next = count_at_most(symtab->items, symtab->count, start, offset);
	const struct symbol *known =
		next ? map_pointer(&body->symbols, symtab->items[next - 1].start) : NULL;

	return known && !known->is_nameless && offset - known->start < known->size ? known : NULL;
}

/** Whether there may be symbols here that the recorder did not have. */
static bool has_gained_symbols(struct body *body)
{
	return !body->embedded.had_dwarf &&
	       (image_section_of_type(body_file(body), SHT_SYMTAB) || body_debug_file(body));
}

static const struct symbol *symbol_at(struct body *body, uint64_t offset, bool with_nameless)
{
	if (body->binary.kind == BINARY_ANONYMOUS || is_hidden(body))
		return NULL;
	SCOPED(lock) pthread_mutex_t *held = lock(&body->lock);
	const struct span *embedded = spans_find(&body->embedded.symbols, offset);
	const struct symbol *known = embedded ? embedded->value : NULL;
	if (known && (!known->is_nameless || !has_gained_symbols(body)))
		return with_nameless || !known->is_nameless ? known : NULL;
	const struct symbol *nameless = known;
	if ((known = known_symbol(body, offset)))
		return known;

	struct symbol symbol = {};
	if (!find_symbol(body, offset, &symbol)) {
		if (!with_nameless)
			return NULL;
		if (nameless || !find_nameless(body, offset, &symbol))
			return nameless;
	}
	if ((known = map_pointer(&body->symbols, symbol.start)))
		return known;
	return complete_symbol(body, &symbol) ? body_keep_symbol(body, symbol) : NULL;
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

/** The file that says where segments lie: failing the binary, its debug file. */
static const struct image *layout_of(struct body *body)
{
	return body_file(body) ?: body_debug_file(body);
}

static uint64_t body_address(struct body *body, uint64_t offset)
{
	const struct image *layout = layout_of(body);
	if (!layout)
		return offset;
	if (body->binary.kind == BINARY_KERNEL)
		return offset - body->slide;
	if (body->binary.kind == BINARY_MODULE)
		return offset + MODULE_ADDRESS;
	const struct segment *segment = segment_at_offset(&layout->segments, offset);
	return segment ? offset - segment->offset + segment->address : offset;
}

uint64_t body_offset(struct body *body, uint64_t address)
{
	const struct image *layout = layout_of(body);
	if (!layout)
		return address;
	if (body->binary.kind == BINARY_KERNEL)
		return address + body->slide;
	if (body->binary.kind == BINARY_MODULE)
		return address - MODULE_ADDRESS;
	const struct segment *segment = segment_at_address(&layout->segments, address);
	return segment ? address - segment->address + segment->offset : address;
}

uint64_t binary_address(struct binary *binary, uint64_t offset)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	if (body->source.address)
		return body->source.address(body->source.context, offset);
	const struct segment *segment = segment_at_offset(&body->embedded.segments, offset);
	return segment ? offset - segment->offset + segment->address : body_address(body, offset);
}

uint64_t binary_offset(struct binary *binary, uint64_t address)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	const struct segment *segment = segment_at_address(&body->embedded.segments, address);
	return segment ? address - segment->address + segment->offset : body_offset(body, address);
}

bool binary_segment(struct binary *binary, uint64_t offset, struct segment *segment)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	const struct image *file = body_file(body);
	const struct segment *found =
		file ? segment_at_address(&file->segments, body_address(body, offset)) : NULL;
	if (!found)
		return false;
	*segment = *found;
	segment->offset = body_offset(body, found->address);
	return true;
}

static bool describe_embedded(struct body *body, uint64_t offset, enum source_detail detail,
			      struct source_site *site)
{
	struct embedded *embedded = &body->embedded;
	const struct span *span = spans_find(
		detail == DETAIL_INLINES ? &embedded->inlines : &embedded->lines, offset);
	if (!span)
		return detail == DETAIL_INLINES && embedded->had_dwarf;
	site->start = span->start;
	site->end = span->start + span->size;
	for (const struct embedded_frame *frame = span->value;
	     frame && site->count < SOURCE_FRAMES_MAX; frame = frame->caller)
		site->frames[site->count++] = frame->source;
	return true;
}

static bool describe_generated(struct body *body, uint64_t offset, struct source_site *site)
{
	struct source_frame frame = {};
	if (!body->source.line ||
	    !body->source.line(body->source.context, offset, &frame.file, &frame.line))
		return false;
	frame.file = intern_string(&body->strings, frame.file);
	site->frames[site->count++] = frame;
	return true;
}

static bool describe_from_file(struct body *body, uint64_t offset, enum source_detail detail,
			       struct source_site *site)
{
	// Every view asks for inlines. If all functions have names, they are not worth a download.
	if (detail == DETAIL_INLINES && body->embedded.is_present && !body->embedded.has_nameless &&
	    body_dwarf_takes_download(body))
		return false;
	if (!body_dwarf(body) && !body_go_table(body)) {
		if (detail != DETAIL_INLINES && !binary_is_kernel(&body->binary))
			body_complain(body);
		return false;
	}
	uint64_t address = body_address(body, offset);
	site->start = address;
	site->end = address + 1;
	if (body->dwarf)
		notice_error(body_notices(body), NOTICE_WARNING,
			     lines_describe(body, address, detail, site));
	else
		pclntab_describe(body->go_table, address, detail, site);
	site->start += offset - address;
	site->end += offset - address;
	return true;
}

bool binary_describe(struct binary *binary, uint64_t offset, enum source_detail detail,
		     struct source_site *site)
{
	struct body *body = body_of(binary);
	site->start = offset;
	site->end = offset + 1;
	site->count = 0;
	if (binary->kind == BINARY_ANONYMOUS || is_hidden(body))
		return false;
	SCOPED(lock) pthread_mutex_t *held = lock(&body->lock);
	if (binary->kind == BINARY_GENERATED)
		return detail != DETAIL_INLINES && describe_generated(body, offset, site);
	return describe_embedded(body, offset, detail, site) ||
	       describe_from_file(body, offset, detail, site);
}

static size_t shown_frames(struct binary *binary, uint64_t offset, enum source_detail detail,
			   struct source_frame *frames)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct source_site site;
	binary_describe(binary, offset, detail, &site);
	for (size_t i = 0; i < site.count; i++) {
		frames[i] = site.frames[i];
		frames[i].function = body_frame_name(body_of(binary), &frames[i]);
	}
	return site.count;
}

size_t binary_inlines(struct binary *binary, uint64_t offset,
		      struct source_frame frames[SOURCE_FRAMES_MAX])
{
	return shown_frames(binary, offset, DETAIL_INLINES, frames);
}

size_t binary_source_frames(struct binary *binary, uint64_t offset,
			    struct source_frame frames[SOURCE_FRAMES_MAX])
{
	size_t count = shown_frames(binary, offset, DETAIL_FRAMES, frames);
	const struct symbol *symbol = count ? binary_shown_symbol(binary, offset) : NULL;
	if (symbol)
		frames[count - 1].function = binary_symbol_name(binary, symbol);
	return count;
}

bool binary_line(struct binary *binary, uint64_t offset, const char **file, uint32_t *line)
{
	struct source_site site;
	binary_describe(binary, offset, DETAIL_LINE, &site);
	if (!site.count || !site.frames[0].file)
		return false;
	*file = site.frames[0].file;
	*line = site.frames[0].line;
	return true;
}

static bool append_embedded_code(struct body *body, uint64_t offset, uint64_t size,
				 struct text *bytes)
{
	size_t length_before = bytes->length;
	for (uint64_t done = 0; done < size;) {
		const struct span *span = spans_find(&body->embedded.code, offset + done);
		if (!span) {
			bytes->length = length_before;
			return false;
		}
		uint64_t skipped = offset + done - span->start;
		uint64_t part = min(size - done, span->size - skipped);
		text_bytes(bytes, (const char *)span->value + skipped, part);
		done += part;
	}
	return true;
}

struct error *binary_code(struct binary *binary, uint64_t offset, uint64_t size, struct text *bytes)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	if (append_embedded_code(body, offset, size, bytes))
		return text_flush(bytes);
	const void *code = NULL;
	if (body->source.code)
		code = body->source.code(body->source.context, offset, size);
	else if (body_file(body))
		code = image_bytes(body->file, body_address(body, offset), size);
	else
		return body_problem(body);
	if (!code)
		return error_new(ERROR_NOT_FOUND, "%s holds no code at offset %#lx", binary->path,
				 (unsigned long)offset);
	text_bytes(bytes, code, size);
	return text_flush(bytes);
}

struct error *binary_file(struct binary *binary, struct binary_file *file)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	const struct image *image = body_file(body_of(binary));
	if (!image)
		return body_problem(body_of(binary));
	*file = (struct binary_file){
		.path = image->path,
		.build_id = image->build_id,
		.modified_ns = image->modified_ns,
		.entry = image->header.e_entry,
		.machine = image->header.e_machine,
		.type = image->header.e_type,
	};
	return NULL;
}

uint16_t binary_machine(struct binary *binary)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct body *body = body_of(binary);
	if (body->source.machine || body->embedded.machine)
		return body->source.machine ?: body->embedded.machine;
	if (body_file(body))
		return body->file->header.e_machine;
	const struct header *header = body->registry->options.header;
	return arch_by_name(header ? header->host.arch : NULL)->elf_machine;
}

Elf *binary_elf(struct binary *binary)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	const struct image *image = body_file(body_of(binary));
	return image ? image->elf : NULL;
}
