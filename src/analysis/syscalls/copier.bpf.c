// Copies what the arguments of a system call point at, as it begins and as it ends. It also tells
// of signals, and of the ends of threads.
//
// A BPF program may not fault a page in, and a string that the caller has never touched is often
// not resident. Such a copy is made when the call ends, after the kernel has read the same bytes.
//
// Verifying the steps is most of trace's start, so only one program has them, and the others jump
// to it. A kernel without BTF cannot pass a program's context to a global function, and sending
// takes that context: so the steps hold back the records that they fill, and the program sends
// them.
#include "capture/bpf/follow.bpf.h"

typedef __u32 copy_context; // The key of the scratch map.
#define COPY_STEP __attribute__((noinline)) int
#include "analysis/syscalls/copy_rules.h"

enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10 };
enum { TYPE_MASK = 0170000, TYPE_PIPE = 0010000, TYPE_SOCKET = 0140000 };

enum moment { AT_ENTRY, BEFORE_EXEC, AT_EXIT };

struct copy_job {
	enum moment moment;
	__u32 held;
	__s64 result;
	struct copying copying;
};

struct held_record {
	struct copy_record record;
	__u8 pieces[sizeof(((struct copying *)0)->pieces)];
};

const volatile __u32 most_held;
struct copy_settings settings;
DEFINE_MAP(scratch, PERCPU_ARRAY, __u32, struct copy_job, 1);
DEFINE_MAP(held, PERCPU_ARRAY, __u32, struct held_record, 1); // It is given most_held entries.
DEFINE_MAP(worker, PROG_ARRAY, __u32, __u32, 1);
DEFINE_MAP(output, PERF_EVENT_ARRAY, __u32, __u32, 0);
DEFINE_MAP(unfinished, LRU_HASH, __u64, struct copied_call, 16384); // By the task's address.

static __always_inline struct copying *copying_of(copy_context context)
{
	struct copy_job *job = bpf_map_lookup_elem(&scratch, &context);
	return job ? &job->copying : 0;
}

static __always_inline long read_memory(copy_context context, void *to, __u32 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (const void *)address);
}

static __always_inline long read_string(copy_context context, void *to, __u32 size, __u64 address)
{
	return bpf_probe_read_user_str(to, size, (const void *)address);
}

// Past the last entry it is dropped, and what it had is shown as pointers. This cannot be a
// function: the steps for sendmmsg() take all of the eight frames that most kernels allow.
static __always_inline void send_record(copy_context context, struct copy_record *record,
					__u32 size)
{
	struct copy_job *job = (void *)record - __builtin_offsetof(struct copy_job, copying.record);

	if (!bpf_map_update_elem(&held, &job->held, record, BPF_ANY))
		job->held++;
}

static __always_inline void read_member(void *to, __u32 size, __u64 object, __u64 member)
{
	bpf_probe_read_kernel(to, size, (const void *)(object + settings.offsets[member]));
}

// 0 where it cannot be read, so a NULL on the way gives 0 at the end. Like a step, it is verified
// once.
__attribute__((noinline)) __u64 number_in(__u64 object, __u64 member, __u64 size)
{
	__u64 value = 0;

	read_member(&value, at_most(size, sizeof(value)), object,
		    at_most(member, KERNEL_MEMBERS - 1));
	return value;
}

#define MEMBER(type, object, member) ((type)number_in(object, member, sizeof(type)))
#define WORD(object, member) MEMBER(__u64, object, member)

static __always_inline void read_local_ends(struct descriptor_ends *ends, __u64 sock)
{
	__u64 peer = WORD(sock, UNIX_PEER);
	__u64 address = WORD(sock, UNIX_ADDRESS) ?: WORD(peer, UNIX_ADDRESS);
	__u64 peer_file = WORD(WORD(peer, SOCK_SOCKET), SOCKET_FILE);
	__u32 length = MEMBER(__u32, address, UNIX_ADDRESS_LENGTH);

	ends->peer_inode = WORD(WORD(peer_file, FILE_INODE), INODE_NUMBER);
	if (length > sizeof(ends->family))
		read_member(ends->path, at_most(length - sizeof(ends->family), sizeof(ends->path)),
			    address + sizeof(ends->family), UNIX_ADDRESS_NAME);
}

