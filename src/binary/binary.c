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
	free(body->settled_names);
	free(body->settled_bounds);
	kallsyms_copy_destroy(body->kallsyms_copy);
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
	if (binary->kind == BINARY_ANONYMOUS || body_is_hidden(body))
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
