// When a tracer ends, the kernel lets its tracees go on. That must do them no harm at any moment,
// since sonde may be killed. So they are seized and not attached, which sends them no signal; their
// stops at calls carry no valid signal; and a stop is looked at with WNOWAIT, because a wait that
// takes it would lose the signal that was about to be delivered.
//
// The tracer is a thread of its own, and lets go by ending. An orderly end thus takes the same way.
#include "analysis/syscalls/ptrace/stepper.h"

#include <errno.h>
#include <linux/audit.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "analysis/syscalls/copier.h"
#include "analysis/syscalls/ptrace/reader.h"
#include "analysis/syscalls/ptrace/stacks.h"
#include "arch/arch.h"
#include "base/clock.h"
#include "process/jit/jit.h"
#include "source/dispatch.h"
#include "system/namespaces.h"
#include "system/procfs.h"
#include "system/tracee.h"

#define PEEK (WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD)
#define SYSCALL_STOP (SIGTRAP | 0x80)

enum { TICK_MS = 50, FORGET_MS = 1000, LEAST_STOPS_PER_ROUND = 64 };

struct tracee {
	struct halted_thread thread;
	bool is_in_call;
	// A new one can stop before its parent has told of it, and waits for that.
	bool is_announced;
	uint64_t waits_since; // 0 if it does not.
};

struct stepper {
	struct source source;
	struct stepper_options options;
	struct header header;
	struct stop_reader *reader;
	struct halted_stacks *stacks; // May be NULL.
	struct dispatcher *dispatcher;
	struct map tracees; // By thread id.
	bool has_started;   // The command's exec has succeeded.

	sem_t seized;
	bool is_seized;
	uint64_t next_tick, next_forgetting;

	// Of the stop in hand.
	const struct tracee *current;
	uint64_t time;
	struct error *failure;
	union record_buffer made;
};

static const struct perf_event_attr copier_attr = {
	.type = PERF_TYPE_SOFTWARE,
	.size = sizeof(copier_attr),
	.config = PERF_COUNT_SW_BPF_OUTPUT,
	.sample_period = 1,
	.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
	.sample_id_all = true,
};

static void deliver(struct stepper *stepper, const struct record *record)
{
	if (record && !stepper->failure)
		stepper->failure = dispatch(stepper->dispatcher, record, 0);
}

static void deliver_copy(void *context, const void *raw, size_t size)
{
	struct stepper *stepper = context;
	const struct halted_thread *thread = &stepper->current->thread;
	struct sample sample = { .pid = thread->pid,
				 .tid = thread->tid,
				 .time = stepper->time,
				 .misc = PERF_RECORD_MISC_USER,
				 .raw = raw,
				 .raw_size = size };

	deliver(stepper,
		sample_encode(&stepper->header.events.items[0]->attr, &sample, &stepper->made));
}

static void deliver_side(struct stepper *stepper, const struct tracee *tracee,
			 struct side_record side)
{
	side.pid = tracee->thread.pid;
	side.tid = tracee->thread.tid;
	side.time = stepper->time;
	halted_stacks_see(stepper->stacks, &side);
	deliver(stepper, side_encode(&copier_attr, &side, &stepper->made));
}

static struct error *deliver_mapping(void *context, const struct side_record *side)
{
	struct stepper *stepper = context;

	deliver_side(stepper, stepper->current, *side);
	return NULL;
}

static void deliver_comm(struct stepper *stepper, const struct tracee *tracee, bool is_exec)
{
	int32_t pid = tracee->thread.pid, tid = tracee->thread.tid;
	struct task_status status;

	if (procfs_status(pid, tid, &status))
		deliver_side(stepper, tracee,
			     (struct side_record){ PERF_RECORD_COMM,
						   .comm = { pid, tid, status.comm, is_exec } });
}

static void deliver_task(struct stepper *stepper, uint32_t type, const struct tracee *tracee,
			 const struct tracee *parent)
{
	struct side_task task = { tracee->thread.pid, parent->thread.pid, tracee->thread.tid,
				  parent->thread.tid, stepper->time };

	deliver_side(stepper, tracee, (struct side_record){ type, .task = task });
}

static struct error *tracee_of(struct stepper *stepper, pid_t tid, struct tracee **ret)
{
	struct map_entry *entry = map_ensure(&stepper->tracees, tid);

	TRY(check_memory(entry));
	if (!entry->pointer) {
		struct tracee *tracee = entry->pointer = calloc(1, sizeof(*tracee));
		TRY(check_memory(tracee));
		tracee->thread = (struct halted_thread){ procfs_process_of(tid), tid };
	}
	*ret = entry->pointer;
	return NULL;
}

