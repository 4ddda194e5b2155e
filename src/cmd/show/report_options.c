#include "base/parse.h"
#include "cmd/show/report.h"

static struct error *set_chains(const struct option_use *use)
{
	struct chain_style *style = use->field;

	style->form = use->negated ? CHAINS_NONE : CHAINS_GRAPH;
	return use->value ? chain_style_parse(style, use->value) : NULL;
}

static struct error *set_quantum(const struct option_use *use)
{
	TRY(parse_duration(use->value, 1, use->field));
	return *(uint64_t *)use->field ? NULL : error_new(ERROR_USAGE, "it must not be 0");
}

const struct option_type option_chains = { VALUE_UNLESS_OPTION, set_chains, true };
static const struct option_type option_quantum = { VALUE_REQUIRED, set_quantum };

#define FIELD(member) offsetof(struct report_args, member)

static const struct option row_options[] = {
	{ "sort", 's', &option_string, FIELD(layout.sort), "KEY,...",
	  "What tells rows apart (default: comm,dso,sym); +KEY adds to the default",
	  .differs = "adds tid, tgid, symoff and state; has no IPC columns" },
	{ "fields", 'F', &option_string, FIELD(layout.fields), "FIELD,...",
	  "The columns: sort keys, overhead, overhead_children, sample, period..." },
	{ "children", 0, &option_flag, FIELD(children), NULL,
	  "Count each sample towards its callers too (the default with stacks)" },
	{ "show-nr-samples", 'n', &option_flag, FIELD(layout.show_samples), NULL,
	  "Add a column of sample counts" },
	{ "show-total-period", 0, &option_flag, FIELD(layout.show_period), NULL,
	  "Add a column of periods" },
	{ "show-cpu-utilization", 0, &option_flag, FIELD(layout.show_levels), NULL,
	  "Add columns for the kernel's share and the user's" },
	{ "hierarchy", 0, &option_flag, FIELD(hierarchy), NULL,
	  "Nest the rows, a level for each key" },
	{ "group", 0, &option_flag, FIELD(group), NULL,
	  "Show events side by side (the default for recorded groups)",
	  .given = GIVEN(FIELD(group_given)) },
	{ "group-sort-idx", 0, &option_unsigned, FIELD(sort_event), "N",
	  "Order the rows by this event of the group, counting from 0" },
	{ "branch-stack", 'b', &option_flag, FIELD(branches), NULL,
	  "Count recorded branches, not samples (the default if there are any)",
	  .given = GIVEN(FIELD(branches_given)) },
	{ "mem-mode", 0, &option_flag, FIELD(memory), NULL,
	  "Show memory accesses, weighted by their latency" },
	{ "call-graph", 'g', &option_chains, FIELD(chains), "HOW,...",
	  "graph|fractal|flat|folded|none, THRESHOLD[,LIMIT], caller|callee, "
	  "function|address|srcline, percent|period|count",
	  .differs = "the word branch is refused" },
	{ "inverted", 'G', &option_constant, FIELD(chains.tree.order), NULL,
	  "Draw call graphs from the outermost caller in", .constant = ORDER_CALLER,
	  .given = GIVEN(FIELD(chains.order_given)) },
	{ "parent", 'p', &option_string, FIELD(parent), "REGEX",
	  "Add a column for the innermost function of the stack that matches" },
	{ "ignore-callees", 0, &option_string, FIELD(ignored_callees), "REGEX",
	  "Count all that a matching function calls as that function itself",
	  .differs = "works with --children and -G too" },
	{ "time-quantum", 0, &option_quantum, FIELD(time_quantum), "TIME",
	  "The step of the key time (default: 100ms)" },
	{ "ns", 0, &option_flag, FIELD(layout.settings.nanoseconds), NULL,
	  "Show times in nanoseconds" },
	{ "raw-trace", 0, &option_flag, FIELD(layout.settings.raw_trace), NULL,
	  "Show tracepoints' fields without their print format" },
	{ "full-source-path", 0, &option_flag, FIELD(layout.settings.full_source_paths), NULL,
	  "Show source files with their directories" },
	{},
};

