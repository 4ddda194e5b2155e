#include "profile/group/table_index.h"
#include "profile/group/trie.h"

void table_deinit(struct table *table)
{
	struct table_index *index = table->index;

	if (index) {
		trie_destroy(index->tries);
		vec_deinit(&index->places);
		vec_deinit(&index->rows);
		map_deinit(&index->row_of_pair);
		interner_deinit(&index->place_values);
		interner_deinit(&index->context_values);
		for (size_t i = 0; i < SORT_KEYS_MAX; i++)
			map_deinit(&index->memos[i]);
		text_deinit(&index->scratch);
	}
	vec_deinit(&table->rows);
	arena_deinit(&table->arena);
	*table = (struct table){};
}

/** Intern the values of the keys of @tally, or if that is NULL of @frame. The others are 0. */
static struct error *intern_values(struct table *table, const struct profile_tally *tally,
				   uint32_t frame, uint32_t *id)
{
	const struct sort_keys *keys = table->grouping.keys;
	struct table_index *index = table->index;
	struct key_source source = { table->profile, tally, frame, index->last_thread,
				     .scratch = &index->scratch };
	uint64_t values[SORT_KEYS_MAX];

	for (size_t i = 0; i < keys->count; i++) {
		const struct sort_key *key = &keys->items[i];

		values[i] = 0;
		if ((key->kind->scope == SCOPE_STACK) != !tally)
			continue;
		if (key->kind->scope == SCOPE_FIELD)
			source.frame = profile_field(table->profile, tally, key->kind->field);
		source.memo = &index->memos[i];
		index->scratch.length = 0;
		TRY(key->kind->value(key, &source, &values[i]));
	}
	struct interner *known = tally ? &index->context_values : &index->place_values;
	uint32_t *last = tally ? &index->last_context : &index->last_place;
	size_t size = keys->count * sizeof(*values);
	if (!known->entries.count || memcmp(interner_bytes(known, *last), values, size) != 0)
		TRY(intern_bytes(known, values, size, last));
	*id = *last;
	return NULL;
}

static struct error *find_place(struct table *table, uint32_t frame)
{
	struct table_index *index = table->index;
	uint32_t *place = &index->place_of_frame[frame];

	const struct profile_function *function = profile_function_of(table->profile, frame);

	if (table->grouping.hide_unresolved && (!function->resolved || function->nameless)) {
		*place = HIDDEN_PLACE;
		return NULL;
	}
	TRY(intern_values(table, NULL, frame, place));
	if (*place < index->places.count)
		return NULL;
	return vec_push(&index->places, (struct row_slot){ .context = PROFILE_NONE,
							   .first_context = PROFILE_NONE });
}

static struct error *add_row(struct table *table, uint32_t tally, uint32_t frame)
{
	struct table_index *index = table->index;
	size_t key_count = table->grouping.keys->count;
	uint32_t place = index->place_of_frame[frame];
	const uint64_t *of_place = interner_bytes(&index->place_values, place);
	const uint64_t *of_context = interner_bytes(&index->context_values,
						    index->context_of_tally[tally]);
	struct row row = {
		.values = arena_array(&table->arena, key_count + 1, sizeof(*row.values)),
		.weights = arena_array(&table->arena, table->grouping.event_count,
				       sizeof(*row.weights)),
		.frame = frame,
		.thread = table->profile->tallies.items[tally].thread,
		.id = table->rows.count,
	};

	TRY(check_memory(row.values && row.weights));
	for (size_t i = 0; i < key_count; i++)
		row.values[i] = of_place[i] | of_context[i];
	TRY(vec_push(&index->rows, (struct row_state){ place, PROFILE_NONE, PROFILE_NONE }));
	return vec_push(&table->rows, row);
}

