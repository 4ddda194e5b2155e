// The walk itself, for any BPF program that runs while a thread of x86-64 stands still. Its object
// must be given the shared maps before it is loaded: see maps.h. It follows unwind/unwind.c, and
// gives up wherever that would have to search or to guess.
#pragma once

#include "system/program.bpf.h"

#include <linux/errno.h>

#include "capture/open/carrier_abi.h"
#include "unwind/kernel/abi.h"

#define RECENT_HOPS 1024
#define RECENT_QUESTIONS 256
#define QUESTION_LASTS_BITS 24 // Of nanoseconds.
#define SAVED_REGISTERS 64ULL  // Bytes.
#define CODE_SEGMENT_64 0x33

struct x86_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 call, ip, cs, flags, sp, ss;
};

enum walk_end { WALK_GAVE_UP, WALK_AT_ROOT };

struct recent_hops {
	struct recent_hop {
		__u64 key, proof;
		struct hop hop;
	} slots[RECENT_HOPS];
};

// The state is kept in a map, where the verifier does not follow its values.
struct walk {
	struct x86_registers sampled;
	__u64 pc, stack_pointer, last_stack_pointer;
	__u64 frame_pointer, frame_pointer_at; // It is read only when it is needed.
	__u32 pid, length;
	__u16 last_flags, is_return_address, end;
	struct walk_report report;
};

// A read costs as much as copying a thousand bytes, so each takes the rest of its page.
struct stack_window {
	__u64 start, size;
	__u8 bytes[PIECE_PAGE + sizeof(__u64)];
};

struct walk_context {
	struct walk *walk;
	struct recent_hops *recent;
	struct stack_window *window;
	const struct code_layout *layout;
};

#define DEFINE_SPARSE_MAP(name, key_type, value_type, entries) \
	struct {                                               \
		__uint(type, BPF_MAP_TYPE_HASH);               \
		__uint(key_size, sizeof(key_type));            \
		__uint(value_size, sizeof(value_type));        \
		__uint(max_entries, entries);                  \
		__uint(map_flags, BPF_F_NO_PREALLOC);          \
	} name SEC(".maps")

DEFINE_SPARSE_MAP(hop_blocks, __u64, struct hop_block, MOST_BLOCKS);
DEFINE_SPARSE_MAP(code_layouts, __u32, struct code_layout, MOST_LAYOUTS);
DEFINE_MAP(carriers, PERF_EVENT_ARRAY, __u32, __u32, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 10);
} questions SEC(".maps");

DEFINE_MAP(walks, PERCPU_ARRAY, __u32, struct walk, 1);
DEFINE_MAP(recent_hops, PERCPU_ARRAY, __u32, struct recent_hops, 1);
DEFINE_MAP(windows, PERCPU_ARRAY, __u32, struct stack_window, 1);
__u64 recent_questions[RECENT_QUESTIONS];

/** The verifier must see the very register bounded that is then used. */
#define opaque(value) asm volatile("" : "+r"(value))

static __always_inline __u64 scatter(__u64 key)
{
	return key * 0x9e3779b97f4a7c15 >> 40;
}

/** One question about a @subject is enough while its answer is on the way. */
static __attribute__((noinline)) void ask(const struct walk *walk, __u64 subject)
{
	__u64 *recent = &recent_questions[scatter(subject) % RECENT_QUESTIONS];
	__u64 asked = subject ^ bpf_ktime_get_ns() >> QUESTION_LASTS_BITS << 48;
	struct walk_question question = { walk->pc, walk->pid, walk->is_return_address };

	if (*recent != asked)
		bpf_ringbuf_output(&questions, &question, sizeof(question), 0);
	*recent = asked;
}

/** The last that starts at or below @address. Without branches, it is quick to verify. */
static __always_inline const struct code_span *find_span(const struct code_layout *layout,
							 __u64 address)
{
	__u64 at = 0;

#pragma unroll
	for (__u64 size = LAYOUT_SPANS; size > 1; size -= size / 2) {
		__u64 lies_above = (address - layout->spans[at + size / 2].start) >> 63;
		opaque(lies_above);
		at += (lies_above ^ 1) * (size / 2);
	}
	return &layout->spans[at];
}

