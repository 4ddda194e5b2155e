// The records that tell what system calls were given and gave back, and the plans for making them.
// The BPF programs share this file with the rest of sonde.
#pragma once

#include <linux/types.h>

// Recordings hold what follows, as the raw data of samples: a change needs a new version.

#define COPY_VERSION 2
#define COPY_ARGUMENTS 6

enum {
	COPY_IS_NARROW = 1 << 0, // The call is a 32-bit program's.
	COPY_GOES_ON = 1 << 1,	 // Another record of the call follows, perhaps after its exit.
};

struct copy_record {
	__u8 version;
	__u8 flags;
	__u16 syscall;
	__u32 size; // Of the pieces that follow.
};

enum piece_kind {
	// The program's memory at the address .value. A string has its NUL, unless it was cut.
	PIECE_INPUT,  // As the call began.
	PIECE_OUTPUT, // As it ended.
	PIECE_SEQUEL, // More of the piece before.
	PIECE_ENDS,   // A struct descriptor_ends, for the descriptor .value.
	// In place of the tracepoints:
	PIECE_ENTRY,  // The arguments of the call with the number .value.
	PIECE_EXEC,   // The same, but it counts only if the call is seen to return.
	PIECE_RETURN, // .value is the result.
	// No part of a call:
	PIECE_SIGNAL, // The start of the siginfo_t of the signal .value.
	PIECE_DEATH,  // .value is the thread's wait status.
};

struct copy_piece {
	__u64 value;
	__u16 kind;
	__u16 size; // Of the bytes that follow.
} __attribute__((packed));

#define COPY_SIGINFO_SIZE 32

/** What a socket joins. The family of a pipe is 0. What is unknown or unbound is 0 too. */
struct descriptor_ends {
	__u64 inode, peer_inode;
	__u16 family, protocol;
	__u16 port, peer_port;
	__u8 address[16], peer_address[16];
	char path[108]; // A local socket's, or else its peer's. An abstract one starts with a NUL.
} __attribute__((packed));

/** Version 1 had one of these for each argument, and then the bytes. */
struct copy_header_1 {
	__u8 version;
	__u8 argument; // From 0.
	__u8 state;
	__u8 reserved;
	__u16 syscall;
	__u16 size; // A string's includes its NUL, even if it was cut.
	__u64 address;
};

enum copy_state_1 { COPY_WHOLE, COPY_CUT, COPY_POSTPONED, COPY_UNREADABLE };

// The rest is not stored.

#define COPY_SYSCALLS 512
#define COPY_MOST_BYTES 65536 // Of one buffer.
#define COPY_MOST_STRINGS 128 // Of an argv.
#define COPY_MOST_ITEMS 64    // Of any other array.
#define COPY_MOST_MESSAGES 16
#define COPY_CHUNK 8192 // The largest piece. A record is sent once it has that many bytes.

enum copy_shape {
	SHAPE_NONE,
	SHAPE_STRING,
	SHAPE_ITEMS,   // Each of .size bytes.
	SHAPE_BUFFER,  // Up to the string limit.
	SHAPE_ADDRESS, // A socket's.
	SHAPE_ARGV,
	SHAPE_IOVECS,
	SHAPE_MESSAGE,
	SHAPE_MESSAGES,
};

enum copy_count {
	COUNT_ONE,
	COUNT_IN_NEXT,	 // The argument after it.
	COUNT_AT_NEXT,	 // The int which that one points at.
	COUNT_IN_RESULT, // But no more than the argument after it.
};

struct copy_rule {
	__u8 shape;
	__u8 count;
	__u8 size;
	__u8 next_is_int;
};

/** The descriptors whose ends a call makes or changes. */
enum copy_ends { ENDS_NONE, ENDS_OF_RESULT, ENDS_OF_FIRST, ENDS_AT_FIRST, ENDS_AT_FOURTH };

struct copy_plan {
	struct copy_rule rules[COPY_ARGUMENTS];
	__u8 inputs, outputs; // A bit for each argument.
	__u8 ends;
	__u8 is_exec;
};

/** Where the kernel keeps what tells a descriptor's ends, and a thread's status. */
enum kernel_member {
	TASK_EXIT_CODE,
	TASK_FILES,
	FILES_TABLE,
	TABLE_SIZE,
	TABLE_FILES,
	FILE_INODE,
	FILE_SOCKET,
	INODE_NUMBER,
	INODE_MODE,
	SOCKET_FILE,
	SOCKET_SOCK,
	SOCK_SOCKET,
	SOCK_PROTOCOL,
	SOCK_FAMILY,
	SOCK_PORT,
	SOCK_PEER_PORT,
	SOCK_ADDRESS,
	SOCK_PEER_ADDRESS,
	// A kernel may lack these.
	SOCK_ADDRESS6,
	SOCK_PEER_ADDRESS6,
	UNIX_PEER,
	UNIX_ADDRESS,
	UNIX_ADDRESS_LENGTH,
	UNIX_ADDRESS_NAME,
	KERNEL_MEMBERS,
};

struct copy_settings {
	struct copy_plan plans[2 * COPY_SYSCALLS]; // By slot.
	__u32 string_limit;
	__u8 argument_words[2][COPY_ARGUMENTS];
	__u16 narrow_word, narrow_mask, narrow_value;
	__u8 tells_first_exec;
	__u8 knows_offsets;
	__u32 offsets[KERNEL_MEMBERS];
};
