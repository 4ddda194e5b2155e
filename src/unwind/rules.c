#include "unwind/rules.h"

#include <sys/mman.h>

#include "base/file.h"
#include "binary/disassemble/disassemble.h"
#include "binary/elf/cfi_check.h"
#include "binary/handles.h"
#include "process/jit/image.h"
#include "process/jit/jit.h"
#include "unwind/calls.h"
#include "unwind/infer.h"

#define INSTRUCTION_PEEK 4
#define PLT_ENTRY_INSTRUCTIONS 4
#define ENTRY_CODE_SIZE 96 // The loader's entry point, which has no CFI, is shorter than this.

/** Where a frame has stopped. For a return address, .location is in the call before it. */
struct rule_site {
	struct location location;
	bool is_return_address;
	uint64_t pc;
	struct arena *arena; // For what its rule points to.
};

/** The rules of one binary. */
struct chapter {
	pthread_mutex_t lock; // Taken before the binary's.
	struct map by_offset, hidden_callers;
	struct interner distinct;
	struct arena arena;
};

static void chapter_destroy(struct chapter *chapter)
{
	if (!chapter)
		return;
	map_deinit(&chapter->by_offset);
	map_deinit(&chapter->hidden_callers);
	interner_deinit(&chapter->distinct);
	arena_deinit(&chapter->arena);
	free(chapter);
}

void rule_book_deinit(struct rule_book *book)
{
	map_for_each(entry, &book->own.chapters)
		chapter_destroy(entry->pointer);
	map_deinit(&book->own.chapters);
	map_deinit(&book->borrowed);
	disassembler_destroy(book->disassembler);
}

// What is recent is keyed by spaces, and none of those that had the binary is left.
void rule_book_forget(struct rule_book *book, const struct binary *binary)
{
	chapter_destroy(map_pointer(&book->own.chapters, binary->id));
	map_remove(&book->own.chapters, binary->id);
}

/** NULL when memory runs out. */
static struct chapter *chapter_of(struct rule_book *book, const struct binary *binary)
{
	struct rule_shelf *shelf = book->shared ?: &book->own;
	SCOPED(lock) pthread_mutex_t *held = lock(&shelf->lock);

	return map_ensure_object(&shelf->chapters, binary->id, sizeof(struct chapter));
}

/** Copy the @size bytes of code that would run next. */
static bool next_code(const struct rule_site *place, size_t size, uint8_t *bytes)
{
	return read_code(place->location.binary, place->location.offset + place->is_return_address,
			 size, bytes);
}

static bool is_binding_lazily(const struct arch_frames *frames, const struct location *at)
{
	struct arch_code push = frames->lazy_binding;
	uint8_t code[INSTRUCTION_PEEK];

	for (size_t back = 1; push.size && back <= PLT_ENTRY_INSTRUCTIONS; back++)
		if (read_code(at->binary, at->offset - back * push.size, push.size, code) &&
		    !memcmp(code, push.bytes, push.size))
			return true;
	return false;
}

static bool rule_from_code(const struct arch_frames *frames, const struct rule_site *place,
			   struct rule *rule)
{
	uint8_t code[16];

	if (frames->signal_return.size && next_code(place, frames->signal_return.size, code) &&
	    !memcmp(code, frames->signal_return.bytes, frames->signal_return.size)) {
		*rule = (struct rule){ RULE_SIGNAL_RETURN };
		return true;
	}
	if (place->is_return_address || !next_code(place, INSTRUCTION_PEEK, code) ||
	    !rule_from_instruction(frames, code, rule))
		return false;
	if (is_binding_lazily(frames, &place->location))
		*rule = rule_for_fixed_frame(frames, 2 * frames->word_size);
	return true;
}

static size_t read_binary(const struct inference *inference, uint64_t offset, uint8_t *bytes,
			  size_t size)
{
	while (size && !read_code(inference->code, offset, size, bytes))
		size -= size / 4 ?: 1;
	return size;
}

static size_t read_process(const struct inference *inference, uint64_t address, uint8_t *bytes,
			   size_t size)
{
	return jit_read_live(inference->code, address, bytes, size);
}

static bool has_only_live_code(const struct location *at)
{
	const struct jit_function *function =
		at->mapping->jit ? jit_function_at(at->mapping->jit, at->offset) : NULL;
	return at->mapping->jit && !(function && function->details && function->details->code);
}

/** False where frames keep records anyway, and if the instructions cannot be decoded. */
static bool prepare_inference(struct rule_book *book, const struct rule_site *place,
			      struct inference *inference)
{
	const struct location *at = &place->location;