static __attribute__((noinline)) int look_up_hop(const struct walk *walk,
						 const struct code_layout *layout,
						 struct recent_hop *found)
{
	__u64 address = walk->pc - walk->is_return_address;
	const struct code_span *span = find_span(layout, address);

	if (address - span->start >= span->length) {
		if (!layout->is_whole)
			ask(walk, walk->pid);
		return 0;
	}
	__u64 offset = address - span->bias, key = BLOCK_KEY(span->binary, offset);
	const struct hop_block *block = bpf_map_lookup_elem(&hop_blocks, &key);
	if (!block) {
		ask(walk, ~key);
		return 0;
	}
	__u64 choice = block->choices[offset % BLOCK_BYTES], index = choice & HOP_INDEX;
	opaque(index);
	if (!(choice & (FOR_INSTRUCTION << walk->is_return_address % 2)) || index >= BLOCK_HOPS) {
		ask(walk, address);
		return 0;
	}
	found->hop = block->hops[index];
	found->proof = proof_of_span(span->binary, span->bias);
	return 1;
}

static __always_inline int read_word(__u64 *word, __u64 address)
{
	return !bpf_probe_read_user(word, sizeof(*word), (const void *)address);
}

static __always_inline int read_near(struct stack_window *window, __u64 *word, __u64 address)
{
	__u64 at = address - window->start;

	if (at >= window->size || at % 8)
		return read_word(word, address);
	*word = *(const __u64 *)(window->bytes + at % PIECE_PAGE);
	return 1;
}

/** Move the window up to @address, and to the registers that may be saved below it. */
static __always_inline void look_at(struct stack_window *window, __u64 address)
{
	__u64 start = address & -SAVED_REGISTERS, size = PIECE_PAGE - start % PIECE_PAGE;

	if (address - window->start < window->size)
		return;
	window->start = start;
	window->size = bpf_probe_read_user(window->bytes, size, (const void *)start) ? 0 : size;
}

static __always_inline int add_frame(struct walk *walk)
{
	__u64 at = walk->length, rise = walk->stack_pointer - walk->last_stack_pointer;
	__u64 word = walk->pc | (walk->is_return_address ^ 1ULL) * FRAME_IS_EXACT;

	opaque(at);
	if (at >= REPORT_WORDS)
		return 0;
	if (rise % 8 || rise / 8 >= FRAME_HAS_MOVED) {
		walk->report.words[at] = word | FRAME_HAS_MOVED << FRAME_RISE_SHIFT;
		walk->report.words[at + 1] = walk->stack_pointer;
		walk->length += 2;
	} else {
		walk->report.words[at] = word | rise / 8 << FRAME_RISE_SHIFT;
		walk->length++;
	}
	walk->last_stack_pointer = walk->stack_pointer;
	return 1;
}

static __always_inline int fetch_frame_pointer(struct walk *walk, struct stack_window *window)
{
	return !walk->frame_pointer_at ||
	       read_near(window, &walk->frame_pointer, walk->frame_pointer_at);
}

/** Turn the registers into those of the frame above. */
static __always_inline int take_hop(struct walk *walk, struct stack_window *window,
				    const struct hop *hop)
{
	__u64 flags = hop->flags, base = walk->stack_pointer, old_pc = walk->pc;

	if (flags & HOP_FROM_FRAME_POINTER) {
		if (!fetch_frame_pointer(walk, window))
			return 0;
		base = walk->frame_pointer;
	}
	__u64 cfa = base + hop->cfa_offset;
	if (flags & HOP_LOADS_CFA && !read_word(&walk->pc, cfa))
		return 0;
	cfa = flags & HOP_LOADS_CFA ? walk->pc + hop->cfa_addend : cfa;
	__u64 return_at = (flags & HOP_RETURN_BY_BASE ? base : cfa) + hop->return_at;
	look_at(window, return_at);
	if (!read_near(window, &walk->pc, return_at))
		return 0;

	// A slot below the sampled stack was popped by an epilogue, so its register is restored.
	__u64 slot = (flags & HOP_RESTORES_BY_BASE ? base : cfa) + hop->frame_pointer_at;
	if (flags & HOP_RESTORES && !(slot < walk->sampled.sp && base >= walk->sampled.sp))
		walk->frame_pointer_at = slot;

	int has_risen = cfa > walk->stack_pointer ||
			(cfa == walk->stack_pointer && walk->pc != old_pc);
	walk->stack_pointer = cfa;
	walk->is_return_address = !(flags & HOP_TO_INTERRUPTED);
	walk->last_flags = flags;
	return has_risen || flags & (HOP_TO_INTERRUPTED | HOP_TO_OTHER_STACK);
}

