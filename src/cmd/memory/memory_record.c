// `mem record` and `c2c record`: record, with the events of this CPU and the fields of an access.
#include "capture/open/diagnose.h"
#include "cmd/memory/memory.h"
#include "cmd/record/record.h"
#include "cmd/record/record_options.h"

enum { ACCESS_FREQUENCY = 4000 }; // As perf's: these samples are small, and few are of one line.

static struct error *choose_kinds(struct memory_choice *choice, const char *list,
				  const char *const *names)
{
	enum { LOADS, STORES, LIST };
	SCOPED(vec) struct int_vec chosen = {};

	TRY(choose_each(list, names, &chosen));
	vec_for_each(kind, &chosen) {
		choice->loads |= *kind == LOADS;
		choice->stores |= *kind == STORES;
		choice->only_lists |= *kind == LIST;
	}
	return NULL;
}

static struct error *set_kinds(const struct option_use *use)
{
	return choose_kinds(use->field, use->value, CHOICES("load", "store"));
}

static struct error *set_events(const struct option_use *use)
{
	return error_hint(choose_kinds(use->field, use->value,
				       CHOICES(LOADS_NAME, STORES_NAME, "list")),
			  "give any other event to record itself: -- -e EVENT");
}

const struct option_type option_access_kinds = { VALUE_REQUIRED, set_kinds };
static const struct option_type option_memory_events = { VALUE_REQUIRED, set_events };

#define FIELD(member) offsetof(struct record_args, member)
#define SAMPLING(member) FIELD(recorder.live.sampling.member)
#define EVENT_OPTION                                                                  \
	{                                                                             \
		"event", 'e', &option_memory_events, FIELD(memory), "NAME",           \
			LOADS_NAME " or " STORES_NAME                                 \
				   " (default: both); list shows what they stand for" \
	}
#define LATENCY_OPTION(letter)                                                                  \
	{                                                                                       \
		"ldlat", letter, &option_unsigned, FIELD(memory.least_latency), "CYCLES",       \
			"Sample only the loads that take this long (default: 30; on AMD, any)", \
			.given = GIVEN(FIELD(memory.has_least_latency)),                        \
			.differs = "is refused where the CPU cannot do it"                      \
	}

static const struct option mem_record_options[] = {
	EVENT_OPTION,
	{ "type", 't', &option_access_kinds, FIELD(memory), "load,store", "The same choice" },
	LATENCY_OPTION(0),
	{ "phys-data", 'p', &option_flag, FIELD(memory.physical), NULL,
	  "Record physical addresses too" },
	{ "all-kernel", 'K', &option_flag, SAMPLING(all_kernel), NULL, "Sample the kernel only" },
	{ "all-user", 'U', &option_flag, SAMPLING(all_user), NULL, "Sample user space only" },
	OPTION_GROUP(record_options, 0),
	{},
};

static const struct option c2c_record_options[] = {
	EVENT_OPTION,
	LATENCY_OPTION('l'),
	{ "all-kernel", 'k', &option_flag, SAMPLING(all_kernel), NULL, "Sample the kernel only" },
	{ "all-user", 'u', &option_flag, SAMPLING(all_user), NULL, "Sample user space only" },
	OPTION_GROUP(record_options, 0),
	{},
};

/** After "--", the letters are record's own again. */
static struct error *parse_rest(struct invocation *call, struct record_args *args)
{
	const struct command *own = call->command;

	if (!call->argc || call->argv[0][0] != '-')
		return NULL;
	call->command = &cmd_record;
	struct error *err = options_parse(call, args);
	call->command = own;
	return err;
}

static struct error *list_events(struct invocation *call, struct record_args *args)
{
	SCOPED(text) struct text both = {};

	args->memory.loads = args->memory.stores = true;
	TRY(memory_events(&args->events, &args->memory, &both));
	for (int stores = 0; stores < 2; stores++) {
		SCOPED(text) struct text events = {};
		args->memory.loads = !stores;
		args->memory.stores = stores;
		SCOPED(error)
		struct error *none = memory_events(&args->events, &args->memory, &events);
		if (!none)
			text_printf(&call->terminal.out, "%-12s : %s\n",
				    stores ? STORES_NAME : LOADS_NAME, text_string(&events));
	}
	text_printf(&call->terminal.out, "%-12s : %s\n", "(default)", text_string(&both));
	return error_stop();
}

static struct error *prepare_mem(struct invocation *call, struct record_args *args)
{
	struct sampling_options *sampling = &args->recorder.live.sampling;
	struct memory_choice *choice = &args->memory;
	SCOPED(text) struct text events = {};

	TRY(parse_rest(call, args));
	choice->physical |= !!(sampling->sample_type & PERF_SAMPLE_PHYS_ADDR);
	choice->one_level = sampling->all_user || sampling->all_kernel ||
			    !privilege_sees_kernel(privilege_of_self());
	if (choice->only_lists)
		return list_events(call, args);
	if (!args->events.count || choice->loads || choice->stores) {
		TRY(memory_events(&args->events, choice, &events));
		TRY(event_list_parse(&args->events, text_string(&events)));
	}
	sampling->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC |
				 PERF_SAMPLE_WEIGHT_STRUCT |
				 (choice->physical ? PERF_SAMPLE_PHYS_ADDR : 0);
	sampling->default_frequency = ACCESS_FREQUENCY;
	// A precise event's registers are older than the stack that would be copied.
	if (sampling->stacks.mode == STACKS_AUTO && !args->stacks_given)
		sampling->stacks.mode = STACKS_FP;
	return NULL;
}

static struct error *prepare_c2c(struct invocation *call, struct record_args *args)
{
	args->recorder.live.sampling.sample_type |= PERF_SAMPLE_CPU;
	args->memory.physical = privilege_sees_kernel(privilege_of_self());
	return prepare_mem(call, args);
}

static struct error *run_mem_record(struct invocation *call)
{
	return record_with(call, NULL, prepare_mem);
}

static struct error *run_c2c_record(struct invocation *call)
{
	return record_with(call, NULL, prepare_c2c);
}

#define USAGE "[OPTIONS] [-- RECORD'S OPTIONS] COMMAND [ARGS...]"

const struct command cmd_mem_record = {
	.name = "mem record",
	.summary = "Sample loads and stores, with their addresses and latencies",
	.usage = USAGE,
	.description = "After --, each letter means what it does to record:\n\n"
		       "    sonde mem record -t load -- -p 1234 sleep 5",
	.options = mem_record_options,
	.operands = OPERANDS_COMMAND,
	.run = run_mem_record,
};

const struct command cmd_c2c_record = {
	.name = "c2c record",
	.summary = "Sample loads and stores, with their CPUs and physical addresses",
	.usage = USAGE,
	.description = "After --, each letter means what it does to record:\n\n"
		       "    sonde c2c record -u -- -g -a sleep 5",
	.options = c2c_record_options,
	.operands = OPERANDS_COMMAND,
	.run = run_c2c_record,
};