	if (book->arch->frames->has_link_register || book->lacks_disassembler)
		return false;
	if (!book->disassembler) {
		SCOPED(error)
		struct error *err = disassembler_create(book->arch->elf_machine,
							&book->disassembler);
		if ((book->lacks_disassembler = err))
			return false;
	}
	// The cold part of a function is entered with the frame already made.
	const struct symbol *function = binary_symbol(at->binary, at->offset);
	*inference = (struct inference){
		book->arch->frames,
		book->disassembler,
		read_binary,
		at->binary,
		.pc = at->offset + place->is_return_address,
		.is_return_address = place->is_return_address,
		.has_start = function && !strstr(function->raw_name, ".cold"),
		.start = function ? function->start : 0,
	};
	if (has_only_live_code(at)) {
		inference->read = read_process;
		inference->code = at->mapping->jit;
		inference->start += place->pc - inference->pc;
		inference->pc = place->pc;
	}
	return true;
}

/** For code without CFI. False if its instructions tell nothing. */
static bool rule_from_instructions(struct rule_book *book, const struct rule_site *place,
				   struct rule *rule)
{
	bool is_told = rule_from_code(book->arch->frames, place, rule);
	struct inference inference;

	if ((is_told && rule->kind == RULE_SIGNAL_RETURN) ||
	    !prepare_inference(book, place, &inference))
		return is_told;
	struct rule inferred = infer_rule(&inference, place->arena);
	if (!is_told || inferred.kind != RULE_FRAME_POINTER)
		*rule = inferred;
	return true;
}

static bool is_entry_code(const struct arch_frames *frames, struct binary *binary, uint64_t address)
{
	GElf_Ehdr header;
	uint8_t code[2 * INSTRUCTION_PEEK]; // A landing pad for branches may come first.

	if (!gelf_getehdr(binary_elf(binary), &header) || !header.e_entry ||
	    address - header.e_entry >= ENTRY_CODE_SIZE)
		return false;
	uint64_t entry = binary_offset(binary, header.e_entry);
	if (starts_with(binary->name, "ld-"))
		return true;
	const struct symbol *function = binary_symbol(binary, binary_offset(binary, address));
	if (function && function->start > entry)
		return false;
	// A library that names no entry point gets the start of its code as one from old linkers.
	return header.e_type == ET_EXEC ||
	       (read_code(binary, entry, sizeof(code), code) &&
		(starts_outermost_frame(frames, code) ||
		 starts_outermost_frame(frames, code + INSTRUCTION_PEEK)));
}

/** An entry point that is written in C has the CFI of a function that was called. */
static bool is_entry_function(struct binary *binary, uint64_t offset, uint64_t address)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(binary_elf(binary), &header) || header.e_type != ET_EXEC ||
	    address - header.e_entry >= (uint64_t)getpagesize())
		return false;
	const struct symbol *function = binary_symbol(binary, offset);
	return function && offset - function->start == address - header.e_entry;
}

/**
 * No 32-bit vDSO is at hand. Its stub for system calls has pushed three registers, the frame
 * pointer last. The rest of its code keeps frame pointers, or is what a signal handler returns to.
 */
static bool rule_for_narrow_vdso(const struct arch_frames *frames, const struct rule_site *place,
				 struct rule *rule)
{
	*rule = (struct rule){ RULE_NARROW_SIGNAL };
	if (place->is_return_address)
		return true;
	*rule = rule_for_fixed_frame(frames, 3 * frames->word_size);
	rule->flags = RULE_IS_INFERRED;
	return rule_add_slot(rule, frames->frame_pointer, -rule->cfa_offset);
}

uint64_t rule_book_survey(const struct rule_book *book, struct binary *binary, uint64_t offset,
			  bool is_return_address, struct arena *arena, struct rule *rule)
{
	const struct arch_frames *frames = book->arch->frames;
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	uint64_t address = binary_address(binary, offset);
	uint64_t length = rule_from_cfi_row(frames, binary_eh_frame(binary), address, arena, rule);

	if (length && is_entry_function(binary, offset, address))
		*rule = (struct rule){ RULE_ROOT };
	for (const struct runtime *const *runtime = book->runtimes; !length && *runtime; runtime++)
		length = (*runtime)->rule_for_compiled &&
			 (*runtime)->rule_for_compiled(frames, binary, offset, is_return_address,
						       rule);
	return length;
}