static __always_inline long end_at_root(struct walk *walk)
{
	walk->end = WALK_AT_ROOT;
	return 1;
}

static long walk_frame(__u32 turn, struct walk_context *context)
{
	struct walk *walk = context->walk;
	__u64 key = (walk->pc * 2 + walk->is_return_address) ^ context->layout->salt;
	struct recent_hop *recent = &context->recent->slots[scatter(key) % RECENT_HOPS];

	if (walk->pc >= FRAME_IS_EXACT ||
	    (recent->key != key && !look_up_hop(walk, context->layout, recent)))
		return 1;
	recent->key = key;

	__u64 flags = recent->hop.flags;
	if (flags & HOP_AFTER_NO_CALL && walk->last_flags & HOP_IS_DOUBTFUL)
		return 1;
	if (flags & HOP_IS_PLANTED)
		return end_at_root(walk);
	if (flags & HOP_NEEDS_COPY || !add_frame(walk))
		return 1;
	walk->report.proof += recent->proof;
	if (flags & HOP_AT_ROOT)
		return end_at_root(walk);
	if (!take_hop(walk, context->window, &recent->hop))
		return 1;
	if (walk->pc)
		return 0;
	// A stale rule often finds a zero. But whoever starts a stack clears the frame pointer too.
	if (!(flags & (HOP_IS_DOUBTFUL | HOP_TO_INTERRUPTED)) &&
	    fetch_frame_pointer(walk, context->window) && !walk->frame_pointer)
		return end_at_root(walk);
	return 1;
}

/** Get the registers that the thread had in user space. False unless it is a 64-bit program's. */
static __always_inline int take_user_registers(struct walk *walk)
{
	return !bpf_probe_read_kernel(&walk->sampled, sizeof(walk->sampled),
				      (void *)bpf_task_pt_regs(bpf_get_current_task_btf())) &&
	       (__u16)walk->sampled.cs == CODE_SEGMENT_64 && walk->sampled.ip;
}

/** Add the frames from .sampled on to the report, after its chain. False unless all are there. */
static __attribute__((noinline)) int walk_stack(struct walk *walk, __u32 pid)
{
	struct walk_context context = { walk, only_entry(&recent_hops), only_entry(&windows),
					bpf_map_lookup_elem(&code_layouts, &pid) };

	walk->pid = pid;
	walk->pc = walk->sampled.ip;
	walk->stack_pointer = walk->last_stack_pointer = walk->sampled.sp;
	walk->frame_pointer = walk->sampled.bp;
	walk->frame_pointer_at = walk->last_flags = walk->is_return_address = 0;
	walk->length = walk->report.chain_length;
	walk->end = WALK_GAVE_UP;
	walk->report.kind = REPORT_WALKED;
	walk->report.stack_pointer = walk->sampled.sp;
	walk->report.proof = 0;
	if (!context.layout)
		ask(walk, pid);
	if (!context.layout || !context.recent || !context.window)
		return 0;
	context.window->size = 0;
	bpf_loop(REPORT_WORDS, walk_frame, &context, 0);
	return walk->end == WALK_AT_ROOT;
}

/** Send the report with @size bytes of its words. -ENOSPC is a loss that the kernel has counted. */
static __always_inline long send_report(void *context, struct walk *walk, __u64 size)
{
	opaque(size);
	if (size > sizeof(walk->report.words))
		return -E2BIG;
	walk->report.mark = CARRIED_MARK;
	return bpf_perf_event_output(context, &carriers, BPF_F_CURRENT_CPU, &walk->report.mark,
				     REPORT_HEAD_SIZE + size);
}
