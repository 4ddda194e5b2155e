#include "unwind/rule.h"

#include <dwarf.h>

#include "base/cursor.h"

#define MAX_SLOT_OFFSET (1 << 23)

/** libdw's description of where a register of the caller is. */
struct whereabouts {
	Dwarf_Op room[3], *operations;
	size_t count;
};

static bool find_register(Dwarf_Frame *frame, int number, struct whereabouts *where)
{
	return !dwarf_frame_register(frame, number, where->room, &where->operations, &where->count);
}

static bool is_cfa_itself(const struct whereabouts *where)
{
	return where->count == 2 && where->operations[0].atom == DW_OP_call_frame_cfa &&
	       where->operations[1].atom == DW_OP_stack_value;
}

bool rule_add_slot(struct rule *rule, unsigned number, int64_t offset)
{
	if (rule->slot_count == RULE_MAX_SLOTS || offset < -MAX_SLOT_OFFSET ||
	    offset >= MAX_SLOT_OFFSET)
		return false;
	rule->slots[rule->slot_count++] = (struct rule_slot){ offset, number };
	return true;
}

static bool add_slot(struct rule *rule, unsigned number, const struct whereabouts *where)
{
	const Dwarf_Op *operations = where->operations;
	if (where->count > 2 || operations[0].atom != DW_OP_call_frame_cfa ||
	    (where->count == 2 && operations[1].atom != DW_OP_plus_uconst))
		return false;
	return rule_add_slot(rule, number, where->count == 2 ? operations[1].number : 0);
}

static bool compile_offsets(const struct arch_frames *frames, Dwarf_Frame *frame, struct rule *rule)
{
	Dwarf_Op *cfa;
	size_t count;
	if (dwarf_frame_cfa(frame, &cfa, &count) || count != 1 || cfa->atom != DW_OP_bregx ||
	    cfa->number >= ARCH_DWARF_REGISTERS || (int64_t)cfa->number2 != (int32_t)cfa->number2)
		return false;
	*rule = (struct rule){ RULE_OFFSETS, cfa->number, .cfa_offset = (int32_t)cfa->number2 };

	uint32_t wanted = frames->callee_saved | 1u << frames->return_address |
			  1u << frames->stack_pointer;
	for (; wanted; wanted &= wanted - 1) {
		int number = __builtin_ctz(wanted);
		struct whereabouts where;
		if (!find_register(frame, number, &where))
			return false;
		if (!where.count || (number == frames->stack_pointer && is_cfa_itself(&where)))
			continue;
		if (number == frames->stack_pointer || !add_slot(rule, number, &where))
			return false;
	}
	return true;
}

static bool copy_expression(const Dwarf_Op *from, size_t count, struct arena *arena,
			    struct cfi_expression *expression)
{
	if (!count)
		return true;
	struct cfi_operation *operations = arena_array(arena, count, sizeof(*operations));
	if (!operations)
		return false;
	for (size_t i = 0; i < count; i++)
		operations[i] = (struct cfi_operation){ from[i].number, from[i].number2,
							from[i].atom };
	*expression = (struct cfi_expression){ operations, count };
	return true;
}

static bool compile_expressions(Dwarf_Frame *frame, bool is_signal_frame, struct arena *arena,
				struct rule *rule)
{
	struct rule_expressions *all = arena_new(arena, struct rule_expressions);
	Dwarf_Op *cfa;
	size_t count;
	if (!all || dwarf_frame_cfa(frame, &cfa, &count) ||
	    !copy_expression(cfa, count, arena, &all->cfa))
		return false;
	for (int number = 0; number < ARCH_DWARF_REGISTERS; number++) {
		struct whereabouts where;
		if (!find_register(frame, number, &where) ||
		    !copy_expression(where.operations, where.count, arena, &all->registers[number]))
			return false;
	}
	all->is_signal_frame = is_signal_frame;
	*rule = (struct rule){ RULE_EXPRESSIONS, .expressions = all };
	return true;
}