static void forget(struct stepper *stepper, pid_t tid)
{
	free(map_pointer(&stepper->tracees, tid));
	map_remove(&stepper->tracees, tid);
}

/** So that no wait tells of it again. Not for a stop at a signal. */
static void take_stop(pid_t tid)
{
	waitid(P_PID, tid, &(siginfo_t){}, WSTOPPED | WNOHANG | __WALL);
}

// A failure means that it has been killed, of which a wait will tell.
static void resume(pid_t tid, int signal)
{
	ptrace(PTRACE_SYSCALL, tid, NULL, (long)signal);
}

static int slot_of(const struct halted_thread *thread)
{
	return (int)thread->number + (thread->is_narrow ? SYSCALL_NUMBERS : 0);
}

static const struct syscall *syscall_of(const struct stepper *stepper,
					const struct halted_thread *thread)
{
	if (thread->number < 0 || thread->number >= SYSCALL_NUMBERS)
		return NULL;
	return stepper->options.wishes->table->by_number[slot_of(thread)];
}

/** Before its exec, the command is still sonde. */
static bool wants_stack(const struct stepper *stepper, const struct halted_thread *thread)
{
	return stepper->stacks && stepper->has_started &&
	       (stepper->source.filter || !syscall_of(stepper, thread) ||
		!stepper->options.wishes->only_paths[slot_of(thread)]);
}

static struct error *on_syscall(struct stepper *stepper, struct tracee *tracee)
{
	struct halted_thread *thread = &tracee->thread;
	struct __ptrace_syscall_info info = {};

	ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof(info), &info);
	if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
		tracee->is_in_call = true;
		thread->number = (int)info.entry.nr;
		thread->is_narrow = !(info.arch & __AUDIT_ARCH_64BIT);
		memcpy(thread->arguments, info.entry.args, sizeof(thread->arguments));
		if (wants_stack(stepper, thread))
			TRY(halted_stacks_aim(stepper->stacks, thread,
					      &(struct snapshot_sink){ deliver_mapping, stepper,
								       stepper->options.notices }));
		if (stepper->has_started || syscall_is_exec(syscall_of(stepper, thread)))
			stop_read_entry(stepper->reader, thread,
					stepper->has_started ? PIECE_ENTRY : PIECE_EXEC);
	} else if (info.op == PTRACE_SYSCALL_INFO_EXIT && tracee->is_in_call &&
		   stepper->has_started) {
		const struct syscall *syscall = syscall_of(stepper, thread);
		tracee->is_in_call = false;
		if (syscall && !strcmp(syscall->name, "prctl") &&
		    thread->arguments[0] == PR_SET_NAME)
			deliver_comm(stepper, tracee, false);
		halted_stacks_see_call(stepper->stacks, thread, syscall);
		stop_read_exit(stepper->reader, thread, info.exit.rval);
	}
	return NULL;
}

/** The kernel shows such a signal to a tracer alone. */
static bool is_ignored(pid_t tid, int signal)
{
	struct signal_masks masks = signal_masks_of(tid);
	uint64_t bit = UINT64_C(1) << (signal - 1);
	bool is_by_default = signal == SIGCHLD || signal == SIGCONT || signal == SIGURG ||
			     signal == SIGWINCH;

	return masks.ignored & bit || (is_by_default && !(masks.caught & bit));
}

static void on_signal(struct stepper *stepper, const struct tracee *tracee, int signal)
{
	siginfo_t info;

	if (!ptrace(PTRACE_GETSIGINFO, tracee->thread.tid, NULL, &info) &&
	    !is_ignored(tracee->thread.tid, signal))
		stop_tell(stepper->reader, PIECE_SIGNAL, signal, &info, COPY_SIGINFO_SIZE);
}

static void announce(struct stepper *stepper, struct tracee *child, const struct tracee *parent)
{
	if (parent)
		deliver_task(stepper, PERF_RECORD_FORK, child, parent);
	else
		deliver_comm(stepper, child, false);
	child->is_announced = true;
	if (child->waits_since)
		resume(child->thread.tid, 0);
	child->waits_since = 0;
}

static struct error *on_birth(struct stepper *stepper, const struct tracee *parent)
{
	pid_t tid = tracee_event_thread(parent->thread.tid);
	struct tracee *child;

	if (!tid)
		return NULL;
	TRY(tracee_of(stepper, tid, &child));
	if (child->thread.pid < 0)
		forget(stepper, tid); // It is gone already.
	else if (!child->is_announced)
		announce(stepper, child, parent);
	return NULL;
}

