// One body of code: a program or library, the kernel, a module, the vDSO, generated code.
//
// A place in it is an OFFSET, which does not depend on the process or the time. For a mapping,
// offset = address - start + binary_mapping_offset(). Nothing is read until it is asked for, and a
// file that does not match the recording is never used: then there is no answer, and one notice.
// Any thread may call these. Results are borrowed for as long as the binary lives: see
// binary_hold().
#pragma once

#include "base/text.h"
#include "perfdata/build_id.h"

/** The numbers are stored: only append. */
enum binary_kind {
	BINARY_FILE,	       // An offset is one in the file.
	BINARY_VDSO,	       // The same.
	BINARY_KERNEL,	       // An offset is the run-time address.
	BINARY_MODULE,	       // An offset counts from .base.
	BINARY_KERNEL_RUNTIME, // One BPF program or trampoline. An offset counts from .base.
	BINARY_ANONYMOUS,      // Memory that no file backs. An offset is the address.
	BINARY_GENERATED,      // Described by a struct code_source, which chooses the offsets.
};

/** Made only by the registry. Read-only. */
struct binary {
	uint32_t id; // 0, 1, 2... in its registry, which never gives a number twice.
	enum binary_kind kind;
	const char *path;	  // As `script` shows it: "/usr/bin/xz", "[kernel.kallsyms]".
	const char *name;	  // As `report` shows it: "xz", "[kernel.kallsyms]", "[loop]".
	struct build_id build_id; // What the recording expects; may be empty.
	uint64_t base;		  // In the kernel: the run-time address that it was loaded at.
	bool is_forgotten;	  // It is about to be destroyed: see binaries_take_unused().
	uint8_t language; // Of process/language_numbers.h, if it is a source file of one; else 0.
};

/**
 * A binary lives as long as its registry, except that a long live run forgets those that nothing
 * holds. Mappings and profiles hold theirs. Both accept NULL, and a hold may be released after the
 * registry is gone.
 */
void binary_hold(struct binary *binary);
void binary_release(struct binary *binary);

/** One pointer stands for one symbol, so it can serve as a key. */
struct symbol {
	uint64_t start, size;	   // Offsets.
	const char *raw_name;	   // As the symbol table has it.
	const char *_Atomic shown; // Use binary_symbol_name().
	// If the code is that of several functions: their raw names, each with its NUL, and then
	// "".
	const char *folded;
	bool is_overloaded; // Another function has the same name but for its parameters.
	bool is_nameless;   // It is known from the unwind tables, and called "libz.so.1+0x1a40".
	uint8_t binding;    // STB_*; STB_LOCAL if it is not known.
};

#define for_each_folded(name, symbol) \
	for (const char *name = (symbol)->folded; name && *name; name += strlen(name) + 1)

static inline bool binary_is_kernel(const struct binary *binary)
{
	return binary->kind >= BINARY_KERNEL && binary->kind <= BINARY_KERNEL_RUNTIME;
}

/** The symbol that covers @offset, or NULL. A binary search: ask once for each distinct offset. */
const struct symbol *binary_symbol(struct binary *binary, uint64_t offset);
/** The same, but never a nameless one. */
const struct symbol *binary_named_symbol(struct binary *binary, uint64_t offset);
/** One of those two, as the registry's options say that people are to see it. */
const struct symbol *binary_shown_symbol(struct binary *binary, uint64_t offset);
/** Demangled, and with parameters only for an overload, unless the options say otherwise. */
const char *binary_symbol_name(struct binary *binary, const struct symbol *symbol);
typedef bool name_test(const void *context, const char *name);
/** Whether one of its names passes: raw, shown, short, or of a function folded into it. */
bool binary_any_name(struct binary *binary, const struct symbol *symbol, name_test *test,
		     const void *context);

/** Whether @symbol is shown as one of several functions that were folded. */
bool binary_is_ambiguous(const struct binary *binary, const struct symbol *symbol);
/** The raw name that the call before @offset asked for, if it may lead to folded code; or NULL. */
const char *binary_callee(struct binary *binary, uint64_t offset);
/** The shown name of @callee, if that is among the functions folded into @symbol; or NULL. */
const char *binary_folded_name(struct binary *binary, const struct symbol *symbol,
			       const char *callee);

/** One function that is running at an offset, and where in its source. */
struct source_frame {
	const char *function; // Demangled as symbols are. NULL if unknown.
	const char *file;     // With its compilation directory. NULL if unknown.
	uint32_t line;
	const char *distinct; // To show with its parameters, in place of a name that others share.
	uint32_t start_line;  // Of an inlined function's definition; 0 if unknown.
};

#define SOURCE_FRAMES_MAX 128

/**
 * The functions inlined at @offset, innermost first, WITHOUT the symbol that holds them. Returns
 * how many. Files and lines are left out, so no line table is read, and embedded names suffice.
 */
size_t binary_inlines(struct binary *binary, uint64_t offset,
		      struct source_frame frames[SOURCE_FRAMES_MAX]);
/**
 * The same frames and, last, the symbol's own, with files and lines: the first frame has the line
 * of @offset, and each later one the line of its call. Returns 0 if nothing is known.
 */
size_t binary_source_frames(struct binary *binary, uint64_t offset,
			    struct source_frame frames[SOURCE_FRAMES_MAX]);
/** Just the file and line of @offset. */
bool binary_line(struct binary *binary, uint64_t offset, const char **file, uint32_t *line);

/** The link-time address of @offset, as objdump shows it; @offset itself if that is unknown. */
uint64_t binary_address(struct binary *binary, uint64_t offset);
/** The reverse. */
uint64_t binary_offset(struct binary *binary, uint64_t address);

/**
 * Append @size bytes of code to the in-memory @bytes. The error tells a missing file
 * (ERROR_NOT_FOUND) from one with the wrong build id (ERROR_BAD_DATA), and has the remedy.
 */
MUST_CHECK struct error *binary_code(struct binary *binary, uint64_t offset, uint64_t size,
				     struct text *bytes);

struct binary_file {
	const char *path;
	struct build_id build_id;
	uint64_t modified_ns; // Time of day.
	uint64_t entry;	      // e_entry, a link-time address.
	uint16_t machine;     // EM_*
	uint16_t type;	      // ET_*
};

/** Describe the verified ELF file, or fail as binary_code() does. */
MUST_CHECK struct error *binary_file(struct binary *binary, struct binary_file *file);
/** The EM_* of its code, known also from embedded code; EM_NONE if unknown. */
uint16_t binary_machine(struct binary *binary);
