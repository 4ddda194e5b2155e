#include "view/report/batch.h"

#include "base/workers.h"

struct error *chain_batch_init(struct chain_batch *batch, const struct profile *profile,
			       uint32_t event, const struct chain_printer *model)
{
	batch->event = event;
	for (unsigned i = workers_available(); i; i--) {
		TRY(vec_push(&batch->printers, *model));
		TRY(call_forest_create(profile, &model->style->tree,
				       &vec_last(&batch->printers)->forest));
	}
	return NULL;
}

void chain_batch_deinit(struct chain_batch *batch)
{
	vec_for_each(printer, &batch->printers)
		call_forest_destroy(printer->forest);
	vec_deinit(&batch->printers);
	for (size_t i = 0; i < BATCH_SIZE; i++)
		text_deinit(&batch->drawings[i]);
}

static bool has_drawing(const struct chain_batch *batch, size_t at)
{
	return chains_can_show(batch->printers.items, batch->rows[at]->weights->children.period);
}

static struct error *draw_rows(void *context, unsigned worker)
{
	struct chain_batch *batch = context;
	struct chain_printer *printer = &batch->printers.items[worker];
	struct call_node *root;

	for (size_t at; (at = batch->next++) < batch->count;) {
		if (!has_drawing(batch, at))
			continue;
		printer->out = &batch->drawings[at];
		call_forest_clear(printer->forest);
		TRY(call_tree_of_row(printer->forest, batch->table, batch->rows[at], batch->event,
				     &root));
		TRY(chains_print(printer, root));
		TRY(text_flush(printer->out));
	}
	return NULL;
}

struct error *chain_batch_draw(struct chain_batch *batch)
{
	size_t wanted = 0;

	for (size_t at = 0; batch->printers.count && at < batch->count; at++) {
		batch->drawings[at].length = 0;
		wanted += has_drawing(batch, at);
	}
	if (!wanted)
		return NULL;
	batch->next = 0;
	TRY(call_forest_prepare(batch->printers.items->forest, batch->table, batch->event));
	return workers_run(min(wanted, batch->printers.count), draw_rows, batch);
}