static void on_exec(struct stepper *stepper, struct tracee *tracee)
{
	// Until then, the kernel refuses a thread whose id has changed.
	take_stop(tracee->thread.tid);
	pid_t former_tid = tracee_event_thread(tracee->thread.tid);
	struct tracee *former = map_pointer(&stepper->tracees, former_tid);

	// Another thread than the first has called it, and takes the first one's id.
	if (former && former != tracee) {

		*tracee = *former;
		tracee->thread.tid = tracee->thread.pid;
		forget(stepper, former_tid);
	}
	stepper->has_started = true;
	deliver_comm(stepper, tracee, true);
}

static struct error *on_stop(struct stepper *stepper, struct tracee *tracee, int status)
{
	int signal = status & 0xff, event = status >> 8;
	pid_t tid = tracee->thread.tid;

	if (tracee_is_in_group_stop(status)) {
		ptrace(PTRACE_LISTEN, tid, NULL, NULL); // It stays stopped until a SIGCONT.
		return NULL;
	}
	if (event == PTRACE_EVENT_STOP && !tracee->is_announced) {
		tracee->waits_since = stepper->time;
		take_stop(tid);
		return NULL;
	}
	if (event == PTRACE_EVENT_EXEC)
		on_exec(stepper, tracee);
	else if (event && event != PTRACE_EVENT_STOP)
		TRY(on_birth(stepper, tracee));
	else if (signal == SYSCALL_STOP)
		TRY(on_syscall(stepper, tracee));
	else if (!event)
		on_signal(stepper, tracee, signal);
	resume(tid, event || signal == SYSCALL_STOP ? 0 : signal);
	return NULL;
}

static struct error *on_death(struct stepper *stepper, const struct tracee *tracee,
			      const siginfo_t *info)
{
	pid_t tid = tracee->thread.tid;
	int status = info->si_code == CLD_EXITED ?
			     W_EXITCODE(info->si_status, 0) :
			     info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);

	if (stepper->has_started)
		stop_tell(stepper->reader, PIECE_DEATH, status, "", 0);
	deliver_task(stepper, PERF_RECORD_EXIT, tracee, tracee);
	forget(stepper, tid);
	if (tid == workload_pid(stepper->options.workload))
		return error_stop(); // Its status is left for the workload to take.
	waitid(P_PID, tid, &(siginfo_t){}, WEXITED | WNOHANG | __WALL);
	return NULL;
}

/** Serve a stop or an end of the thread @tid, or with 0 of any, if there is one. */
static struct error *serve(struct stepper *stepper, pid_t tid, bool *has_served)
{
	siginfo_t info = {};
	struct tracee *tracee;

	if (waitid(tid ? P_PID : P_ALL, tid, &info, PEEK) && !tid)
		return error_os(errno, "cannot wait for %s",
				workload_name(stepper->options.workload));
	*has_served = info.si_pid;
	if (!info.si_pid)
		return NULL;
	stepper->time = host_monotonic_ns();
	TRY(tracee_of(stepper, info.si_pid, &tracee));
	stepper->current = tracee;
	struct error *err = info.si_code == CLD_TRAPPED ? on_stop(stepper, tracee, info.si_status) :
							  on_death(stepper, tracee, &info);
	return error_first(TAKE(stepper->failure), err);
}

// A wait for any thread gives the first that is ready, so a few busy ones could starve the rest.
static struct error *serve_each(struct stepper *stepper)
{
	SCOPED(vec) struct int_vec tids = {};
	bool has_served;

	map_for_each(entry, &stepper->tracees)
		TRY(vec_push(&tids, (int)entry->key));
	vec_for_each(tid, &tids)
		TRY(serve(stepper, *tid, &has_served));
	return NULL;
}

// The parent of one that still waits was killed before it could tell.
static void announce_orphans(struct stepper *stepper)
{
	map_for_each(entry, &stepper->tracees) {
		struct tracee *tracee = entry->pointer;
		if (tracee->waits_since && stepper->time > tracee->waits_since + NS_PER_SECOND)
			announce(stepper, tracee, NULL);
	}
}

/** Each record is dispatched as it is made, so all is settled up to now. */
static struct error *forget_the_past(struct stepper *stepper)
{
	struct source *source = &stepper->source;
	SCOPED(vec) struct binary_vec unused = {};

	if (stepper->time < stepper->next_forgetting)
		return NULL;
	stepper->next_forgetting = stepper->time + FORGET_MS * NS_PER_MS;
	TRY(machine_forget(source->machine, stepper->time, stepper->time));
	struct error *err = binaries_take_unused(source->binaries, monotonic_ns(), &unused) ?:
				    dispatch_forget(stepper->dispatcher, &unused);
	jits_forget(machine_jits(source->machine));
	binaries_drop(source->binaries, &unused);
	return err;
}

static struct error *await_work(struct stepper *stepper, bool is_idle)
{
	const struct stepper_options *options = &stepper->options;
	struct pollfd watched[] = { { options->stop_fd, POLLIN }, { options->child_fd, POLLIN } };
	struct signalfd_siginfo taken;

