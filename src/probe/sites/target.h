// What is probed: the kernel, a module, or a program or library. Addresses here are link-time
// ones, or those of kallsyms where there is no file.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "base/notice.h"
#include "binary/elf/image.h"
#include "binary/handles.h"
#include "probe/sites/machine.h"

#define DEFAULT_MAX_PROBES 128
#define RUN_MAX_PROBES 1024 // For probes that go with their run, and so leave nothing to regret.

/** The strings are borrowed, and may be NULL. */
struct DESIGNATED probe_options {
	const char *vmlinux, *symfs, *source_directory, *buildid_dir;
	const char *program; // What is observed, whose markers need no binary named.
	pid_t pid;	     // The process whose libraries and mount namespace count, or 0.
	unsigned max_probes;
	bool no_inlines;
	struct notices *notices;
};

DEFINE_VEC(probe_targets, struct probe_target *);

/** Owns the targets, and in its arena all that is worked out from them. */
struct prober {
	struct probe_options options;
	struct binaries *binaries;
	struct probe_targets targets;
	struct arena arena;
};

enum probe_target_kind { PROBE_KERNEL, PROBE_MODULE, PROBE_PROGRAM };

struct probe_symbol {
	uint64_t address, size;
	const char *name;
	const char *version; // Or NULL.
	const char *module;  // Of a module's symbol in kallsyms; else NULL.
	bool is_function, is_ifunc, is_global;
	bool is_old_version; // Not the one that a new program is linked to.
};

struct probe_target {
	struct prober *prober;
	enum probe_target_kind kind;
	const char *name; // A program's path, a module's name, or "the kernel".
	struct binary *binary;
	Elf *elf; // NULL if kallsyms is all there is.
	struct build_id build_id;
	const struct probe_machine *machine; // NULL on a processor that sonde does not know.
	bool is_offline;		     // The file of a kernel or module that is not running.
	bool is_go;
	VEC(struct probe_symbol) symbols; // By address.

	const struct probe_symbol *text_start, *text_end; // The kernel's.
	const char *kernel_path;			  // A path that a probe's text can hold.
	int path_fd;
	struct map units; // Those indexed so far, by the address of their DIE.
	struct kernel_btf *btf;
};

MUST_CHECK struct error *prober_create(const struct probe_options *options, struct prober **ret);
/** Accepts NULL. */
void prober_destroy(struct prober *prober);
DEFINE_SCOPED(prober);

// Each target is loaded once, and borrowed from @prober.
/** @name is looked up as search_path.h says. */
MUST_CHECK struct error *prober_program(struct prober *prober, const char *name,
					struct probe_target **target);
MUST_CHECK struct error *prober_kernel(struct prober *prober, struct probe_target **target);
/** By name, or by the path of its file. */
MUST_CHECK struct error *prober_module(struct prober *prober, const char *name,
				       struct probe_target **target);
/** The running kernel with its loaded modules, from kallsyms alone. */
MUST_CHECK struct error *prober_kallsyms(struct prober *prober, struct probe_target **target);

/** The function, or else the object, that holds @address; or NULL. */
const struct probe_symbol *probe_symbol_at(const struct probe_target *target, uint64_t address);
/** The best symbol with this raw name, or NULL. @count may be NULL, and gets how many places. */
const struct probe_symbol *probe_symbol_named(const struct probe_target *target, const char *name,
					      size_t *count);

/** The section that holds @address, or NULL. */
Elf_Scn *probe_section_at(const struct probe_target *target, uint64_t address, GElf_Shdr *header);
bool probe_is_code(const struct probe_target *target, uint64_t address);
/** The bytes from @address to the end of its section, borrowed; or NULL. */
const uint8_t *probe_bytes_at(const struct probe_target *target, uint64_t address, size_t *size);
/** Between a program's addresses and the offsets of its file. False if it has no such place. */
bool probe_file_offset(const struct probe_target *target, uint64_t address, uint64_t *offset);
bool probe_file_address(const struct probe_target *target, uint64_t offset, uint64_t *address);
/** Whether its addresses are the same at run time. */
bool probe_has_fixed_addresses(const struct probe_target *target);

/** Where @address is, in the kernel's probe syntax. @semaphore is an SDT marker's, or 0. */
MUST_CHECK struct error *probe_place(struct probe_target *target, uint64_t address,
				     uint64_t semaphore, const char **place);
/** "FUNCTION+OFFSET", for messages. Never NULL. */
const char *probe_address_name(const struct probe_target *target, uint64_t address);
/** Say that @what needs debug information, and which package has it. */
struct error *probe_needs_debug_info(const struct probe_target *target, const char *what);
