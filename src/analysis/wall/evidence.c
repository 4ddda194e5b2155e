#include "analysis/wall/evidence.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "binary/embedded.h"
#include "process/place.h"
#include "process/ranges.h"

/** What a function of the kernel shows. The low byte is a reason. */
enum function_mark {
	MARK_REASON = 0xff,
	MARK_NAMED = 1 << 8,
	MARK_SCHEDULER = 1 << 9, // It is in every wait, or in waits of all kinds.
	MARK_KERNEL_LOCK = 1 << 10,
	MARK_INTERRUPT = 1 << 11,
	MARK_SOFT_INTERRUPT = 1 << 12,
	MARK_TIMER = 1 << 13,
	MARK_SENDING = 1 << 14,
	MARK_LOOPBACK = 1 << 15,
	MARK_SEEN = 1 << 16,
};

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/** By how their names start, without any underscores in front. */
static const struct {
	unsigned mark;
	const char *const *names;
} functions[] = {
	{ MARK_SCHEDULER,
	  NAMES("schedule", "perf_", "wait_for_completion", "wait_for_common", "do_wait_for_common",
		"wait_woken", "wait_on_bit", "bit_wait", "out_of_line_wait_on_bit") },
	{ WAIT_FAULT, NAMES("handle_mm_fault", "do_user_addr_fault", "exc_page_fault",
			    "asm_exc_page_fault", "do_page_fault", "do_mem_abort") },
	{ WAIT_LOCK | MARK_KERNEL_LOCK,
	  NAMES("mutex_lock", "rwsem_down_", "down_read", "down_write", "down_common",
		"rt_mutex_slowlock", "percpu_rwsem_wait", "percpu_down_read", "lock_sock") },
	{ WAIT_LOCK, NAMES("futex_", "do_futex", "do_semtimedop", "locks_lock_inode_wait",
			   "do_lock_file_wait", "fcntl_setlk") },
	{ WAIT_PIPE, NAMES("pipe_read", "pipe_write", "anon_pipe_", "pipe_wait", "fifo_open",
			   "wait_for_partner", "ipipe_prep", "opipe_prep") },
	{ WAIT_NET,
	  NAMES("sk_wait_", "sk_stream_wait_", "skb_wait_for_more_packets", "sock_recvmsg",
		"sock_sendmsg", "sock_read_iter", "sock_write_iter", "sock_alloc_send",
		"inet_csk_accept", "inet_stream_connect", "unix_stream_", "unix_dgram_",
		"unix_wait_for_peer", "rpc_wait_bit_killable") },
	{ WAIT_DISK, NAMES("io_schedule", "folio_wait_", "wait_on_page_", "submit_bio_wait",
			   "blk_io_schedule", "balance_dirty_pages", "jbd2_log_wait_commit",
			   "wait_transaction_locked", "xlog_wait", "xfs_log_force", "vfs_fsync",
			   "do_fsync", "wb_wait_for_completion", "read_events") },
	{ WAIT_POLL, NAMES("ep_poll", "do_epoll_wait", "do_sys_poll", "do_poll", "do_select",
			   "core_sys_select", "io_cqring_wait") },
	{ WAIT_SLEEP, NAMES("do_nanosleep", "hrtimer_nanosleep") },
	{ WAIT_CHILD, NAMES("do_wait", "kernel_wait", "wait_for_vfork_done", "kernel_clone") },
	{ MARK_TIMER | MARK_INTERRUPT,
	  NAMES("hrtimer_wakeup", "hrtimer_run_queues", "hrtimer_interrupt", "call_timer_fn",
		"run_timers", "process_timeout") },
	{ MARK_INTERRUPT,
	  NAMES("asm_sysvec_", "sysvec_", "asm_common_interrupt", "common_interrupt", "irq_exit",
		"handle_irq_event", "irq_work_", "flush_smp_call_function", "el1_interrupt",
		"el0_interrupt", "gic_handle_irq", "do_idle") },
	{ MARK_SOFT_INTERRUPT, NAMES("do_softirq", "handle_softirqs", "softirqentry_text_start") },
	{ MARK_SOFT_INTERRUPT | MARK_LOOPBACK, NAMES("process_backlog") },
	{ MARK_SENDING, NAMES("dev_queue_xmit") },
};

