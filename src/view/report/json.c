// The report as JSON: docs/report.md describes its members.
#include "view/report/json.h"
#include "view/report/report.h"

struct json_report {
	const struct report *report;
	struct section *section;
	struct call_forest *forest; // NULL without call graphs.
	struct json *json;
};

static void write_weight(const struct json_report *writer, const char *key, struct weight weight)
{
	json_in_object(writer->json, key) {
		json_unsigned(writer->json, "samples", weight.samples);
		json_unsigned(writer->json, "period", weight.period);
		json_printf(writer->json, "percent", "%.4f",
			    percent_of(weight.period, writer->section->wholes.items[0]));
	}
}

static void write_function(struct json *json, const char *key,
			   const struct profile_function *function)
{
	text_json(json_key(json, key), function->name);
	if (function->inlined)
		json_printf(json, NULL, "\"%s_inlined\":true", key);
}

void json_row_key(struct json *json, const struct table *table, const struct row *row,
		  unsigned index)
{
	const struct sort_key *key = &table->grouping.keys->items[index];
	uint64_t value = table_value(table, row, index);
	SCOPED(text) struct text shown = {};

	if (key->kind->type == KEY_FUNCTION) {
		write_function(json, key->name, &table->profile->functions.items[value]);
	} else if (key->kind->type == KEY_THREAD) {
		text_signed(json_key(json, key->name), table->profile->threads.items[value].tid, 0);
	} else if (key->kind->type == KEY_NUMBER && !key->kind->is_address) {
		text_signed(json_key(json, key->name), (int64_t)value, 0);
	} else {
		sort_key_show(key, table->profile, value, &shown);
		text_json_of(json_key(json, key->name), &shown);
	}
}

static void write_frame(const struct json_report *writer, const struct call_node *node,
			unsigned depth)
{
	const struct profile *profile = writer->report->profile;
	const struct profile_frame *frame = &profile->frames.items[node->frame];
	struct json *json = writer->json;

	json_in_object(json, NULL) {
		write_function(json, "symbol", profile_function_of(profile, node->frame));
		json_quoted(json, "dso", profile_module_of(profile, node->frame)->name);
		if (writer->report->chains.tree.key != TREE_BY_FUNCTION && frame->file) {
			json_quoted(json, "file", frame->file);
			json_unsigned(json, "line", frame->line);
		}
		write_weight(writer, "total", node->total);
		json_unsigned(json, "depth", depth);
	}
}

/** A list with depths, not nested: parsers refuse nesting as deep as a stack can be. */
static struct error *write_call_graph(const struct json_report *writer, const struct row *row)
{
	struct pending {
		struct call_node *node;
		unsigned depth;
	};
	SCOPED(vec) VEC(struct pending) stack = {};
	struct section *section = writer->section;
	struct call_node *root;

	call_forest_clear(writer->forest);
	TRY(call_tree_of_row(writer->forest, &section->table, row, section->events.items[0],
			     &root));
	TRY(vec_push(&stack, (struct pending){ root, 0 }));
	while (stack.count) {
		struct pending at = stack.items[--stack.count];

		if (at.depth)
			write_frame(writer, at.node, at.depth - 1);
		TRY(call_node_expand(writer->forest, at.node));
		for (uint32_t i = at.node->child_count; i--;) {
			struct call_node *child = &at.node->children[i];
			if (percent_of(child->total.period, section->table.totals[0].period) >=
			    writer->report->chains.threshold)
				TRY(vec_push(&stack, (struct pending){ child, at.depth + 1 }));
		}
	}
	return NULL;
}

static struct error *write_row(const struct json_report *writer, const struct row *row)
{
	const struct report *report = writer->report;
	struct table *table = &writer->section->table;

	writer->json->line_break = "\n";
	json_in_object(writer->json, NULL) {
		for (unsigned i = 0; i < report->layout->keys.count; i++)
			if (layout_shows(report->layout, (struct column){ true, i }, table))
				json_row_key(writer->json, table, row, i);
		write_weight(writer, "self", row->weights->self);
		if (report->children)
			write_weight(writer, "children", row->weights->children);
		if (writer->forest)
			json_in_array(writer->json, "call_graph")
				TRY(write_call_graph(writer, row));
	}
	return NULL;
}

static struct error *write_section(const struct report *report, struct section *section,
				   struct json *json)
{
	const struct profile_event *event =
		&report->profile->events.items[section->events.items[0]];
	SCOPED(call_forest) struct call_forest *forest = NULL;

	if (section_has_chains(section, report))
		TRY(call_forest_create(report->profile, &report->chains.tree, &forest));
	struct json_report writer = { report, section, forest, json };
	json_quoted(json, "event", event->name);
	json_quoted(json, "unit", weight_unit_name(event->unit));
	if (event->counts_blocks)
		json_bool(json, "estimated", event->is_estimate);
	json_unsigned(json, "samples", section->total.samples);
	json_unsigned(json, "period", section->total.period);
	json_in_array(json, "rows") {
		vec_for_each(row, &section->table.rows)
			if (section_shows(section, report, row))
				TRY(write_row(&writer, row));
		json->line_break = "\n";
	}
	return NULL;
}

struct error *report_json(const struct report *report, struct text *out)
{
	SCOPED(section) struct section section = {};
	struct json *json = &(struct json){ out };
	struct report apart = *report;

	apart.grouping = EVENTS_APART;
	json_in_object(json, NULL) {
		json_unsigned(json, "lost_samples", report->profile->lost_samples);
		json_in_array(json, "events") {
			for (;;) {
				json->line_break = "\n";
				TRY(section_next(&section, &apart));
				if (!section.events.count)
					break;
				json_in_object(json, NULL)
					TRY(write_section(&apart, &section, json));
			}
		}
	}
	return NULL;
}