static uint64_t compile_row(const struct arch_frames *frames, Dwarf_CFI *cfi, uint64_t address,
			    struct arena *arena, struct rule *rule)
{
	SCOPED(free) Dwarf_Frame *frame = NULL;
	bool is_signal_frame;
	struct whereabouts caller;
	Dwarf_Addr end;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) ||
	    dwarf_frame_info(frame, NULL, &end, &is_signal_frame) != frames->return_address ||
	    !find_register(frame, frames->return_address, &caller))
		return 0;
	if (!caller.count && caller.operations) // The return address is "undefined".
		*rule = (struct rule){ RULE_ROOT };
	else if ((is_signal_frame || !compile_offsets(frames, frame, rule)) &&
		 !compile_expressions(frame, is_signal_frame, arena, rule))
		return 0;
	return end > address ? end - address : 1;
}

static bool has_link_above_frame(const struct arch_frames *frames, const struct rule *rule)
{
	for (unsigned i = 0; rule->kind == RULE_OFFSETS && i < rule->slot_count; i++)
		if (rule->slots[i].number == frames->return_address)
			return rule->slots[i].offset == frames->word_size;
	return false;
}

/**
 * On arm64, the CFI of some of glibc's lazy binders leaves out the two words that the PLT has
 * pushed, and so has the link register above the frame: from the second instruction on, and even
 * in the last, when they have been popped.
 */
static void mend_lazy_binder(const struct arch_frames *frames, Dwarf_CFI *cfi, uint64_t address,
			     struct arena *arena, struct rule *rule)
{
	enum { INSTRUCTION = 4, PUSHED = 16 };
	bool is_within = has_link_above_frame(frames, rule);
	struct rule next;

	if (rule->kind != RULE_OFFSETS || (!is_within && (rule->slot_count || rule->cfa_offset)))
		return;
	if (!compile_row(frames, cfi, address + INSTRUCTION, arena, &next) ||
	    !has_link_above_frame(frames, &next)) {
		if (is_within)
			*rule = (struct rule){ RULE_OFFSETS, frames->stack_pointer };
		return;
	}
	rule->cfa_offset += PUSHED;
	for (unsigned i = 0; i < rule->slot_count; i++)
		rule->slots[i].offset -= PUSHED;
}

uint64_t rule_from_cfi_row(const struct arch_frames *frames, Dwarf_CFI *cfi, uint64_t address,
			   struct arena *arena, struct rule *rule)
{
	uint64_t length = compile_row(frames, cfi, address, arena, rule);

	if (!length || !frames->has_link_register)
		return length;
	mend_lazy_binder(frames, cfi, address, arena, rule);
	return 1;
}

bool rule_from_cfi(const struct arch_frames *frames, Dwarf_CFI *cfi, uint64_t address,
		   struct arena *arena, struct rule *rule)
{
	return rule_from_cfi_row(frames, cfi, address, arena, rule);
}

struct rule rule_for_fixed_frame(const struct arch_frames *frames, unsigned extra)
{
	struct rule rule = { RULE_GUESS, frames->stack_pointer, .cfa_offset = (int32_t)extra };
	if (!frames->has_link_register) {
		rule.cfa_offset += frames->word_size;
		rule.slots[rule.slot_count++] = (struct rule_slot){ -frames->word_size,
								    frames->return_address };
	}
	return rule;
}

static const struct arch_instruction *find_telltale(const struct arch_frames *frames,
						    const uint8_t *code)
{
	struct cursor cursor = cursor_over(code, sizeof(uint32_t), false);
	uint32_t bits = cursor_u32(&cursor);

	for (const struct arch_instruction *known = frames->telltales; known->mask; known++)
		if ((bits & known->mask) == known->bits)
			return known;
	return NULL;
}

bool rule_from_instruction(const struct arch_frames *frames, const uint8_t *code, struct rule *rule)
{
	const struct arch_instruction *known = find_telltale(frames, code);

	// Elsewhere than at an entry point, code that clears the register just wants a zero.
	if (!known || known->state == FRAME_OUTERMOST)
		return false;
	*rule = rule_for_fixed_frame(frames,
				     known->state == FRAME_UNTOUCHED ? 0 : frames->word_size);
	return true;
}

bool starts_outermost_frame(const struct arch_frames *frames, const uint8_t *code)
{
	const struct arch_instruction *known = find_telltale(frames, code);
	return known && known->state == FRAME_OUTERMOST;
}

