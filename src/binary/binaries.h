// The registry of the bodies of code that a recording or a live run refers to. It owns them.
// Any thread may call these.
#pragma once

#include "base/notice.h"
#include "binary/binary.h"
#include "perfdata/side.h"

struct binaries;

DEFINE_VEC(binary_vec, struct binary *);

enum name_style {
	NAMES_IN_FULL,
	NAMES_OF_SYMBOLS, // Code without a symbol stays unknown.
	NAMES_AS_PERF,	  // Also, overloads look alike, and folded code has one of its names.
};

/** The strings are borrowed, and may be NULL. */
struct DESIGNATED binaries_options {
	const char *symfs;	     // Put before every path.
	const char *vmlinux;	     // -k
	const char *kallsyms;	     // --kallsyms
	const char *cache_directory; // NULL means ~/.debug.
	enum name_style naming;
	bool no_demangle;
	bool no_kernel_symbols; // They are never loaded, and kernel addresses have no names.
	bool ignore_vmlinux;
	bool offline; // Do not ask the servers of $DEBUGINFOD_URLS. For live runs.

	/** Gives build ids by path, and the host. It may still grow. NULL for a live run. */
	const struct header *header;
	uint64_t recorded_until_ns; // The recording's time of last modification, or 0.
	struct notices *notices;
};

/** @options is copied, and may be NULL. */
MUST_CHECK struct error *binaries_create(const struct binaries_options *options,
					 struct binaries **ret);
/** Accepts NULL. */
void binaries_destroy(struct binaries *binaries);
DEFINE_SCOPED(binaries);

struct notices *binaries_notices(const struct binaries *binaries);
size_t binaries_count(struct binaries *binaries);
/** Until one is forgotten, a binary's position is its id. */
struct binary *binaries_at(struct binaries *binaries, uint32_t position);

/**
 * Live only: move to the empty @unused, with .is_forgotten set, the binaries that nothing holds and
 * nothing has pinned or looked up since @since_ns on CLOCK_MONOTONIC. One whose file may well run
 * again stays a little longer. They can still be asked, until binaries_drop().
 */
MUST_CHECK struct error *binaries_take_unused(struct binaries *binaries, uint64_t since_ns,
					      struct binary_vec *unused);
void binaries_drop(struct binaries *binaries, const struct binary_vec *unused);

/** Find or add what @mmap maps, without touching any file. @cpumode is the record's. */
MUST_CHECK struct error *binaries_for_mapping(struct binaries *binaries,
					      const struct side_mmap *mmap, unsigned cpumode,
					      struct binary **ret);
/**
 * A second view of @binary with its own lock, in which another thread can load much while this one
 * goes on answering. It is not in the registry, and lives as long as @binary. NULL without memory.
 */
struct binary *binary_twin(struct binary *binary);
/** The offset of the first byte of @mmap, which maps @binary. */
uint64_t binary_mapping_offset(const struct binary *binary, const struct side_mmap *mmap);

/**
 * Live only: open the file of a user mapping now, through its process's root, and hold on to its
 * contents. Call it as soon as the record arrives, @age_ns after the mapping was made (0 if
 * unknown). It completes the identity in @mmap (a build id, or else a stamp in .inode_generation),
 * so STORE AND USE THE CHANGED @mmap. It is quick, and a file that cannot be had is no error.
 */
MUST_CHECK struct error *binaries_pin(struct binaries *binaries, struct side_mmap *mmap,
				      uint64_t age_ns);
/** Whether that, when @mmap was recorded, came upon no ELF file behind it. */
bool found_no_elf(const struct side_mmap *mmap);

/** Find or add the BINARY_KERNEL_RUNTIME of a KSYMBOL record. Its offset 0 is at the address. */
MUST_CHECK struct error *binaries_for_kernel_symbol(struct binaries *binaries,
						    const struct side_ksymbol *symbol,
						    struct binary **ret);

/** Answers for generated code. Called with the binary locked. Strings are copied. */
struct code_source {
	/** The name of the function that covers @offset, with its extent; or NULL. */
	const char *(*symbol)(void *context, uint64_t offset, uint64_t *start, uint64_t *size);
	/** Optional. */
	bool (*line)(void *context, uint64_t offset, const char **file, uint32_t *line);
	/** Optional. @size bytes, or NULL. */
	const void *(*code)(void *context, uint64_t offset, uint64_t size);
	void *context;
	uint16_t machine; // EM_*, or 0 for that of the recording.
	/** Optional. Where the code at @offset was first put. */
	uint64_t (*address)(void *context, uint64_t offset);
	uint8_t language; // Of process/language_numbers.h, if it is a source file of one; else 0.
};

/** Add a new BINARY_GENERATED, which the caller holds. All arguments are copied. */
MUST_CHECK struct error *binaries_add_generated(struct binaries *binaries, const char *path,
						const char *name, const struct code_source *source,
						struct binary **ret);

/*
 * For probes and breakpoints, which name their target. These fail if there is no such ELF file.
 * In a module, addresses are laid out as the kernel would, and its section headers show them.
 */

/** A program, a library, a vmlinux or a module (compressed too). Its offsets are the file's. */
MUST_CHECK struct error *binaries_open_file(struct binaries *binaries, const char *path,
					    struct binary **ret);
/** The running kernel. Succeeds without a vmlinux: binary_file() tells whether there is one. */
MUST_CHECK struct error *binaries_running_kernel(struct binaries *binaries, struct binary **ret);
/** A module of the running kernel by name, loaded or not. Succeeds without a file, too. */
MUST_CHECK struct error *binaries_running_module(struct binaries *binaries, const char *name,
						 struct binary **ret);
