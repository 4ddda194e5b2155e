#include "view/script/places.h"

#include "base/escape.h"
#include "binary/disassemble/disassemble.h"
#include "view/script/fields.h"

// Past this much text, all is forgotten and made again as it is needed.
#define TEXT_BYTES_LIMIT ((size_t)128 << 20)
#define LONGEST_INSTRUCTION 15

_Static_assert(sizeof(struct place_style) == sizeof(uint64_t), "it is compared as one number");

/** All that a text depends on. */
struct printed_place {
	struct binary *binary; // NULL if nothing is mapped.
	uint64_t offset;
	uint64_t shown_address; // 0 in the forms that have none.
	struct place_style style;
};

struct error *places_init(struct places *places)
{
	places->recent = calloc(RECENT_PLACES, sizeof(*places->recent));
	return places->recent ? NULL : error_no_memory();
}

static void forget_texts(struct places *places)
{
	map_deinit(&places->known);
	arena_deinit(&places->arena);
	places->bytes = 0;
}

void places_deinit(struct places *places)
{
	forget_texts(places);
	free(places->recent);
	text_deinit(&places->scratch);
	disassembler_destroy(places->disassembler);
	error_destroy(places->failure);
}

/** perf shows an unwound return address as the last byte of its call. */
static uint64_t as_shown(const struct printed_place *place, uint64_t position)
{
	return position - (place->style.returning == RETURN_TO_CALL && position);
}

static size_t find_frames(const struct printed_place *place, unsigned details,
			  struct place_frame *frames)
{
	return place_frames(&(struct place){ place->binary, place->offset, .address = place->offset,
					     .is_return_address = place->style.returning !=
								  NOT_A_RETURN },
			    details, frames);
}

static void print_symbol(struct text *out, const struct printed_place *place,
			 const struct place_frame *frame, bool with_offset)
{
	text_name(out, frame->function ?: "[unknown]");
	if (frame->symbol && with_offset) {
		text_add(out, "+0x");
		text_hex(out, as_shown(place, frame->distance), 0);
	}
}

static void print_dso(struct text *out, const struct places *places,
		      const struct printed_place *place)
{
	const char *path = place->binary ? place->binary->path : "[unknown]";
	// Without a build id, nothing says that the file at its path is that module.
	if (place->binary && place->binary->kind == BINARY_MODULE && !place->binary->build_id.size)
		path = place->binary->name;
	if (places->kernel_path && place->binary && binary_is_kernel(place->binary)) {
		struct binary_file file;
		SCOPED(error) struct error *not_found = binary_file(place->binary, &file);
		path = not_found ? path : file.path;
	}
	text_char(out, '(');
	text_name(out, path);
	if (place->binary && place->style.fields & SHOW_DSO_OFFSET) {
		text_add(out, "+0x");
		text_hex(out, as_shown(place, place->offset), 0);
	}
	text_char(out, ')');
}

static void print_source_line(struct text *out, const struct places *places,
			      const struct printed_place *place, const struct place_frame *frame)
{
	text_add(out, "\n  ");
	if (frame->file) {
		text_name(out, places->full_source_paths ? frame->file : basename(frame->file));
		text_char(out, ':');
		text_unsigned(out, frame->line, 0);
		return;
	}
	text_name(out, place->binary->name);
	text_char(out, '[');
	text_hex(out, binary_address(place->binary, as_shown(place, place->offset)), 0);
	text_char(out, ']');
}

/** What follows an address. */
static void print_function(struct text *out, const struct places *places,
			   const struct printed_place *place, const struct place_frame *frame)
{
	uint32_t fields = place->style.fields;
	if (fields & SHOW_SYMBOL) {
		text_char(out, ' ');
		print_symbol(out, place, frame, fields & SHOW_SYMBOL_OFFSET);
	}
	if (fields & SHOW_DSO && !frame->is_inlined) {
		text_char(out, ' ');
		print_dso(out, places, place);
	}
	if (fields & SHOW_SOURCE_LINE && place->binary)
		print_source_line(out, places, place, frame);
	if (frame->is_inlined)
		text_add(out, " (inlined)");
}

static bool is_last_symbol(const struct places *places, const char *name)
{
	vec_for_each(last, places->last_symbols)
		if (name && !strcmp(*last, name))
			return true;
	return false;
}

/** Returns whether a chain ends here. */
static bool print_functions(struct text *out, const struct places *places,
			    const struct printed_place *place)
{
	struct place_frame frames[PLACE_FRAMES_MAX];
	unsigned details = (place->style.with_inlines ? WITH_INLINES : 0) |
			   (place->style.fields & SHOW_SOURCE_LINE ? WITH_LINES : 0);
	size_t count = 1;
	frames[0] = (struct place_frame){};
	if (details || place->style.fields & SHOW_SYMBOL || places->last_symbols->count)
		count = find_frames(place, details, frames);
	if (place->style.form == PLACE_INLINE) {
		print_function(out, places, place, frames);
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		text_char(out, '\t');
		text_hex(out, place->shown_address, 16);
		print_function(out, places, place, &frames[i]);
		text_char(out, '\n');
		if (is_last_symbol(places, frames[i].function))
			return true;
	}
	return false;
}

