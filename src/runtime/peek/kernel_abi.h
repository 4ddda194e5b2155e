// What peek.bpf.c shares with kernel.c, beyond peek.h.
#pragma once

#include <linux/types.h>

#define PEEK_RING_SIZE (8 << 20)

struct peek_host {
	__u64 namespace_device, namespace_inode; // Of sonde's PID namespace; 0 for the first one.
	__u32 stack_pointer_word, syscall_word, first_argument_word; // Of struct pt_regs.
	__u32 futex_number;
};
