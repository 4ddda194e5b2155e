#include "capture/target/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/containers/vec.h"
#include "base/file.h"
#include "base/workers.h"

enum { EXIT_NOT_EXECUTED = 127 };

struct workload {
	const char *name;
	pid_t pid;
	int ended_fd;	   // Readable once it has ended.
	bool needs_waiter; // That is an eventfd, for want of a pidfd.
	// A byte lets the child exec; it answers with an errno, or the exec closes its end.
	int gate;
	enum { HELD_BEFORE_EXEC, HELD_AT_EXEC, RELEASED } state;
	bool reaped;
	struct workload_exit exit;
};

static _Noreturn void run_child(const char *const *argv, const struct workload_options *options,
				int gate)
{
	sigset_t none;
	char go;

	// If the parent dies or gives up, the command must not run unobserved.
	if (read_full(gate, &go, 1) != 1)
		_exit(EXIT_NOT_EXECUTED);
	if (options && options->stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	for (const char *const *each = options ? options->environment : NULL; each && *each; each++)
		putenv((char *)*each);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execvp(argv[0], (char *const *)argv);
	int errnum = errno;
	write_all(gate, &errnum, sizeof(errnum));
	_exit(EXIT_NOT_EXECUTED);
}

static struct error *cannot_run(const char *name, int errnum)
{
	struct error *err = error_os(errnum, "cannot run %s", name);

	if (errnum == ENOENT && !strchr(name, '/') && !access(name, X_OK))
		return error_hint(err, "it is not on PATH: write ./%s", name);
	return err;
}

// A mistyped command is caught here, before the caller has replaced an earlier result.
static struct error *check_exists(const char *name)
{
	const char *directories = getenv("PATH");

	if (strchr(name, '/'))
		return access(name, X_OK) ? cannot_run(name, errno) : NULL;
	for (const char *end; directories; directories = end + 1) {
		char path[PATH_MAX];
		end = strchrnul(directories, ':');
		snprintf(path, sizeof(path), "%.*s%s%s", (int)(end - directories), directories,
			 end > directories ? "/" : "", name);
		if (!access(path, F_OK))
			break;
		if (!*end)
			return cannot_run(name, ENOENT);
	}
	return NULL;
}

// Pidfds came in Linux 5.3, and a seccomp filter may be older than that.
static bool open_ended_fd(struct workload *workload)
{
	workload->ended_fd = pidfd_open(workload->pid, 0);
	workload->needs_waiter = workload->ended_fd < 0;
	if (workload->needs_waiter)
		workload->ended_fd = eventfd(0, EFD_CLOEXEC);
	return workload->ended_fd >= 0;
}

/** A thread's own, since it may outlive the workload. */
struct end_waiter {
	pid_t pid;
	int ended_fd;
};

static void *await_end(void *argument)
{
	SCOPED(free) struct end_waiter *waiter = argument;
	waitid(P_PID, waiter->pid, &(siginfo_t){}, WEXITED | WNOWAIT);
	eventfd_write(waiter->ended_fd, 1);
	close(waiter->ended_fd);
	return NULL;
}

// Not before the release, or it would take a stop under ptrace for the end.
static struct error *start_waiter(struct workload *workload)
{
	SCOPED(free) struct end_waiter *waiter = malloc(sizeof(*waiter));
	SCOPED(fd) int fd = fcntl(workload->ended_fd, F_DUPFD_CLOEXEC, 0);
	pthread_t thread;

	if (!waiter || fd < 0)
		return error_os(errno, "cannot wait for %s", workload->name);
	*waiter = (struct end_waiter){ workload->pid, fd };
	TRY(thread_start(await_end, waiter, &thread));
	pthread_detach(thread);
	waiter = NULL;
	fd = -1;
	workload->needs_waiter = false;
	return NULL;
}

struct error *workload_create(const char *const *argv, const struct workload_options *options,
			      struct workload **ret)
{
	TRY(check_exists(argv[0]));
	SCOPED(workload) struct workload *workload = malloc(sizeof(*workload));
	TRY(check_memory(workload));
	*workload = (struct workload){ .name = argv[0], .pid = -1, .ended_fd = -1, .gate = -1 };

	SCOPED(vec) struct string_vec words = {};
	TRY(vec_push(&words, argv[0]));
	for (const char *const *word = options ? options->first_arguments : NULL; word && *word;
	     word++)
		TRY(vec_push(&words, *word));
	do
		TRY(vec_push(&words, *++argv));
	while (*argv);
	argv = words.items;

	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_os(errno, "cannot start %s", argv[0]);
	SCOPED(fd) int childs_end = ends[1];
	workload->gate = ends[0];
	workload->pid = fork();
	if (!workload->pid) {
		close(workload->gate);
		run_child(argv, options, childs_end);
	}
	if (workload->pid < 0 || !open_ended_fd(workload))
		return error_os(errno, "cannot start %s", argv[0]);
	*ret = TAKE(workload);
	return NULL;
}

void workload_destroy(struct workload *workload)
{
	if (!workload)
		return;
	if (workload->pid > 0 && workload->state != RELEASED) {
		workload_signal(workload, SIGKILL);
		workload_wait(workload);
	}
	fd_leave(&workload->gate);
	fd_leave(&workload->ended_fd);
	free(workload);
}

pid_t workload_pid(const struct workload *workload)
{
	return workload->pid;
}

const char *workload_name(const struct workload *workload)
{
	return workload->name;
}

int workload_fd(const struct workload *workload)
{
	return workload->ended_fd;
}

// Returns whether there is a new wait status: an end, or a stop while the child is traced.
static bool await_status(struct workload *workload, int flags)
{
	struct workload_exit *exit = &workload->exit;
	pid_t pid =
		TEMP_FAILURE_RETRY(wait4(workload->pid, &exit->wait_status, flags, &exit->usage));

	workload->reaped = pid < 0 || (pid && !WIFSTOPPED(exit->wait_status));
	return pid;
}

static void open_gate(const struct workload *workload)
{
	// A child that was killed meanwhile tells so through its status.
	send(workload->gate, "", 1, MSG_NOSIGNAL);
}

static struct error *exec_outcome(const struct workload *workload)
{
	int errnum;

	if (read_full(workload->gate, &errnum, sizeof(errnum)) != sizeof(errnum))
		return NULL;
	return cannot_run(workload->name, errnum);
}

struct error *workload_hold_at_exec(struct workload *workload)
{
	if (workload->state != HELD_BEFORE_EXEC)
		return NULL;
	if (ptrace(PTRACE_SEIZE, workload->pid, NULL, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL))
		return error_hint(error_os(errno, "cannot stop %s at its start", workload->name),
				  "this needs ptrace: see the sysctl kernel.yama.ptrace_scope");
	open_gate(workload);
	while (await_status(workload, 0) && !workload->reaped) {
		int status = workload->exit.wait_status, event = status >> 16;
		if (event == PTRACE_EVENT_EXEC) {
			workload->state = HELD_AT_EXEC;
			return NULL;
		}
		ptrace(PTRACE_CONT, workload->pid, NULL, event ? 0L : (long)WSTOPSIG(status));
	}
	TRY(exec_outcome(workload));
	return error_new(ERROR_SYSTEM, "%s was killed before it started", workload->name);
}

bool workload_is_held_at_exec(const struct workload *workload)
{
	return workload->state == HELD_AT_EXEC;
}

struct error *workload_release(struct workload *workload)
{
	if (workload->state == HELD_AT_EXEC) {
		if (ptrace(PTRACE_DETACH, workload->pid, NULL, NULL) && errno != ESRCH)
			return error_os(errno, "cannot let %s run", workload->name);
	} else if (workload->state == HELD_BEFORE_EXEC) {
		open_gate(workload);
		TRY(exec_outcome(workload));
	}
	workload->state = RELEASED;
	return workload->needs_waiter ? start_waiter(workload) : NULL;
}

bool workload_is_released(const struct workload *workload)
{
	return workload->state == RELEASED;
}

void workload_signal(struct workload *workload, int signal)
{
	if (!workload->reaped)
		kill(workload->pid, signal);
}

bool workload_has_ended(struct workload *workload)
{
	struct pollfd ended = { workload_fd(workload), POLLIN };

	// Not before its end, since another thread may be tracing it, and must get its stops.
	if (!workload->reaped && poll(&ended, 1, 0) > 0)
		await_status(workload, WNOHANG);
	return workload->reaped;
}

const struct workload_exit *workload_wait(struct workload *workload)
{
	while (!workload->reaped)
		await_status(workload, 0);
	return &workload->exit;
}

int workload_exit_status(const struct workload_exit *exit)
{
	int status = exit->wait_status;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
