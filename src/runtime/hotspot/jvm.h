// What is known of one running HotSpot, and shared by the files of this folder.
#pragma once

#include "base/cursor.h"
#include "runtime/hotspot/layout.h"
#include "runtime/witness.h"

#define JVM_MOST_HEAPS 4

struct jvm_heap {
	uint64_t start, end;
	uint64_t segments; // A byte for each: how many to go back, towards its block's first.
	unsigned segment_bits;
};

enum { JVM_METHODS = OWN_FINDINGS, JVM_BLOBS, JVM_SITES };

struct jvm {
	struct interpreter *process;
	struct runtime_findings *found; // The process's.
	struct jvm_layout layout;
	bool is_unreadable, has_looked_at_flag;
	struct pc_range code, interpreter;
	struct jvm_heap heaps[JVM_MOST_HEAPS];
};

#define JVM_AT(member) (jvm->layout.at[JVM_##member])

static inline uint64_t jvm_word(const struct jvm *jvm, uint64_t address)
{
	return interpreter_number(jvm->process, address, sizeof(uint64_t));
}

static inline uint32_t jvm_int(const struct jvm *jvm, uint64_t address)
{
	return interpreter_number(jvm->process, address, sizeof(uint32_t));
}

static inline uint16_t jvm_short(const struct jvm *jvm, uint64_t address)
{
	return interpreter_number(jvm->process, address, sizeof(uint16_t));
}

/** The next number of a stream of line numbers or scopes. */
uint32_t jvm_unpack(const struct jvm *jvm, struct cursor *stream);

struct jvm_method {
	struct witness witness;
	uint32_t function;
	struct pc_range bytecodes;
	size_t lines_size;
	uint8_t lines[];
};

/** NULL if there is no method at @address. */
const struct jvm_method *jvm_method_at(struct jvm *jvm, uint64_t address);
/** The address (process/language.h) of @method, which may be NULL, at the bytecode @index. */
uint64_t jvm_method_frame(const struct jvm *jvm, const struct jvm_method *method, int64_t index);

enum jvm_blob_kind {
	JVM_BLOB_METHOD,
	JVM_BLOB_STUB,
	JVM_BLOB_DISPATCH, // It only jumps on, to a method.
	JVM_BLOB_ADAPTER,  // Between the interpreter's way to pass arguments and the compilers'.
};

#define JVM_CODE_BEFORE 8

/** A place in the code cache, but not in the interpreter. */
struct jvm_site {
	struct jvm_blob *blob;
	enum jvm_blob_kind kind;
	uint32_t frame_size; // With the return address; 0 if it has no fixed one.
	bool is_before_entry;
	bool is_deoptimized; // The true return address is in the frame, at .original_pc.
	int32_t original_pc;
	uint8_t code[JVM_CODE_BEFORE + 8];
	uint32_t count;
	uint64_t functions[]; // Innermost first.
};

/** NULL if no code is at @pc. */
const struct jvm_site *jvm_site_at(struct jvm *jvm, uint64_t pc, bool is_return_address);