static bool rule_from_file(struct rule_book *book, const struct rule_site *place, struct rule *rule)
{
	const struct arch_frames *frames = book->arch->frames;
	struct binary *binary = place->location.binary;
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	uint64_t address = binary_address(binary, place->location.offset);

	if (!binary_elf(binary) && binary->kind == BINARY_VDSO && frames->word_size == 4)
		return rule_for_narrow_vdso(frames, place, rule);
	// Without its file the code is as likely as not to have no frame pointer.
	if (!binary_elf(binary)) {
		*rule = (struct rule){ RULE_UNKNOWABLE };
		return true;
	}
	if (binary->kind == BINARY_VDSO && rule_from_code(frames, place, rule) &&
	    rule->kind == RULE_SIGNAL_RETURN)
		return true;
	if (rule_book_survey(book, binary, place->location.offset, place->is_return_address,
			     place->arena, rule))
		return true;
	if (is_entry_code(frames, binary, address)) {
		*rule = (struct rule){ RULE_ROOT };
		return true;
	}
	if (rule_from_cfi(frames, binary_debug_frame(binary), address, place->arena, rule))
		return true;
	return rule_from_instructions(book, place, rule);
}

/** Whether the CFI of a return address, if it has any, is that of a function's entry. */
static bool has_no_open_frame(struct rule_book *book, const struct rule_site *place)
{
	struct binary *binary = place->location.binary;
	const struct arch_frames *frames = book->arch->frames;
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	struct rule rule, at_entry = rule_for_fixed_frame(frames, 0);

	return !rule_from_cfi(frames, binary_eh_frame(binary),
			      binary_address(binary, place->location.offset + 1), place->arena,
			      &rule) ||
	       rule.kind == RULE_ROOT ||
	       (rule.kind == RULE_OFFSETS && rule.cfa_register == at_entry.cfa_register &&
		rule.cfa_offset == at_entry.cfa_offset);
}

static uint8_t flags_of_return(struct rule_book *book, const struct rule_site *place,
			       const struct rule *rule)
{
	const struct location *call = &place->location;
	uint8_t code[ARCH_MAX_CALL_SIZE];
	int64_t displacement;

	if (rule->kind == RULE_SIGNAL_RETURN || rule->kind == RULE_ROOT ||
	    (rule->kind == RULE_EXPRESSIONS && rule->expressions->is_signal_frame) ||
	    !read_code(call->binary, call->offset + 1 - sizeof(code), sizeof(code), code) ||
	    book->arch->frames->ends_in_call(code, &displacement))
		return 0;
	return RULE_AFTER_NO_CALL | (has_no_open_frame(book, place) ? RULE_IS_PLANTED : 0);
}

static bool rule_from_jit_cfi(struct rule_book *book, const struct jit_function *function,
			      uint64_t within, struct arena *arena, struct rule *rule)
{
	SCOPED(text) struct text image = {};
	SCOPED(error)
	struct error *err = jit_image_build(function, book->arch->elf_machine, &image, NULL);
	Elf *elf = err || elf_version(EV_CURRENT) == EV_NONE ? NULL :
							       elf_memory(image.data, image.length);
	Dwarf_CFI *cfi = elf && eh_frame_is_harmless(elf) ? dwarf_getcfi_elf(elf) : NULL;
	bool found = rule_from_cfi(book->arch->frames, cfi, JIT_IMAGE_CODE_OFFSET + within, arena,
				   rule);

	dwarf_cfi_end(cfi);
	elf_end(elf);
	return found;
}

static bool rule_from_jit(struct rule_book *book, const struct rule_site *place, struct rule *rule)
{
	const struct arch_frames *frames = book->arch->frames;
	const struct jit_function *function = jit_function_at(place->location.mapping->jit,
							      place->location.offset);
	bool infers = jit_may_omit_frame_pointers(place->location.mapping->jit);
	if (!function)
		return infers && rule_from_instructions(book, place, rule);

	uint64_t within = place->location.offset - function->offset;
	for (const struct runtime *const *runtime = book->runtimes; *runtime; runtime++)
		if ((*runtime)->rule_for_generated &&
		    (*runtime)->rule_for_generated(frames, function, within,
						   place->is_return_address, rule))
			return true;
	const struct jit_details *details = function->details;
	if (details && details->code && details->eh_frame &&
	    rule_from_jit_cfi(book, function, within, place->arena, rule))
		return true;
	if (!within && !place->is_return_address) {
		*rule = rule_for_fixed_frame(frames, 0);
		return true;
	}
	return infers ? rule_from_instructions(book, place, rule) :
			rule_from_code(frames, place, rule);
}

