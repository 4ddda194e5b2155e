#include "unwind/kernel/hops.h"

#include <dwarf.h>

#include "binary/binary.h"

enum { FRAME_POINTER = 6, STACK_POINTER = 7, RETURN_ADDRESS = 16 }; // As DWARF numbers them.

static const struct hop by_copy = { .flags = HOP_NEEDS_COPY };
static const struct hop by_record = { 16, 0, -8, -16,
				      HOP_FROM_FRAME_POINTER | HOP_RESTORES | HOP_IS_DOUBTFUL };

static bool set_base(struct hop *hop, uint64_t number, int64_t offset)
{
	hop->flags |= number == FRAME_POINTER ? HOP_FROM_FRAME_POINTER : 0;
	hop->cfa_offset = (int32_t)offset;
	return (number == FRAME_POINTER || number == STACK_POINTER) && hop->cfa_offset == offset;
}

static bool set_short(__s16 *member, int64_t value)
{
	*member = (__s16)value;
	return *member == value;
}

static bool hop_by_offsets(const struct rule *rule, struct hop *hop)
{
	bool finds_caller = false;

	for (const struct rule_slot *slot = rule->slots; slot < rule->slots + rule->slot_count;
	     slot++) {
		if (slot->number == RETURN_ADDRESS)
			finds_caller = set_short(&hop->return_at, slot->offset);
		if (slot->number != FRAME_POINTER)
			continue;
		hop->flags |= HOP_RESTORES;
		if (!set_short(&hop->frame_pointer_at, slot->offset))
			return false;
	}
	hop->flags |= rule->flags & RULE_WAS_INJECTED ? HOP_TO_INTERRUPTED : 0;
	return finds_caller && set_base(hop, rule->cfa_register, rule->cfa_offset);
}

/** Whether @operation adds a constant to a register. */
static bool is_based(const struct cfi_operation *operation, uint64_t *number, int64_t *offset)
{
	bool is_long = operation->code == DW_OP_bregx;

	*number = is_long ? operation->operand : (uint64_t)operation->code - DW_OP_breg0;
	*offset = (int64_t)(is_long ? operation->second_operand : operation->operand);
	return is_long || (operation->code >= DW_OP_breg0 && operation->code <= DW_OP_breg31);
}

/** A PLT's CFA depends on the place within the entry, which is the same wherever it is loaded. */
static bool set_cfa_by_place(struct hop *hop, struct cfi_expression cfa, uint64_t pc)
{
	uint64_t rises[2];

	for (uint64_t trial = 0; trial < ARRAY_SIZE(rises); trial++) {
		uint64_t top = 0x7fff0000 + trial * 0x12348;
		struct registers registers = {};
		registers_set(&registers, STACK_POINTER, top);
		registers_set(&registers, RETURN_ADDRESS, pc + trial * 0x5555000);
		if (!expression_evaluate(cfa, &registers, &(struct stack_copy){}, 0, &rises[trial]))
			return false;
		rises[trial] -= top;
	}
	return rises[0] == rises[1] && set_base(hop, STACK_POINTER, (int64_t)rises[0]);
}

static bool set_cfa(struct hop *hop, struct cfi_expression cfa, uint64_t pc)
{
	const struct cfi_operation *operations = cfa.operations;
	uint64_t number;
	int64_t offset;

	if (!cfa.count || !is_based(operations, &number, &offset) || cfa.count > 3 ||
	    (cfa.count > 1 && operations[1].code != DW_OP_deref) ||
	    (cfa.count > 2 && operations[2].code != DW_OP_plus_uconst))
		return set_cfa_by_place(hop, cfa, pc);
	hop->flags |= cfa.count > 1 ? HOP_LOADS_CFA : 0;
	return set_base(hop, number, offset) &&
	       set_short(&hop->cfa_addend, cfa.count > 2 ? (int64_t)operations[2].operand : 0);
}

