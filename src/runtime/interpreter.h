// One program that runs a managed language, from its start to its exit or its next exec.
#pragma once

#include "base/notice.h"
#include "base/text.h"
#include "runtime/findings.h"
#include "runtime/peek/peek.h"
#include "system/remote.h"
#include "unwind/runtime.h"

struct pc_range {
	uint64_t start, end;
};

static inline bool pc_range_has(struct pc_range range, uint64_t address)
{
	return address - range.start < range.end - range.start;
}

struct interpreter {
	const struct runtime *runtime;
	struct peek_settings settings;
	struct pc_range loop[2]; // The function that interprets, and its cold part.
	uint64_t binary_id;	 // Of the file that holds the runtime.
	pid_t pid;
	uint64_t since, until; // On the events' clock.
	struct language_user functions;
	uint64_t unknown_frame, lock_frame; // Their addresses (process/language.h).
	struct notices *notices;
	uint64_t sampled_at;	     // For .read_frame: the time of the sample, on CLOCK_MONOTONIC.
	void *state;		     // What .read_frame keeps, in one block from malloc().
	struct interpreter *earlier; // With the same pid.

	struct runtime_findings findings;
	bool has_news; // A function has been added.
};

static inline bool interpreter_loops_at(const struct interpreter *interpreter, uint64_t pc)
{
	return pc_range_has(interpreter->loop[0], pc) || pc_range_has(interpreter->loop[1], pc);
}

/** The number of a function of its language, or that of the unknown one if there is no room. */
uint32_t interpreter_add_function(struct interpreter *interpreter, const char *name,
				  const char *file, uint32_t first_line);

/** The address (process/language.h) of a frame that has only a name. */
static inline uint64_t interpreter_plain_frame(struct interpreter *interpreter, const char *name)
{
	return language_address(interpreter_add_function(interpreter, name, NULL, 0), 0);
}

static inline bool is_generated_code(const struct space *space, uint64_t pc)
{
	const struct mapping *mapping = space_locate(space, PERF_RECORD_MISC_USER, pc).mapping;
	return mapping && mapping->jit;
}

/** All or nothing. */
static inline bool interpreter_read(const struct interpreter *interpreter, void *to, size_t size,
				    uint64_t address)
{
	return remote_read_some(interpreter->pid, to, size, address) == size;
}

/** A little-endian number of @size bytes, or 0 on failure. */
static inline uint64_t interpreter_number(const struct interpreter *interpreter, uint64_t address,
					  size_t size)
{
	uint64_t number = 0;
	return interpreter_read(interpreter, &number, size, address) ? number : 0;
}

/** For .recognise: a symbol to look for. One that is absent keeps its address of 0. */
struct wanted_symbol {
	const char *name;
	uint64_t address, size;
};

MUST_CHECK struct error *find_symbols(struct binary *binary, struct wanted_symbol *wanted,
				      size_t count);
/** Copy what the file has at a link-time @address. False if that is not all there. */
bool read_initial_data(struct binary *binary, uint64_t address, void *to, size_t size);

/** Append, as UTF-8, a string whose characters each take @width of its @size bytes. */
void add_characters(struct text *out, const uint8_t *bytes, size_t size, size_t width);
