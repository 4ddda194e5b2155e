// Tells of each wake-up of a followed thread, whoever causes it. The sleeper still stands in its
// system call then, so its arguments and its descriptors can be read without a race.
#include "analysis/wall/wakes_abi.h"
#include "capture/bpf/follow.bpf.h"
#include "unwind/kernel/walk.bpf.h"

#include <bpf/bpf_core_read.h>

// The members that are needed, of the kernel's types. libbpf finds their places.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common___wakes {
	unsigned inum;
};
struct pid_namespace___wakes {
	struct ns_common___wakes ns;
};
struct upid___wakes {
	int nr;
	struct pid_namespace___wakes *ns;
};
struct pid___wakes {
	unsigned level;
	struct upid___wakes numbers[1];
};
struct qstr___wakes {
	const char *name;
};
struct dentry___wakes {
	struct dentry___wakes *d_parent;
	struct qstr___wakes d_name;
};
struct vfsmount___wakes {
	struct dentry___wakes *mnt_root;
};
struct mount___wakes {
	struct mount___wakes *mnt_parent;
	struct dentry___wakes *mnt_mountpoint;
	struct vfsmount___wakes mnt;
};
struct path___wakes {
	struct vfsmount___wakes *mnt;
	struct dentry___wakes *dentry;
};
struct inode___wakes {
	unsigned short i_mode;
};
struct file___wakes {
	struct path___wakes f_path;
	struct inode___wakes *f_inode;
};
struct fdtable___wakes {
	unsigned max_fds;
	struct file___wakes **fd;
};
struct files_struct___wakes {
	struct fdtable___wakes *fdt;
};
struct cfs_rq___wakes {
	int throttle_count;
};
struct sched_entity___wakes {
	struct cfs_rq___wakes *cfs_rq;
};
struct task_struct___wakes {
	unsigned flags;
	int pid, exit_code;
	_Bool throttled;
	struct sched_entity___wakes se;
	struct pid___wakes *thread_pid;
	struct files_struct___wakes *files;
};
#pragma clang attribute pop

enum { PF_EXITING = 0x4, PF_KTHREAD = 0x200000, SIGNAL_OF_EXIT = 0x7f };
enum { DEEPEST_NAMESPACE = 8, PATH_STEPS = 24, BUDGETS = 4096 };
enum { SMALLEST_KERNEL_STACK = 15 << 10 };
// A copied stack costs as much as the switch itself, so a thread's wakers get only so many.
enum { NS_PER_STACK = 500000, BURST_OF_STACKS = 512 };

struct wake_room {
	struct wake wake;
	char rest[WAKE_DEPTH * sizeof(__u64) + WAKE_PATH_SIZE + WAKE_NAME_SIZE];
};

struct wake_settings settings;
__u64 spent_until[BUDGETS];
DEFINE_MAP(scratch, PERCPU_ARRAY, __u32, struct wake_room, 1);
DEFINE_MAP(plain, PERF_EVENT_ARRAY, __u32, __u32, 0);
DEFINE_MAP(with_stack, PERF_EVENT_ARRAY, __u32, __u32, 0);

/** As sonde sees it; 0 if it cannot. */
static __always_inline __u32 tid_of(struct task_struct___wakes *task)
{
	struct pid___wakes *pid = task->thread_pid;

	if (!followed.namespace_inode)
		return task->pid;
	for (unsigned level = 0; level < DEEPEST_NAMESPACE && level <= pid->level; level++) {
		struct upid___wakes *id = (void *)pid->numbers +
					  level * bpf_core_type_size(struct upid___wakes);
		if (BPF_CORE_READ(id, ns, ns.inum) == followed.namespace_inode)
			return BPF_CORE_READ(id, nr);
	}
	return 0;
}

static __always_inline int is_throttled(struct task_struct___wakes *task)
{
	// Newer kernels stop each task on its way to user space, and older ones the whole queue.
	if (bpf_core_field_exists(task->throttled))
		return task->throttled;
	return bpf_core_field_exists(task->se.cfs_rq) &&
	       bpf_core_field_exists(task->se.cfs_rq->throttle_count) &&
	       task->se.cfs_rq->throttle_count;
}

static __always_inline void add_path(struct wake_room *room, struct file___wakes *file)
{
	struct dentry___wakes *entry = BPF_CORE_READ(file, f_path.dentry);
	struct mount___wakes *mount = (void *)BPF_CORE_READ(file, f_path.mnt) -
				      bpf_core_field_offset(struct mount___wakes, mnt);
	volatile struct wake *wake = &room->wake; // Or the verifier would follow every length.

	for (int step = 0; step < PATH_STEPS; step++) {
		if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			struct mount___wakes *above = BPF_CORE_READ(mount, mnt_parent);
			if (above == mount) {
				wake->flags |= WAKE_WHOLE_PATH;
				return;
			}
			entry = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = above;
			continue;
		}
		struct dentry___wakes *parent = BPF_CORE_READ(entry, d_parent);
		__u64 at = wake->stack_size + wake->path_size;
		if (parent == entry || at > sizeof(room->rest) - WAKE_NAME_SIZE)
			return;
		long size = bpf_probe_read_kernel_str(room->rest + at, WAKE_NAME_SIZE,
						      BPF_CORE_READ(entry, d_name.name));
		if (size <= 0)
			return;
		wake->path_size += size;
		entry = parent;
	}
}

