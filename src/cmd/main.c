// Reads the options that come before the command, runs it, and turns the outcome into an exit.
#include <errno.h>
#include <signal.h>

#include "base/file.h"
#include "cmd/cli/command.h"
#include "cmd/cli/signals.h"

enum { EXIT_USAGE = 129 }; // As perf's.

static const struct persona as_sonde = {
	.name = "sonde",
	.version = SONDE_VERSION,
	.unwinds = true,
};

static const struct persona as_perf = {
	.name = "perf",
	.version = "6.1 (sonde " SONDE_VERSION ")", // Programs choose their options by the number.
	.frequency = 4000,
	.dies_of_stop_signal = true,
	.keeps_perfs_names = true,
	.diffs_shares = true,
	.traces_tersely = true,
	.lists_tersely = true,
};

struct global_args {
	bool version, no_pager;
	const char *buildid_dir;
};

#define FIELD(member) offsetof(struct global_args, member)
static const struct option global_options[] = {
	{ "version", 'v', &option_flag, FIELD(version) },
	{ "no-pager", 0, &option_flag, FIELD(no_pager) },
	{ "paginate", 'p', &option_already_so },
	{ "buildid-dir", 0, &option_string, FIELD(buildid_dir), "DIR" },
	REFUSED("debug", 0, "give -v or -vv to the command"),
	REFUSED("debugfs-dir", 0, "sonde finds tracefs by itself"),
	REFUSED("exec-path", 0, "sonde is one program, with no helpers to find"),
	REFUSED("html-path", 0, "help is built in: use 'sonde help'"),
	REFUSED("list-cmds", 0, "'sonde help' lists the commands"),
	REFUSED("list-opts", 0, "'sonde help COMMAND' lists the options"),
	{},
};

/** Without HOME, libdebuginfod would keep its downloads in the root directory. */
static void place_downloads(struct arena *arena)
{
	if (!*(getenv("DEBUGINFOD_URLS") ?: "") || *(getenv("HOME") ?: "") ||
	    getenv("XDG_CACHE_HOME"))
		return;
	// Nothing can be made below /dev/null, so without a home nothing is downloaded.
	const char *path = arena_printf(arena, "%s/.debuginfod_client_cache",
					home_directory(arena) ?: "/dev/null");
	if (path)
		setenv("DEBUGINFOD_CACHE_PATH", path, false);
}

static struct error *configure(struct invocation *call, const struct command *command)
{
	place_downloads(&call->arena);
	call->config.is_being_edited = command == &cmd_config;
	TRY(config_load(&call->config, &call->terminal.notices));
	const struct setting *directory = config_find(&call->config, "buildid.dir");
	if (directory && !call->buildid_dir)
		call->buildid_dir = directory->value;

	const char *key = arena_printf(&call->arena, "pager.%s", command->name);
	const struct setting *pager = key ? config_find(&call->config, key) : NULL;
	bool pages = true;
	if (pager)
		TRY(setting_is_on(pager, &pages));
	call->terminal.no_pager |= !pages;
	return NULL;
}

static struct error *run_sonde(struct invocation *call)
{
	if (!call->argc || !strcmp(call->argv[0], "--help") || !strcmp(call->argv[0], "-h"))
		return command_run(call, &cmd_help, call->argv + !!call->argc);

	struct global_args args = { .buildid_dir = getenv("PERF_BUILDID_DIR") };
	TRY(options_parse(call, &args));
	call->terminal.no_pager = args.no_pager;
	call->buildid_dir = args.buildid_dir;
	if (args.version || !call->argc)
		return command_run(call, args.version ? &cmd_version : &cmd_help, call->argv);
	const struct command *command;
	TRY(command_find(call->argv[0], &command));
	TRY(configure(call, command));
	return command_run(call, command, call->argv + 1);
}

static const struct command sonde = {
	.name = "",
	.summary = "A Linux profiler and tracer",
	.usage = "COMMAND [OPTIONS]",
	.options = global_options,
	.operands = OPERANDS_COMMAND,
	.run = run_sonde,
};

static void let_write_fail(int signal_number)
{
}

// A write to a closed pipe or past 'ulimit -f' must fail, not kill, so that probes are removed and
// terminals restored. Unlike SIG_IGN, a handler is not inherited by the programs that sonde starts.
static void survive_failed_writes(void)
{
	struct sigaction action = { .sa_handler = let_write_fail, .sa_flags = SA_RESTART };
	sigaction(SIGPIPE, &action, NULL);
	sigaction(SIGXFSZ, &action, NULL);
}

static void report_outcome(struct invocation *call, const struct error *err)
{
	if (!err)
		return;
	if (err->errnum == EPIPE) {
		// The reader has seen enough, as with "| head".
		if (!call->terminal.pager && !call->exit_signal)
			call->exit_signal = SIGPIPE;
		return;
	}
	if (err->errnum == EINTR && stop_signal_pending()) {
		notice(&call->terminal.notices,
		       "stopped while the reader of the output took nothing: its end is lost");
		call->exit_signal = stop_signal_pending();
		return;
	}
	terminal_show_error(&call->terminal, err);
	if (!call->exit_status)
		call->exit_status = err->code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

static void die_of(int signal_number)
{
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, signal_number);
	signal(signal_number, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(signal_number);
}

int main(int argc, char **argv)
{
	struct invocation call = {
		.command_line = argv,
		.persona = strcmp(program_invocation_short_name, as_perf.name) ? &as_sonde :
										 &as_perf,
	};
	terminal_init(&call.terminal, "sonde");
	survive_failed_writes();

	// Parsing reorders the words, and recordings store the command line as it was typed.
	char **words = arena_copy(&call.arena, argv + !!argc, (argc ?: 1) * sizeof(*argv));
	struct error *err = words ? command_run(&call, &sonde, words) : error_no_memory();
	if (err && err->code == ERROR_STOP)
		error_destroy(TAKE(err));
	err = terminal_finish(&call.terminal, err);
	report_outcome(&call, err);
	error_destroy(err);
	config_deinit(&call.config);
	arena_deinit(&call.arena);
	if (call.exit_signal)
		die_of(call.exit_signal);
	return call.exit_status;
}
