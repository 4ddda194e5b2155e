// Follows a plan through a program's memory, and makes records of what it finds. This is compiled
// twice, for BPF and for ptrace, so that both copy the same. Whoever includes it first defines:
//
//	copy_context	The type that every function is handed
//	COPY_STEP	What precedes a step's name. The BPF verifier checks a global function once,
//			where it would follow a static one through each turn of each loop
//
// and afterwards the functions that are declared below.
#pragma once

#include "analysis/syscalls/copier_abi.h"

enum {
	LONGEST_PATH = 4095,
	LARGEST_ADDRESS = 128, // struct sockaddr_storage
	LARGEST_CONTROL = 256,
};

enum {
	MESSAGE_NAME,
	MESSAGE_NAME_SIZE,
	MESSAGE_IOVECS,
	MESSAGE_IOVEC_COUNT,
	MESSAGE_CONTROL,
	MESSAGE_CONTROL_SIZE,
	MESSAGE_FLAGS,
	MESSAGE_WORDS
};

struct copied_call {
	__u64 arguments[COPY_ARGUMENTS + 1];
	__u16 number;
	__u8 is_narrow;
	__u8 missed_input; // Some could not be read.
};

/** The record that is being made. */
struct copying {
	struct copied_call call;
	__s64 result;
	__u32 string_limit;
	__u32 kind; // Of the memory that is copied now.
	struct copy_record record;
	__u8 pieces[2 * COPY_CHUNK + sizeof(struct copy_piece)];
};

static struct copying *copying_of(copy_context);
/** Returns 0 on success. */
static long read_memory(copy_context, void *to, __u32 size, __u64 address);
/** Cuts it to fit @size with its NUL, and returns that length with the NUL; or a negative one. */
static long read_string(copy_context, void *to, __u32 size, __u64 address);
/** Fills the zeroed @ends. Returns whether @fd is a socket or a pipe. */
static int read_ends(copy_context, struct descriptor_ends *ends, __u32 fd);
static void send_record(copy_context, struct copy_record *record, __u32 size);

#define COPY_INLINE static inline __attribute__((always_inline))

// A map's value may be written at any alignment. Stores of single bytes would double the program,
// and the time to verify it.
#ifdef __bpf__
#define AS_IF_ALIGNED(pointer) __builtin_assume_aligned(pointer, 8)
#else
#define AS_IF_ALIGNED(pointer) ((void *)(pointer))
#endif

/** Keeps the compiler from moving the check away from the use, which the verifier would refuse. */
COPY_INLINE __u64 at_most(__u64 value, __u64 limit)
{
	asm volatile("" : "+r"(value));
	if (value > limit)
		value = limit;
	asm volatile("" : "+r"(value));
	return value;
}

/** Completes the record, and returns its size. */
COPY_INLINE __u32 copy_seal(struct copying *copying, int goes_on)
{
	struct copy_record *record = &copying->record;
	record->version = COPY_VERSION;
	record->flags = (copying->call.is_narrow ? COPY_IS_NARROW : 0) |
			(goes_on ? COPY_GOES_ON : 0);
	record->syscall = copying->call.number;
	return sizeof(*record) + at_most(record->size, sizeof(copying->pieces));
}

COPY_INLINE void copy_send(copy_context context, struct copying *copying, int goes_on)
{
	send_record(context, &copying->record, copy_seal(copying, goes_on));
	copying->record.size = 0;
}

/** Where the next piece goes. It has room for COPY_CHUNK bytes. */
COPY_INLINE struct copy_piece *piece_begin(copy_context context, struct copying *copying)
{
	if (copying->record.size > COPY_CHUNK)
		copy_send(context, copying, 1);
	return (void *)(copying->pieces + at_most(copying->record.size, COPY_CHUNK));
}

COPY_INLINE void piece_end(struct copying *copying, struct copy_piece *piece, enum piece_kind kind,
			   __u64 value, __u32 size)
{
	piece = AS_IF_ALIGNED(piece);
	piece->value = value;
	piece->kind = kind;
	piece->size = size;
	copying->record.size += sizeof(*piece) + size;
}

COPY_INLINE void copy_entry(copy_context context, struct copying *copying, enum piece_kind kind,
			    __s64 number)
{
	struct copy_piece *piece = piece_begin(context, copying);
	__builtin_memcpy(AS_IF_ALIGNED(piece + 1), copying->call.arguments,
			 COPY_ARGUMENTS * sizeof(__u64));
	piece_end(copying, piece, kind, number, COPY_ARGUMENTS * sizeof(__u64));
}