static struct error *find_row_slowly(struct table *table, uint32_t tally, uint32_t frame,
				     uint32_t *row)
{
	struct table_index *index = table->index;
	uint32_t context = index->context_of_tally[tally];

	if (index->place_of_frame[frame] == PROFILE_NONE)
		TRY(find_place(table, frame));
	uint32_t place = index->place_of_frame[frame];
	*row = PROFILE_NONE;
	if (place == HIDDEN_PLACE)
		return NULL;

	struct row_slot *known = &index->places.items[place];
	if (known->first_context == PROFILE_NONE) {
		known->first_context = context;
		known->first_row = table->rows.count;
		TRY(add_row(table, tally, frame));
	} else if (context != known->first_context &&
		   !map_find(&index->row_of_pair, pair_of(context, place))) {
		TRY(add_row(table, tally, frame));
		TRY(map_set(&index->row_of_pair, pair_of(context, place), table->rows.count));
	}
	*row = table_index_row(index, context, place);
	return NULL;
}

/** The row of @frame in @tally, or PROFILE_NONE if it has none or has just had this tally. */
static inline struct error *next_row(struct table *table, uint32_t tally, uint32_t frame,
				     uint32_t *row)
{
	struct table_index *index = table->index;
	uint32_t place = index->place_of_frame[frame];

	if (likely(place < HIDDEN_PLACE &&
		   index->places.items[place].context == index->context_of_tally[tally])) {
		*row = index->places.items[place].row;
	} else {
		TRY(find_row_slowly(table, tally, frame, row));
		if (*row == PROFILE_NONE)
			return NULL;
	}
	struct row_state *state = &index->rows.items[*row];
	if (state->last_tally == tally)
		*row = PROFILE_NONE;
	state->last_tally = tally;
	return NULL;
}

static inline void count_in(struct table *table, uint32_t id, size_t column,
			    const struct profile_tally *tally, uint32_t depth)
{
	struct row_state *state = &table->index->rows.items[id];

	state->depth = max(state->depth, depth);
	weight_add(unlikely(tally->off_cpu) ? &table->rows.items[id].weights[column].children :
					      &state->sampled_children,
		   tally->weight);
}

static void end_column(struct table *table, size_t column)
{
	vec_for_each(row, &table->rows) {
		struct row_state *state = &table->index->rows.items[row->id];

		row->depth = state->depth;
		row->weights[column].sampled_children = state->sampled_children;
		weight_add(&row->weights[column].children, state->sampled_children);
		state->sampled_children = (struct weight){};
	}
}

static struct error *add_tally(struct table *table, uint32_t id, size_t column)
{
	const struct profile_tally *tally = &table->profile->tallies.items[id];
	struct profile_stack stack = profile_stack_of(table->profile, tally);
	uint32_t row;

	TRY(intern_values(table, tally, PROFILE_NONE, &table->index->context_of_tally[id]));
	TRY(next_row(table, id, tally->leaf, &row));
	if (row == PROFILE_NONE) {
		table->index->context_of_tally[id] = PROFILE_NONE;
		return NULL;
	}
	weight_add(&table->totals[column], tally->weight);
	struct row_weights *weights = &table->rows.items[row].weights[column];
	weight_add(&weights->self, tally->weight);
	if (!tally->off_cpu) {
		weight_add(&weights->sampled_self, tally->weight);
		weight_add(&table->sampled, tally->weight);
	}
	weights->self_at[table->profile->frames.items[tally->leaf].level] += tally->weight.period;
	count_in(table, row, column, tally, 0);
	table->index->next_own[id] = table->index->rows.items[row].first_own;
	table->index->rows.items[row].first_own = id;

	for (uint32_t depth = table->grouping.children ? stack.depth : 0; depth; depth--) {
		TRY(next_row(table, id, stack.frames[depth - 1], &row));
		if (row != PROFILE_NONE)
			count_in(table, row, column, tally, depth);
	}
	return NULL;
}

static struct error *find_last_threads(const struct profile *profile, uint32_t *last_thread)
{
	const struct profile_thread *threads = profile->threads.items;
	SCOPED(map) struct map last_of_tid = {};

