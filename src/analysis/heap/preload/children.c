// exec() and its kin. The library goes first in a new program's LD_PRELOAD, even if the parent has
// set or cleared that. It is left out where the loader would complain of it.
//
// The caller may have come from vfork(), so the new environment is made on the stack.

#include <alloca.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "analysis/heap/preload/preload.h"

#define PRELOAD "LD_PRELOAD="

enum { MOST_VARIABLES = 2048, LONGEST_PRELOAD = 4096 };

struct launch {
	int (*run)(const struct launch *launch, char *const *environment);
	const char *program;
	char *const *arguments;

	// Of posix_spawn().
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

static bool can_load_library(const char *program)
{
	unsigned char start[EI_NIDENT] = {};
	int errnum = errno;

	long fd = strchr(program, '/') && !access(program, X_OK) ?
			  syscall(SYS_openat, AT_FDCWD, program,
				  O_RDONLY | O_CLOEXEC | O_NONBLOCK) :
			  -1;

	if (fd >= 0) {
		syscall(SYS_read, fd, start, sizeof(start));
		syscall(SYS_close, fd);
	}

	bool can = !(!memcmp(start, ELFMAG, SELFMAG) && start[EI_CLASS] == ELFCLASS32) &&
		   !access(library_path, R_OK);
	errno = errnum;
	return can;
}

/** Write the variable, with the @others that are not this library. */
static void write_preload(char *to, const char *others, bool with_library)
{
	char *start = to = stpcpy(to, PRELOAD);

	if (with_library)
		to = stpcpy(to, library_path);
	for (size_t length; *others; others += length + !!others[length]) {
		length = strcspn(others, ": ");
		if (!length ||
		    (length == strlen(library_path) && !memcmp(others, library_path, length)))
			continue;
		if (to > start)
			*to++ = ':';
		*(to = mempcpy(to, others, length)) = '\0';
	}
}

static bool is_variable(const char *entry, const char *start)
{
	return !strncmp(entry, start, strlen(start));
}

static int launch_with(const struct launch *launch, char *const *given)
{
	const char *others = "";
	bool has_address = false;
	size_t count = 0, kept = 0;

	library_start();
	for (; given && given[count]; count++) {
		if (is_variable(given[count], PRELOAD))
			others = given[count] + strlen(PRELOAD);
		has_address |= is_variable(given[count], MAILBOX_VARIABLE "=");
	}
	if (!mailbox || count > MOST_VARIABLES || strlen(others) > LONGEST_PRELOAD)
		return launch->run(launch, given);

	bool with_library = is_observed() && can_load_library(launch->program);
	char **environment = alloca((count + 3) * sizeof(*environment));
	char *preload = alloca(sizeof(PRELOAD ":") + strlen(library_path) + strlen(others));

	write_preload(preload, others, with_library);
	for (size_t i = 0; i < count; i++)
		if (!is_variable(given[i], PRELOAD))
			environment[kept++] = given[i];
	if (preload[strlen(PRELOAD)])
		environment[kept++] = preload;
	if (with_library && !has_address)
		environment[kept++] = mailbox_variable;
	environment[kept] = NULL;
	return launch->run(launch, environment);
}

static int run_execve(const struct launch *launch, char *const *environment)
{
	return next.execve(launch->program, launch->arguments, environment);
}

static int run_execvpe(const struct launch *launch, char *const *environment)
{
	return next.execvpe(launch->program, launch->arguments, environment);
}

static int run_spawn(const struct launch *launch, char *const *environment)
{
	return next.posix_spawn(launch->pid, launch->program, launch->actions, launch->attributes,
				launch->arguments, environment);
}

static int run_spawnp(const struct launch *launch, char *const *environment)
{
	return next.posix_spawnp(launch->pid, launch->program, launch->actions, launch->attributes,
				 launch->arguments, environment);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
EXPORTED int execve(const char *program, char *const *arguments, char *const *environment)
{
	return launch_with(&(struct launch){ run_execve, program, arguments }, environment);
}

EXPORTED int execv(const char *program, char *const *arguments)
{
	return launch_with(&(struct launch){ run_execve, program, arguments }, environ);
}

EXPORTED int execvpe(const char *program, char *const *arguments, char *const *environment)
{
	return launch_with(&(struct launch){ run_execvpe, program, arguments }, environment);
}

EXPORTED int execvp(const char *program, char *const *arguments)
{
	return launch_with(&(struct launch){ run_execvpe, program, arguments }, environ);
}

EXPORTED int posix_spawn(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,
			 const posix_spawnattr_t *attributes, char *const *arguments,
			 char *const *environment)
{
	return launch_with(&(struct launch){ run_spawn, program, arguments, pid, actions,
					     attributes },
			   environment);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *program,
			  const posix_spawn_file_actions_t *actions,
			  const posix_spawnattr_t *attributes, char *const *arguments,
			  char *const *environment)
{
	return launch_with(&(struct launch){ run_spawnp, program, arguments, pid, actions,
					     attributes },
			   environment);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
