#include "view/script/script.h"

#include <limits.h>

#include "cmd/cli/input.h"
#include "cmd/show/script_python.h"
#include "view/dump/recording.h"

struct script_args {
	struct input_args input;
	struct script_options script;
	bool header, header_only, all_of_header, dump;
	const char *python, *skeleton_language;
};

static struct error *set_fields(const struct option_use *use)
{
	return field_selection_add(use->field, use->value);
}
static const struct option_type option_fields = { VALUE_REQUIRED, set_fields };

static struct error *set_side_types(const struct option_use *use)
{
	uint32_t *types = use->field, named = use->option->constant;
	*types = use->negated ? *types & ~named : *types | named;
	return NULL;
}
static const struct option_type option_side_types = { VALUE_NONE, set_side_types,
						      .negatable = true };

static struct error *set_inlines(const struct option_use *use)
{
	*(enum inline_choice *)use->field = use->negated ? INLINES_NEVER : INLINES_ALWAYS;
	return NULL;
}
static const struct option_type option_inlines = { VALUE_NONE, set_inlines, .negatable = true };

#define FIELD(member) offsetof(struct script_args, member)
#define TYPE(name) (1 << PERF_RECORD_##name)
#define SHOW(name, types, help)                                                    \
	{                                                                          \
		name, 0, &option_side_types, FIELD(script.side_types), NULL, help, \
			.constant = (types)                                        \
	}
#define NO_FILTERS "sonde loads no filters; choose samples in a script, with -s"
#define NO_AUX "sonde decodes no trace of instructions; use perf for Intel PT and CoreSight"
#define NO_GUESTS "sonde does not name the code of virtual machines; record inside the guest"