	for (uint32_t i = 0; i < profile->threads.count; i++) {
		struct map_entry *last = map_find(&last_of_tid, (uint32_t)threads[i].tid);
		if (!last || threads[last->value].last_time <= threads[i].last_time)
			TRY(map_set(&last_of_tid, (uint32_t)threads[i].tid, i));
	}
	for (uint32_t i = 0; i < profile->threads.count; i++)
		last_thread[i] = map_find(&last_of_tid, (uint32_t)threads[i].tid)->value;
	return NULL;
}

static uint32_t *array_of_none(struct arena *arena, size_t count)
{
	uint32_t *array = arena_array(arena, count + 1, sizeof(*array));
	return array ? memset(array, 0xff, count * sizeof(*array)) : NULL;
}

static struct error *create_index(struct table *table)
{
	const struct profile *profile = table->profile;
	struct table_index *index = arena_new(&table->arena, struct table_index);

	TRY(check_memory(index));
	table->index = index;
	table->totals = arena_array(&table->arena, table->grouping.event_count + 1,
				    sizeof(struct weight));
	index->place_of_frame = array_of_none(&table->arena, profile->frames.count);
	index->context_of_tally = array_of_none(&table->arena, profile->tallies.count);
	index->next_own = array_of_none(&table->arena, profile->tallies.count);
	index->last_thread = array_of_none(&table->arena, profile->threads.count);
	TRY(check_memory(table->totals && index->place_of_frame && index->context_of_tally &&
			 index->next_own && index->last_thread));
	// A row for each function is the common case.
	TRY(vec_reserve(&table->rows, profile->functions.count));
	TRY(vec_reserve(&index->rows, profile->functions.count));
	TRY(vec_reserve(&index->places, profile->functions.count));
	return find_last_threads(profile, index->last_thread);
}

int table_compare_keys(const struct table *table, const struct row *a, const struct row *b)
{
	const struct sort_keys *keys = table->grouping.keys;
	int order = 0;

	for (size_t i = 0; !order && i < keys->count; i++)
		order = sort_key_compare(&keys->items[i], table->profile, a->values[i],
					 b->values[i]);
	return order;
}

int row_compare_depths(const struct row *a, const struct row *b)
{
	return compare(b->depth, a->depth);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct table *table = context;
	const struct row *a = left, *b = right;
	int order = 0;

	for (size_t i = 0; !order && i < table->grouping.event_count; i++)
		order = compare(b->weights[i].children.period, a->weights[i].children.period);
	return order ?: row_compare_depths(a, b) ?: table_compare_keys(table, a, b);
}

struct error *table_init(struct table *table, struct profile *profile,
			 const struct grouping *grouping)
{
	*table = (struct table){ .profile = profile, .grouping = *grouping };
	TRY(create_index(table));
	for (size_t column = 0; column < grouping->event_count; column++) {
		for (uint32_t id = 0; id < profile->tallies.count; id++) {
			const struct profile_tally *tally = &profile->tallies.items[id];

			if (tally->event == grouping->events[column] &&
			    (tally->weight.period || tally->weight.samples) &&
			    profile_filter_keeps(&grouping->filter, profile, tally))
				TRY(add_tally(table, id, column));
		}
		end_column(table, column);
	}
	if (!grouping->unsorted)
		vec_sort_with(&table->rows, compare_rows, table);
	return NULL;
}

bool table_row_counts(const struct table *table, const struct row *row, uint32_t id)
{
	const struct table_index *index = table->index;
	const struct row_state *state = &index->rows.items[row->id];
	const struct profile_tally *tally = &table->profile->tallies.items[id];

	if (index->context_of_tally[id] != index->context_of_tally[state->last_tally])
		return false;
	struct profile_stack stack = profile_stack_of(table->profile, tally);
	for (uint32_t i = 0; table->grouping.children && i < stack.depth; i++)
		if (index->place_of_frame[stack.frames[i]] == state->place)
			return true;
	return index->place_of_frame[tally->leaf] == state->place;
}
