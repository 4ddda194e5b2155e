// What raiser.bpf.c shares with raiser.c.
#pragma once

#include <linux/types.h>

#define RAISER_SITES 1024

struct raised_site {
	__s64 code, semaphore; // From the place where the binary starts.
	__u16 rank; // The kernel counts each site of a semaphore, and this is the last of so many.
	__u8 first_byte; // Of its code, where there is no probe.
};
