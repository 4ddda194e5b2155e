// A look at a thread's interpreter at the moment of a sample.
//
// Python and Ruby keep their frames on the heap, where they have changed by the time that a sample
// is read. So a walker goes through them while the thread stands still: in the kernel, as a BPF
// program, or in sonde, with the thread stopped. The same source is compiled for both, and this
// header is all that it may use. A walker only lists what it finds; names are read afterwards.
#pragma once

#include <linux/types.h>

#define PEEK_ROOM 28000	  // For the entries of one look.
#define PEEK_LARGEST 4096 // Of the bytes after one entry.
#define PEEK_SCRATCH 256
#define PEEK_LOWEST 4096 // No pointer is lower, and a read that faults costs microseconds.

enum peek_kind {
	PEEK_FRAME, // .address is its code, 0 if unreadable. .key changes if other code gets there.
	PEEK_ANCHOR, // Those before it run in the native frame that holds .address; 0: in a loop's.
	PEEK_BYTES,  // Of memory at .address, which naming will need and may not find.
	PEEK_LOCK,   // The thread waits for the interpreter's lock.
	PEEK_CUT,    // There are more frames.
};

struct peek_entry {
	__u64 address, key;
	__u32 position; // In the code.
	__u16 kind;
	__u16 size; // Of the bytes that follow, which are padded to a multiple of 8.
};

/** What a walker knows of a process. */
struct peek_settings {
	__u32 language, version;
	__u64 root;	// The address that it starts from.
	__u64 identity; // Differs between any two programs that were observed.
	__u64 namespace_device, namespace_inode; // Of its PID namespace.
	__u32 at[48]; // The offsets of members, as the language numbers them.
};

struct peek_result {
	__u64 began, ended; // On CLOCK_MONOTONIC.
	__u64 stack_pointer;
	__u32 pid, tid;
	__u32 size, unused;
	__u8 entries[PEEK_ROOM + sizeof(struct peek_entry) + PEEK_LARGEST / 2];
};

struct peek {
	struct peek_settings settings;
	__u32 inner_tid; // In its own namespace.
	__u32 has_news, is_busy;
	__u64 futex;	 // The word that the thread waits on, or 0.
	__u64 thread;	 // The runtime's state of the thread. At first, what it was last time.
	__u64 stack_end; // If the walker finds out.
	__u64 held[6];	 // For the walker.
	__u8 scratch[PEEK_SCRATCH + 8] __attribute__((aligned(8)));
	struct remote *memory; // Outside the kernel.
	struct peek_result result;
};