	poll(watched, ARRAY_SIZE(watched), is_idle ? TICK_MS : 0);
	if (watched[0].revents)
		return error_stop();
	if (watched[1].revents && read(options->child_fd, &taken, sizeof(taken)) < 0 &&
	    errno != EAGAIN)
		return error_os(errno, "cannot listen for signals");
	stepper->time = host_monotonic_ns();
	if (stepper->time < stepper->next_tick)
		return NULL;
	stepper->next_tick = stepper->time + TICK_MS * NS_PER_MS;
	announce_orphans(stepper);
	TRY(forget_the_past(stepper));
	return options->tick(options->context);
}

// Ends with an error, if only error_stop().
static struct error *follow(struct stepper *stepper)
{
	for (size_t stops = 0;;) {
		bool has_served;
		TRY(serve(stepper, 0, &has_served));
		if (!has_served) {
			stops = 0;
			TRY(await_work(stepper, true));
		} else if (++stops > LEAST_STOPS_PER_ROUND + stepper->tracees.count) {
			stops = 0;
			TRY(serve_each(stepper));
			TRY(await_work(stepper, false));
		}
	}
}

static struct error *seize(struct stepper *stepper)
{
	const struct workload *workload = stepper->options.workload;
	const long children = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
	long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
		       (stepper->options.no_inherit ? 0 : children);
	pid_t pid = workload_pid(workload);
	struct tracee *tracee;

	TRY(tracee_of(stepper, pid, &tracee));
	tracee->is_announced = true;
	if (ptrace(PTRACE_SEIZE, pid, NULL, options) || ptrace(PTRACE_INTERRUPT, pid, NULL, NULL))
		return error_hint(error_os(errno, "cannot trace %s with ptrace",
					   workload_name(workload)),
				  "see the sysctl kernel.yama.ptrace_scope, or run sonde as root");
	stepper->is_seized = true;
	return NULL;
}

static void *trace_workload(void *context)
{
	struct stepper *stepper = context;
	struct error *err = seize(stepper);

	sem_post(&stepper->seized);
	return err ?: follow(stepper);
}

static struct error *run_stepper(struct source *source, struct consumer *consumer)
{
	struct stepper *stepper = container_of(source, struct stepper, source);
	pthread_t tracer;
	void *outcome;

	TRY(dispatcher_create(source, consumer, &source->totals, &stepper->dispatcher));
	int errnum = pthread_create(&tracer, NULL, trace_workload, stepper);
	if (errnum)
		return error_os(errnum, "cannot start a thread");
	TEMP_FAILURE_RETRY(sem_wait(&stepper->seized));
	struct error *err = stepper->is_seized ? workload_release(stepper->options.workload) : NULL;
	pthread_join(tracer, &outcome);
	TRY(error_first(err, error_unless_stop(outcome)));
	return dispatch_end(stepper->dispatcher);
}

struct error *stepper_create(const struct stepper_options *options, struct stepper **ret)
{
	SCOPED(stepper) struct stepper *stepper = calloc(1, sizeof(*stepper));

	TRY(check_memory(stepper));
	stepper->options = *options;
	stepper->source = (struct source){ &stepper->header, options->notices, .is_live = true,
					   .run = run_stepper };
	sem_init(&stepper->seized, false, 0);
	stepper->header.host.arch = arch_host()->name;
	struct perf_event_attr attr = copier_attr;
	attr.sample_type |= options->stacks.mode ? PERF_SAMPLE_CALLCHAIN : 0;
	TRY(header_add_event(&stepper->header, &attr, COPIER_EVENT_NAME, NULL));
	TRY(source_init(&stepper->source, options->binaries, (struct machine_options){}));
	TRY(filter_create(&options->filter, &stepper->header, &stepper->source.filter));
	if (options->stacks.mode)
		TRY(halted_stacks_create(&stepper->source, options->stacks.size,
					 options->with_runtimes, &stepper->stacks));
	TRY(stop_reader_create(options->wishes, deliver_copy, stepper, &stepper->reader));
	*ret = TAKE(stepper);
	return NULL;
}

void stepper_destroy(struct stepper *stepper)
{
	if (!stepper)
		return;
	dispatcher_destroy(stepper->dispatcher);
	halted_stacks_destroy(stepper->stacks);
	source_deinit(&stepper->source);
	header_deinit(&stepper->header);
	stop_reader_destroy(stepper->reader);
	map_for_each(entry, &stepper->tracees)
		free(entry->pointer);
	map_deinit(&stepper->tracees);
	sem_destroy(&stepper->seized);
	free(stepper);
}

struct source *stepper_source(struct stepper *stepper)
{
	return &stepper->source;
}
