#include <inttypes.h>

#include "base/escape.h"
#include "cmd/memory/memory.h"
#include "cmd/show/report.h"
#include "perfdata/data_source.h"

#define LOAD_KEYS "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked"
#define STORE_KEYS "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked"

struct mem_args {
	struct report_args report;
	struct memory_choice kinds;
	bool dump, physical, page_sizes;
};

#define FIELD(member) offsetof(struct mem_args, member)

static const struct option mem_options[] = {
	{ "type", 't', &option_access_kinds, FIELD(kinds), "load,store",
	  "What was recorded: stores have fewer columns" },
	{ "dump-raw-samples", 'D', &option_flag, FIELD(dump), NULL,
	  "Print a line for each sample" },
	{ "field-separator", 'x', &option_string, FIELD(report.separator), "TEXT",
	  "Put this between columns" },
	{ "phys-data", 'p', &option_flag, FIELD(physical), NULL, "Add the physical address" },
	{ "data-page-size", 0, &option_flag, FIELD(page_sizes), NULL,
	  "Add the size of the data's page" },
	REFUSED("summary", 0, "use 'sonde report --summary'"),
	OPTION_GROUP(report_options, FIELD(report)),
	{},
};

struct error *require_accesses(const struct header *header, const char *command)
{
	uint64_t needed = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;

	if ((header_sample_types(header) & needed) == needed)
		return NULL;
	return error_hint(error_new(ERROR_NOT_FOUND, "the recording has no memory accesses"),
			  "record with 'sonde %s record'", command);
}

struct mem_dump {
	struct consumer consumer;
	const struct mem_args *args;
	struct text *out;
	bool only_memory_event;
};

static struct error *dump_sample(struct consumer *consumer, const struct observation *seen)
{
	const struct mem_dump *dump = container_of(consumer, struct mem_dump, consumer);
	const struct sample *sample = seen->sample;
	struct place place = place_at(&seen->task.space, sample->cpumode, sample->ip, false, NULL);
	const char *function = place_holder(&place).function;
	const char *gap = dump->args->report.separator ?: " ";
	struct text *out = dump->out;

	if ((!function && dump->args->report.hide_unresolved) ||
	    (dump->only_memory_event && strcmp(sample->event->name, SPE_MEMORY_EVENT) != 0))
		return NULL;
	text_printf(out, "%d%s%d%s0x%" PRIx64 "%s0x%" PRIx64 "%s", sample->pid, gap, sample->tid,
		    gap, sample->ip, gap, sample->addr, gap);
	if (dump->args->physical)
		text_printf(out, "0x%016" PRIx64 "%s", sample->phys_addr, gap);
	if (dump->args->page_sizes) {
		print_page_size(out, sample->data_page_size);
		text_add(out, gap);
	}
	text_printf(out, "%" PRIu64 "%s0x%" PRIx64 "%s", sample->weight, gap, sample->data_src,
		    gap);
	text_name(out, place.binary ? place.binary->path : "???");
	text_char(out, ':');
	text_name(out, function ?: "???");
	text_char(out, '\n');
	return out->errnum ? text_flush(out) : NULL;
}

static struct error *dump_samples(struct invocation *call, struct mem_args *args)
{
	SCOPED(replay) struct replay *replay = NULL;
	struct load_args *load = &args->report.load;
	struct mem_dump dump = { { .sample = dump_sample, .ignores_chains = true },
				 args,
				 &call->terminal.out };

	if (load->paths.count > 1 || load->event || args->report.layout.sort ||
	    args->report.layout.fields || args->report.face == FACE_JSON)
		return error_new(ERROR_USAGE,
				 "-D takes one recording, and none of --event, --sort, "
				 "--fields and --json");
	load->input.path = load->paths.count ? load->paths.items[0] : NULL;
	load->input.binaries.naming = NAMES_OF_SYMBOLS;
	TRY(input_open(call, &load->input, &replay));
	TRY(require_accesses(replay->source.header, "mem"));
	dump.only_memory_event = spe_has_events(replay->source.header);
	terminal_start_pager(&call->terminal);
	text_printf(dump.out, "# PID, TID, IP, ADDR, %s%sLOCAL WEIGHT, DSRC, SYMBOL\n",
		    args->physical ? "PHYS ADDR, " : "",
		    args->page_sizes ? "DATA PAGE SIZE, " : "");
	return source_run(&replay->source, &dump.consumer);
}

static struct error *run_mem_report(struct invocation *call)
{
	struct mem_args args = { report_defaults() };
	struct layout_request *layout = &args.report.layout;

	TRY(options_parse(call, &args));
	if (args.dump)
		return dump_samples(call, &args);
	bool only_stores = args.kinds.stores && !args.kinds.loads;
	if (args.physical || args.page_sizes || (only_stores && !layout->sort)) {
		layout->sort = arena_printf(&call->arena, "%s%s%s",
					    layout->sort	?:
						    only_stores ? STORE_KEYS :
								  LOAD_KEYS,
					    args.physical ? ",phys_daddr" : "",
					    args.page_sizes ? ",data_page_size" : "");
		TRY(check_memory(layout->sort));
	}
	args.report.memory = true;
	layout->show_samples |= !layout->fields;
	return report_show(call, &args.report);
}

static const struct command cmd_mem_report = {
	.name = "mem report",
	.summary = "Show loads and stores by latency, level and address",
	.usage = "[OPTIONS]",
	.options = mem_options,
	.run = run_mem_report,
};

static struct error *run_mem(struct invocation *call)
{
	return command_run_subcommand(call, &(struct mem_args){ report_defaults() });
}

const struct command cmd_mem = {
	.name = "mem",
	.summary = "Profile memory accesses",
	.usage = "[OPTIONS] record [OPTIONS] COMMAND [ARGS...]\n[OPTIONS] report [OPTIONS]",
	.options = mem_options,
	.operands = OPERANDS_COMMAND,
	.subcommands = (const struct command *const[]){ &cmd_mem_record, &cmd_mem_report, NULL },
	.run = run_mem,
};
