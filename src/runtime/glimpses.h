// What was seen of a thread's interpreter at a sample, kept until that sample's turn comes.
#pragma once

#include "perfdata/sample.h"
#include "runtime/interpreter.h"

struct glimpse {
	struct glimpse *next;
	uint64_t began, ended; // On CLOCK_MONOTONIC.
	uint64_t stack_pointer;
	bool is_cut, awaits_lock, was_used;
	// Of a thread that was stopped, which is not quite at a sample and so stands in for one.
	const uint64_t *registers; // 64 of them, or NULL.
	const uint8_t *stack;
	size_t stack_size;
	uint32_t stood_in; // For so many.

	size_t size; // In bytes, of all of it.
	size_t count;
	uint64_t items[]; // Innermost first: frames (process/language.h), and PEEK_ANCHORs.
};

/** Name what a walker has listed, with room for @extra bytes after the items. NULL without memory.
 */
struct glimpse *glimpse_create(struct interpreter *interpreter, struct peek *peek,
			       const struct peek_result *result, size_t extra);

/** Zeroed, it is empty. It has no lock of its own. */
struct glimpses {
	struct map by_thread;
	size_t size;
	bool keeps_old; // Samples may come at any later time: their rings overwrite.
};

void glimpses_deinit(struct glimpses *glimpses);
/** Takes over @glimpse, which may be NULL. The oldest make room. */
void glimpses_add(struct glimpses *glimpses, pid_t tid, struct glimpse *glimpse);
/** That of @sample, whose time is @time, or NULL. It lasts until the next call for its thread. */
const struct glimpse *glimpses_take(struct glimpses *glimpses, const struct sample *sample,
				    uint64_t time);
/** The thread has ended at @time. */
void glimpses_forget(struct glimpses *glimpses, pid_t tid, uint64_t time);