static const struct option script_options[] = {
	{ "script", 's', &option_string, FIELD(python), "FILE",
	  "Hand the samples to this Python script",
	  .differs = "Python only, run by the python3 on the PATH; no database export" },
	{ "gen-script", 'g', &option_string, FIELD(skeleton_language), "python",
	  "Write perf-script.py, with a handler for each tracepoint",
	  .differs =
		  "replaces a different perf-script.py only with -f; also prints other samples" },
	{ "fields", 'F', &option_fields, FIELD(script.fields), "[KIND:]LIST",
	  "The fields to print, or changes to the default ones with + and -",
	  .differs =
		  "adds dsoff and cgroup; refuses the fields of hardware traces, brstackinsn, srccode, metric and bpf-output" },
	{ "hide-call-graph", 'G', &option_flag, FIELD(script.hides_chains), NULL,
	  "Print the sampled address in place of the call chain" },
	{ "max-stack", 0, &option_unsigned, FIELD(script.max_stack), "N",
	  "Print at most N frames of a chain",
	  .differs = "there is no limit by default, where perf cuts chains at 127 frames" },
	{ "stop-bt", 0, &option_list, FIELD(script.last_symbols), "SYMBOLS",
	  "End a chain at any of these functions" },
	{ "inline", 0, &option_inlines, FIELD(script.inlines), NULL,
	  "Show inlined functions in every chain; by default, only in dwarf recordings",
	  .differs = "when given, it also expands stored chains, which perf never does" },
	{ "full-source-path", 0, &option_flag, FIELD(script.full_source_paths), NULL,
	  "Print srcline with its directory" },
	{ "show-kernel-path", 0, &option_flag, FIELD(script.kernel_path), NULL,
	  "Print the path of vmlinux or of a module, where one is found" },
	{ "ns", 0, &option_flag, FIELD(script.nanoseconds), NULL,
	  "Print times with nine decimals" },
	{ "reltime", 0, &option_flag, FIELD(script.relative_time), NULL,
	  "Count times from the first line" },
	{ "deltatime", 0, &option_flag, FIELD(script.delta_time), NULL,
	  "Count each time from the line before" },
	{ "Latency", 'L', &option_flag, FIELD(script.latency_layout), NULL,
	  "Use narrow columns for comm and cpu" },
	SHOW("show-mmap-events", TYPE(MMAP) | TYPE(MMAP2), "Show mappings as they are made"),
	SHOW("show-task-events", TYPE(COMM) | TYPE(FORK) | TYPE(EXIT),
	     "Show forks, exits and changes of name"),
	SHOW("show-switch-events", TYPE(SWITCH) | TYPE(SWITCH_CPU_WIDE), "Show context switches"),
	SHOW("show-lost-events", TYPE(LOST), "Show where records were lost"),
	SHOW("show-namespace-events", TYPE(NAMESPACES), "Show changes of namespace"),
	SHOW("show-cgroup-events", TYPE(CGROUP), "Show cgroups as they are made"),
	SHOW("show-bpf-events", TYPE(KSYMBOL) | TYPE(BPF_EVENT),
	     "Show BPF programs as they come and go"),
	SHOW("show-text-poke-events", TYPE(KSYMBOL) | TYPE(TEXT_POKE),
	     "Show changes to the kernel's code"),
	{ "show-round-events", 0, &option_flag, FIELD(script.shows_rounds), NULL,
	  "Show the ends of the recorder's rounds",
	  .differs = "the other lines stay in time order, so that names stay right" },
	{ "switch-on", 0, &option_string, FIELD(script.switch_on), "EVENT",
	  "Show samples only from one of EVENT on" },
	{ "switch-off", 0, &option_string, FIELD(script.switch_off), "EVENT",
	  "Stop showing samples at one of EVENT" },
	{ "show-on-off-events", 0, &option_flag, FIELD(script.shows_switching_events), NULL,
	  "Show those samples too" },
	{ "header", 0, &option_flag, FIELD(header), NULL, "Start with the recording's header" },
	{ "header-only", 0, &option_flag, FIELD(header_only), NULL, "Print only the header" },
	{ "show-info", 'I', &option_flag, FIELD(all_of_header), NULL,
	  "Print the header with its long parts" },
	{ "dump-raw-trace", 'D', &option_flag, FIELD(dump), NULL,
	  "Dump every record, as bytes and decoded",
	  .differs = "prints what 'report -D' prints, without script's lines in between" },
	{ "all-cpus", 'a', &option_already_so, 0, NULL,
	  "Show samples of all CPUs, as is the default" },
	REFUSED("debug-mode", 'd',
		"use 'sonde report --stats'; to filter by binary, spell out --dsos"),
	OPTION_GROUP(input_options, FIELD(input)),
	OPTION_GROUP(naming_options, FIELD(input)),
	{ "dsos", 0, &option_list, FIELD(input.filter.dsos), "LIST",
	  "Only samples in these binaries" },
	OPTION_GROUP(filter_options, FIELD(input)),
	REFUSED("list", 'l',
		"sonde ships no scripts; -s finds perf's by name where perf is installed"),
	REFUSED("dlfilter", 0, NO_FILTERS),
	REFUSED("dlarg", 0, NO_FILTERS),
	REFUSED("list-dlfilters", 0, NO_FILTERS),
	REFUSED("itrace", 0, NO_AUX),
	REFUSED("insn-trace", 0, NO_AUX),
	REFUSED("call-trace", 0, NO_AUX),
	REFUSED("call-ret-trace", 0, NO_AUX),
	REFUSED("graph-function", 0, NO_AUX),
	REFUSED("addr-range", 0, NO_AUX),
	REFUSED("xed", 0, "use 'sonde annotate' to see instructions"),
	REFUSED("max-blocks", 0, "it belongs to the field brstackinsn, which sonde lacks"),
	REFUSED("stitch-lbr", 0, "record without --call-graph lbr, for complete stacks"),
	REFUSED("per-event-dump", 0,
		"run script once for each kind of event, hiding the others: -F sw:"),
	REFUSED("dump-unsorted-raw-trace", 0, "use -D, which gives each record's offset"),
	REFUSED("guest-code", 0, NO_GUESTS),
	REFUSED("guestkallsyms", 0, NO_GUESTS),
	REFUSED("guestmodules", 0, NO_GUESTS),
	REFUSED("guestmount", 0, NO_GUESTS),
	REFUSED("guestvmlinux", 0, NO_GUESTS),
	{},
};

