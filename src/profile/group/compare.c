#include "profile/group/compare.h"

#include <math.h>

void comparison_deinit(struct comparison *comparison)
{
	vec_deinit(&comparison->matches);
	arena_deinit(&comparison->arena);
}

/** Whether the module of @row is missing from any of the @tables. */
static bool may_be_renamed(const struct table *tables, size_t count, const struct table *table,
			   const struct row *row)
{
	const char *name = profile_module_of(table->profile, row->frame)->name;

	if (sort_keys_find(table->grouping.keys, "symbol") < 0 ||
	    !profile_function_of(table->profile, row->frame)->size)
		return false;
	for (size_t i = 0; i < count; i++)
		if (interner_find(&tables[i].profile->strings, name, strlen(name)) == INDEX_NONE)
			return true;
	return false;
}

static struct error *intern_row(struct interner *names, const struct table *table,
				const struct row *row, bool without_module, uint32_t *id)
{
	const struct sort_keys *keys = table->grouping.keys;
	int skipped = without_module ? sort_keys_find(keys, "dso") : -1;
	SCOPED(text) struct text name = {};

	for (int i = 0; i < (int)keys->count; i++) {
		if (i != skipped)
			sort_key_show(&keys->items[i], table->profile, row->values[i], &name);
		text_char(&name, '\0');
	}
	TRY(text_flush(&name));
	return intern_bytes(names, text_string(&name), name.length, id);
}

static struct error *add_match(struct comparison *comparison, const struct table *table,
			       const struct row *row, size_t table_count)
{
	struct match match = {
		table, row, arena_array(&comparison->arena, table_count, sizeof(*row->weights))
	};

	return match.weights ? vec_push(&comparison->matches, match) : error_no_memory();
}

struct error *comparison_init(struct comparison *comparison, const struct table *tables,
			      size_t table_count, bool follow_renames)
{
	SCOPED(interner) struct interner names = {};

	for (size_t i = 0; i < table_count; i++) {
		vec_for_each(row, &tables[i].rows) {
			bool renamed = follow_renames &&
				       may_be_renamed(tables, table_count, &tables[i], row);
			uint32_t id;

			TRY(intern_row(&names, &tables[i], row, renamed, &id));
			if (id == comparison->matches.count)
				TRY(add_match(comparison, &tables[i], row, table_count));
			struct row_weights *sum = &comparison->matches.items[id].weights[i];
			weight_add(&sum->self, row->weights->self);
			weight_add(&sum->children, row->weights->children);
			weight_add(&sum->sampled_self, row->weights->sampled_self);
			weight_add(&sum->sampled_children, row->weights->sampled_children);
		}
	}
	return NULL;
}

/** The count of samples is taken as Poisson. Seeing none is as unsure as seeing one. */
static double variance(struct weight weight, struct weight total)
{
	struct weight seen = weight.samples ? weight : total;
	double each = seen.samples ? (double)seen.period / (double)seen.samples : 0;

	// Equal periods give the least. A PMU's start at 1, and adapt.
	return fmax(each * each * (double)max(weight.samples, UINT64_C(1)), weight.squares);
}

struct change change_between(struct weight old, struct weight old_total, struct weight new,
			     struct weight new_total)
{
	struct change change = {
		.old = (double)old.period,
		.amount = (double)new.period - (double)old.period,
		.noise = NOISE_SIGMAS *sqrt(variance(old, old_total) + variance(new, new_total)),
	};
	change.significant = fabs(change.amount) > change.noise;
	return change;
}

// Each block knows how likely it was to be missed. Where none was seen, the other side tells.
struct change heap_change_between(struct weight old, struct weight new)
{
	double sides = old.period && new.period ? 1 : 2;
	struct change change = {
		.old = (double)old.period,
		.amount = (double)new.period - (double)old.period,
		.noise = sqrt((old.squares + new.squares) * sides) * NOISE_SIGMAS,
	};
	change.significant = fabs(change.amount) > change.noise;
	return change;
}

static struct change change_with_waits(const struct table tables[2], uint64_t old, uint64_t new,
				       struct weight old_sampled, struct weight new_sampled)
{
	bool is_heap = tables->profile->events.items[tables->grouping.events[0]].counts_blocks;
	struct change change = is_heap ? heap_change_between(old_sampled, new_sampled) :
					 change_between(old_sampled, tables[0].sampled, new_sampled,
							tables[1].sampled);

	change.old = (double)old;
	change.amount = (double)new - (double)old;
	change.significant = fabs(change.amount) > change.noise;
	return change;
}

struct change match_change(const struct table tables[2], const struct match *match,
			   bool with_children)
{
	const struct row_weights *old = &match->weights[0], *new = &match->weights[1];

	if (with_children)
		return change_with_waits(tables, old->children.period, new->children.period,
					 old->sampled_children, new->sampled_children);
	return change_with_waits(tables, old->self.period, new->self.period, old->sampled_self,
				 new->sampled_self);
}

struct change whole_change(const struct table tables[2])
{
	return change_with_waits(tables, tables[0].totals->period, tables[1].totals->period,
				 tables[0].sampled, tables[1].sampled);
}