/** The return address becomes the pc, and the registers that a call may change are forgotten. */
static enum step return_to_caller(const struct arch_frames *frames, struct registers *registers)
{
	if (!registers_get(registers, frames->return_address, &registers->pc))
		return STEP_FAILED;
	registers->known &= frames->callee_saved | 1u << frames->stack_pointer;
	return registers->pc ? STEP_TO_CALLER : STEP_TO_ZERO;
}

/** Where a frame pointer has lost us the stack pointer, the next frame's pointer finds its CFA. */
static bool cfa_from_frame_record(const struct rule *rule, const struct arch_frames *frames,
				  const struct registers *registers, uint64_t *cfa)
{
	if (rule->cfa_register != frames->stack_pointer ||
	    !registers_get(registers, frames->frame_pointer, cfa))
		return false;
	for (unsigned i = 0; i < rule->slot_count; i++) {
		if (rule->slots[i].number == frames->frame_pointer) {
			*cfa -= rule->slots[i].offset;
			return true;
		}
	}
	return false;
}

bool rule_is_plain(const struct arch_frames *frames, const struct rule *rule)
{
	const struct rule_slot *end = rule->slots + rule->slot_count;

	for (const struct rule_slot *slot = rule->slots; slot < end; slot++)
		if (slot->offset < -PLAIN_REACH || slot->offset > -frames->word_size)
			return false;
	return rule->kind == RULE_OFFSETS && !(rule->flags & ~RULE_KEEPS_RECORD) &&
	       frames->word_size == sizeof(uint64_t) && rule->slot_count &&
	       end[-1].number == frames->return_address &&
	       (rule->cfa_register == frames->stack_pointer ||
		rule->cfa_register == frames->frame_pointer);
}

static enum step apply_offsets(const struct rule *rule, const struct arch_frames *frames,
			       struct stack_copy *stack, struct registers *registers)
{
	uint64_t cfa;
	if (likely(registers_get(registers, rule->cfa_register, &cfa)))
		cfa += rule->cfa_offset;
	else if (!cfa_from_frame_record(rule, frames, registers, &cfa))
		return STEP_FAILED;

	for (unsigned i = 0; i < rule->slot_count; i++) {
		struct rule_slot slot = rule->slots[i];
		uint64_t value;
		// A slot below the copy was popped by an epilogue, so its register is restored.
		if (likely(stack_read(stack, cfa + slot.offset, &value)))
			registers_set(registers, slot.number, value);
		else if (cfa + slot.offset >= stack->start)
			registers->known &= ~(1u << slot.number);
	}
	registers_set(registers, frames->stack_pointer, cfa);
	return return_to_caller(frames, registers);
}

static enum step apply_expressions(const struct rule_expressions *all,
				   const struct arch_frames *frames, struct stack_copy *stack,
				   struct registers *registers)
{
	struct registers callee = *registers;
	uint64_t cfa, value;

	// A PLT entry's expression reads the pc, which has the return address's number.
	if (!frames->has_link_register) {
		registers_set(&callee, frames->return_address, callee.pc);
		registers->known &= ~(1u << frames->return_address);
	}
	if (!expression_evaluate(all->cfa, &callee, stack, 0, &cfa))
		return STEP_FAILED;
	registers_set(registers, frames->stack_pointer, cfa);
	for (unsigned number = 0; number < ARCH_DWARF_REGISTERS; number++) {
		if (!all->registers[number].count)
			continue;
		if (expression_load(all->registers[number], &callee, stack, cfa, &value))
			registers_set(registers, number, value);
		else
			registers->known &= ~(1u << number);
	}
	if (!all->is_signal_frame)
		return return_to_caller(frames, registers);
	return registers_get(registers, frames->return_address, &registers->pc) ?
		       STEP_TO_INTERRUPTED :
		       STEP_FAILED;
}