static __always_inline void add_call(struct wake_room *room, struct task_struct___wakes *task)
{
	const __u64 *registers = (const __u64 *)bpf_task_pt_regs((void *)task);
	struct wake *wake = &room->wake;
	struct file___wakes *file = 0;

	bpf_probe_read_kernel(&wake->call, sizeof(wake->call), registers + settings.number_word);
	bpf_probe_read_kernel(&wake->argument, sizeof(__u64), registers + settings.argument_word);
	__u32 call = wake->call, descriptor = wake->argument;
	if (call >= WAKE_CALLS || !settings.takes_descriptor[call % WAKE_CALLS] ||
	    descriptor >= task->files->fdt->max_fds)
		return;
	bpf_probe_read_kernel(&file, sizeof(file),
			      BPF_CORE_READ(task, files, fdt, fd) + descriptor);
	if (!file)
		return;
	wake->file_mode = BPF_CORE_READ(file, f_inode, i_mode);
	add_path(room, file);
}

static __always_inline int can_afford_stack(__u32 tid)
{
	__u64 now = bpf_ktime_get_ns(), *spent = &spent_until[tid % BUDGETS];

	if (*spent > now + BURST_OF_STACKS * (__u64)NS_PER_STACK)
		return 0;
	*spent = (*spent > now ? *spent : now) + NS_PER_STACK;
	return 1;
}

static __always_inline __u16 describe_waker(void)
{
	struct task_struct___wakes *waker = (void *)bpf_get_current_task_btf();

	if (!is_followed())
		return 0;
	if (!(waker->flags & PF_EXITING))
		return WAKE_BY_FOLLOWED;
	return WAKE_BY_FOLLOWED | WAKE_BY_EXITING |
	       (waker->exit_code & SIGNAL_OF_EXIT ? WAKE_BY_KILLED : 0);
}

/**
 * Whether the running thread is in a system call, and no interrupt has come on top of that. On
 * x86-64 one would run on another stack than the @context is on.
 */
static __always_inline int is_in_own_call(__u64 *context)
{
	struct task_struct___wakes *waker = (void *)bpf_get_current_task_btf();
	const __u64 *registers = (const __u64 *)bpf_task_pt_regs((void *)waker);
	__s32 call = -1;

	bpf_probe_read_kernel(&call, sizeof(call), registers + settings.number_word);
	return call >= 0 && !(waker->flags & PF_KTHREAD) &&
	       (__u64)registers - (__u64)context < SMALLEST_KERNEL_STACK;
}

/** Send the running thread's stack as a sample of its own, if it can be walked. */
static __always_inline int send_walked_stack(__u64 *context)
{
	struct walk *walk = only_entry(&walks);

	if (!walk || !take_user_registers(walk))
		return 0;
	walk->report.event = settings.stack_event;
	walk->report.chain_length = 0;
	return walk_stack(walk, current_ids().tgid) &&
	       !send_report(context, walk, walk->length * 8ULL);
}

static __always_inline int tell_of_waking(__u64 *context, int may_walk)
{
	struct task_struct___wakes *task = (void *)context[0];
	__u32 tid = tid_of(task);

	if (!tid || !(followed.everyone || follows_task((__u64)task, tid)))
		return 0;
	struct wake_room *room = only_entry(&scratch);
	if (!room)
		return 0;
	__u16 waker = describe_waker();
	room->wake = (struct wake){ tid, -1,
				    .flags = waker | (is_throttled(task) ? WAKE_THROTTLED : 0) };
	bpf_get_current_comm(room->wake.waker_name, sizeof(room->wake.waker_name));
	// Otherwise only the kernel's stack tells an interrupt from the task that it has
	// interrupted.
	long stack_size = 0;
	if (may_walk && is_in_own_call(context))
		room->wake.flags |= WAKE_BY_CALL;
	else
		stack_size = bpf_get_stack(context, room->rest, WAKE_DEPTH * sizeof(__u64), 0);
	room->wake.stack_size = stack_size > 0 ? stack_size : 0;
	if (!(task->flags & PF_KTHREAD))
		add_call(room, task);

	__u64 size = sizeof(room->wake) + room->wake.stack_size + room->wake.path_size;
	if (size > sizeof(*room))
		return 0;
	int wants_stack = waker == WAKE_BY_FOLLOWED && can_afford_stack(tid);
	if (wants_stack && may_walk && send_walked_stack(context))
		room->wake.flags |= WAKE_AFTER_STACK;
	if (wants_stack && !(room->wake.flags & WAKE_AFTER_STACK))
		bpf_perf_event_output(context, &with_stack, BPF_F_CURRENT_CPU, room, size);
	else
		bpf_perf_event_output(context, &plain, BPF_F_CURRENT_CPU, room, size);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *context)
{
	return tell_of_waking(context, 0);
}

// Only one of the two is loaded.
SEC("tp_btf/sched_waking")
int on_waking_with_walks(__u64 *context)
{
	return tell_of_waking(context, 1);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
	if (!is_throttled((void *)context[1]) || !is_followed())
		return 0;
	struct wake wake = { current_ids().pid, .flags = WAKE_NOT_WOKEN | WAKE_THROTTLED };
	bpf_perf_event_output(context, &plain, BPF_F_CURRENT_CPU, &wake, sizeof(wake));
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	follow_fork(context);
	return 0;
}