/** Those whose descriptor, if they have one, does not matter. */
static const struct {
	enum wait_reason reason;
	const char *const *names;
} calls[] = {
	{ WAIT_LOCK, NAMES("futex", "futex_wait", "futex_waitv", "semop", "semtimedop", "flock") },
	{ WAIT_NET, NAMES("accept", "accept4", "connect", "recvfrom", "recvmsg", "recvmmsg",
			  "sendto", "sendmsg", "sendmmsg") },
	{ WAIT_DISK, NAMES("fsync", "fdatasync", "sync", "syncfs", "sync_file_range", "msync",
			   "io_getevents", "io_pgetevents") },
	{ WAIT_POLL, NAMES("poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait",
			   "epoll_pwait2", "io_uring_enter") },
	{ WAIT_SLEEP, NAMES("nanosleep", "clock_nanosleep") },
	{ WAIT_CHILD, NAMES("wait4", "waitid", "vfork") },
};

void evidence_deinit(struct evidence *evidence)
{
	map_deinit(&evidence->marks);
	free(TAKE(evidence->lock_names));
}

static unsigned mark_by_name(const char *name)
{
	name += strspn(name, "_");
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		for (const char *const *start = functions[i].names; *start; start++)
			if (starts_with(name, *start))
				return MARK_NAMED | functions[i].mark;
	return MARK_NAMED;
}

static const char *kernel_function(const struct space *space, uint64_t address)
{
	struct place place = place_at(space, PERF_RECORD_MISC_KERNEL, address, true, NULL);
	return place_holder(&place).function;
}

static struct error *find_mark(struct evidence *evidence, const struct space *space,
			       uint64_t address, unsigned *mark)
{
	struct map_entry *known = map_ensure(&evidence->marks, address);

	TRY(check_memory(known));
	if (!known->value) {
		const char *name = kernel_function(space, address);
		known->value = MARK_SEEN | (name ? mark_by_name(name) : 0);
	}
	*mark = known->value;
	return NULL;
}

// The innermost function that shows a reason has the say, unless all is part of a page fault.
struct error *reason_of_stack(struct evidence *evidence, const struct kept_stack *stack,
			      enum wait_reason *reason, const char **function)
{
	struct chain chain = { stack->chain.items, stack->chain.count };
	unsigned first = 0, mark;
	uint64_t caller = 0;

	for (struct chain_frame at = chain_start(chain, stack->cpumode);
	     chain_next(&at) && at.cpumode == PERF_RECORD_MISC_KERNEL;) {
		TRY(find_mark(evidence, &stack->task.space, at.address, &mark));
		if (!(first & MARK_REASON) || (mark & MARK_REASON) == WAIT_FAULT)
			first = mark;
		if (!caller && !(mark & (MARK_SCHEDULER | MARK_KERNEL_LOCK)))
			caller = at.address;
	}
	*reason = first & MARK_REASON;
	*function = caller && (!*reason || first & MARK_KERNEL_LOCK) ?
			    kernel_function(&stack->task.space, caller) :
			    NULL;
	return NULL;
}

static const char *call_name(const struct evidence *evidence, int64_t number)
{
	const struct syscall *call = syscall_by_number(&evidence->calls, number);
	return call ? call->name : "";
}

enum wait_reason reason_of_call(const struct evidence *evidence, int64_t call, mode_t file_mode)
{
	const char *name = call_name(evidence, call);

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		for (const char *const *known = calls[i].names; *known; known++)
			if (!strcmp(name, *known))
				return calls[i].reason;
	// A regular file may as well be one of /proc, so only the kernel's stack can tell of a
	// disk.
	return S_ISFIFO(file_mode) ? WAIT_PIPE : S_ISSOCK(file_mode) ? WAIT_NET : WAIT_OTHER;
}