static void print_branch_end(struct text *out, const struct places *places,
			     const struct printed_place *place)
{
	if (place->style.form == PLACE_BRANCH_SYMBOL) {
		struct place_frame holder;
		find_frames(place, 0, &holder);
		print_symbol(out, place, &holder, true);
	} else {
		text_add(out, "0x");
		text_hex(out, place->shown_address, 0);
	}
	if (place->style.fields & SHOW_DSO)
		print_dso(out, places, place);
}

struct error *instruction_at(struct disassembler **disassembler, struct binary *binary,
			     uint64_t offset, struct text *code)
{
	for (size_t size = LONGEST_INSTRUCTION; binary && size && !code->length; size--)
		error_destroy(binary_code(binary, offset, size, code));
	if (!code->length)
		return NULL;
	if (!*disassembler)
		TRY(disassembler_create(binary_machine(binary), disassembler));
	struct instruction decoded = disassembler_decode(*disassembler, (const uint8_t *)code->data,
							 code->length, 0);
	code->length = decoded.kind == INSTRUCTION_INVALID ? 0 : decoded.length;
	return NULL;
}

static struct error *print_instruction(struct text *out, struct places *places,
				       const struct printed_place *place)
{
	SCOPED(text) struct text code = {};

	TRY(instruction_at(&places->disassembler, place->binary, place->offset, &code));
	if (place->style.fields & SHOW_INSTRUCTION_LENGTH)
		text_printf(out, " ilen: %zu", code.length);
	for (size_t i = 0; place->style.fields & SHOW_INSTRUCTION && i < code.length; i++)
		text_printf(out, "%s %02x", i ? "" : " insn:", (uint8_t)code.data[i]);
	return NULL;
}

/** A place is kept with its text right behind it, so that one fetch from memory brings both. */
static struct error *add_text(struct places *places, const struct printed_place *place, void **kept)
{
	struct text *out = &places->scratch;
	bool ends_chain = false;
	out->length = 0;
	if (place->style.form == PLACE_INSTRUCTION)
		TRY(print_instruction(out, places, place));
	else if (place->style.form == PLACE_INLINE || place->style.form == PLACE_FRAME)
		ends_chain = print_functions(out, places, place);
	else
		print_branch_end(out, places, place);
	TRY(text_flush(out));
	size_t size = sizeof(*place) + sizeof(struct place_text) + out->length;
	struct printed_place *copy = arena_alloc(&places->arena, size);
	TRY(check_memory(copy));
	*copy = *place;
	struct place_text *text = (struct place_text *)(copy + 1);
	*text = (struct place_text){ out->length, ends_chain };
	memcpy(text->bytes, text_string(out), out->length);
	places->bytes += size;
	*kept = copy;
	return NULL;
}

static struct printed_place locate(const struct space *space, uint64_t address,
				   struct place_style style)
{
	const struct mapping *mapping;
	struct place at = place_at(space, style.cpumode, address, style.returning != NOT_A_RETURN,
				   &mapping);
	struct printed_place place = { at.binary, at.offset, 0, style };
	if (!at.is_return_address)
		place.style.returning = NOT_A_RETURN;
	// perf shows where in its file a frame is, for user code that has a file.
	bool is_in_file = at.binary && !mapping->is_kernel && !mapping->jit;
	if (style.form == PLACE_FRAME || style.form == PLACE_BRANCH_OFFSET)
		place.shown_address = as_shown(&place, is_in_file ? at.offset : address);
	else if (style.form == PLACE_BRANCH)
		place.shown_address = address;
	return place;
}

const struct place_text *places_make(struct places *places, const struct space *space,
				     uint64_t address, struct place_style style)
{
	static const struct place_text nothing = {};
	if (places->failure)
		return &nothing;
	if (places->bytes > TEXT_BYTES_LIMIT) {
		forget_texts(places);
		memset(places->recent, 0, RECENT_PLACES * sizeof(*places->recent));
	}
	struct printed_place place = locate(space, address, style);
	struct map_entry *known = map_ensure(&places->known, hash_bytes(&place, sizeof(place), 0));
	if (!known)
		places->failure = error_no_memory();
	else if (!known->pointer || memcmp(known->pointer, &place, sizeof(place)) != 0)
		places->failure = add_text(places, &place, &known->pointer);
	return places->failure ? &nothing :
				 (const void *)((struct printed_place *)known->pointer + 1);
}