static const struct option selection_options[] = {
	{ "percent-limit", 0, &option_double, FIELD(percent_limit), "PERCENT",
	  "Leave out smaller rows and branches", .given = GIVEN(FIELD(percent_limit_given)) },
	{ "percentage", 0, &option_choice, FIELD(percentage), "HOW",
	  "Whether percentages are of all samples, or of those that pass the filters",
	  .choices = CHOICES("absolute", "relative") },
	{ "hide-unresolved", 'U', &option_flag, FIELD(hide_unresolved), NULL,
	  "Leave out addresses that have no symbol" },
	{ "symbol-filter", 0, &option_string, FIELD(symbol_part), "TEXT",
	  "Only samples in functions whose names contain this" },
	{ "socket-filter", 0, &option_int, FIELD(socket), "N", "Only samples on this socket",
	  .given = GIVEN(FIELD(socket_given)) },
	{ "exclude-other", 'x', &option_flag, FIELD(exclude_other), NULL,
	  "Only samples that have a parent: see --parent" },
	{ "skip-empty", 0, &option_flag, FIELD(skip_empty), NULL,
	  "Leave out events without samples (the default)" },
	{},
};

static const struct option output_options[] = {
	{ "stdio", 0, &option_constant, FIELD(face), NULL, "Print text, even on a terminal",
	  .constant = FACE_TEXT, .differs = "ends without a tip" },
	{ "summary", 0, &option_flag, FIELD(summary), NULL,
	  "Say on one screen where the time went, how far to trust that, and what to run next",
	  .is_new = true },
	{ "processes", 0, &option_flag, FIELD(processes), NULL,
	  "Print the tree of processes, with each one's start, duration and CPU time",
	  .is_new = true },
	{ "tasks", 0, &option_flag, FIELD(tasks), NULL, "Only print the tree of threads",
	  .differs = "keeps a thread whose number was used again" },
	{ "mmaps", 0, &option_flag, FIELD(mappings), NULL, "The same, with the mappings of each" },
	{ "tui", 0, &option_constant, FIELD(face), NULL, "Browse (the default on a terminal)",
	  .constant = FACE_BROWSER },
	{ "json", 0, &option_constant, FIELD(face), NULL, "Print JSON", .constant = FACE_JSON,
	  .is_new = true },
	{ "stdio-color", 0, &option_optional_choice, FIELD(color), "WHEN",
	  "Colour large percentages", .choices = CHOICES("auto", "always", "never"),
	  .preset = "always" },
	{ "column-widths", 'w', &option_string, FIELD(widths), "WIDTH,...",
	  "The widths of the first columns; 0 leaves one as it is" },
	{ "field-separator", 't', &option_string, FIELD(separator), "TEXT",
	  "Put this between columns; in a name it becomes a dot" },
	{ "header", 0, &option_flag, FIELD(header), NULL,
	  "Start with what the recording says of itself" },
	{ "header-only", 0, &option_flag, FIELD(header_only), NULL, "Print only that" },
	{ "show-info", 'I', &option_flag, FIELD(more_header), NULL,
	  "Add the CPUs, caches and memory nodes to the header" },
	{ "stats", 0, &option_flag, FIELD(stats), NULL, "Only count the records of each type" },
	{ "dump-raw-trace", 'D', &option_flag, FIELD(dump), NULL, "Only print every record" },
	{ "modules", 'm', &option_already_so, 0, NULL,
	  "Name the code of modules, as sonde always does" },
	{},
};

static const struct option refused_options[] = {
	REFUSED("gtk", 0, "use 'sonde flame' for a graphical view"),
	REFUSED("threads", 'T', "use 'sonde stat --per-thread', or --sort pid --show-total-period"),
	REFUSED("pretty", 0, "it styles --threads, which sonde lacks"),

	REFUSED("disable-order", 0, "-D always prints records as they are stored"),
	REFUSED("itrace", 0, "SPE is decoded without it; use perf for Intel PT and CoreSight"),
	REFUSED("branch-history", 0, "see branches with -b, or with 'sonde script -F brstacksym'"),
	REFUSED("stitch-lbr", 0, "record with sonde's default stacks, which have no depth limit"),
	REFUSED("total-cycles", 0, "use -b --sort symbol_from,symbol_to,cycles"),

	REFUSED("show-ref-call-graph", 0, "use --group, which shows the first event's call graphs"),
	REFUSED("samples", 0, "use 'sonde script --symbols NAME' to see single samples"),
	REFUSED("switch-on", 0, "choose a span with --time"),
	REFUSED("switch-off", 0, "choose a span with --time"),
	REFUSED("show-on-off-events", 0, "choose a span with --time"),
	{},
};

const struct option report_options[] = {
	OPTION_GROUP(load_options, FIELD(load)),
	OPTION_GROUP(selection_options, 0),
	OPTION_GROUP(row_options, 0),
	OPTION_GROUP(output_options, 0),
	OPTION_GROUP(annotation_options, FIELD(annotate)),
	OPTION_GROUP(refused_options, 0),
	{},
};
