#include "profile/group/trie.h"

#include "profile/group/table_index.h"

/** Node 0 stands for none, and N + 1 is the root of the stacks of context N. */
#define FIRST_ROOT 1

struct row_spot {
	uint32_t row;
	struct trie_spot spot;
};

struct trie_builder {

	struct trie *trie;
	struct table_index *index;
	ptrdiff_t step;
	struct u32_vec class_of_frame; // Frames of one class have the same label and place.
	struct u32_vec parents;
	struct map children; // By parent and the class of the first frame.

	// While the spots are listed:
	struct u32_vec taken_at; // For each place: the node above that has it, or 0.
	struct u32_vec taken;	 // Those places, from the root down.
	VEC(struct row_spot) found;
};

static void trie_builder_deinit(struct trie_builder *builder)
{
	vec_deinit(&builder->class_of_frame);
	vec_deinit(&builder->parents);
	map_deinit(&builder->children);
	vec_deinit(&builder->taken_at);
	vec_deinit(&builder->taken);
	vec_deinit(&builder->found);
}
DEFINE_SCOPED_VALUE(trie_builder);

void trie_destroy(struct trie *trie)
{
	for (struct trie *next; trie; trie = next) {
		next = trie->next;
		vec_deinit(&trie->nodes);
		free(trie->spots);
		free(trie->first_spot);
		free(trie);
	}
}

static struct error *classify_frames(struct trie_builder *builder, size_t count,
				     const uint32_t *label_of_frame)
{
	SCOPED(map) struct map classes = {};

	for (size_t i = 0; i < count; i++) {
		struct map_entry *class = map_ensure(
			&classes, pair_of(label_of_frame[i], builder->index->place_of_frame[i]));
		TRY(check_memory(class));
		class->value = class->value ?: classes.count;
		TRY(vec_push(&builder->class_of_frame, class->value));
	}
	return NULL;
}

static struct error *add_node(struct trie_builder *builder, uint32_t parent, struct trie_node node,
			      uint64_t *id)
{
	*id = builder->trie->nodes.count;
	TRY(vec_push(&builder->parents, parent));
	return vec_push(&builder->trie->nodes, node);
}

/** Put a new node with the first @length frames above the one that @entry leads to. */
static struct error *split_node(struct trie_builder *builder, struct map_entry *entry,
				uint32_t length, uint32_t *upper)
{
	uint32_t lower = entry->value;
	struct trie_node *node = &builder->trie->nodes.items[lower];
	struct trie_node top = { node->frames, length, .total = node->total };

	node->frames += builder->step * length;
	node->length -= length;
	uint32_t class = builder->class_of_frame.items[*node->frames];
	TRY(add_node(builder, builder->parents.items[lower], top, &entry->value));
	builder->parents.items[lower] = *upper = entry->value;
	return map_set(&builder->children, pair_of(*upper, class), lower);
}

static struct error *insert(struct trie_builder *builder, uint32_t at, struct trie_node rest)
{
	const uint32_t *classes = builder->class_of_frame.items;
	ptrdiff_t step = builder->step;

	while (rest.length) {
		struct map_entry *child = map_ensure(&builder->children,
						     pair_of(at, classes[*rest.frames]));
		TRY(check_memory(child));
		if (!child->value)
			return add_node(builder, at, rest, &child->value);

		at = child->value;
		const struct trie_node *node = &builder->trie->nodes.items[at];
		uint32_t same = 1, most = min(node->length, rest.length);
		while (same < most &&
		       classes[node->frames[step * same]] == classes[rest.frames[step * same]])
			same++;
		if (same < node->length)
			TRY(split_node(builder, child, same, &at));
		weight_add(&builder->trie->nodes.items[at].total, rest.total);
		rest.length -= same;
		rest.frames += rest.length ? step * same : 0;
	}
	return NULL;
}

static struct error *insert_stacks(struct trie_builder *builder, const struct profile *profile)
{
	struct trie *trie = builder->trie;
	size_t roots = FIRST_ROOT + builder->index->context_values.entries.count;