COPY_INLINE __u32 word_size(const struct copying *copying)
{
	return copying->call.is_narrow ? sizeof(__u32) : sizeof(__u64);
}

/** 0 if it cannot be read. */
COPY_INLINE __u64 peek(copy_context context, __u64 address, __u32 size)
{
	__u64 value = 0;
	return read_memory(context, &value, at_most(size, sizeof(value)), address) ? 0 : value;
}

/** Returns whether it could be read. */
COPY_STEP copy_chunk(copy_context context, __u64 address, __u64 size, int is_sequel)
{
	struct copying *copying = copying_of(context);
	if (!copying || !address)
		return 0;
	struct copy_piece *piece = piece_begin(context, copying);
	size = at_most(size, COPY_CHUNK);
	if (read_memory(context, piece + 1, size, address)) {
		copying->call.missed_input = 1;
		return 0;
	}
	piece_end(copying, piece, is_sequel ? PIECE_SEQUEL : copying->kind, address, size);
	return 1;
}

COPY_STEP copy_buffer(copy_context context, __u64 address, __u64 size)
{
	struct copying *copying = copying_of(context);
	if (!copying || !copying->string_limit)
		return 0;
	size = at_most(size, copying->string_limit);
#pragma GCC unroll 1
	for (__u64 done = 0; done < COPY_MOST_BYTES; done += COPY_CHUNK)
		if (!copy_chunk(context, address + done, size - done, done != 0) ||
		    size - done <= COPY_CHUNK)
			break;
	return 0;
}

COPY_STEP copy_string(copy_context context, __u64 address, __u64 limit)
{
	struct copying *copying = copying_of(context);
	if (!copying)
		return 0;
	struct copy_piece *piece = piece_begin(context, copying);
	// One byte more than the limit tells a string that was cut from one that just fits.
	long room = (long)at_most(limit + 2, COPY_CHUNK);
	long size = read_string(context, piece + 1, room, address);
	if (size > 0)
		piece_end(copying, piece, copying->kind, address, size == room ? size - 2 : size);
	else
		copying->call.missed_input = 1;
	return 0;
}

/** Copies one pointer of an argv and its string. Returns whether more follow. */
COPY_STEP copy_word_of_argv(copy_context context, __u64 address)
{
	struct copying *copying = copying_of(context);
	if (!copying || !copy_chunk(context, address, word_size(copying), 0))
		return 0;
	__u64 string = peek(context, address, word_size(copying));
	if (string)
		copy_string(context, string, copying->string_limit);
	return string != 0;
}

COPY_STEP copy_argv(copy_context context, __u64 address, __u64 word)
{
	for (int i = 0; i <= COPY_MOST_STRINGS && copy_word_of_argv(context, address); i++)
		address += word;
	return 0;
}

/** Copies the buffer of one iovec. The result counts the bytes that are left for this and later. */
COPY_STEP copy_iovec(copy_context context, __u64 address, __u64 word)
{
	struct copying *copying = copying_of(context);
	if (!copying)
		return 0;
	__u64 size = peek(context, address + word, word);
	if (copying->kind == PIECE_OUTPUT) {
		size = at_most(size, copying->result);
		copying->result -= (__s64)size;
	}
	return copy_buffer(context, peek(context, address, word), size);
}

COPY_STEP copy_iovecs(copy_context context, __u64 address, __u64 count, __u64 word)
{
	__u64 size = at_most(count, COPY_MOST_ITEMS) * 2 * word;
	if (!copy_chunk(context, address, size, 0))
		return 0;
	for (__u64 i = 0; i < COPY_MOST_ITEMS && i < count; i++)
		copy_iovec(context, address + i * 2 * word, word);
	return 0;
}

/** A struct msghdr, or if it @has_length a struct mmsghdr. */
COPY_STEP copy_message(copy_context context, __u64 address, __u64 word, int has_length)
{
	struct copying *copying = copying_of(context);
	if (!copying || !copy_chunk(context, address, (MESSAGE_WORDS + has_length) * word, 0))
		return 0;
	if (has_length)
		copying->result = (__s64)peek(context, address + MESSAGE_WORDS * word, sizeof(int));
	__u64 size = peek(context, address + MESSAGE_NAME_SIZE * word, sizeof(int));
	copy_chunk(context, peek(context, address, word), at_most(size, LARGEST_ADDRESS), 0);
	size = peek(context, address + MESSAGE_CONTROL_SIZE * word, word);
	copy_chunk(context, peek(context, address + MESSAGE_CONTROL * word, word),
		   at_most(size, LARGEST_CONTROL), 0);
	size = peek(context, address + MESSAGE_IOVEC_COUNT * word, word);
	return copy_iovecs(context, peek(context, address + MESSAGE_IOVECS * word, word), size,
			   word);
}