static enum step apply_frame_pointer(const struct arch_frames *frames, struct stack_copy *stack,
				     struct registers *registers)
{
	uint64_t record, caller_record, return_address;
	if (!registers_get(registers, frames->frame_pointer, &record) ||
	    record % frames->word_size || !stack_read(stack, record, &caller_record) ||
	    !stack_read(stack, record + frames->word_size, &return_address))
		return STEP_FAILED;
	registers->known = 0;
	registers_set(registers, frames->frame_pointer, caller_record);
	registers_set(registers, frames->return_address, return_address);
	registers_set(registers, frames->stack_pointer,
		      record + frames->word_size + frames->word_size);
	// With a link register the record can be anywhere in its frame: this is only a lower bound.
	if (frames->has_link_register)
		registers->known &= ~(1u << frames->stack_pointer);
	return return_to_caller(frames, registers);
}

static enum step apply_signal_return(const struct arch_frames *frames, struct stack_copy *stack,
				     struct registers *registers)
{
	uint64_t slot, value;
	if (!registers_get(registers, frames->stack_pointer, &slot))
		return STEP_FAILED;
	slot += frames->signal_context;
	for (const int8_t *number = frames->signal_registers;;
	     number++, slot += frames->word_size) {
		if (!stack_read(stack, slot, &value))
			return STEP_FAILED;
		if (*number < 0)
			break;
		registers_set(registers, *number, value);
	}
	registers->pc = value;
	return STEP_TO_INTERRUPTED;
}

/**
 * There are two kinds of frame, with and without siginfo, and the vDSO's code is not at hand to
 * tell which. So the sigcontext is known by its code segment, and by holding the stack pointer
 * twice.
 */
static enum step apply_narrow_signal(const struct arch_frames *frames, struct stack_copy *stack,
				     struct registers *registers)
{
	enum { EDI = 16, EAX = 44, ESP = 28, EIP = 56, CS = 60, ESP_AGAIN = 68, EDI_NUMBER = 7 };
	static const uint8_t distances[] = { 4, 160 };
	uint64_t top, esp, again, cs, value;

	for (size_t i = 0;
	     i < ARRAY_SIZE(distances) && registers_get(registers, frames->stack_pointer, &top);
	     i++) {
		uint64_t context = top + distances[i];
		// The segment's number is that of a 64-bit or of a 32-bit kernel.
		if (!stack_read(stack, context + ESP_AGAIN, &again) ||
		    !stack_read(stack, context + ESP, &esp) ||
		    !stack_read(stack, context + CS, &cs) || esp != again ||
		    ((uint16_t)cs != 0x23 && (uint16_t)cs != 0x73))
			continue;
		for (unsigned at = EDI; at <= EAX && stack_read(stack, context + at, &value);
		     at += 4)
			registers_set(registers, EDI_NUMBER - (at - EDI) / 4, value);
		return stack_read(stack, context + EIP, &registers->pc) ? STEP_TO_INTERRUPTED :
									  STEP_FAILED;
	}
	return apply_frame_pointer(frames, stack, registers);
}

static bool has_frame_record_on_top(const struct arch_frames *frames,
				    const struct registers *registers)
{
	uint64_t record, top;
	return registers_get(registers, frames->frame_pointer, &record) &&
	       registers_get(registers, frames->stack_pointer, &top) && record == top;
}

enum step rule_apply(const struct rule *rule, const struct arch_frames *frames,
		     struct stack_copy *stack, struct registers *registers)
{
	switch (rule->kind) {
	case RULE_OFFSETS:
	case RULE_GUESS: {
		enum step step = apply_offsets(rule, frames, stack, registers);
		return unlikely(rule->flags & RULE_WAS_INJECTED) && step == STEP_TO_CALLER ?
			       STEP_TO_INTERRUPTED :
			       step;
	}
	case RULE_TRAMPOLINE:
		if (has_frame_record_on_top(frames, registers))
			return apply_frame_pointer(frames, stack, registers);
		return apply_offsets(rule, frames, stack, registers);
	case RULE_EXPRESSIONS:
		return apply_expressions(rule->expressions, frames, stack, registers);
	case RULE_FRAME_POINTER:
		return apply_frame_pointer(frames, stack, registers);
	case RULE_SIGNAL_RETURN:
		return apply_signal_return(frames, stack, registers);
	case RULE_NARROW_SIGNAL:
		return apply_narrow_signal(frames, stack, registers);
	case RULE_ROOT:
		return STEP_AT_ROOT;
	default:
		return STEP_FAILED;
	}
}
