// Takes the place of a sample whose stack the kernel would copy. See abi.h.
#include "unwind/kernel/walk.bpf.h"

#include "capture/bpf/hooks_abi.h"

#define CHAIN_ROOM 256		     // For each of its two parts.
#define LOWEST_MARKER ((__u64)-4095) // PERF_CONTEXT_MAX
#define KERNELS_COPY (64 << 10)
#define KNOWN_STACKS 64
// Deep stacks are copied at 64 MB a second, and in bursts that the ring can hold.
#define NS_PER_DEEP_BYTE 16
#define LARGEST_COPIES_IN_A_BURST 2

struct overflow {
	struct x86_registers registers;
	__u64 period;
};

/** How a struct vm_area_struct starts. */
struct memory_area {
	__u64 start, end;
};

struct stack_sender {
	__u64 spent_until;
	__u64 next, end; // What is still to be sent.
	long failure;
	struct thread_area {
		__u64 thread;
		struct memory_area area;
	} stacks[KNOWN_STACKS];
};

struct piece_context {
	void *overflow;
	struct walk *walk;
	struct stack_sender *sender;
};

struct walk_host host;
DEFINE_MAP(hooked_event, PERCPU_ARRAY, __u32, __u32, 1);
DEFINE_MAP(senders, PERCPU_ARRAY, __u32, struct stack_sender, 1);

static __always_inline int take_registers(struct walk *walk, const struct overflow *overflow)
{
	if (overflow->registers.cs & 3) {
		walk->sampled = (struct x86_registers){
#define TAKE(name) .name = *(volatile __u64 *)&overflow->registers.name
			TAKE(r15), TAKE(r14), TAKE(r13), TAKE(r12), TAKE(bp), TAKE(bx),
			TAKE(r11), TAKE(r10), TAKE(r9),	 TAKE(r8),  TAKE(ax), TAKE(cx),
			TAKE(dx),  TAKE(si),  TAKE(di),	 TAKE(ip),  TAKE(cs), TAKE(sp),
		};
		return (__u16)walk->sampled.cs == CODE_SEGMENT_64;
	}
	// A counter's interrupt can come while the kernel's entry is still saving them.
	__u64 saved_at = bpf_task_pt_regs(bpf_get_current_task_btf());
	opaque(saved_at);
	bpf_probe_read_kernel(&walk->pc, sizeof(saved_at), &saved_at);
	return overflow->registers.sp - walk->pc - 1 >= sizeof(walk->sampled) &&
	       take_user_registers(walk);
}

/** Add a part of the chain that the kernel has made for the sample. It starts with its marker. */
static __always_inline int add_chain(void *overflow, struct walk *walk, __u64 part)
{
	__u64 at = walk->report.chain_length;

	opaque(at);
	if (at > CHAIN_ROOM)
		return 0;
	long size = bpf_get_stack(overflow, walk->report.words + at, CHAIN_ROOM * 8, part);
	walk->report.chain_length += (__u64)size / 8;
	return !size ||
	       (size > 0 && size < CHAIN_ROOM * 8 && walk->report.words[at] >= LOWEST_MARKER);
}

static long take_area(void *task, void *area, struct thread_area **stack)
{
	bpf_probe_read_kernel(&(*stack)->area, sizeof((*stack)->area), area);
	return 0;
}

/** Where the memory ends that holds the stack, or 0. What is remembered may only be too short. */
static __always_inline __u64 find_end(struct stack_sender *sender, __u64 stack_pointer)
{
	__u64 thread = bpf_get_current_pid_tgid();
	struct thread_area *stack = &sender->stacks[thread % KNOWN_STACKS];
	const struct memory_area *area = &stack->area;

	if (stack->thread != thread || stack_pointer - area->start >= area->end - area->start) {
		*stack = (struct thread_area){ thread };
		bpf_find_vma(bpf_get_current_task_btf(), stack_pointer, take_area, &stack, 0);
	}
	return stack_pointer - area->start < area->end - area->start ? area->end : 0;
}

