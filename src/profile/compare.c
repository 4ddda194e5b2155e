#include "profile/compare.h"

#include <math.h>

void comparison_deinit(struct comparison *comparison)
{
	vec_deinit(&comparison->matches);
	arena_deinit(&comparison->arena);
}

static struct error *intern_row(struct interner *names, const struct table *table,
				const struct row *row, struct text *name, uint32_t *id)
{
	const struct sort_keys *keys = table->grouping.keys;

	name->length = 0;
	for (size_t i = 0; i < keys->count; i++) {
		sort_key_show(&keys->items[i], table->profile, row->values[i], name);
		text_char(name, '\0');
	}
	TRY(text_flush(name));
	return intern_bytes(names, text_string(name), name->length, id);
}

static struct error *add_match(struct comparison *comparison, const struct table *table,
			       const struct row *row, size_t table_count)
{
	struct match match = { table, row,
			       arena_array(&comparison->arena, table_count, sizeof(*row->weights)) };

	return match.weights ? vec_push(&comparison->matches, match) : error_no_memory();
}

struct error *comparison_init(struct comparison *comparison, const struct table *tables,
			      size_t table_count)
{
	SCOPED(interner) struct interner names = {};
	SCOPED(text) struct text name = {};

	for (size_t i = 0; i < table_count; i++) {
		vec_for_each(row, &tables[i].rows) {
			uint32_t id;

			TRY(intern_row(&names, &tables[i], row, &name, &id));
			if (id == comparison->matches.count)
				TRY(add_match(comparison, &tables[i], row, table_count));
			struct row_weights *sum = &comparison->matches.items[id].weights[i];
			weight_add(&sum->self, row->weights->self);
			weight_add(&sum->children, row->weights->children);
		}
	}
	return NULL;
}

/** The count of samples is taken as Poisson. Seeing none is as unsure as seeing one. */
static double variance(struct weight weight, struct weight total)
{
	struct weight seen = weight.samples ? weight : total;
	double each = seen.samples ? (double)seen.period / (double)seen.samples : 0;

	return each * each * (double)max(weight.samples, UINT64_C(1));
}

struct change change_between(struct weight old, struct weight old_total, struct weight new,
			     struct weight new_total)
{
	struct change change = {
		.amount = (double)new.period - (double)old.period,
		.noise = NOISE_SIGMAS * sqrt(variance(old, old_total) + variance(new, new_total)),
	};

	change.significant = fabs(change.amount) > change.noise;
	return change;
}
