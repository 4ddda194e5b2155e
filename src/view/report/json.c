// The report as JSON: docs/report.md describes its members.
#include <inttypes.h>

#include "base/escape.h"
#include "view/report/json.h"
#include "view/report/report.h"

struct json_report {
	const struct report *report;
	struct section *section;
	struct call_forest *forest; // NULL without call graphs.
	struct text *out;
};

static void json_weight(struct text *out, struct weight weight, uint64_t whole)
{
	text_printf(out, "{\"samples\":%" PRIu64 ",\"period\":%" PRIu64 ",\"percent\":%.4f}",
		    weight.samples, weight.period, percent_of(weight.period, whole));
}

static void json_function(struct text *out, const char *name,
			  const struct profile_function *function)
{
	text_json(out, function->name);
	if (function->inlined)
		text_printf(out, ",\"%s_inlined\":true", name);
}

void json_key(struct text *out, const struct table *table, const struct row *row, unsigned index)
{
	const struct sort_key *key = &table->grouping.keys->items[index];
	uint64_t value = table_value(table, row, index);
	SCOPED(text) struct text shown = {};

	text_json(out, key->name);
	text_char(out, ':');
	if (key->kind->type == KEY_FUNCTION) {
		json_function(out, key->name, &table->profile->functions.items[value]);
	} else if (key->kind->type == KEY_THREAD) {
		text_signed(out, table->profile->threads.items[value].tid, 0);
	} else if (key->kind->type == KEY_NUMBER && !key->kind->is_address) {
		text_signed(out, (int64_t)value, 0);
	} else {
		sort_key_show(key, table->profile, value, &shown);
		text_json(out, text_string(&shown));
		out->errnum = out->errnum ?: shown.errnum;
	}
}

static void json_frame(const struct json_report *json, const struct call_node *node, uint64_t whole)
{
	const struct profile *profile = json->report->profile;
	const struct profile_frame *frame = &profile->frames.items[node->frame];

	text_add(json->out, "{\"symbol\":");
	json_function(json->out, "symbol", profile_function_of(profile, node->frame));
	text_add(json->out, ",\"dso\":");
	text_json(json->out, profile_module_of(profile, node->frame)->name);
	if (json->report->chains.tree.key != TREE_BY_FUNCTION && frame->file) {
		text_add(json->out, ",\"file\":");
		text_json(json->out, frame->file);
		text_printf(json->out, ",\"line\":%u", frame->line);
	}
	text_add(json->out, ",\"total\":");
	json_weight(json->out, node->total, whole);
}

/** A list with depths, not nested: parsers refuse nesting as deep as a stack can be. */
static struct error *json_call_graph(const struct json_report *json, struct call_node *root,
				     uint64_t whole)
{
	struct pending {
		struct call_node *node;
		unsigned depth;
	};
	SCOPED(vec) VEC(struct pending) stack = {};
	const char *comma = "";

	text_add(json->out, ",\"call_graph\":[");
	TRY(vec_push(&stack, (struct pending){ root, 0 }));
	while (stack.count) {
		struct pending at = stack.items[--stack.count];

		if (at.depth) {
			text_add(json->out, comma);
			json_frame(json, at.node, whole);
			text_printf(json->out, ",\"depth\":%u}", at.depth - 1);
			comma = ",";
		}
		TRY(call_node_expand(json->forest, at.node));
		for (uint32_t i = at.node->child_count; i--;) {
			struct call_node *child = &at.node->children[i];
			if (percent_of(child->total.period, whole) >=
			    json->report->chains.threshold)
				TRY(vec_push(&stack, (struct pending){ child, at.depth + 1 }));
		}
	}
	text_char(json->out, ']');
	return NULL;
}

static struct error *json_row(const struct json_report *json, const struct row *row)
{
	const struct report *report = json->report;
	struct table *table = &json->section->table;
	uint64_t whole = json->section->wholes.items[0];
	struct call_node *root;

	text_char(json->out, '{');
	for (unsigned i = 0; i < report->layout->keys.count; i++) {
		if (layout_shows(report->layout, (struct column){ true, i }, table)) {
			json_key(json->out, table, row, i);
			text_char(json->out, ',');
		}
	}
	text_add(json->out, "\"self\":");
	json_weight(json->out, row->weights->self, whole);
	if (report->children) {
		text_add(json->out, ",\"children\":");
		json_weight(json->out, row->weights->children, whole);
	}
	if (json->forest) {
		call_forest_clear(json->forest);
		TRY(call_tree_of_row(json->forest, table, row, json->section->events.items[0],
				     &root));
		TRY(json_call_graph(json, root, whole));
	}
	text_char(json->out, '}');
	return NULL;
}

static struct error *json_section(const struct report *report, struct section *section,
				  struct text *out)
{
	const struct profile_event *event =
		&report->profile->events.items[section->events.items[0]];
	SCOPED(call_forest) struct call_forest *forest = NULL;
	const char *joint = "\n";

	if (section_has_chains(section, report))
		TRY(call_forest_create(report->profile, &report->chains.tree, &forest));
	text_add(out, "{\"event\":");
	text_json(out, event->name);
	text_printf(out,
		    ",\"unit\":\"%s\",\"samples\":%" PRIu64 ",\"period\":%" PRIu64 ",\"rows\":[",
		    weight_unit_name(event->unit), section->total.samples, section->total.period);
	vec_for_each(row, &section->table.rows) {
		if (!section_shows(section, report, row))
			continue;
		text_add(out, joint);
		TRY(json_row(&(struct json_report){ report, section, forest, out }, row));
		joint = ",\n";
	}
	text_add(out, "\n]}");
	return NULL;
}

struct error *report_json(const struct report *report, struct text *out)
{
	SCOPED(section) struct section section = {};
	struct report apart = *report;

	apart.grouping = EVENTS_APART;
	text_printf(out, "{\"lost_samples\":%" PRIu64 ",\"events\":[",
		    report->profile->lost_samples);
	for (const char *joint = "\n";; joint = ",\n") {
		TRY(section_next(&section, &apart));
		if (!section.events.count)
			break;
		text_add(out, joint);
		TRY(json_section(&apart, &section, out));
	}
	text_add(out, "\n]}\n");
	return NULL;
}