/** Whether a copy of just the stack's own memory holds all that the kernel's would, or more. */
static __always_inline int plan_copy(struct stack_sender *sender, struct walk *walk)
{
	// In execve() and exit() the registers outlive their stack.
	if (!read_word(&walk->pc, walk->sampled.sp))
		return 0;
	sender->next = walk->sampled.sp;
	sender->end = find_end(sender, sender->next);
	sender->failure = 0;

	__u64 size = sender->end - sender->next;
	if (size > host.largest_copy)
		return 0;
	if (size <= KERNELS_COPY)
		return !read_word(&walk->pc, sender->end);
	__u64 now = bpf_ktime_get_ns();
	if (sender->spent_until >
	    now + LARGEST_COPIES_IN_A_BURST * host.largest_copy * NS_PER_DEEP_BYTE)
		return 0;
	sender->spent_until = (sender->spent_until > now ? sender->spent_until : now) +
			      size * NS_PER_DEEP_BYTE;
	return 1;
}

/** Each page has the place in the piece that it would have if the first were whole. */
static long read_page(__u32 page, struct piece_context *context)
{
	struct walk_report *report = &context->walk->report;
	struct stack_sender *sender = context->sender;
	__u64 at = sender->next - report->stack_pointer;
	__u64 size = PIECE_PAGE - sender->next % PIECE_PAGE;

	opaque(at);
	opaque(size);
	if (sender->next >= sender->end || at > (PIECE_PAGES - 1) * PIECE_PAGE || size > PIECE_PAGE)
		return 1;
	if (bpf_probe_read_user((char *)report->words + at, size, (const void *)sender->next))
		report->proof |= 1 << page % PIECE_PAGES;
	sender->next += size;
	return 0;
}

static long send_piece(__u32 turn, struct piece_context *context)
{
	struct walk_report *report = &context->walk->report;
	struct stack_sender *sender = context->sender;

	report->stack_pointer = sender->next;
	report->proof = 0;
	bpf_loop(PIECE_PAGES, read_page, context, 0);
	sender->failure = send_report(context->overflow, context->walk,
				      sender->next - report->stack_pointer);
	return sender->failure || sender->next >= sender->end;
}

static __always_inline void add_registers(struct walk *walk, __u64 *to)
{
	const struct x86_registers *from = &walk->sampled;
	const __u64 *order[REPORTED_REGISTERS] = {
		&from->ax,  &from->bx,	&from->cx,  &from->dx,	&from->si,  &from->di,
		&from->bp,  &from->sp,	&from->ip,  &from->r8,	&from->r9,  &from->r10,
		&from->r11, &from->r12, &from->r13, &from->r14, &from->r15,
	};

#pragma unroll
	for (int i = 0; i < REPORTED_REGISTERS; i++)
		to[i] = *order[i];
}

/** Unlike the kernel's, this copy takes no more room than it fills, and passes absent pages. */
static __attribute__((noinline)) long send_copy(void *overflow, struct walk *walk)
{
	struct piece_context context = { overflow, walk, only_entry(&senders) };
	struct walk_report *report = &walk->report;

	if (!context.sender || !plan_copy(context.sender, walk))
		return -ENOENT;
	report->kind = REPORT_PIECE;
	report->cpu = bpf_get_smp_processor_id();
	report->chain_length = 0;
	bpf_loop(LARGEST_OWN_COPY / PIECE_PAGE, send_piece, &context, 0);
	if (context.sender->failure)
		return context.sender->failure;
	if (!add_chain(overflow, walk, 0) || !add_chain(overflow, walk, BPF_F_USER_STACK))
		return -ENOENT;

	__u64 at = report->chain_length;
	opaque(at);
	if (at > 2 * CHAIN_ROOM)
		return -ENOENT;
	add_registers(walk, report->words + at);
	report->kind = REPORT_COPIED;
	report->stack_pointer = walk->sampled.sp;
	return send_report(overflow, walk, (at + REPORTED_REGISTERS) * 8);
}

SEC("perf_event")
int at_overflow(struct overflow *overflow)
{
	const __u32 *event = only_entry(&hooked_event);
	struct walk *walk = only_entry(&walks);

	if (!event || *event == NO_STAND_IN || !walk || !take_registers(walk, overflow))
		return KEEP_SAMPLE;
	walk->report.event = *event;
	walk->report.period = overflow->period;
	walk->report.chain_length = 0;
	if (!(overflow->registers.cs & 3) && !add_chain(overflow, walk, 0))
		return KEEP_SAMPLE;

	long failure = walk_stack(walk,
				  ids_within(host.namespace_device, host.namespace_inode).tgid) ?
			       send_report(overflow, walk, walk->length * 8ULL) :
			       send_copy(overflow, walk);
	return !failure || failure == -ENOSPC ? DROP_SAMPLE : KEEP_SAMPLE;
}