static const struct rule *compile(struct rule_book *book, struct chapter *chapter,
				  const struct rule_site *place)
{
	struct rule rule;
	uint32_t id;

	book->compiled++;
	if (!(place->location.mapping->jit ? rule_from_jit : rule_from_file)(book, place, &rule))
		rule = (struct rule){ RULE_FRAME_POINTER };
	if (place->is_return_address && !place->location.mapping->jit)
		rule.flags |= flags_of_return(book, place, &rule);
	rule.flags |= rule_is_plain(book->arch->frames, &rule) ? RULE_IS_PLAIN : 0;
	size_t known = chapter->distinct.entries.count;
	SCOPED(error)
	struct error *err = intern_bytes(&chapter->distinct, &rule, sizeof(rule), &id);

	book->distinct += chapter->distinct.entries.count - known;
	return err ? NULL : interner_bytes(&chapter->distinct, id);
}

static const struct rule *look_up(struct rule_book *book, struct rule_site place)
{
	struct chapter *chapter = chapter_of(book, place.location.binary);
	if (!chapter)
		return NULL;
	SCOPED(lock) pthread_mutex_t *held = lock(&chapter->lock);
	place.arena = &chapter->arena;

	struct map_entry *entry = map_ensure(
		&chapter->by_offset, hash_pair(place.location.offset, place.is_return_address));
	if (entry && !entry->pointer)
		entry->pointer = (void *)compile(book, chapter, &place);
	return entry ? entry->pointer : NULL;
}

const struct rule *rule_book_look_up(struct rule_book *book, const struct space *space, uint64_t pc,
				     bool is_return_address)
{
	struct location at = space_locate(space, PERF_RECORD_MISC_USER, pc - is_return_address);

	book->located++;
	if (!at.mapping || !(at.mapping->prot & PROT_EXEC))
		return NULL;
	struct rule_site place = { at, is_return_address, pc };
	struct map_entry *borrowed =
		book->shared ? map_ensure(&book->borrowed,
					  hash_pair(at.offset, (uint64_t)at.binary->id << 1 |
								       is_return_address)) :
			       NULL;
	if (!borrowed)
		return look_up(book, place);
	return borrowed->pointer = borrowed->pointer ?: (void *)look_up(book, place);
}

const struct rule *rule_book_of_file(struct rule_book *book, struct binary *binary, uint64_t offset,
				     bool is_return_address)
{
	return look_up(book, (struct rule_site){ { &(struct mapping){}, binary, offset },
						 is_return_address });
}

bool rule_book_place_frame_pointer(struct rule_book *book, const struct space *space, uint64_t pc,
				   bool is_return_address, int64_t *distance)
{
	struct rule_site place = {
		space_locate(space, PERF_RECORD_MISC_USER, pc - is_return_address),
		is_return_address,
		pc,
	};
	struct inference inference;

	return place.location.binary && prepare_inference(book, &place, &inference) &&
	       infer_frame_pointer(&inference, distance);
}

/** 0 if @address is not in @binary. */
static uint64_t offset_in(const struct binary *binary, const struct space *space, uint64_t address)
{
	struct location location = space_locate(space, PERF_RECORD_MISC_USER, address);
	return location.binary == binary ? location.offset : 0;
}

uint64_t rule_book_hidden_caller(struct rule_book *book, const struct space *space, uint64_t callee,
				 uint64_t pc, uint64_t outer)
{
	struct location at = space_locate(space, PERF_RECORD_MISC_USER, pc);
	struct chapter *chapter = at.binary ? chapter_of(book, at.binary) : NULL;
	if (!chapter)
		return 0;
	SCOPED(lock) pthread_mutex_t *held = lock(&chapter->lock);
	const struct symbol *called = binary_symbol(at.binary, offset_in(at.binary, space, callee));
	callee = called ? called->start : 0;
	outer = offset_in(at.binary, space, outer);

	uint64_t key = hash_pair(hash_pair(callee, at.offset), outer);
	const struct map_entry *known = map_find(&chapter->hidden_callers, key);
	uint64_t found = known ? known->value : 0;
	for (const struct runtime *const *runtime = book->runtimes; !known && !found && *runtime;
	     runtime++)
		if ((*runtime)->find_hidden_caller)
			found = (*runtime)->find_hidden_caller(book->arch->frames, at.binary,
							       callee, at.offset, outer);
	error_destroy(map_set(&chapter->hidden_callers, key, found));
	return found ? pc + (found - at.offset) : 0;
}
