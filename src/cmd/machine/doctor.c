#include "cmd/machine/doctor.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/parse.h"
#include "cmd/cli/command.h"

#define NAME_WIDTH 44

static const struct check {
	const char *name;
	struct error *(*run)(struct checkup *checkup);
} checks[] = {
	{ "Test event parsing", check_event_parsing },
	{ "Permissions: own processes", check_own_processes },
	{ "Permissions: the kernel", check_kernel_access },
	{ "Permissions: whole CPUs", check_system_wide },
	{ "PMU: hardware counters", check_pmu },
	{ "Ring limit", check_ring_limit },
	{ "Kernel symbols", check_kernel_symbols },
	{ "Tracepoints through tracefs", check_tracefs },
	{ "Hardware breakpoints", check_breakpoints },
	{ "A recorded stack", check_recorded_stack },
	{ "Optional libraries", check_libraries },
	{ "Stacks walked in the kernel", check_walked_stack },
};

struct doctor_args {
	struct string_vec skipped;
	int workload;
	bool runs_workload;
};

#define FIELD(member) offsetof(struct doctor_args, member)
static const struct option doctor_options[] = {
	{ "verbose", 'v', &option_verbose, .help = "Show what each check tries and finds" },
	{ "skip", 's', &option_list, FIELD(skipped), "CHECKS", "Leave these out" },
	{ "dont-fork", 'F', &option_already_so,
	  .help = "Run the checks in this process (always so)" },
	{ "workload", 'w', &option_choice, FIELD(workload), "NAME",
	  "Only keep a CPU busy, for one second or the SECONDS that follow",
	  .choices = CHOICES("noploop"), .given = GIVEN(FIELD(runs_workload)),
	  .differs = "noploop is the only one" },
	{},
};

/** Each of @patterns is a number, or a part of a name in any letter case. */
static bool is_named(size_t at, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char *end;
		unsigned long number = strtoul(patterns[i], &end, 10);
		if (*end ? !!strcasestr(checks[at].name, patterns[i]) : number == at + 1)
			return true;
	}
	return false;
}

/** Whether it passed, or did not apply. */
static bool run_check(struct terminal *terminal, size_t at, bool skipped)
{
	struct text *out = &terminal->out;
	struct checkup checkup = {};
	SCOPED(error) struct error *err = skipped ? NULL : checks[at].run(&checkup);
	bool failed = err && err->code != ERROR_UNSUPPORTED;
	if (notices_want(&terminal->notices, NOTICE_VERBOSE))
		text_lines(out, text_string(&checkup.details));
	text_deinit(&checkup.details);
	text_printf(out, "%3zu: %-*s: %s\n", at + 1, NAME_WIDTH, checks[at].name,
		    failed	   ? "FAILED!" :
		    err || skipped ? "Skip" :
				     "Ok");
	if (err) {
		text_add(out, "     ");
		text_lines(out, err->message);
		text_add(out, err->hint ? "\n     fix: " : "");
		text_lines(out, err->hint ?: "");
		text_char(out, '\n');
	}
	return !failed;
}

static struct error *run_doctor(struct invocation *call)
{
	struct doctor_args args = {};
	TRY(options_parse(call, &args));
	if (args.runs_workload) {
		uint64_t ns;
		TRY(parse_duration(call->argc ? call->argv[0] : "1", NS_PER_SECOND, &ns));
		spin(ns);
		return NULL;
	}
	bool only_lists = call->argc && !strcmp(call->argv[0], "list");
	const char *const *patterns = (const char *const *)call->argv + only_lists;
	size_t pattern_count = call->argc - only_lists, chosen = 0;
	for (size_t at = 0; at < ARRAY_SIZE(checks); at++) {
		if (pattern_count && !is_named(at, patterns, pattern_count))
			continue;
		chosen++;
		if (only_lists)
			text_printf(&call->terminal.out, "%3zu: %s\n", at + 1, checks[at].name);
		else if (!run_check(&call->terminal, at,
				    is_named(at, args.skipped.items, args.skipped.count)))
			call->exit_status = EXIT_FAILURE;
		TRY(text_flush(&call->terminal.out));
	}
	if (!chosen)
		return error_hint(error_new(ERROR_NOT_FOUND, "no check is called '%s'",
					    patterns[0]),
				  "'sonde doctor list' shows them");
	return NULL;
}

const struct command cmd_doctor = {
	.name = "doctor",
	.summary = "Check what works on this machine, and say how to fix the rest",
	.usage = "[OPTIONS] [NUMBER | PART-OF-NAME]...\n"
		 "list [PART-OF-NAME]",
	.description = "Also called test. The exit status is 1 if a check fails. What the machine\n"
		       "itself lacks, such as hardware counters, is skipped and is no failure.",
	.options = doctor_options,
	.operands = OPERANDS_ANYWHERE,
	.is_new = true,
	.run = run_doctor,
};
