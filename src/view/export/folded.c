// Lines of "comm;root;...;leaf WEIGHT", in the order of their names.
//
// Each name is escaped once and given its rank among all names. Stacks that read the same then
// have the same ranks, and sort by them.
#include "base/escape.h"

#include "view/export/export.h"
#include <endian.h>

/** The ranks of a thread's name and of its frames from the root, big-endian for memcmp(). */
struct line {
	struct interned ranks;
	uint64_t weight;
};

struct folding {
	struct interner names, stacks;
	VEC(struct interned) ranked;
	struct u32_vec of_thread, of_function, of_frame; // Ids of names, and then their ranks.
	VEC(struct line) lines; // By the id of their stacks, until they are sorted.
	struct u32_vec stack;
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
	vec_deinit(&folding->stack);
	interner_deinit(&folding->stacks);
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

static struct error *add_line(struct folding *folding, const struct export *export,
			      const struct profile_tally *tally)
{
	struct profile_stack stack = profile_stack_of(export->profile, tally);
	uint32_t id;

	TRY(vec_reserve(&folding->stack, stack.depth + 1));
	uint32_t *ranks = folding->stack.items;
	ranks[0] = htobe32(folding->of_thread.items[tally->thread]);
	for (uint32_t i = 0; i < stack.depth; i++)
		ranks[stack.depth - i] = htobe32(folding->of_frame.items[stack.frames[i]]);
	TRY(intern_bytes(&folding->stacks, ranks, (stack.depth + 1) * sizeof(*ranks), &id));
	if (id == folding->lines.count)
		TRY(vec_push(&folding->lines, (struct line){ folding->stacks.entries.items[id] }));
	folding->lines.items[id].weight += export_weight(export, tally);
	return NULL;
}

static int compare_lines(const void *left, const void *right)
{
	struct interned a = ((const struct line *)left)->ranks,
			b = ((const struct line *)right)->ranks;

	return memcmp(a.bytes, b.bytes, min(a.size, b.size)) ?: compare(a.size, b.size);
}

static void write_line(const struct folding *folding, const struct line *line, struct text *out)
{
	const uint32_t *ranks = line->ranks.bytes;
	size_t count = line->ranks.size / sizeof(*ranks);

	for (size_t i = 0; i < count; i++) {
		struct interned name = folding->ranked.items[be32toh(ranks[i])];
		text_bytes(out, name.bytes, name.size);
		text_char(out, i + 1 < count ? ';' : ' ');
	}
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

	vec_for_each(tally, &profile->tallies)
		if (tally->event == export->event)
			TRY(add_line(&folding, export, tally));
	vec_sort(&folding.lines, compare_lines);
	vec_for_each(line, &folding.lines)
		write_line(&folding, line, export->out);
	return NULL;
}
