#include "runtime/peek/stops.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/containers/map.h"
#include "system/perf_event.h"
#include "system/procfs.h"
#include "system/tracee.h"

#define ONLY_TRACED (WNOHANG | __WALL | __WNOTHREAD)

struct traced_thread {
	pid_t pid;
	int event; // -1 once it is being let go.
	int signal;
	bool outlasts_exec; // It was added again, for a program whose exec it has yet to report.
};

struct stops {
	int child_signals;
	struct map threads; // By tid.
	bool is_off;
};

struct error *stops_create(struct stops **ret)
{
	sigset_t signals;

	*ret = calloc(1, sizeof(**ret));
	TRY(check_memory(*ret));
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	(*ret)->child_signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	return (*ret)->child_signals < 0 ? error_os(errno, "cannot listen for signals") : NULL;
}

static void thread_destroy(struct traced_thread *thread)
{
	if (thread)
		fd_leave(&thread->event);
	free(thread);
}

void stops_destroy(struct stops *stops)
{
	if (!stops)
		return;
	map_for_each(entry, &stops->threads)
		thread_destroy(entry->pointer);
	map_deinit(&stops->threads);
	fd_leave(&stops->child_signals);
	free(stops);
}

int stops_fd(const struct stops *stops)
{
	return stops->child_signals;
}

static void forget(struct stops *stops, pid_t tid)
{
	thread_destroy(map_pointer(&stops->threads, tid));
	map_remove(&stops->threads, tid);
}

/** Of those that do nothing by default, one that the thread neither catches nor blocks; or 0. */
static int harmless_signal(pid_t tid)
{
	static const int candidates[] = { SIGURG, SIGWINCH };
	struct signal_masks masks = signal_masks_of(tid);
	// A thread is born with all of them blocked, for a moment.
	uint64_t taken = (__builtin_popcountll(masks.blocked) > 32 ? 0 : masks.blocked) |
			 (__builtin_popcountll(masks.caught) > 32 ? 0 : masks.caught);

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		if (!(taken >> (candidates[i] - 1) & 1))
			return candidates[i];
	return 0;
}

static int open_alarm(pid_t tid, int signal, const struct perf_event_attr *like)
{
	struct perf_event_attr attr = {
		.type = like->type,
		.size = PERF_ATTR_SIZE_VER5,
		.config = like->config,
		.config1 = like->config1,
		.config2 = like->config2,
		.bp_type = like->bp_type,
		.freq = like->freq,
		// A little more often, or the sampled event could keep falling into the stops.
		.sample_period = like->freq ? like->sample_freq + like->sample_freq / 32 :
					      like->sample_period - like->sample_period / 32,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.exclude_guest = like->exclude_guest,
	};
	SCOPED(fd)
	int fd = perf_event_open_alone(&attr, tid, -1);

	// At the highest rate that the kernel allows, there is no more often.
	if (fd < 0 && errno == EINVAL && attr.freq) {
		attr.sample_freq = like->sample_freq - like->sample_freq / 32;
		fd = perf_event_open_alone(&attr, tid, -1);
	}
	if (fd < 0 || fcntl(fd, F_SETSIG, signal) ||
	    fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }))
		return -1;
	return TAKE_FD(fd);
}

static void arm(const struct stops *stops, const struct traced_thread *thread)
{
	fcntl(thread->event, F_SETFL, O_ASYNC);
	ioctl(thread->event, stops->is_off ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

struct error *stops_add(struct stops *stops, pid_t pid, pid_t tid,
			const struct perf_event_attr *attr)
{
	struct traced_thread *thread = map_pointer(&stops->threads, tid);
	int signal = harmless_signal(tid);

	if (thread && thread->event >= 0)
		return NULL;
	if (!signal)
		return error_new(ERROR_UNSUPPORTED, "it uses both SIGURG and SIGWINCH");
	SCOPED(fd) int event = open_alarm(tid, signal, attr);
	if (event < 0)
		return errno == ESRCH ? NULL : error_os(errno, "cannot open an event on it");
	bool is_traced = thread;
	if (!is_traced) {
		SCOPED(free) struct traced_thread *new = malloc(sizeof(*new));
		struct map_entry *entry = new ? map_ensure(&stops->threads, tid) : NULL;
		struct task_status status;

		TRY(check_memory(entry));
		if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACEEXEC)) {
			int errnum = errno;
			map_remove(&stops->threads, tid);
			return procfs_status(pid, tid, &status) && !task_has_ended(&status) ?
				       error_os(errnum, "cannot trace it") :
				       NULL;
		}
		thread = entry->pointer = TAKE(new);
	}
	*thread = (struct traced_thread){ pid, TAKE_FD(event), signal, is_traced };
	arm(stops, thread);
	return NULL;
}