/** Where a register is saved: by the CFA, or else by the base, which sets the flag @by_base. */
static bool set_slot(struct hop *hop, struct cfi_expression saved, __s16 *at, unsigned by_base)
{
	const struct cfi_operation *last = saved.operations + saved.count - 1;
	uint64_t number;
	int64_t offset;

	if (saved.count > 2 || (saved.count == 2 && saved.operations->code != DW_OP_call_frame_cfa))
		return false;
	if (last->code == DW_OP_call_frame_cfa || last->code == DW_OP_plus_uconst)
		return set_short(at, last->code == DW_OP_plus_uconst ? (int64_t)last->operand : 0);
	hop->flags |= by_base;
	return is_based(last, &number, &offset) && set_short(at, offset) &&
	       number == (hop->flags & HOP_FROM_FRAME_POINTER ? FRAME_POINTER : STACK_POINTER);
}

/** Whether the caller's stack pointer is the CFA, as a hop takes it to be. */
static bool rises_to_cfa(const struct hop *hop, struct cfi_expression saved)
{
	struct hop loaded = { .flags = hop->flags };

	if (!saved.count || (saved.count == 2 && saved.operations[0].code == DW_OP_call_frame_cfa &&
			     saved.operations[1].code == DW_OP_stack_value))
		return true;
	return set_slot(&loaded, saved, &loaded.return_at, HOP_RETURN_BY_BASE) &&
	       loaded.flags & HOP_RETURN_BY_BASE && hop->flags & HOP_LOADS_CFA &&
	       loaded.return_at == hop->cfa_offset && !hop->cfa_addend;
}

static bool hop_by_expressions(const struct rule_expressions *all, uint64_t pc, struct hop *hop)
{
	const struct cfi_expression *saved = all->registers;

	hop->flags |= (all->is_signal_frame ? HOP_TO_INTERRUPTED : 0) |
		      (saved[FRAME_POINTER].count ? HOP_RESTORES : 0);
	return set_cfa(hop, all->cfa, pc) && rises_to_cfa(hop, saved[STACK_POINTER]) &&
	       saved[RETURN_ADDRESS].count &&
	       set_slot(hop, saved[RETURN_ADDRESS], &hop->return_at, HOP_RETURN_BY_BASE) &&
	       (!saved[FRAME_POINTER].count ||
		set_slot(hop, saved[FRAME_POINTER], &hop->frame_pointer_at, HOP_RESTORES_BY_BASE));
}

static struct hop hop_by_signal_frame(const struct arch_frames *frames)
{
	struct hop hop = { .flags = HOP_LOADS_CFA | HOP_RETURN_BY_BASE | HOP_RESTORES |
				    HOP_RESTORES_BY_BASE | HOP_TO_INTERRUPTED };
	__s16 at = frames->signal_context;

	for (const int8_t *number = frames->signal_registers; *number >= 0; number++, at += 8) {
		hop.cfa_offset = *number == STACK_POINTER ? at : hop.cfa_offset;
		hop.frame_pointer_at = (__s16)(*number == FRAME_POINTER ? at :
									  hop.frame_pointer_at);
	}
	hop.return_at = at;
	return hop;
}

/** The first thing that the unwinder tries with @rule, where it takes that without more ado. */
static struct hop first_try(const struct arch_frames *frames, const struct rule *rule, uint64_t pc,
			    bool is_return_address)
{
	bool is_inferred = rule->flags & RULE_IS_INFERRED;
	struct hop hop = { .flags = is_inferred ? HOP_IS_DOUBTFUL : 0 };

	if (rule->flags & RULE_NEVER_RETURNS && !is_inferred)
		return by_copy;
	switch (rule->kind) {
	case RULE_OFFSETS:
		return hop_by_offsets(rule, &hop) ? hop : by_copy;
	case RULE_EXPRESSIONS:
		return hop_by_expressions(rule->expressions, pc, &hop) ? hop : by_copy;
	case RULE_FRAME_POINTER:
		return is_return_address || is_inferred ? by_record : by_copy;
	case RULE_STACK_SWITCH:
		hop = by_record;
		hop.flags |= HOP_TO_OTHER_STACK;
		return rule->flags & RULE_KEEPS_RECORD ? hop : by_copy;
	case RULE_SIGNAL_RETURN:
		return hop_by_signal_frame(frames);
	case RULE_ROOT:
		return (struct hop){ .flags = HOP_AT_ROOT };
	default:
		return by_copy;
	}
}