static __always_inline int read_ends(copy_context context, struct descriptor_ends *ends, __u32 fd)
{
	__u64 table = WORD(WORD(bpf_get_current_task(), TASK_FILES), FILES_TABLE), file;
	if (!settings.knows_offsets || fd >= MEMBER(__u32, table, TABLE_SIZE))
		return 0;
	bpf_probe_read_kernel(&file, sizeof(file), (const __u64 *)WORD(table, TABLE_FILES) + fd);
	__u64 inode = WORD(file, FILE_INODE);
	__u16 type = MEMBER(__u16, inode, INODE_MODE) & TYPE_MASK;
	ends->inode = WORD(inode, INODE_NUMBER);
	if (type != TYPE_SOCKET)
		return type == TYPE_PIPE;

	__u64 sock = WORD(WORD(file, FILE_SOCKET), SOCKET_SOCK);
	__u16 family = ends->family = MEMBER(__u16, sock, SOCK_FAMILY);
	ends->protocol = MEMBER(__u16, sock, SOCK_PROTOCOL);
	if (family == AF_UNIX && settings.offsets[UNIX_PEER]) {
		read_local_ends(ends, sock);
	} else if (family == AF_INET) {
		read_member(ends->address, 4, sock, SOCK_ADDRESS);
		read_member(ends->peer_address, 4, sock, SOCK_PEER_ADDRESS);
	} else if (family == AF_INET6) {
		read_member(ends->address, 16, sock, SOCK_ADDRESS6);
		read_member(ends->peer_address, 16, sock, SOCK_PEER_ADDRESS6);
	}
	if (family == AF_INET || family == AF_INET6) {
		ends->port = MEMBER(__u16, sock, SOCK_PORT);
		ends->peer_port = __builtin_bswap16(MEMBER(__u16, sock, SOCK_PEER_PORT));
	}
	return family;
}

static __always_inline const struct copy_plan *plan_of(__u64 number, int is_narrow)
{
	__u64 slot = number + (is_narrow ? COPY_SYSCALLS : 0);
	asm volatile("" : "+r"(slot)); // Or the bound below is optimised away.
	return &settings.plans[slot % (2 * COPY_SYSCALLS)];
}

static __always_inline struct copy_job *begin_job(enum moment moment)
{
	struct copy_job *job = only_entry(&scratch);
	if (job) {
		job->moment = moment;
		job->held = job->copying.record.size = 0;
		job->copying.string_limit = settings.string_limit;
	}
	return job;
}

static __always_inline void send_last(void *context, struct copying *copying, int goes_on)
{
	bpf_perf_event_output(context, &output, BPF_F_CURRENT_CPU, &copying->record,
			      copy_seal(copying, goes_on));
}

static __always_inline void send_held(void *context, __u32 count)
{
	for (__u32 i = 0; i < most_held && i < count; i++) {
		struct held_record *full = bpf_map_lookup_elem(&held, &(__u32){ i });
		if (!full)
			return;
		bpf_perf_event_output(context, &output, BPF_F_CURRENT_CPU, full,
				      sizeof(full->record) +
					      at_most(full->record.size, sizeof(full->pieces)));
	}
}

SEC("raw_tp")
int copy(void *context)
{
	struct copy_job *job = only_entry(&scratch);
	if (!job)
		return 0;
	struct copying *copying = &job->copying;
	struct copied_call *call = &copying->call;
	const struct copy_plan *plan = plan_of(call->number, call->is_narrow);
	const volatile enum moment *moment = &job->moment; // Or each would be verified apart.

	// A command's tracepoints come on only during its exec.
	if (*moment == AT_ENTRY && plan->is_exec && settings.tells_first_exec)
		copy_entry(0, copying, PIECE_EXEC, call->number);
	if (*moment == AT_ENTRY ||
	    (call->missed_input && !(*moment == AT_EXIT && plan->is_exec && !job->result)))
		copy_arguments(0, copying, plan, PIECE_INPUT);
	if (*moment == AT_EXIT)
		copy_outputs(0, copying, plan, job->result);
	send_held(context, job->held);

	__u64 task = bpf_get_current_task();
	int goes_on = *moment == AT_ENTRY && (call->missed_input | plan->outputs | plan->ends) &&
		      !bpf_map_update_elem(&unfinished, &task, call, BPF_ANY);
	if (goes_on || copying->record.size || job->held || *moment != AT_ENTRY)
		send_last(context, copying, goes_on);
	return 0;
}

