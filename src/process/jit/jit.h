// Code that runtimes generate, named from their perf-PID.map and jit-PID.dump files.
//
// An address can hold one function after another, while the layers above want (binary, offset) to
// mean one thing for good. So each process has one made-up binary, in which every function has
// offsets of its own, and an address becomes an offset by what lay there at the sample's time.
// Files are read when an address is first looked up and, on a live source, as they grow.
// Any thread may call these.
#pragma once

#include "process/jit/table.h"
#include "process/machine.h"

struct jits;	       // Of a machine.
struct jit;	       // Of one process, from one exec to the next.
struct code_generator; // A program that is known to generate code.

/** What @options points to is borrowed. */
MUST_CHECK struct error *jits_create(const struct machine_options *options, struct jits **ret);
/** Accepts NULL. */
void jits_destroy(struct jits *jits);

/**
 * Live only: if @mmap may be generated code or a dump, get hold of the process's files now, before
 * it or its container can go. Call it as soon as the record arrives. It is quick.
 */
void jits_pin(struct jits *jits, const struct side_mmap *mmap);
/** Read the files once more and let go of them. @jit may be NULL. */
void jits_process_ended(struct jits *jits, int32_t pid, struct jit *jit);
/** Destroy those whose binary .is_forgotten. */
void jits_forget(struct jits *jits);
/** Tell of code without names, ambiguous names and skipped input, each with its remedy. */
void jits_explain(struct jits *jits);

/** The runtime that the file at @path belongs to, or NULL. */
const struct code_generator *generator_of_file(const char *path);
bool is_jit_dump(const char *path);

/** Find or add that of the process @pid whose first mapping of code or of a dump was at @since. */
MUST_CHECK struct error *jits_ensure(struct jits *jits, int32_t pid, uint64_t since,
				     struct jit **ret);
/** Take in such a mapping. @runtime may be NULL. */
void jit_note_mapping(struct jit *jit, const struct side_mmap *mmap,
		      const struct code_generator *runtime);
/**
 * Live only: no sample from before @settled_ns on CLOCK_MONOTONIC is still to come. If much of @jit
 * is then out of date, *@successor takes over its files and its present code, under another binary,
 * and belongs in its place in the process. Otherwise that is NULL.
 */
MUST_CHECK struct error *jit_renew(struct jit *jit, uint64_t settled_ns, struct jit **successor);
/** @jit, or its latest successor. */
struct jit *jit_latest(struct jit *jit);
/** Its functions are read from the runtime itself, so the lack of a map is no trouble. */
void jit_needs_no_names(struct jit *jit);
/** The program has been replaced: its files will say nothing more about it. Accepts NULL. */
void jit_close(struct jit *jit);

/** A jit lives as long as this does. NULL for NULL. */
struct binary *jit_binary(const struct jit *jit);
/** A number that changes whenever jit_offset() could. */
uint64_t jit_epoch(struct jit *jit, uint64_t time);
uint64_t jit_offset(struct jit *jit, uint64_t address, uint64_t time);
/** Whether jit_offset() found a function. If not, one may still be named later. */
bool jit_offset_is_named(uint64_t offset);
/** Say whether all of a file's side records have been applied. Only while no other thread asks. */
void jits_settle(struct jits *jits, bool are_settled);
/** The function at @offset of its binary, or NULL. Lives as long as the jit. */
const struct jit_function *jit_function_at(struct jit *jit, uint64_t offset);

/** False if the runtime is one whose frames are known to be chained, or else beyond reading. */
bool jit_may_omit_frame_pointers(struct jit *jit);
/** Copy code that no file has told of yet, as the process has it now. Returns how much. */
size_t jit_read_live(struct jit *jit, uint64_t address, void *bytes, size_t size);

/** For those who store or convert a whole table. */
struct jit_identity {
	int32_t pid;
	uint64_t since;
};

struct jit_identity jit_identity(const struct jit *jit);
/** The table with all that the files now hold, locked until jit_unlock(). */
struct jit_table *jit_lock_current(struct jit *jit);
/** The same for adding what a recording has embedded, which takes the place of the map file. */
struct jit_table *jit_lock_for_embedded(struct jit *jit);
/** Needs that lock. How far the times in its dump are ahead of the recording's. */
int64_t *jit_clock_offset(struct jit *jit);
void jit_unlock(struct jit *jit);
