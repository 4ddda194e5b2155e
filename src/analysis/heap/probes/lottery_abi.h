// What lottery.bpf.c and lottery.c agree on.
#pragma once

#include <linux/types.h>

#define SURE_DISTANCES 16 // A block of so many always wins.

struct lottery_settings {
	__u64 distance;
	__u8 is_arm64; // Else x86-64.
};
