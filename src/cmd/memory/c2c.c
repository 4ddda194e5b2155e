#include "cmd/cli/input.h"

#include "cmd/memory/memory.h"
#include "cmd/show/report.h"
#include "view/sharing/sharing.h"
#include <elf.h>

#define LEAST_SHARE 0.0005
#define DEFAULT_THRESHOLD 0.5

enum c2c_display { DISPLAY_TOTAL, DISPLAY_LOCAL, DISPLAY_REMOTE, DISPLAY_PEER };

struct c2c_args {
	struct input_args input;
	struct sharing_view view;
	enum c2c_display display;
	int node_info;
	bool display_given, show_all, no_source, double_lines;
	bool variables, variables_given;
};

#define FIELD(member) offsetof(struct c2c_args, member)

static const struct option c2c_report_options[] = {
	{ "display", 'd', &option_choice, FIELD(display), "LOADS",
	  "Which loads make a line shared (default: tot, or peer on Arm)",
	  .choices = CHOICES("tot", "lcl", "rmt", "peer"), .given = GIVEN(FIELD(display_given)) },
	{ "coalesce", 'c', &option_string, FIELD(view.grouping), "KEY,...",
	  "What tells the rows of an offset apart: pid, tid, iaddr (the default) or dso" },
	{ "node-info", 'N', &option_counter, FIELD(node_info), NULL,
	  "Give each node's share of the accesses; twice, its CPUs" },
	{ "call-graph", 'g', &option_chains, FIELD(view.chains), "HOW,...",
	  "How to draw each row's stacks, as for report" },
	{ "show-all", 0, &option_flag, FIELD(show_all), NULL,
	  "Show lines with under 0.05% of those loads too" },
	{ "stats", 0, &option_flag, FIELD(view.only_totals), NULL, "Print only the totals" },
	{ "full-symbols", 0, &option_flag, FIELD(view.full_symbols), NULL,
	  "Do not cut long names" },
	{ "no-source", 0, &option_flag, FIELD(no_source), NULL, "Leave out source lines" },
	{ "variables", 0, &option_flag, FIELD(variables), NULL,
	  "Name the global variable and member at each offset (the default)",
	  .given = GIVEN(FIELD(variables_given)), .is_new = true },
	{ "double-cl", 0, &option_flag, FIELD(double_lines), NULL,
	  "Take lines of 128 bytes, as CPUs that fetch them in pairs do" },
	{ "stdio", 0, &option_already_so, 0, NULL, "Print text, as sonde always does",
	  .differs = "there is no browser; PA cnt counts distinct physical lines" },
	OPTION_GROUP(input_options, FIELD(input)),
	OPTION_GROUP(naming_options, FIELD(input)),
	OPTION_GROUP(filter_options, FIELD(input)),
	REFUSED("stitch-lbr", 0, "record with -g"),
	{},
};

static struct error *choose_options(const struct invocation *call, const struct c2c_args *args,
				    const struct header *header, struct sharing_options *options)
{
	static const access_set loads[] = { HITM_LOADS, ACCESS_BIT(LOAD_LOCAL_HITM),
					    ACCESS_BIT(LOAD_REMOTE_HITM), PEER_LOADS };
	bool is_arm = arch_by_name(header->host.arch)->elf_machine == EM_AARCH64;
	SCOPED(vec) struct int_vec keys = {};

	*options = (struct sharing_options){
		.contended = loads[is_arm && !args->display_given ? DISPLAY_PEER : args->display],
		.line_size = 64 << args->double_lines,
		.least_share = args->show_all ? 0 : LEAST_SHARE,
		.source_lines = !args->no_source && !args->view.only_totals,
		.variables = args->variables_given ? args->variables :
						     !call->persona->keeps_perfs_names,
	};
	vec_for_each(event, &header->events)
		options->stacks |= event_has_stacks(*event) &&
				   args->view.chains.form != CHAINS_NONE;
	TRY(error_wrap(choose_each(args->view.grouping, CHOICES("pid", "tid", "iaddr", "dso"),
				   &keys),
		       "--coalesce"));
	vec_for_each(key, &keys)
		options->keys |= 1u << *key;
	return NULL;
}

static struct error *run_c2c_report(struct invocation *call)
{
	SCOPED(replay) struct replay *replay = NULL;
	SCOPED(sharing) struct sharing sharing = {};
	struct c2c_args args = { .view = { &sharing, .grouping = "iaddr",
					   .chains = { .threshold = DEFAULT_THRESHOLD,
						       .tree.order = ORDER_CALLEE } } };
	struct sharing_options options;

	TRY(options_parse(call, &args));

	TRY(input_open(call, &args.input, &replay));
	args.view.header = replay->source.header;
	args.view.nodes = min(args.node_info, (int)NODES_WITH_CPUS);
	TRY(require_accesses(args.view.header, "c2c"));
	TRY(choose_options(call, &args, args.view.header, &options));
	TRY(sharing_read(&sharing, replay, &options));
	terminal_start_pager(&call->terminal);
	return sharing_print(&args.view, &call->terminal.out);
}

static const struct command cmd_c2c_report = {
	.name = "c2c report",
	.summary = "Show the cache lines that cores took from each other",
	.usage = "[OPTIONS]",
	.options = c2c_report_options,
	.run = run_c2c_report,
};

static struct error *run_c2c(struct invocation *call)
{
	return command_run_subcommand(call, NULL);
}

const struct command cmd_c2c = {
	.name = "c2c",
	.summary = "Find shared cache lines, and the variables in them",
	.usage = "record [OPTIONS] COMMAND [ARGS...]\nreport [OPTIONS]",
	.options = (const struct option[]){ OPTION_GROUP(verbosity_options, 0), {} },
	.operands = OPERANDS_COMMAND,
	.subcommands = (const struct command *const[]){ &cmd_c2c_record, &cmd_c2c_report, NULL },
	.run = run_c2c,
};
