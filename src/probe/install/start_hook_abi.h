// What start_hook.bpf.c shares with start_hook.c.
#pragma once

#include <linux/types.h>

#define START_SLOTS 256

struct start_question {
	__u64 time, address;
	__u32 tid, pid;
};

struct start_hook_state {
	__u64 namespace_device, namespace_inode; // Of sonde's PID namespace; 0 for the first one.
	__u32 instruction_pointer_word;		 // Of struct pt_regs.
	__u32 has_missed;
	__u64 answered[START_SLOTS]; // The time of the question, by its tid.
};
