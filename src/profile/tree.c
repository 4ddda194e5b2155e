#include "profile/tree.h"

#include <inttypes.h>

/** What is left of one stack, below the node that holds it. */
struct tree_walk {
	const uint32_t *frames; // Of the stack.
	int32_t next, left;
	struct weight weight;
};

struct call_forest {
	const struct profile *profile;
	struct tree_options options;
	int step;		  // From one frame of a walk to the next.
	uint32_t *label_of_frame; // Frames with one label share a node.
	uint32_t *child_of_label; // While a node is split: the child's position plus one.
	VEC(struct call_node) children;
	VEC(struct tree_walk) spare_walks;
	struct arena nodes;
};

static struct error *label_frames(struct call_forest *forest)
{
	const struct profile *profile = forest->profile;
	SCOPED(interner) struct interner labels = {};

	for (size_t i = 0; i < profile->frames.count; i++) {
		const struct profile_frame *frame = &profile->frames.items[i];
		uint64_t label[3] = { frame->function };

		if (forest->options.key == TREE_BY_FUNCTION) {
			forest->label_of_frame[i] = frame->function;
			continue;
		}
		if (forest->options.key == TREE_BY_ADDRESS) {
			label[1] = frame->offset;
		} else {
			label[1] = (uintptr_t)frame->file;
			label[2] = frame->line;
		}
		TRY(intern_bytes(&labels, label, sizeof(label), &forest->label_of_frame[i]));
	}
	return NULL;
}

struct error *call_forest_create(const struct profile *profile, const struct tree_options *options,
				 struct call_forest **ret)
{
	SCOPED(call_forest) struct call_forest *forest = calloc(1, sizeof(*forest));

	if (!forest)
		return error_no_memory();
	forest->profile = profile;
	forest->options = *options;
	forest->step = options->order == ORDER_CALLER ? -1 : 1;
	forest->label_of_frame = calloc(profile->frames.count + 1, sizeof(uint32_t));
	forest->child_of_label = calloc(profile->frames.count + 1, sizeof(uint32_t));
	if (!forest->label_of_frame || !forest->child_of_label)
		return error_no_memory();
	TRY(label_frames(forest));
	*ret = TAKE(forest);
	return NULL;
}

void call_forest_clear(struct call_forest *forest)
{
	arena_deinit(&forest->nodes);
}

void call_forest_destroy(struct call_forest *forest)
{
	if (!forest)
		return;
	call_forest_clear(forest);
	vec_deinit(&forest->children);
	vec_deinit(&forest->spare_walks);
	free(forest->label_of_frame);
	free(forest->child_of_label);
	free(forest);
}

static inline uint32_t label_ahead(const struct call_forest *forest, const struct tree_walk *walk,
				   int32_t distance)
{
	return forest->label_of_frame[walk->frames[walk->next + distance * forest->step]];
}

static inline void advance(const struct call_forest *forest, struct tree_walk *walk,
			   int32_t distance)
{
	walk->next += distance * forest->step;
	walk->left -= distance;
}

/** Drop the walks that have ended, which are the node's own weight. */
static void settle(struct call_node *node)
{
	uint32_t going_on = 0;

	for (uint32_t i = 0; i < node->walk_count; i++) {
		if (node->walks[i].left)
			node->walks[going_on++] = node->walks[i];
		else
			weight_add(&node->self, node->walks[i].weight);
	}
	node->walk_count = going_on;
	node->has_children = going_on;
}

/** How many frames all the walks of @node have in common from here on. */
static int32_t shared_length(const struct call_forest *forest, const struct call_node *node)
{
	const struct tree_walk *first = node->walks;
	int32_t length = first->left;

	for (uint32_t i = 1; length && i < node->walk_count; i++) {
		const struct tree_walk *walk = &node->walks[i];
		int32_t same = 0, limit = min(length, walk->left);

		while (same < limit &&
		       label_ahead(forest, walk, same) == label_ahead(forest, first, same))
			same++;
		length = same;
	}
	return length;
}

/** A run without branches is made in one go: its stacks are read once, not once for each frame. */
static struct error *grow_run(struct call_forest *forest, struct call_node *node, int32_t length)
{
	struct call_node *run = arena_array(&forest->nodes, length, sizeof(*run));
	struct tree_walk *walks = node->walks;
	uint32_t walk_count = node->walk_count;
	struct weight total = { node->total.period - node->self.period,
				node->total.samples - node->self.samples };

	if (!run)
		return error_no_memory();
	for (int32_t i = 0; i < length; node = &run[i++]) {
		node->has_children = true;
		node->children = &run[i];
		node->child_count = 1;
		run[i].frame = walks->frames[walks->next + i * forest->step];
		run[i].total = total;
	}
	for (uint32_t i = 0; i < walk_count; i++)
		advance(forest, &walks[i], length);
	node->walks = walks;
	node->walk_count = walk_count;
	settle(node);
	return NULL;
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct call_node *a = left, *b = right;
	const struct profile *profile = context;
	const struct profile_frame *frames = profile->frames.items;

	return compare(b->total.period, a->total.period) ?:
	       strcmp(profile_function_of(profile, a->frame)->name,
		      profile_function_of(profile, b->frame)->name) ?:
	       compare(frames[a->frame].line, frames[b->frame].line) ?:
	       compare(frames[a->frame].offset, frames[b->frame].offset);
}

