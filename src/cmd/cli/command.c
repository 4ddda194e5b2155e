#include "cmd/cli/command.h"

#include "base/suggest.h"

// clang-format off
#define COMMANDS(X) \
	X(record) X(report) X(script) X(stat) X(top) X(annotate) X(flame) X(export) X(diff) \
	X(compare) X(trace) X(sched) X(kmem) X(lock) X(mem) X(c2c) X(probe) X(latency) X(list) \
	X(evlist) X(buildid_list) X(buildid_cache) X(inject) X(archive) X(data) X(kallsyms) \
	X(config) X(doctor) X(help) X(version)
// clang-format on

#define DECLARE(name) extern const struct command cmd_##name;
#define ADDRESS(name) &cmd_##name,
COMMANDS(DECLARE)
const struct command *const commands[] = { COMMANDS(ADDRESS) };
const size_t command_count = ARRAY_SIZE(commands);

const struct absent_command absent_commands[] = {
	{ "bench", "to time a program of your own, use 'sonde stat -r N'" },
	{ "daemon", "run 'sonde record --switch-output' under a service manager" },
	{ "ftrace", "the nearest are 'sonde trace' and 'sonde latency'" },
	{ "iostat", "count the uncore events with 'sonde stat -a -e'" },
	{ "kvm", "use 'sonde record' or 'sonde stat' with the :G modifier, or kvm:* tracepoints" },
	{ "kwork", "record the irq:* and workqueue:* tracepoints with 'sonde record -e'" },

	{ "timechart", "the nearest is the timeline of 'sonde flame'" },
	{},
};

struct error *command_find(const char *name, const struct command **ret)
{
	if (!strcmp(name, "test"))
		name = "doctor";
	struct suggestion nearest = { .typed = name };
	for (size_t i = 0; i < command_count; i++) {
		if (!strcmp(commands[i]->name, name)) {
			*ret = commands[i];
			return NULL;
		}
		suggestion_consider(&nearest, commands[i]->name);
	}
	for (const struct absent_command *absent = absent_commands; absent->name; absent++)
		if (!strcmp(absent->name, name))
			return error_hint(error_new(ERROR_UNSUPPORTED,
						    "perf's '%s' command is not part of sonde",
						    name),
					  "%s", absent->instead);
	struct error *err = error_new(ERROR_NOT_FOUND, "'%s' is not a command", name);
	return suggestion_hint(&nearest, error_hint(err, "'sonde help' lists them"));
}

const struct command *command_subcommand(const struct command *command, const char *word)
{
	// As in perf, three letters are enough: "sched rec", "sched lat".
	size_t length = strlen(word);
	for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
		if (length >= 3 && !strncmp(strrchr((*sub)->name, ' ') + 1, word, length))
			return *sub;
	return NULL;
}

struct error *command_run(struct invocation *call, const struct command *command, char **argv)
{
	const struct command *sub = argv[0] ? command_subcommand(command, argv[0]) : NULL;
	const struct command *outer = call->command;
	call->command = sub ?: command;
	call->argv = argv + !!sub;
	for (call->argc = 0; call->argv[call->argc];)
		call->argc++;
	struct error *err = call->command->run(call);
	call->command = outer;
	return err;
}

static struct error *unknown_subcommand(const struct command *command, const char *word)
{
	struct suggestion nearest = { .typed = word ?: "" };
	SCOPED(text) struct text listed = {};
	for (const struct command *const *sub = command->subcommands; *sub; sub++) {
		const char *name = strrchr((*sub)->name, ' ') + 1;
		suggestion_consider(&nearest, name);
		text_printf(&listed, "%s%s", listed.length ? ", " : "", name);
	}
	struct error *err = word ? error_new(ERROR_USAGE, "'%s %s' is not supported", command->name,
					     word) :
				   error_new(ERROR_USAGE, "%s needs a subcommand", command->name);
	return suggestion_hint(&nearest,
			       error_hint(err, "%s has: %s", command->name, text_string(&listed)));
}

struct error *command_run_subcommand(struct invocation *call, void *scratch)
{
	int count = call->argc, verbosity = call->terminal.notices.verbosity;
	char **words = arena_copy(&call->arena, call->argv, (count + 1) * sizeof(*words));
	TRY(check_memory(words));
	TRY(options_parse(call, scratch));
	const struct command *sub = call->argc ? command_subcommand(call->command, call->argv[0]) :
						 NULL;
	if (!sub)
		return unknown_subcommand(call->command, call->argv[0]);
	call->terminal.notices.verbosity = verbosity;
	memmove(&words[count - call->argc], &words[count - call->argc + 1],
		call->argc * sizeof(*words));
	return command_run(call, sub, words);
}
