// One system call, put together from the samples of its entry, its arguments and its exit.
#pragma once

#include "analysis/syscalls/copier_abi.h"
#include "analysis/syscalls/descriptors.h"
#include "arch/syscalls.h"
#include "base/cursor.h"
#include "source/kept.h"

#define TASK_NAME_SIZE 16 // As in the kernel.

/** A copy of some of the program's memory, or of what else enum piece_kind lists. */
struct call_piece {
	enum piece_kind kind;
	uint64_t value;
	size_t offset, size; // In the call's .bytes, where it is aligned and followed by a NUL.
};

struct call {
	int64_t number;
	const struct syscall *syscall; // NULL if the number is unknown.
	bool is_narrow;		       // It is a 32-bit program's.
	int32_t pid, tid;
	const char *comm; // Held by .made_at.

	// Either end may be missing: it came before or after the trace, or was lost.
	bool has_entry, has_exit;
	uint64_t entry_time, exit_time;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	VEC(struct call_piece) pieces;
	struct text bytes;
	struct open_file *files[SYSCALL_ARGUMENTS]; // Of descriptor arguments, where known.
	struct open_file *directory; // The working one, where known, if it is given a path.
	int64_t result;
	char result_comm[TASK_NAME_SIZE]; // Of the task that the result names, or empty.
	struct kept_stack made_at;
	const struct recorded_event *event; // Of its first sample, as is the CPU.
	int32_t cpu;

	uint8_t awaited;   // Copies that are yet to come: a bit for each argument, or for all.
	bool is_tentative; // It counts only if it is seen to return.
};

/** For a call whose number is known. */
static inline int call_slot(const struct call *call)
{
	return (int)call->number + (call->is_narrow ? SYSCALL_NUMBERS : 0);
}

/** The errno of a call that failed, or 0. */
static inline int call_errno(const struct call *call)
{
	const int64_t largest_errno = 4095;
	return call->has_exit && call->result < 0 && call->result >= -largest_errno ?
		       (int)-call->result :
		       0;
}

static inline bool call_has_duration(const struct call *call)
{
	return call->has_entry && call->has_exit;
}

/** A new task first appears returning from its parent's call, which counts there. */
static inline bool call_is_birth(const struct call *call)
{
	return !call->has_entry && !call->result && call->syscall &&
	       call->syscall->result == RESULT_TASK;
}

MUST_CHECK struct error *call_add_piece(struct call *call, enum piece_kind kind, uint64_t value,
					const void *bytes, size_t size);
/** What was copied of @size bytes at @address, which may be less. Failed if there is no copy. */
struct cursor call_memory(const struct call *call, enum piece_kind kind, uint64_t address,
			  uint64_t size);
/** The string at @address, or NULL. */
const char *call_string(const struct call *call, enum piece_kind kind, uint64_t address,
			bool *is_cut);
/** The string that argument @index points at; NULL unless all of it was copied. */
const char *call_path(const struct call *call, int index);

/** Makes it a call with neither end. */
void call_clear(struct call *call);
/** Accepts NULL. */
void call_destroy(struct call *call);
