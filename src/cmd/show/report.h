// The command line of `sonde report`.
#pragma once

#include "cmd/show/annotate.h"
#include "cmd/show/load.h"
#include "view/report/report.h"

enum percentage { PERCENTAGE_ABSOLUTE, PERCENTAGE_RELATIVE };
enum color_choice { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };
enum report_face { FACE_ANY, FACE_TEXT, FACE_BROWSER, FACE_JSON };

struct report_args {
	struct load_args load;
	struct layout_request layout;
	struct chain_style chains;
	struct annotation_options annotate;
	enum report_face face;
	bool summary, processes, tasks, mappings;
	enum percentage percentage;
	enum color_choice color;
	const char *widths, *separator, *parent, *symbol_part, *ignored_callees;
	uint64_t time_quantum;
	double percent_limit;
	int socket;
	unsigned sort_event;
	bool percent_limit_given, socket_given;
	bool children;
	bool group, group_given;
	bool branches, branches_given;
	bool memory, hierarchy, hide_unresolved, exclude_other, skip_empty;
	bool header, header_only, more_header, stats, dump;
};

extern const struct option report_options[];
/** What `report` becomes with --summary, which takes only the options that choose samples. */
extern const struct command cmd_report_summary;

/** For a struct chain_style. */
extern const struct option_type option_chains;

/** What the options are parsed into. */
struct report_args report_defaults(void);
/** All that `report` does after that. */
MUST_CHECK struct error *report_show(struct invocation *call, const struct report_args *args);
