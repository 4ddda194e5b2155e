#include "cmd/show/script_python.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/output.h"
#include "view/python/python.h"

#define SKELETON "perf-script.py"

static bool is_python(const char *language, size_t length)
{
	return (length == 2 || length == strlen("python")) &&
	       !strncasecmp(language, "python", length);
}

static struct error *only_python(const char *what)
{
	return error_hint(error_new(ERROR_UNSUPPORTED, "'%s': sonde runs scripts in Python only",
				    what),
			  "'sonde script -g python' writes one to start from");
}

/** A name that is no file here may be that of a script that perf has installed. */
static struct error *find_script(struct invocation *call, const char *name, char **path)
{
	const char *const directories[] = { getenv("PERF_EXEC_PATH"), "/usr/lib/perf-core",
					    "/usr/libexec/perf-core" };
	const char *colon = strchr(name, ':');
	struct stat status;

	if (colon && is_python(name, colon - name))
		name = colon + 1;
	else if (ends_with(name, ".pl") || !strncasecmp(name, "perl:", strlen("perl:")))
		return only_python(name);
	TRY(check_memory((*path = arena_strdup(&call->arena, name))));
	int errnum = stat(name, &status) ? errno : S_ISDIR(status.st_mode) ? EISDIR : 0;
	if (!errnum)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(directories) && !strchr(name, '/'); i++) {
		if (!directories[i])
			continue;
		*path = arena_printf(&call->arena, "%s/scripts/python/%s%s", directories[i], name,
				     ends_with(name, ".py") ? "" : ".py");
		TRY(check_memory(*path));
		if (!stat(*path, &status))
			return NULL;
	}
	return error_hint(error_os(errnum, "cannot find the script %s", name),
			  "give its path; perf's own are found by name where perf is installed");
}

static void let_script_end(int signal_number)
{
}

/** Ctrl-C reaches the script too, which then calls trace_end(). A second one ends both. */
static void outlive_one_interrupt(void)
{
	struct sigaction action = { .sa_handler = let_script_end,
				    .sa_flags = SA_RESTART | SA_RESETHAND },
			 before;

	if (!sigaction(SIGINT, NULL, &before) && before.sa_handler != SIG_IGN)
		sigaction(SIGINT, &action, NULL);
}

struct error *script_run_python(struct invocation *call, const struct input_args *input,
				const char *name, unsigned max_stack)
{
	SCOPED(replay) struct replay *replay = NULL;
	int status = 0;

	if (!strcmp(name, "lang")) {
		text_add(&call->terminal.out, "  Python  [Python]\n  py      [Python]\n");
		return NULL;
	}
	char **argv = arena_array(&call->arena, call->argc + 2, sizeof(*argv));
	TRY(check_memory(argv));
	TRY(find_script(call, name, &argv[0]));
	memcpy(argv + 1, call->argv, call->argc * sizeof(*argv));
	TRY(input_open(call, input, &replay));
	if (header_has_feature(replay->source.header, FEATURE_STAT))
		return error_hint(error_new(ERROR_UNSUPPORTED,
					    "the recording holds counts, not samples"),
				  "show them with 'sonde stat report'");
	call->terminal.notices.progress = NULL; // It would be drawn over what the script prints.
	outlive_one_interrupt();
	TRY(python_run(replay, &(struct python_options){ .argv = argv, .max_stack = max_stack },
		       &status));
	if (WIFEXITED(status))
		call->exit_status = WEXITSTATUS(status);
	else if (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGPIPE)
		call->exit_signal = WTERMSIG(status);
	else
		return error_new(ERROR_SYSTEM, "python3 was ended by a signal: %s",
				 strsignal(WTERMSIG(status)));
	return NULL;
}

static bool holds_something_else(const char *path, struct text *wanted)
{
	SCOPED(text) struct text contents = {};
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	SCOPED(error) struct error *unread = fd < 0 ? NULL : file_read_fd(fd, path, &contents);

	return contents.length && strcmp(text_string(&contents), text_string(wanted)) != 0;
}

struct error *script_generate(struct invocation *call, const struct input_args *input,
			      const char *language)
{
	SCOPED(replay) struct replay *replay = NULL;
	SCOPED(text) struct text skeleton = {};

	if (!is_python(language, strlen(language)))
		return only_python(language);
	TRY(input_open(call, input, &replay));
	TRY(python_skeleton(&skeleton, &replay->source));
	if (!input->force && holds_something_else(SKELETON, &skeleton))
		return error_hint(error_new(ERROR_USAGE,
					    SKELETON " exists, and may hold your work"),
				  "rename it, or give -f to replace it");
	TRY(terminal_redirect(&call->terminal, SKELETON, OUTPUT_WHOLE));
	TRY(text_move(&call->terminal.out, &skeleton));
	if (notices_want(&call->terminal.notices, NOTICE_WARNING))
		dprintf(STDERR_FILENO, "generated Python script: " SKELETON "\n");
	return NULL;
}

static const struct builtin_script {
	const char *name;
	const char *report[6]; // A command and its first words.
} builtin_scripts[] = {
	{ "flamegraph", { "flame", "--output=flamegraph.html" } },
	{ "gecko", { "export", "--format=firefox", "--output=gecko_profile.json" } },
};

static struct error *run_words(struct invocation *call, const char *const *fixed, char **before,
			       int before_count, char **after)
{
	SCOPED(vec) struct string_vec words = {};
	const struct command *command;

	TRY(command_find(*fixed++, &command));
	while (*fixed)
		TRY(vec_push(&words, *fixed++));
	TRY(vec_append(&words, before, before_count));
	do
		TRY(vec_push(&words, *after));
	while (*after++);
	char **argv = arena_copy(&call->arena, words.items, words.count * sizeof(*argv));
	return argv ? command_run(call, command, argv) : error_no_memory();
}

static const struct builtin_script *builtin_called(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(builtin_scripts); i++)
		if (!strcmp(builtin_scripts[i].name, name))
			return &builtin_scripts[i];
	return NULL;
}

struct error *script_run_builtin(struct invocation *call, bool *is_done)
{
	static const char *const record[] = { "record", "-g", "--output=perf.data", NULL };
	const struct builtin_script *script = builtin_called(call->argv[0]);
	char **words = call->argv;

	*is_done = true;
	if (script) {
		TRY(run_words(call, record, NULL, 0, words + 1));
		return run_words(call, script->report, (char *[]){ "--input=perf.data" }, 1,
				 (char *[]){ NULL });
	}
	for (int at = 0; words[at]; at++) {
		if (!(script = builtin_called(words[at + 1])))
			continue;
		if (!strcmp(words[at], "report"))
			return run_words(call, script->report, words, at, words + at + 2);
		if (!strcmp(words[at], "record"))
			return run_words(call, record, words, at, words + at + 2);
	}
	*is_done = false;
	return NULL;
}