static __always_inline int has_work(const struct copy_plan *plan)
{
	return plan->inputs | plan->outputs | plan->ends;
}

SEC("raw_tp/sys_enter")
int on_entry(struct bpf_raw_tracepoint_args *context)
{
	const __u64 *registers = (const __u64 *)context->args[0];
	__u64 number = context->args[1], sign;

	if (number >= COPY_SYSCALLS ||
	    !(has_work(plan_of(number, 0)) | has_work(plan_of(number, 1))))
		return 0;
	bpf_probe_read_kernel(&sign, sizeof(sign), registers + settings.narrow_word);
	int is_narrow = (sign & settings.narrow_mask) == settings.narrow_value;
	struct copy_job *job = has_work(plan_of(number, is_narrow)) && is_followed() ?
				       begin_job(AT_ENTRY) :
				       0;
	if (!job)
		return 0;

	struct copied_call *call = &job->copying.call;
	*call = (struct copied_call){ .number = number, .is_narrow = is_narrow };
	for (int i = 0; i < COPY_ARGUMENTS; i++)
		bpf_probe_read_kernel(&call->arguments[i],
				      is_narrow ? sizeof(__u32) : sizeof(__u64),
				      registers + settings.argument_words[is_narrow][i]);
	bpf_tail_call(context, &worker, 0);
	return 0;
}

static __always_inline int finish(void *context, enum moment moment, __s64 result)
{
	__u64 task = bpf_get_current_task();
	const struct copied_call *call = bpf_map_lookup_elem(&unfinished, &task);
	struct copy_job *job = call ? begin_job(moment) : 0;
	if (!job)
		return 0;

	job->copying.call = *call;
	job->result = result;
	bpf_map_delete_elem(&unfinished, &task);
	bpf_tail_call(context, &worker, 0);
	return 0;
}

SEC("raw_tp/sys_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
	return finish(context, AT_EXIT, context->args[1]);
}

// The last moment at which an exec still has its caller's memory. Linux 6.10 added it.
SEC("raw_tp/sched_prepare_exec")
int before_exec(void *context)
{
	return finish(context, BEFORE_EXEC, 0);
}

static __always_inline int tell(void *context, enum piece_kind kind, __u64 value, const void *bytes,
				__u32 size)
{
	struct copy_job *job = is_followed() ? only_entry(&scratch) : 0;
	if (!job)
		return 0;

	struct copying *copying = &job->copying;
	struct copy_piece *piece = (void *)copying->pieces;
	copying->call.number = copying->call.is_narrow = copying->record.size = 0;
	bpf_probe_read_kernel(piece + 1, size, bytes);
	piece_end(copying, piece, kind, value, size);
	send_last(context, copying, 0);
	return 0;
}

SEC("raw_tp/signal_deliver")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
	// Without information, it is the SIGKILL by which the kernel ends each thread of a process.
	const void *info = (const void *)context->args[1];
	return info ? tell(context, PIECE_SIGNAL, (__u32)context->args[0], info,
			   COPY_SIGINFO_SIZE) :
		      0;
}

SEC("raw_tp/sched_process_exit")
int on_death(struct bpf_raw_tracepoint_args *context)
{
	return tell(context, PIECE_DEATH, MEMBER(__u32, context->args[0], TASK_EXIT_CODE), NULL, 0);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	__u64 child = follow_fork(context);
	bpf_map_delete_elem(&unfinished, &child);
	return 0;
}