// Not a step: from here down they would be nine calls deep, and most kernels allow eight.
COPY_INLINE int copy_messages(copy_context context, __u64 address, __u64 count, __u64 word)
{
	for (__u64 i = 0; i < COPY_MOST_MESSAGES && i < count; i++)
		copy_message(context, address + i * (MESSAGE_WORDS + 1) * word, word, 1);
	return 0;
}

/** A step takes only numbers, so @packed is a struct copy_rule. */
COPY_STEP copy_argument(copy_context context, __u32 packed, __u64 address, __u64 next)
{
	struct copying *copying = copying_of(context);
	struct copy_rule rule;
	if (!copying || !address)
		return 0;
	__builtin_memcpy(&rule, &packed, sizeof(rule));
	__u64 count = rule.next_is_int ? (__u32)next : next;
	if (rule.count == COUNT_ONE)
		count = 1;
	else if (rule.count == COUNT_AT_NEXT)
		count = peek(context, next, sizeof(int));
	else if (rule.count == COUNT_IN_RESULT)
		count = at_most(count, copying->result);

	switch (rule.shape) {
	case SHAPE_STRING:
		return copy_string(context, address, LONGEST_PATH);
	case SHAPE_ITEMS:
		return copy_chunk(context, address, at_most(count, COPY_MOST_ITEMS) * rule.size, 0);
	case SHAPE_BUFFER:
		return copy_buffer(context, address, count);
	case SHAPE_ADDRESS:
		return copy_chunk(context, address, at_most(count, LARGEST_ADDRESS), 0);
	case SHAPE_ARGV:
		return copy_argv(context, address, word_size(copying));
	case SHAPE_IOVECS:
		return copy_iovecs(context, address, count, word_size(copying));
	case SHAPE_MESSAGE:
		return copy_message(context, address, word_size(copying), 0);
	case SHAPE_MESSAGES:
		return copy_messages(context, address, count, word_size(copying));
	default:
		return 0;
	}
}

COPY_STEP copy_ends(copy_context context, __u32 fd)
{
	struct copying *copying = copying_of(context);
	if (!copying)
		return 0;
	struct copy_piece *piece = piece_begin(context, copying);
	struct descriptor_ends *ends = AS_IF_ALIGNED(piece + 1);
	__builtin_memset(ends, 0, sizeof(*ends));
	if (read_ends(context, ends, fd))
		piece_end(copying, piece, PIECE_ENDS, fd, sizeof(*ends));
	return 0;
}

COPY_INLINE void copy_arguments(copy_context context, struct copying *copying,
				const struct copy_plan *plan, enum piece_kind kind)
{
	const __u64 *arguments = copying->call.arguments;
	__u8 which = kind == PIECE_INPUT ? plan->inputs : plan->outputs;
	copying->kind = kind;
#pragma GCC unroll 1
	for (int i = 0; i < COPY_ARGUMENTS; i++) {
		__u32 packed;
		__builtin_memcpy(&packed, AS_IF_ALIGNED(&plan->rules[i]), sizeof(packed));
		if (which >> i & 1)
			copy_argument(context, packed, arguments[i], arguments[i + 1]);
	}
}

COPY_INLINE void copy_outputs(copy_context context, struct copying *copying,
			      const struct copy_plan *plan, __s64 result)
{
	const __u64 *arguments = copying->call.arguments;
	// A connect() that is still in progress has chosen both ends.
	if (plan->ends == ENDS_OF_FIRST)
		copy_ends(context, arguments[0]);
	if (result < 0)
		return;
	copying->result = result;
	copy_arguments(context, copying, plan, PIECE_OUTPUT);
	if (plan->ends == ENDS_OF_RESULT) {
		copy_ends(context, result);
	} else if (plan->ends >= ENDS_AT_FIRST) {
		__u64 at = plan->ends == ENDS_AT_FIRST ? arguments[0] : arguments[3];
		__u64 pair = peek(context, at, 2 * sizeof(int));
		copy_ends(context, pair);
		copy_ends(context, pair >> 32);
	}
}