void stops_change(struct stops *stops, pid_t tid, const struct perf_event_attr *attr)
{
	struct traced_thread *thread = map_pointer(&stops->threads, tid);
	SCOPED(fd) int event = open_alarm(tid, thread->signal, attr);

	if (event < 0)
		return;
	swap(thread->event, event);
	arm(stops, thread);
}

void stops_switch(struct stops *stops, bool is_on)
{
	stops->is_off = !is_on;
	map_for_each(entry, &stops->threads)
		arm(stops, entry->pointer);
}

// A thread can be let go only while it stands still. To stop it for that could interrupt a system
// call, so it stays traced, without its event, until it next stops or the tracer ends.
void stops_remove(struct stops *stops, pid_t pid)
{
	map_for_each(entry, &stops->threads) {
		struct traced_thread *thread = entry->pointer;
		if (thread->pid == pid) {
			fd_leave(&thread->event);
			thread->event = -1;
		}
	}
}

static bool is_our_signal(const struct traced_thread *thread, pid_t tid, int signal)
{
	siginfo_t info;

	return signal == thread->signal && !ptrace(PTRACE_GETSIGINFO, tid, 0, &info) &&
	       info.si_code >= POLL_IN && info.si_code <= POLL_HUP &&
	       (thread->event < 0 || info.si_fd == thread->event);
}

/** @status is a signal, with the number of a ptrace event above it. */
static void serve_stop(struct stops *stops, pid_t tid, int status,
		       void (*look)(void *, const struct stopped_thread *), void *context)
{
	struct traced_thread *thread = map_pointer(&stops->threads, tid);
	int event = status >> 8, signal = event ? 0 : status;

	if (thread && signal && is_our_signal(thread, tid, signal)) {
		struct stopped_thread stopped = { thread->pid, tid };
		if (thread->event >= 0 && tracee_registers(tid, stopped.registers))
			look(context, &stopped);
		signal = 0;
	}
	pid_t former = event == PTRACE_EVENT_EXEC ? tracee_event_thread(tid) : 0;
	if (former && former != tid)
		forget(stops, former);
	bool has_left = !thread || thread->event < 0 ||
			(event == PTRACE_EVENT_EXEC && !thread->outlasts_exec);
	if (thread)
		thread->outlasts_exec = false;
	if (has_left) {
		forget(stops, tid);
		ptrace(PTRACE_DETACH, tid, 0, signal);
	} else if (tracee_is_in_group_stop(status)) {
		ptrace(PTRACE_LISTEN, tid, 0, 0); // Job control has stopped it, and it stays so.
	} else {
		ptrace(PTRACE_CONT, tid, 0, signal);
	}
}

/** A parent learns of an end only after the tracer has. That of sonde's own child is left to it. */
static void reap(struct stops *stops)
{
	SCOPED(vec) struct int_vec ended = {};

	map_for_each(entry, &stops->threads) {
		const struct traced_thread *thread = entry->pointer;
		pid_t tid = (pid_t)entry->key;
		struct task_status status;
		siginfo_t info = {};
		bool is_gone = waitid(P_PID, tid, &info, WEXITED | WNOWAIT | ONLY_TRACED);

		if (!is_gone && (!info.si_pid || info.si_code == CLD_TRAPPED))
			continue;
		if (!is_gone && !(tid == thread->pid && procfs_status(tid, 0, &status) &&
				  status.parent_pid == getpid()))
			waitid(P_PID, tid, &info, WEXITED | ONLY_TRACED);
		error_destroy(vec_push(&ended, tid));
	}
	vec_for_each(tid, &ended)
		forget(stops, *tid);
}

void stops_serve(struct stops *stops,
		 void (*look)(void *context, const struct stopped_thread *thread), void *context)
{
	struct signalfd_siginfo told;

	if (read(stops->child_signals, &told, sizeof(told)) < 0 || !stops->threads.count)
		return;
	for (size_t turns = 2 * stops->threads.count + 1; turns; turns--) {
		siginfo_t info = {};
		if (waitid(P_ALL, 0, &info, WSTOPPED | ONLY_TRACED) || !info.si_pid)
			break;
		serve_stop(stops, info.si_pid, info.si_status, look, context);
	}
	siginfo_t info = {};
	if (told.ssi_code != CLD_TRAPPED ||
	    (!waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | ONLY_TRACED) && info.si_pid))
		reap(stops);
}
