// Unwinding in the kernel: what its BPF programs share with the rest of sonde.
//
// At a sample, a BPF program walks the user stack. If it reaches the root, it sends the addresses
// in a report and drops the sample, whose copy of the stack is then never made. Otherwise the bytes
// are sent after all, and the unwinder deals with them as ever.
//
// The program knows nothing at first. Where it lacks something, it asks the tutor (tutor.h), which
// gives it the layout of that process and the rules of that block of code. So the kernel holds only
// what samples have met, and a large binary costs no more than a small one.
//
// A layout is withdrawn a moment after it has become untrue. A walk by a stale one nearly always
// fails, as each return address must follow a call. For the rest a report carries a proof of the
// mappings that it used, which is checked against those of its time.
#pragma once

#include <linux/types.h>

// How to leave a frame: a struct rule, for those that need only the stack and frame pointers.

enum hop_flag {
	HOP_FROM_FRAME_POINTER = 1 << 0, // That is the base, and not the stack pointer.
	HOP_LOADS_CFA = 1 << 1,		 // From base + .cfa_offset, and then adds .cfa_addend.
	HOP_RETURN_BY_BASE = 1 << 2,	 // .return_at counts from the base, and not from the CFA.
	HOP_RESTORES = 1 << 3,		 // The caller's frame pointer is at .frame_pointer_at.
	HOP_RESTORES_BY_BASE = 1 << 4,
	HOP_TO_INTERRUPTED = 1 << 5,
	HOP_TO_OTHER_STACK = 1 << 6,
	HOP_IS_DOUBTFUL = 1 << 7, // It counts only if it leads to just after a call.
	HOP_AFTER_NO_CALL = 1 << 8,
	HOP_IS_PLANTED = 1 << 9,
	HOP_AT_ROOT = 1 << 10,
	HOP_NEEDS_COPY = 1 << 11,
};

struct hop {
	__s32 cfa_offset;
	__s16 cfa_addend, return_at, frame_pointer_at;
	__u16 flags;
};

#define BLOCK_BYTES 512
#define BLOCK_HOPS 36 // With them and the map's own header, a block just fits in 1 KB.
#define MOST_BLOCKS 32768
#define BLOCK_KEY(binary, offset) ((__u64)(binary) << 32 | (__u32)((offset) / BLOCK_BYTES))

enum { FOR_INSTRUCTION = 0x40, FOR_RETURN = 0x80, HOP_INDEX = 0x3f };

/** The rules of some code of a binary. A return address has that of the byte before it. */
struct hop_block {
	__u8 choices[BLOCK_BYTES]; // An index into .hops, and for which use it is known to hold.
	struct hop hops[BLOCK_HOPS];
};

#define LAYOUT_SPANS 80
#define MOST_LAYOUTS 8192

/** Where a process has the code of its binaries. */
struct code_layout {
	__u64 salt; // No other layout has it, so it can key a cache.
	__u32 count;
	__u32 is_whole; // Code that is not here is not worth a question.
	struct code_span {
		__u64 start, bias; // An address less the bias is an offset in the binary.
		__u32 length, binary;
	} spans[LAYOUT_SPANS];
};

/** A report's proof is the sum of these over its frames. */
static inline __u64 proof_of_span(__u32 binary, __u64 bias)
{
	__u64 mixed = (bias + binary + 1) * 0x9e3779b97f4a7c15;
	return mixed ^ mixed >> 29;
}

struct walk_question {
	__u64 pc;
	__u32 pid, is_return_address;
};

// A word for each frame. Its low bits are the address, and its high ones tell by how many words the
// stack pointer has risen.
#define FRAME_IS_EXACT (1ULL << 47) // It is no return address.
#define FRAME_RISE_SHIFT 48
#define FRAME_HAS_MOVED 0xffffULL // As the rise: the next word is the stack pointer itself.

#define REPORT_WORDS 3584
#define PIECE_PAGE 4096
#define PIECE_PAGES 7
#define LARGEST_OWN_COPY (2 << 20)
#define REPORTED_REGISTERS 17 // Those of the architecture's unwind_mask, in its order.

enum report_kind {
	REPORT_WALKED, // After the chain come the frames.
	REPORT_PIECE,  // Bytes of a stack. The pieces come in order, and then:
	REPORT_COPIED, // After the chain come the registers.
};

/** From .mark on, it is the raw data of a sample of the carrier (capture/open/carrier.h). */
struct walk_report {
	__u32 size, mark;
	__u64 period;
	__u64 stack_pointer; // For a piece, where it starts.
	__u64 proof;	     // For a piece, a bit for each page that could not be read.
	__u16 kind, event;
	__u16 chain_length; // The first words are what the kernel made of the call chain.
	__u16 cpu;
	__u64 words[REPORT_WORDS + 2]; // Only those in use are sent.
};

#define REPORT_HEAD_SIZE (__builtin_offsetof(struct walk_report, words) - sizeof(__u32))

struct walk_host {
	__u64 namespace_device, namespace_inode; // Of sonde's PID namespace; 0 for the first one.
	__u64 largest_copy;
};