static struct hop hop_of(const struct rule_book *book, const struct rule *rule, uint64_t offset,
			 bool is_return_address)
{
	struct hop hop = first_try(book->arch->frames, rule, offset + is_return_address,
				   is_return_address);

	hop.flags |= (rule->flags & RULE_AFTER_NO_CALL ? HOP_AFTER_NO_CALL : 0) |
		     (rule->flags & RULE_IS_PLANTED ? HOP_IS_PLANTED : 0);
	return hop;
}

/** The first is always by_copy, which stands for any that finds no room. */
static uint8_t index_of(struct hop_block *block, struct hop hop)
{
	for (uint8_t i = 0; i < BLOCK_HOPS; i++) {
		if (!memcmp(&block->hops[i], &(struct hop){}, sizeof(hop)))
			block->hops[i] = hop;
		if (!memcmp(&block->hops[i], &hop, sizeof(hop)))
			return i;
	}
	return 0;
}

static void choose(struct hop_block *block, uint64_t offset, uint8_t index, bool is_return_address)
{
	uint8_t *choice = &block->choices[offset % BLOCK_BYTES];

	*choice = ((*choice & HOP_INDEX) == index ? *choice : index) | FOR_INSTRUCTION
									       << is_return_address;
}

/** Which bytes of the block at @start may be the last of a call. */
static void find_calls(const struct arch_frames *frames, struct binary *binary, uint64_t start,
		       bool ends_call[BLOCK_BYTES])
{
	SCOPED(text) struct text code = {};
	uint64_t before = ARCH_MAX_CALL_SIZE - 1;
	SCOPED(error)
	struct error *err = binary_code(binary, start - before, before + BLOCK_BYTES, &code);
	int64_t displacement;

	for (size_t at = 0; at < BLOCK_BYTES; at++)
		ends_call[at] = !err && frames->ends_in_call((const uint8_t *)code.data + at,
							     &displacement);
}

void block_survey(struct hop_block *block, struct rule_book *book, struct binary *binary,
		  uint64_t offset)
{
	SCOPED(arena) struct arena arena = {};
	uint64_t start = offset - offset % BLOCK_BYTES, end = start + BLOCK_BYTES;
	bool ends_call[BLOCK_BYTES];
	struct rule rule;

	*block = (struct hop_block){ .hops = { by_copy } };
	find_calls(book->arch->frames, binary, start, ends_call);
	for (uint64_t at = start, length; at < end; at += length ?: 1) {
		length = rule_book_survey(book, binary, at, false, &arena, &rule);
		uint8_t index = 0;
		for (uint64_t byte = at; byte < min(at + length, end); byte++) {
			if (byte == at || rule.kind == RULE_EXPRESSIONS)
				index = index_of(block, hop_of(book, &rule, byte, false));
			choose(block, byte, index, false);
			// A row of CFI holds for both uses. A runtime's rule for one byte may not.
			struct rule other;
			if (!ends_call[byte - start])
				continue;
			if (length > 1 && rule.kind != RULE_EXPRESSIONS)
				choose(block, byte, index, true);
			else if (rule_book_survey(book, binary, byte, true, &arena, &other))
				choose(block, byte,
				       index_of(block, hop_of(book, &other, byte, true)), true);
		}
	}
}

void block_add_place(struct hop_block *block, struct rule_book *book, struct binary *binary,
		     uint64_t offset, bool is_return_address, bool needs_cfi)
{
	const struct rule *rule = rule_book_of_file(book, binary, offset, is_return_address);
	struct hop hop = rule && !(needs_cfi && rule_lacks_cfi(rule)) ?
				 hop_of(book, rule, offset, is_return_address) :
				 by_copy;

	choose(block, offset, index_of(block, hop), is_return_address);
}
