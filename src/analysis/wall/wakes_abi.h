// What the BPF programs that watch wake-ups share with the rest of sonde.
#pragma once

#include <linux/types.h>

#define WAKE_CALLS 512
#define WAKE_DEPTH 40
#define WAKE_PATH_SIZE 512
#define WAKE_NAME_SIZE 256

enum wake_flag {
	WAKE_NOT_WOKEN = 1 << 0, // The thread is leaving the CPU, and this only tells of its quota.
	WAKE_THROTTLED = 1 << 1,
	WAKE_BY_FOLLOWED = 1 << 2,
	WAKE_BY_EXITING = 1 << 3,
	WAKE_BY_KILLED = 1 << 4,
	WAKE_WHOLE_PATH = 1 << 5,
	WAKE_AFTER_STACK = 1 << 6, // The waker's came just before, in a sample without raw data.
	WAKE_BY_CALL = 1 << 7,	   // It is known to be no interrupt's, and has no kernel stack.
};

/**
 * The raw data of a sample of whichever task was running. The kernel's stack follows, and then the
 * names in the path of the file, last first, each with its NUL.
 */
struct wake {
	__u32 tid; // Of the thread that is woken.
	__s32 call;
	__u64 argument;
	__u16 file_mode; // If the argument is a descriptor.
	__u16 flags;
	__u16 stack_size, path_size;
	char waker_name[16];
};

struct wake_settings {
	__u16 stack_event; // Its index.
	__u8 number_word, argument_word;
	__u8 takes_descriptor[WAKE_CALLS];
};