/** Whether an option was given that only shapes the lines. */
static bool shapes_lines(const struct script_args *args)
{
	const struct script_options *lines = &args->script;

	for (size_t i = 0; i < EVENT_CLASSES; i++) {
		const struct field_choice *choice = &lines->fields.classes[i];
		if (choice->named || choice->removed || choice->replaces_defaults)
			return true;
	}
	return lines->side_types || lines->shows_rounds || lines->hides_chains || lines->inlines ||
	       lines->last_symbols.count || lines->full_source_paths || lines->kernel_path ||
	       lines->nanoseconds || lines->relative_time || lines->delta_time ||
	       lines->latency_layout || lines->switch_on || lines->switch_off ||
	       lines->shows_switching_events || args->header || args->header_only ||
	       args->all_of_header || args->dump;
}

static struct error *run_python(struct invocation *call, struct script_args *args)
{
	if (args->python && args->skeleton_language)
		return error_new(ERROR_USAGE, "-s and -g cannot be combined");
	if (shapes_lines(args))
		return error_hint(
			error_new(ERROR_USAGE,
				  "a script prints for itself, so the options that shape "
				  "lines, such as -F, --ns and --header, do not go with it"),
			"those that choose samples do, and --max-stack");
	return args->python ?
		       script_run_python(call, &args->input, args->python, args->script.max_stack) :
		       script_generate(call, &args->input, args->skeleton_language);
}

static struct error *run_script(struct invocation *call)
{
	SCOPED(replay) struct replay *replay = NULL;
	struct text *out = &call->terminal.out;
	struct script_args args = { .script = { .max_stack = UINT_MAX,
						.notices = &call->terminal.notices } };
	bool is_done;

	TRY(script_run_builtin(call, &is_done));
	if (is_done)
		return NULL;
	TRY(options_parse(call, &args));
	if (!args.python && call->argc >= 2 && !strcmp(call->argv[0], "report")) {
		args.python = call->argv[1];
		call->argv += 2;
		call->argc -= 2;
	}
	if (call->argc && !args.python)
		return error_hint(
			error_new(ERROR_USAGE, "unexpected '%s'", call->argv[0]),
			"name a recording with -i and a script with -s; record with 'sonde record'");
	args.input.binaries.naming = NAMES_OF_SYMBOLS;
	if (args.python || args.skeleton_language)
		return run_python(call, &args);
	if (args.script.relative_time && args.script.delta_time)
		return error_new(ERROR_USAGE, "--reltime and --deltatime cannot be combined");
	args.script.cpus = args.input.filter.cpus;
	TRY(input_open(call, &args.input, &replay));
	terminal_start_pager(&call->terminal);
	if (args.header || args.header_only || args.all_of_header)
		print_header(out, replay->reader, args.all_of_header);
	if (args.header_only)
		return NULL;
	if (!args.dump && header_has_feature(replay->source.header, FEATURE_STAT))
		return error_hint(error_new(ERROR_UNSUPPORTED,
					    "the recording holds counts, not samples"),
				  "show them with 'sonde stat report'");
	return args.dump ? print_dump(out, replay->reader) :
			   script_print(out, replay, &args.script);
}

const struct command cmd_script = {
	.name = "script",
	.summary = "Print every sample of a recording, in time order",
	.usage = "[OPTIONS]\n"
		 "[OPTIONS] -s FILE.py [--] [ARGS...]\n"
		 "[OPTIONS] report NAME|flamegraph|gecko [ARGS...]",
	.description =
		"Fields: comm, pid, tid, cpu, misc, tod, time, period, event, trace, addr, data_src,\n"
		"weight, ins_lat, ip, sym, symoff, dso, dsoff, srcline, iregs, uregs, brstack,\n"
		"brstacksym, brstackoff, insnlen, insn, phys_addr, data_page_size, code_page_size,\n"
		"cgroup. A list may be for one kind of event: hw, sw, trace, raw or break.\n\n"
		"    sonde script -F +pid,-period\n"
		"    sonde script -F trace:time,event,trace -F sw:",
	.options = script_options,
	.operands = OPERANDS_ANYWHERE,
	.run = run_script,
};