bool call_is_futex(const struct evidence *evidence, int64_t call)
{
	const char *name = call_name(evidence, call);
	return !strcmp(name, "futex") || !strcmp(name, "futex_wait");
}

bool call_takes_descriptor(const struct evidence *evidence, int64_t number)
{
	const struct syscall *call = syscall_by_number(&evidence->calls, number);
	return call && call->arguments[0].kind == ARGUMENT_FD;
}

struct error *waker_of_report(struct evidence *evidence, const struct space *space,
			      const struct wake_report *report, enum waker_kind *kind)
{
	unsigned marks = 0, mark, flags = report->wake.flags;

	for (size_t i = 0; i < report->kernel_depth; i++) {
		TRY(find_mark(evidence, space, report->kernel_stack[i], &mark));
		marks |= mark;
	}
	// A packet for this machine is received in a soft interrupt that its sender runs at once.
	bool is_own_packet = marks & MARK_LOOPBACK && marks & MARK_SENDING;
	if (!(marks & MARK_NAMED) && !(flags & WAKE_BY_CALL))
		*kind = WAKER_UNKNOWN;
	else if (marks & MARK_TIMER)
		*kind = WAKER_TIMER;
	else if (marks & MARK_INTERRUPT || (marks & MARK_SOFT_INTERRUPT && !is_own_packet))
		*kind = WAKER_INTERRUPT;
	else if (!(flags & WAKE_BY_FOLLOWED))
		*kind = WAKER_UNOBSERVED;
	else if (flags & WAKE_BY_EXITING)
		*kind = flags & WAKE_BY_KILLED ? WAKER_KILLED : WAKER_EXIT;
	else
		*kind = WAKER_THREAD;
	return NULL;
}

// Only code is in the space. A binary's variables lie behind its code, and before the next one's.
static const struct mapping *mapping_below(const struct mapped_range *tree, uint64_t address)
{
	const struct mapping *below = NULL;

	while (tree) {
		if (tree->start <= address)
			below = tree->mapping;
		tree = tree->start <= address ? tree->above : tree->below;
	}
	return below;
}

static void find_variable(const struct space *space, struct lock_name *lock)
{
	const struct mapping *code = mapping_below(space->user, lock->address);
	struct binary *binary = code ? code->binary : NULL;
	struct segment segment;

	if (!binary || binary->kind != BINARY_FILE)
		return;
	uint64_t linked = lock->address - code->start + binary_address(binary, code->binary_offset);
	uint64_t offset = binary_offset(binary, linked);
	if (!binary_segment(binary, offset, &segment) || linked - segment.address >= segment.size)
		return;
	const struct symbol *symbol = binary_symbol(binary, offset);
	if (symbol) {
		lock->symbol = binary_symbol_name(binary, symbol);
		lock->distance = offset - symbol->start;
	}
}

struct error *name_lock(struct evidence *evidence, const struct space *space, uint64_t address,
			struct text *name)
{
	evidence->lock_names = evidence->lock_names ?: calloc(LOCK_NAMES, sizeof(struct lock_name));
	TRY(check_memory(evidence->lock_names));

	struct lock_name *lock =
		&evidence->lock_names[hash_pair(address, space->generation) % LOCK_NAMES];
	if (lock->address != address || lock->generation != space->generation) {
		*lock = (struct lock_name){ address, space->generation };
		find_variable(space, lock);
	}
	if (lock->symbol)
		text_bytes(name, lock->symbol, strnlen(lock->symbol, WAKE_PATH_SIZE));
	if (!lock->symbol || lock->distance) {
		text_add(name, lock->symbol ? "+0x" : "0x");
		text_hex(name, lock->symbol ? lock->distance : address, 0);
	}
	return NULL;
}