	TRY(vec_resize(&trie->nodes, roots));
	TRY(map_reserve(&builder->children, profile->recorded_stacks.entries.count * 3 / 2));
	TRY(vec_resize(&builder->parents, roots));
	for (size_t id = 0; id < profile->tallies.count; id++) {
		const struct profile_tally *tally = &profile->tallies.items[id];
		struct profile_stack stack = profile_stack_of(profile, tally);
		uint32_t context = builder->index->context_of_tally[id];

		if (context != PROFILE_NONE && tally->event == trie->event)
			TRY(insert(builder, FIRST_ROOT + context,
				   (struct trie_node){ first_frame(stack, trie->order), stack.depth,
						       .total = tally->weight }));
	}
	map_deinit(&builder->children);
	for (uint32_t id = roots; id < trie->nodes.count; id++) {
		struct trie_node *parent = &trie->nodes.items[builder->parents.items[id]];

		trie->nodes.items[id].next_sibling = parent->first_child;
		parent->first_child = &trie->nodes.items[id];
	}
	return NULL;
}

/** Note the rows that first appear in the node @id. */
static struct error *enter(struct trie_builder *builder, uint32_t context, uint32_t id)
{
	struct trie *trie = builder->trie;
	struct trie_node *node = &trie->nodes.items[id];

	node->size = 1;
	for (uint32_t offset = 0; offset < node->length; offset++) {
		uint32_t place =
			builder->index->place_of_frame[node->frames[builder->step * offset]];

		if (place >= HIDDEN_PLACE || builder->taken_at.items[place])
			continue;
		builder->taken_at.items[place] = id;
		builder->taken.items[builder->taken.count++] = place;
		uint32_t row = table_index_row(builder->index, context, place);
		TRY(vec_push(&builder->found, (struct row_spot){ row, { id, offset } }));
	}
	return NULL;
}

static void leave(struct trie_builder *builder, uint32_t id)
{
	struct trie_node *nodes = builder->trie->nodes.items;
	struct u32_vec *taken = &builder->taken;

	while (taken->count && builder->taken_at.items[*vec_last(taken)] == id)
		builder->taken_at.items[taken->items[--taken->count]] = 0;
	nodes[builder->parents.items[id]].size += nodes[id].size;
}

static struct error *visit_all(struct trie_builder *builder)
{
	const struct trie_node *nodes = builder->trie->nodes.items;

	for (uint32_t context = 0; context < builder->index->context_values.entries.count;
	     context++) {
		const struct trie_node *root = &nodes[FIRST_ROOT + context];

		for (const struct trie_node *node = root->first_child, *next; node; node = next) {
			TRY(enter(builder, context, node - nodes));
			for (next = node->first_child; !next && node != root;
			     node = &nodes[builder->parents.items[node - nodes]]) {
				leave(builder, node - nodes);
				next = node->next_sibling;
			}
		}
	}
	return NULL;
}

static struct error *list_spots(struct trie_builder *builder)
{
	struct trie *trie = builder->trie;
	size_t row_count = builder->index->rows.count;

	TRY(vec_resize(&builder->taken_at, builder->index->places.count));
	TRY(vec_reserve(&builder->taken, builder->index->places.count));
	trie->first_spot = calloc(row_count + 1, sizeof(*trie->first_spot));
	TRY(check_memory(trie->first_spot));
	TRY(vec_reserve(&builder->found, 4 * trie->nodes.count));
	TRY(visit_all(builder));
	vec_for_each(found, &builder->found)
		trie->first_spot[found->row]++;
	for (size_t id = 1; id <= row_count; id++)
		trie->first_spot[id] += trie->first_spot[id - 1];
	trie->spots = reallocarray(NULL, trie->first_spot[row_count] + 1, sizeof(*trie->spots));
	TRY(check_memory(trie->spots));
	vec_for_each(found, &builder->found)
		trie->spots[--trie->first_spot[found->row]] = found->spot;
	return NULL;
}

struct error *trie_of_table(struct table *table, uint32_t event, const struct tree_options *options,
			    const uint32_t *label_of_frame, const struct trie **ret)
{
	for (*ret = table->index->tries; *ret; *ret = (*ret)->next)
		if ((*ret)->event == event && (*ret)->order == options->order &&
		    (*ret)->key == options->key)
			return NULL;

	SCOPED(trie) struct trie *trie = malloc(sizeof(*trie));
	SCOPED(trie_builder)
	struct trie_builder builder = { trie, table->index, step_of(options->order) };
	TRY(check_memory(trie));
	*trie = (struct trie){ .event = event, .order = options->order, .key = options->key };
	TRY(classify_frames(&builder, table->profile->frames.count, label_of_frame));
	TRY(insert_stacks(&builder, table->profile));
	TRY(list_spots(&builder));
	trie->next = table->index->tries;
	*ret = table->index->tries = TAKE(trie);
	return NULL;
}
