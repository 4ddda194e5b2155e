// The memory that sonde shares with every process that has loaded the library.
//
// It is a System V segment, which needs no descriptor and no path, and so is found by a child whose
// parent closed every file. A message goes into one of several lanes. A writer takes a lane, fills
// it, moves its head and lets it go. One that finds a lane taken tries the next, so neither a
// signal handler nor a writer that was killed halfway holds up another.
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "analysis/heap/deed.h"
#include "system/namespaces.h"

#define MAILBOX_VARIABLE "SONDE_HEAP" // "ID:TOKEN", in decimal.
#define MAILBOX_VERSION 3

enum {
	LANE_COUNT = 32,
	LANE_SIZE = 1 << 20,
	LANE_ROOM_FOR_FREES = LANE_SIZE / 8, // A lost free does more harm than a lost sample.
	LETTER_MAX_STACK = 60 << 10,
	LETTER_MAX_SIZE = 64 << 10,
	MAILBOX_PIDS = 1 << 16,
};

// The registers that a call preserves, by their bits in sample_regs_user.
#if defined(__x86_64__)
#define LETTER_REGISTER_MASK 0xf001c2 // bx, bp, sp, ip, r12 to r15
#elif defined(__aarch64__)
#define LETTER_REGISTER_MASK 0x1fff80000 // x19 to x30, sp, pc
#else
#define LETTER_REGISTER_MASK 0
#endif
#define LETTER_REGISTERS 14

enum letter_flag {
	LETTER_HAS_PLACE = 1 << 0,
	LETTER_AWAITS_LOOK = 1 << 1, // Its thread stands still until the lane's tail has passed it.
};

struct letter {
	uint32_t length; // With all that follows: a multiple of 8.
	uint32_t flags;
	int32_t pid, tid;
	uint64_t time;
	struct heap_deed deed;
};

/** Follows a letter that has a place. */
struct letter_place {
	uint64_t registers[LETTER_REGISTERS];
	uint64_t stack_size; // To the top of the stack; 0 if that is unknown.
	uint8_t stack[];     // If it is not here, the thread waits while sonde reads it.
};

struct lane {
	_Alignas(64) _Atomic int32_t writer; // A tid, or 0.
	_Atomic uint32_t head;
	_Alignas(64) _Atomic uint32_t tail;
};

struct mailbox {
	uint64_t token;
	uint32_t version;
	uint32_t distance;	 // 0: the library chooses.
	int32_t reader;		 // A pid.
	uint32_t has_spare_cpu;	 // So the reader can work while a writer spins.
	struct host_clock clock; // The reader's, by which letters are timed.
	uint64_t patience_ns;	 // For a reader that does not move.
	char interpreters[128];	 // Symbols that give one away, each with its NUL, and then "".

	_Alignas(64) _Atomic uint32_t is_closed;
	_Atomic uint32_t bell;	      // Set to wake the reader.
	_Atomic uint32_t pulse;	      // The reader adds 2 at each visit.
	_Atomic uint32_t given_up_at; // The pulse, plus 1, on which a writer waited in vain; or 0.
	_Atomic uint64_t lost_samples, lost_frees;
	_Atomic uint64_t first_loss; // A time. The reader clears all three.
	_Atomic uint8_t is_interpreter[MAILBOX_PIDS];

	struct lane lanes[LANE_COUNT];
	// A letter that starts near the end of its lane runs on past it, and so is in one piece.
	_Alignas(4096) uint8_t letters[LANE_COUNT][LANE_SIZE + LETTER_MAX_SIZE];
};

/** Sleep while @word is @value. A @limit_ns below a second, or 0 for none. */
static inline void word_await(_Atomic uint32_t *word, uint32_t value, uint64_t limit_ns)
{
	struct timespec limit = { 0, (long)limit_ns };

	syscall(SYS_futex, word, FUTEX_WAIT, value, limit_ns ? &limit : NULL);
}

static inline void word_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

static inline void mailbox_ring(struct mailbox *mailbox)
{
	if (!atomic_exchange(&mailbox->bell, 1))
		word_wake(&mailbox->bell);
}
