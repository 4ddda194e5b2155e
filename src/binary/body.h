// The insides of a binary and of the registry, for this folder only.
//
// Locks are taken in this order: a body's, the registry's, then one of its others. Functions that
// take a body expect it locked. Each part of a body is loaded on first use, and tried only once.
#pragma once

#include <stdatomic.h>

#include "base/containers/intern.h"
#include "base/containers/map.h"
#include "binary/binaries.h"
#include "binary/elf/image.h"
#include "binary/elf/overloads.h"
#include "binary/elf/symtab.h"
#include "binary/embedded.h"
#include "binary/handles.h"
#include "binary/kernel/kallsyms.h"
#include "binary/kernel/kallsyms_copy.h"
#include "binary/settled.h"
#include "binary/spans.h"

/** In the high half of an inode generation, this says that the low half is a file_stamp(). */
#define STAMP_TAG UINT64_C(0x736f6e64)

enum body_part {
	PART_FILE,
	PART_DEBUG_FILE,
	PART_MINI_DEBUG_FILE,
	PART_SYMBOLS,
	PART_BOUNDS,
	PART_OVERLOADS,
	PART_LINKER,
	PART_PACKAGE,
	PART_DWARF,
	PART_EH_FRAME,
	PART_DEBUG_FRAME,
	PART_LINES,
	PART_GO_TABLE,
	PART_LOCAL_DWARF,
	PART_COMPLAINT,
};

/** What a recording holds of a binary. */
struct embedded {
	bool is_present, had_dwarf, has_nameless;
	uint16_t machine;
	struct segment_vec segments;
	struct spans symbols;	     // To a struct symbol.
	struct spans inlines, lines; // To the innermost struct embedded_frame.
	struct spans code;	     // To the bytes.
	struct map callees;	     // By the offset of a return address.
};

struct embedded_frame {
	struct source_frame source;
	const struct embedded_frame *caller;
};

struct body {
	struct binary binary;
	struct binaries *registry;
	struct binary_key key;
	atomic_uint references; // The registry's, and one for each hold.
	// When it was last asked for by its key, and last found held. Under the registry's lock.
	uint64_t asked_ns, held_ns;
	const char *file_path; // Where its file was, or NULL.
	const char *reference; // The kernel's symbol whose address is .base.
	bool id_is_from_table; // So it was read after the run, from the file then at the path.
	bool is_target;	       // Opened by name, for probes: its variables are wanted too.
	struct code_source source;

	struct body *twin, *original; // See binary_twin(). Either may be NULL.
	struct pin *pin;	      // Or NULL. Under the registry's pins_lock.
	atomic_int root_fd;	      // Of its process, if that is not ours; or -1.

	pthread_mutex_t lock;
	unsigned tried; // A bit for each enum body_part.
	struct image *file, *debug_file, *mini_debug_file, *shared_debug_file, *package;
	bool has_local_dwarf;
	struct error *problem; // Why there is no file.
	uint64_t slide;	       // The kernel's run-time address less that in vmlinux.
	struct symtab symtab;
	struct kallsyms_copy *kallsyms_copy; // Or NULL. It takes the place of .symtab.
	const struct symbol *_Atomic *_Atomic settled;
	struct symtab bounds; // Of all functions, by the unwind tables.
	struct settled *_Atomic settled_names,
		*_Atomic settled_bounds; // Of those two. Either may be NULL.
	struct overloads overloads;
	bool linker_can_fold;
	struct map symbols; // Those handed out, by start.
	struct demangled_names demangled;
	Dwarf *dwarf, *shared_dwarf, *frames_dwarf;
	Dwarf_CFI *eh_frame, *debug_frame;
	struct lines *lines;
	const struct pclntab *go_table;
	struct embedded embedded;
	struct interner strings;
	struct arena arena;
	char path[];
};

/** A kallsyms file, parsed in place. */
struct kallsyms {
	bool tried;
	struct text contents;
	struct symtab core; // By run-time address.
	VEC(struct kallsyms_entry) in_modules;
};

struct binaries {
	struct binaries_options options;

	pthread_mutex_t lock;
	VEC(struct body *) bodies;
	uint32_t next_id;
	struct index by_key, listed_by_path;
	size_t listed_count; // How many of the header's binaries are in listed_by_path.
	struct map embedded_strings, embedded_frames; // By the recording's numbers.
	struct arena arena;

	pthread_mutex_t pins_lock;
	VEC(struct body *) pins; // Oldest first.
	uint64_t copied_bytes;
	struct map roots; // Descriptors of other mount namespaces' roots.

	pthread_mutex_t kallsyms_lock;
	struct kallsyms kallsyms; // --kallsyms, or the kernel's own.

	atomic_uint missing_files;
	atomic_bool debuginfod_is_mute; // It has timed out once, and is asked no more.
};

static inline struct body *body_of(const struct binary *binary)
{
	return container_of(binary, struct body, binary);
}

static inline bool first_try(struct body *body, enum body_part part)
{
	bool is_first = !(body->tried & 1U << part);
	body->tried |= 1U << part;
	return is_first;
}