/** Find the children of @node, with their totals and how many walks each will have. */
static struct error *count_children(struct call_forest *forest, const struct call_node *node)
{
	forest->children.count = 0;
	for (uint32_t i = 0; i < node->walk_count; i++) {
		const struct tree_walk *walk = &node->walks[i];
		uint32_t *position = &forest->child_of_label[label_ahead(forest, walk, 0)];

		if (!*position) {
			struct call_node child = { .frame = walk->frames[walk->next] };
			TRY(vec_push(&forest->children, child));
			*position = forest->children.count;
		}
		struct call_node *child = &forest->children.items[*position - 1];
		weight_add(&child->total, walk->weight);
		child->walk_count++;
	}
	return NULL;
}

/** Sort the walks of @node in place, so that each child has a slice of them. */
static struct error *deal_walks(struct call_forest *forest, struct call_node *node)
{
	struct tree_walk *slice = node->walks;

	forest->spare_walks.count = 0;
	TRY(vec_append(&forest->spare_walks, node->walks, node->walk_count));
	vec_for_each(child, &forest->children) {
		child->walks = slice;
		slice += child->walk_count;
		child->walk_count = 0;
	}
	vec_for_each(walk, &forest->spare_walks) {
		uint32_t position = forest->child_of_label[label_ahead(forest, walk, 0)];
		struct call_node *child = &forest->children.items[position - 1];

		advance(forest, walk, 1);
		if (walk->left)
			child->walks[child->walk_count++] = *walk;
		else
			weight_add(&child->self, walk->weight);
	}
	return NULL;
}

static struct error *split(struct call_forest *forest, struct call_node *node)
{
	struct error *err = count_children(forest, node) ?: deal_walks(forest, node);

	vec_for_each(child, &forest->children) {
		forest->child_of_label[forest->label_of_frame[child->frame]] = 0;
		child->has_children = child->walk_count;
	}
	TRY(err);
	vec_sort_with(&forest->children, compare_nodes, (void *)forest->profile);
	node->children = arena_copy(&forest->nodes, forest->children.items,
				    forest->children.count * sizeof(*node->children));
	if (!node->children)
		return error_no_memory();
	node->child_count = forest->children.count;
	return NULL;
}

struct error *call_node_expand(struct call_forest *forest, struct call_node *node)
{
	if (node->children || !node->has_children)
		return NULL;
	int32_t length = shared_length(forest, node);
	return length ? grow_run(forest, node, length) : split(forest, node);
}

static struct call_node *new_root(struct call_forest *forest, size_t most_walks)
{
	struct call_node *root = arena_new(&forest->nodes, struct call_node);

	if (!root)
		return NULL;
	root->frame = PROFILE_NONE;
	root->walks = arena_array(&forest->nodes, most_walks + 1, sizeof(*root->walks));
	return root->walks ? root : NULL;
}

static struct tree_walk whole_walk(const struct call_forest *forest,
				   const struct profile_tally *tally)
{
	struct profile_stack stack = profile_stack_of(forest->profile, tally);
	int32_t depth = (int32_t)stack.depth;

	return (struct tree_walk){ stack.frames, forest->step < 0 ? depth - 1 : 0, depth,
				   tally->weight };
}

static void add_walk(struct call_node *root, struct tree_walk walk)
{
	root->walks[root->walk_count++] = walk;
	weight_add(&root->total, walk.weight);
}

struct error *call_tree_of_event(struct call_forest *forest, uint32_t event,
				 const struct profile_filter *filter, struct call_node **root)
{
	*root = new_root(forest, forest->profile->tallies.count);
	if (!*root)
		return error_no_memory();
	vec_for_each(tally, &forest->profile->tallies)
		if (tally->event == event && profile_filter_keeps(filter, forest->profile, tally))
			add_walk(*root, whole_walk(forest, tally));
	settle(*root);
	return call_node_expand(forest, *root);
}

/** Move @walk on to the first frame that is the row's own, if there is one. */
static inline void skip_to_row(const struct call_forest *forest, const struct row_members *members,
			       struct tree_walk *walk)
{
	const uint32_t *frames = walk->frames + walk->next;

	for (ptrdiff_t i = 0; i < walk->left; i++) {
		if (members->place_of_frame[frames[i * forest->step]] == members->place) {
			advance(forest, walk, (int32_t)i);
			return;
		}
	}
}

struct error *call_tree_of_row(struct call_forest *forest, struct table *table,
			       const struct row *row, uint32_t event, struct call_node **root)
{
	struct row_members members;

	TRY(table_row_members(table, row, &members));
	*root = new_root(forest, members.count);
	if (!*root)
		return error_no_memory();
	for (size_t i = 0; i < members.count; i++) {
		const struct profile_tally *tally =
			&forest->profile->tallies.items[members.tallies[i]];
		if (tally->event != event)
			continue;
		struct tree_walk walk = whole_walk(forest, tally);
		if (forest->options.from_row || members.place_of_frame[tally->leaf] != members.place)
			skip_to_row(forest, &members, &walk);
		add_walk(*root, walk);
	}
	settle(*root);
	return call_node_expand(forest, *root);
}

void call_node_show(const struct call_forest *forest, const struct call_node *node,
		    struct text *out)
{
	const struct profile_frame *frame = &forest->profile->frames.items[node->frame];
	const struct profile_function *function = profile_function_of(forest->profile, node->frame);

	if (!function->resolved) {
		text_printf(out, "%#" PRIx64, frame->address);
		return;
	}
	text_add(out, function->name);
	if (forest->options.key != TREE_BY_FUNCTION && frame->file)
		text_printf(out, " %s:%u", basename(frame->file), frame->line);
	else if (forest->options.key == TREE_BY_ADDRESS && function->size)
		text_printf(out, " +%" PRIu64, frame->offset - function->start);
	if (function->inlined)
		text_add(out, " (inlined)");
}
