#include "view/report/report.h"

void section_deinit(struct section *section)
{
	table_deinit(&section->table);
	vec_deinit(&section->events);
	vec_deinit(&section->wholes);
}

static bool joins(const struct report *report, uint32_t first, uint32_t other)
{
	if (report->grouping == EVENTS_AS_RECORDED)
		return report->profile->events.items[other].leader == first;
	return report->grouping == EVENTS_TOGETHER;
}

static struct error *take_events(struct section *section, const struct report *report,
				 bool *has_samples)
{
	const struct profile *profile = report->profile;
	uint32_t first = section->next_event;

	do {
		const struct profile_event *event = &profile->events.items[section->next_event];
		*has_samples |= event->total.samples || event->excluded.samples;
		TRY(vec_push(&section->events, section->next_event++));
	} while (section->next_event < profile->events.count &&
		 joins(report, first, section->next_event));
	return NULL;
}

struct error *section_regroup(const struct section *section, const struct report *report,
			      const struct sort_keys *keys, struct table *table)
{
	struct grouping grouping = {
		.keys = keys,
		.events = section->events.items,
		.event_count = section->events.count,
		.children = report->children,
		.hide_unresolved = report->hide_unresolved,
		.unsorted = true,
		.filter = report->filter,
	};

	TRY(table_init(table, report->profile, &grouping));
	return layout_sort(report->layout, table, report->sort_event);
}

static struct error *find_wholes(struct section *section, const struct report *report)
{
	section->wholes.count = 0;
	section->total = (struct weight){};
	for (size_t i = 0; i < section->events.count; i++) {
		const struct profile_event *event =
			&report->profile->events.items[section->events.items[i]];
		struct weight whole = section->table.totals[i];

		// What --hide-unresolved hides counts for nothing, as in perf.
		if (!report->relative && !report->hide_unresolved)
			whole = event->total;
		if (!report->relative)
			weight_add(&whole, event->excluded);
		TRY(vec_push(&section->wholes, whole.period));
		weight_add(&section->total, whole);
	}
	return NULL;
}

struct error *section_next(struct section *section, const struct report *report)
{
	table_deinit(&section->table);
	for (bool wanted = false; !wanted;) {
		section->events.count = 0;
		if (section->next_event >= report->profile->events.count)
			return NULL;
		wanted = report->show_empty;
		TRY(take_events(section, report, &wanted));
	}
	TRY(section_regroup(section, report, &report->layout->keys, &section->table));
	return find_wholes(section, report);
}

bool section_shows(const struct section *section, const struct report *report,
		   const struct row *row)
{
	size_t event = report->sort_event < section->events.count ? report->sort_event : 0;

	return percent_of(row->weights[event].children.period, section->wholes.items[event]) >=
	       report->percent_limit;
}

bool section_has_chains(const struct section *section, const struct report *report)
{
	return report->chains.form != CHAINS_NONE &&
	       report->profile->events.items[section->events.items[0]].has_stacks;
}
