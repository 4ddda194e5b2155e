// The instructions of hot functions. They go by their offsets, which say nothing of where the
// kernel or a process lay in memory.
#include "view/flame/code.h"

#include <inttypes.h>

#include "base/containers/radix.h"
#include "view/annotate/annotation.h"

enum {
	SHORT_FUNCTION = 200, // Of one with more instructions, only those around its samples go in.
	CONTEXT = 8,
};

struct sampled_instruction {
	struct binary *binary;
	uint64_t offset;
	uint32_t spot;
};

/** One symbol, and the part of its samples that is still to be written. */
struct listing_writer {
	struct binary *binary;
	const struct symbol *symbol;
	const struct sampled_instruction *next, *end;
	struct json *json;
};

/** The symbol's own line, and the innermost function that is inlined there. */
static void write_origin(const struct listing_writer *writer, uint64_t offset)
{
	struct source_frame frames[SOURCE_FRAMES_MAX];
	size_t count = binary_source_frames(writer->binary, offset, frames);
	if (count && frames[count - 1].line)
		json_unsigned(writer->json, "line", frames[count - 1].line);
	if (count > 1 && frames[0].function)
		json_quoted(writer->json, "inlined", frames[0].function);
}

/** @text may be NULL. */
static void write_instruction(struct listing_writer *writer, uint64_t offset, uint64_t length,
			      const char *text, bool follows_gap)
{
	struct json *json = writer->json;
	json_in_object(json, NULL) {
		json_unsigned(json, "offset", offset - writer->symbol->start);
		if (text)
			json_quoted(json, "text", text);
		if (follows_gap)
			json_bool(json, "followsGap", true);
		write_origin(writer, offset);
		if (writer->next < writer->end && writer->next->offset < offset + length)
			json_in_array(json, "spots")
				for (; writer->next < writer->end &&
				       writer->next->offset < offset + length;
				     writer->next++)
					json_unsigned(json, NULL, writer->next->spot);
	}
}

static void format_instruction(const struct annotation *annotation, const struct listing_line *line,
			       struct text *text)
{
	text->length = 0;
	text_padded(text, line->text, -6);
	if (line->target_line != NO_LINE)
		text_printf(text, " +0x%" PRIx64, line->instruction.target - annotation->address);
	else if (line->target_name && line->instruction.is_direct)
		text_printf(text, " %s", line->target_name);
	else if (line->target_name)
		text_printf(text, " %s  # %s", line->operands, line->target_name);
	else
		text_printf(text, " %s", line->operands);
}

static struct error *write_disassembly(struct listing_writer *writer,
				       const struct annotation *annotation)
{
	const struct listing_line *lines = annotation->lines.items;
	size_t count = annotation->lines.count, shown_until = 0, last_shown = SIZE_MAX;
	uint64_t to_offset = writer->symbol->start - annotation->address;
	SCOPED(text) struct text text = {};
	for (size_t i = 0; i < count; i++) {
		const struct instruction *ahead = &lines[min(i + CONTEXT, count - 1)].instruction;
		const struct sampled_instruction *next = writer->next;
		bool nears_sample = next < writer->end &&
				    next->offset < ahead->address + ahead->length + to_offset;
		if (count > SHORT_FUNCTION && !nears_sample && i >= shown_until)
			continue;
		format_instruction(annotation, &lines[i], &text);
		write_instruction(writer, lines[i].instruction.address + to_offset,
				  lines[i].instruction.length, text_string(&text),
				  i != last_shown + 1);
		last_shown = i;
		if (writer->next != next)
			shown_until = i + 1 + CONTEXT;
	}
	return text_flush(&text);
}

static struct error *write_listing(const struct flame *flame, struct annotator *annotator,
				   struct listing_writer *writer)
{
	struct json *json = writer->json;
	SCOPED(annotation) struct annotation annotation = {};
	SCOPED(error) struct error *problem = NULL;
	if (flame->source.text.wanted)
		problem = annotation_init(&annotation, annotator, writer->binary, writer->symbol);
	json_in_object(json, NULL) {
		json_unsigned(json, "function", flame->spots.items[writer->next->spot].holder);
		if (problem)
			json_quoted(json, "problem", problem->message);
		json_in_array(json, "instructions") {
			if (!problem)
				TRY(write_disassembly(writer, &annotation));
			while (writer->next < writer->end)
				write_instruction(writer, writer->next->offset, 1, NULL, false);
		}
	}
	return NULL;
}

struct error *flame_write_listings(const struct flame *flame, struct json *json)
{
	const struct profile *profile = flame->source.profile;
	SCOPED(vec) VEC(struct sampled_instruction) sampled = {};
	SCOPED(annotator)
	struct annotator annotator = { { .no_source = true }, profile, flame->source.text.header };
	for (uint32_t id = 0; id < flame->spots.count; id++) {
		uint32_t frame = flame->spots.items[id].frame;
		if (frame != PROFILE_NONE)
			TRY(vec_push(&sampled, (struct sampled_instruction){
						       profile_module_of(profile, frame)->binary,
						       profile->frames.items[frame].offset, id }));
	}
	TRY(vec_sort_by(&sampled, offset));
	TRY(vec_sort_by(&sampled, binary));
	for (size_t from = 0, to = 1; from < sampled.count; from = to++) {
		const struct sampled_instruction *first = &sampled.items[from];
		const struct symbol *symbol = binary_shown_symbol(first->binary, first->offset);
		if (!symbol)
			continue;
		while (to < sampled.count && sampled.items[to].binary == first->binary &&
		       sampled.items[to].offset - symbol->start < symbol->size)
			to++;
		TRY(write_listing(flame, &annotator,
				  &(struct listing_writer){ first->binary, symbol, first,
							    sampled.items + to, json }));
	}
	return NULL;
}