static inline bool body_is_hidden(const struct body *body)
{
	return body->registry->options.no_kernel_symbols && binary_is_kernel(&body->binary);
}

static inline struct notices *body_notices(const struct body *body)
{
	return body->registry->options.notices;
}

// binaries.c
enum binary_kind kind_of_mapping(const char *path, unsigned cpumode);
MUST_CHECK struct error *body_for_key(struct binaries *binaries, const struct binary_key *key,
				      struct body **ret);
/** Whether the recording was made on this machine, with this release of the kernel. */
bool recorded_here(const struct binaries *binaries);

// binary.c
uint64_t body_offset(struct body *body, uint64_t address);
void body_deinit(struct body *body);

// symbol.c
/** The one symbol that starts where @symbol does. Borrows its name. NULL without memory. */
const struct symbol *body_keep_symbol(struct body *body, struct symbol symbol);

/** Whether a symbol differs from @raw in its parameters alone. */
bool body_has_overload(struct body *body, const char *raw);

// shown.c
const char *body_frame_name(struct body *body, const struct source_frame *frame);

// folded.c
/** For symbol.folded. */
const char *body_folded_names(struct body *body, uint64_t start);

// locate.c. Each gives NULL unless there is a verified file.
struct image *body_file(struct body *body);
struct image *body_debug_file(struct body *body);
/** Whether looking for its DWARF would come to asking debuginfod. */
bool body_dwarf_takes_download(struct body *body);
/** The file that dwz moved common DWARF to. The caller owns it. */
struct image *find_shared_debug_file(struct body *body, const struct image *user, const char *path,
				     const struct build_id *id);
/** A copy of .problem. */
struct error *body_problem(const struct body *body);
/** Tell the user, once, that there is no file. */
void body_complain(struct body *body);

// parts.c
/** The name in a cache entry of the file that gives @binary its names. */
const char *main_part_name(const struct binary *binary);

// pin.c
/** Whether a package manager is likely to own @path. */
bool path_is_installed(const char *path);
/** Swap *@fd for a copy if its file may be overwritten. False if that is happening now. */
bool shield_from_writers(int *fd, const char *path);
/** A new descriptor for the pinned contents, or -1. */
int body_open_pinned(struct body *body, uint64_t *modified_ns);
/**
 * Whether the pinned file is still at its path, to be run again. *@bytes gets the most memory that
 * keeping it can take.
 */
bool body_may_return(struct body *body, uint64_t *bytes);
/** Let go of the files of forgotten bodies, and of the roots that only they had. */
void pins_forget(struct binaries *binaries);
void pins_deinit(struct binaries *binaries);

// debuginfod.c
enum download { DOWNLOAD_EXECUTABLE, DOWNLOAD_DEBUG_FILE };
/** From the servers of $DEBUGINFOD_URLS. The caller frees *@path. */
MUST_CHECK struct error *debuginfod_download(struct body *body, enum download what, const char *id,
					     char **path);

// elf/symbols.c, elf/plt.c: both append to body->symtab.
MUST_CHECK struct error *load_elf_symbols(struct body *body);
MUST_CHECK struct error *load_plt_symbols(struct body *body);
/** Fills body->bounds. */
MUST_CHECK struct error *load_function_bounds(struct body *body);
/** The link-time address of a symbol, or 0. */
uint64_t image_symbol_address(const struct image *image, const char *name);

// go/module.c
/** NULL unless it is a Go binary. */
const struct pclntab *body_go_table(struct body *body);
/** Appends to body->symtab. */
MUST_CHECK struct error *load_go_symbols(struct body *body);

// kernel/symbols.c
/** Both append to body->symtab, from kallsyms or from an ELF file. */
MUST_CHECK struct error *load_kernel_symbols(struct body *body);
MUST_CHECK struct error *load_module_symbols(struct body *body);
/** Without brackets. */
const char *body_module_name(struct body *body);
/** The file of a module of the running kernel, or NULL. */
const char *installed_module_path(const char *name, const char *symfs, struct arena *arena);
/** The bytes of this process's vDSO, or NULL. */
const void *running_vdso(size_t *size);
void kallsyms_deinit(struct kallsyms *kallsyms);

// dwarf.c
Dwarf *body_dwarf(struct body *body);
/** Replace the compressed sections that are needed by plain ones. */
MUST_CHECK struct error *body_inflate_dwarf(const struct body *body, struct image *image);

// package.c
struct packaged_unit {
	Elf *elf;
	Dwarf *dwarf;
	uint64_t base; // To add to each address in it.
};
/** @unit is zeroed, and its .dwarf stays NULL unless a .dwp has it. The caller ends both handles.
 */
MUST_CHECK struct error *package_open_unit(struct body *body, Dwarf_Die *skeleton,
					   struct packaged_unit *unit);

// lines.c
/** As binary_describe(), from DWARF, with link-time addresses in @site. */
MUST_CHECK struct error *lines_describe(struct body *body, uint64_t address,
					enum source_detail detail, struct source_site *site);
/** The raw name of what is called from before @address; left alone if unknown. */
MUST_CHECK struct error *lines_callee(struct body *body, uint64_t address, const char **callee);
void lines_destroy(struct lines *lines);
