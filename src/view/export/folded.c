// Lines of "comm;root;...;leaf WEIGHT", in the order of their names.
//
// Each name is escaped once and given its rank among all names. Stacks are then sorted by ranks,
// which brings together those that read the same.
#include "base/escape.h"
#include "view/export/export.h"

struct line {
	uint32_t comm; // A rank.
	uint32_t depth;
	const uint32_t *frames;
	uint64_t weight;
};

struct folding {
	struct interner names;
	VEC(struct interned) ranked;
	struct u32_vec of_thread, of_function, of_frame; // Ids of names, and then their ranks.
	VEC(struct line) lines;
	struct text raw, escaped;
};

static void folding_deinit(struct folding *folding)
{
	interner_deinit(&folding->names);
	vec_deinit(&folding->ranked);
	vec_deinit(&folding->of_thread);
	vec_deinit(&folding->of_function);
	vec_deinit(&folding->of_frame);
	vec_deinit(&folding->lines);
	text_deinit(&folding->raw);
	text_deinit(&folding->escaped);
}
DEFINE_SCOPED_VALUE(folding);

/** The format has no quoting: a semicolon becomes a colon, and no name is empty. */
static struct error *add_name(struct folding *folding, const char *name, struct u32_vec *ids)
{
	struct text *escaped = &folding->escaped;
	uint32_t id;

	escaped->length = 0;
	text_name(escaped, *name ? name : "[unnamed]");
	TRY(text_flush(escaped));
	for (size_t i = 0; i < escaped->length; i++)
		if (escaped->data[i] == ';')
			escaped->data[i] = ':';
	TRY(intern_bytes(&folding->names, escaped->data, escaped->length, &id));
	return vec_push(ids, id);
}

static int compare_names(const void *left, const void *right, void *names)
{
	return strcmp(interner_bytes(names, *(const uint32_t *)left),
		      interner_bytes(names, *(const uint32_t *)right));
}

static struct error *rank_names(struct folding *folding, const struct profile *profile)
{
	SCOPED(vec) struct u32_vec order = {};
	SCOPED(vec) struct u32_vec ranks = {};

	for (uint32_t id = 0; id < folding->names.entries.count; id++)
		TRY(vec_push(&order, id));
	vec_sort_with(&order, compare_names, &folding->names);
	TRY(vec_resize(&ranks, order.count));
	vec_for_each(id, &order) {
		ranks.items[*id] = folding->ranked.count;
		TRY(vec_push(&folding->ranked, folding->names.entries.items[*id]));
	}
	vec_for_each(id, &folding->of_thread)
		*id = ranks.items[*id];
	vec_for_each(frame, &profile->frames)
		TRY(vec_push(&folding->of_frame,
			     ranks.items[folding->of_function.items[frame->function]]));
	return NULL;
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct line *a = left, *b = right;
	const uint32_t *ranks = context;

	if (a->comm != b->comm)
		return compare(a->comm, b->comm);
	for (uint32_t i = 1; i <= min(a->depth, b->depth); i++) {
		uint32_t in_a = ranks[a->frames[a->depth - i]],
			 in_b = ranks[b->frames[b->depth - i]];
		if (in_a != in_b)
			return compare(in_a, in_b);
	}
	return compare(a->depth, b->depth);
}

static void write_line(const struct folding *folding, const struct line *line, struct text *out)
{
	struct interned name = folding->ranked.items[line->comm];

	text_bytes(out, name.bytes, name.size);
	for (uint32_t i = line->depth; i--;) {
		name = folding->ranked.items[folding->of_frame.items[line->frames[i]]];
		text_char(out, ';');
		text_bytes(out, name.bytes, name.size);
	}
	text_char(out, ' ');
	text_unsigned(out, line->weight, 0);
	text_char(out, '\n');
}

struct error *export_folded(const struct export *export)
{
	const struct profile *profile = export->profile;
	SCOPED(folding) struct folding folding = {};

	vec_for_each(thread, &profile->threads)
		TRY(add_name(&folding, thread->comm, &folding.of_thread));
	vec_for_each(function, &profile->functions) {
		folding.raw.length = 0;
		export_function_name(&folding.raw, profile, function);
		TRY(text_flush(&folding.raw));
		TRY(add_name(&folding, text_string(&folding.raw), &folding.of_function));
	}
	TRY(rank_names(&folding, profile));

	vec_for_each(tally, &profile->tallies) {
		struct profile_stack stack = profile_stack_of(profile, tally);
		struct line line = { folding.of_thread.items[tally->thread], stack.depth,
				     stack.frames, export_weight(export, tally) };
		if (tally->event == export->event)
			TRY(vec_push(&folding.lines, line));
	}
	vec_sort_with(&folding.lines, compare_lines, folding.of_frame.items);
	vec_for_each(line, &folding.lines) {
		if (line < vec_last(&folding.lines) &&
		    !compare_lines(line, line + 1, folding.of_frame.items))
			line[1].weight += line->weight;
		else
			write_line(&folding, line, export->out);
	}
	return NULL;
}
