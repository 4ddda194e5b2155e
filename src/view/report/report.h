// A profile as perf's text report, or as JSON.
#pragma once

#include "view/report/chains.h"
#include "view/report/layout.h"

enum event_grouping {
	EVENTS_AS_RECORDED, // The events of a group share a table.
	EVENTS_APART,
	EVENTS_TOGETHER,
};

/** All that it points to is borrowed. */
struct report {
	struct profile *profile;
	const struct layout *layout;
	struct chain_style chains;
	struct profile_filter filter;
	enum event_grouping grouping;
	unsigned sort_event; // Which event of a group orders its rows.
	double percent_limit;
	bool children, hide_unresolved;
	bool relative; // Percentages are of what passes the filters.
	bool show_empty;

	// For text only.
	bool hierarchy, quiet, color;
	bool exact_fields;	      // --fields chose the columns.
	const char *memory_sort;      // In memory mode, the keys as typed.
	const char *times;	      // Of --time, or NULL.
	const char *separator;	      // May be NULL.
	const struct int_vec *widths; // Of the first columns; 0 leaves one as it is.
	int terminal_width;	      // 0 if lines may be of any length.
};

MUST_CHECK struct error *report_text(const struct report *report, struct text *out);
MUST_CHECK struct error *report_json(const struct report *report, struct text *out);

/** One table of a report: an event, or a group of them. A zeroed one comes before the first. */
struct section {
	struct u32_vec events;
	struct table table;
	struct u64_vec wholes; // For each event, the period that percentages are of.
	struct weight total;   // The same, of all of them.
	uint32_t next_event;
};

void section_deinit(struct section *section);
DEFINE_SCOPED_VALUE(section);

/** Make @section the next one, with its rows sorted. After the last, it has no events. */
MUST_CHECK struct error *section_next(struct section *section, const struct report *report);
/** Another table of the same samples, by other @keys. */
MUST_CHECK struct error *section_regroup(const struct section *section, const struct report *report,
					 const struct sort_keys *keys, struct table *table);
/** Whether @row reaches --percent-limit. */
bool section_shows(const struct section *section, const struct report *report,
		   const struct row *row);
/** Whether the section's rows have call graphs. */
bool section_has_chains(const struct section *section, const struct report *report);
