// What a command is, and what it is given.
#pragma once

#include "cmd/cli/config.h"
#include "cmd/cli/options.h"
#include "cmd/cli/terminal.h"

/** What differs when sonde is called through a link named perf, by programs written for that. */
struct DESIGNATED persona {
	const char *name;
	const char *version;
	unsigned frequency;	  // Of samples, unless one is given; 0 for sonde's own.
	bool unwinds;		  // -g means complete stacks, and so does record with no -e.
	bool dies_of_stop_signal; // Even where that is the ordinary end of a run.
	bool keeps_perfs_names; // Stripped code is unknown, and overloads and folded code unmarked.
	bool diffs_shares;	// diff shows perf's table.
	bool traces_tersely;	// trace shows no more than perf's lines do.
	bool lists_tersely;	// list leaves out what cannot be opened, and sonde's descriptions.
};

/** One run of a command. */
struct invocation {
	const struct command *command;
	// The words after the command's name, NULL-terminated; after options_parse(), its operands.
	int argc;
	char **argv;
	int operands_before_dashes; // How many of them came before "--"; -1 without one.
	char *const *command_line;  // All of it, as typed, NULL-terminated.
	const struct persona *persona;
	const char *buildid_dir; // From --buildid-dir or $PERF_BUILDID_DIR, or NULL.
	unsigned recordings_opened;
	struct config config;
	struct terminal terminal;
	struct arena arena; // Lives until exit.
	int exit_status;    // If left 0, an error makes it 1, or 129 for a mistyped command line.
	int exit_signal;    // If set, sonde cleans up and then dies of this signal.
};

enum operands {
	OPERANDS_NONE,
	OPERANDS_ANYWHERE, // Options may follow them.
	OPERANDS_COMMAND,  // The first one ends the options.
};

struct DESIGNATED command {
	const char *name;	 // With its parent's: "sched latency".
	const char *summary;	 // A phrase with no full stop.
	const char *usage;	 // What follows the name; one form a line.
	const char *description; // Optional paragraphs and examples for --help, wrapped by hand.
	const struct option *options;
	enum operands operands;
	bool is_new; // perf lacks it.
	// Optional and NULL-terminated. One named by the first word runs in place of this command.
	const struct command *const *subcommands;
	/** The error is printed, and call->terminal.out flushed, by the caller. */
	struct error *(*run)(struct invocation *call);
};

/** Run @command on the NULL-terminated @argv, which may be reordered, as part of @call. */
MUST_CHECK struct error *command_run(struct invocation *call, const struct command *command,
				     char **argv);
/**
 * For a command that is only a name for its subcommands, which may also have their options before
 * that word. @scratch takes those options while the word is looked for.
 */
MUST_CHECK struct error *command_run_subcommand(struct invocation *call, void *scratch);
/** The subcommand of @command that @word names, or NULL. */
const struct command *command_subcommand(const struct command *command, const char *word);

/** The command that @name or an alias of it names, or an error that offers the nearest. */
MUST_CHECK struct error *command_find(const char *name, const struct command **ret);

extern const struct command cmd_config, cmd_help, cmd_version;

/** Every command, in the order of `sonde help`. */
extern const struct command *const commands[];
extern const size_t command_count;

/** perf's commands that sonde lacks, ending with a row of NULLs. */
extern const struct absent_command {
	const char *name, *instead;
} absent_commands[];
