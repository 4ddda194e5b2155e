// The frames that a copy of the stack does not hold: from the kernel's walk of frame records, or
// else from the process.
#include "unwind/calls.h"
#include "unwind/records.h"
#include "unwind/unwinding.h"

#define LARGE_FRAME 4096

static bool keeps_record(const struct arch_frames *frames, const struct rule *rule)
{
	return rule->flags & RULE_KEEPS_RECORD ||
	       (rule->kind == RULE_OFFSETS && rule->cfa_register == frames->frame_pointer &&
		rule->cfa_offset == 2 * frames->word_size);
}

bool bridge_to_record(struct unwinding *walk, const struct rule *rule, uint64_t pc, uint64_t outer)
{
	const struct unwinder *unwinder = walk->unwinder;

	if (keeps_record(walk->arch->frames, rule))
		return true;
	uint64_t caller = rule_book_hidden_caller(
		walk->book, walk->space, unwinder->entries[unwinder->length - 2], pc, outer);
	return caller && add_entry(walk->unwinder, caller);
}

static bool add_recalled(struct unwinder *unwinder, const struct recalled *recalled)
{
	for (size_t i = 0; i < recalled->count; i++)
		if (!add_entry(unwinder, recalled->callers[i]))
			return false;
	return recalled->reaches_root;
}

static bool walk_by_recollection(struct unwinding *walk, const struct rule *rule, uint64_t pc,
				 uint64_t record)
{
	struct unwinder *unwinder = walk->unwinder;
	uint64_t callee = unwinder->entries[unwinder->length - 2];

	if (!unwinder->is_live || rule->kind != RULE_STACK_SWITCH || callee >= PERF_CONTEXT_MAX)
		return false;
	// Any place in the function will do, and the same one spares reading.
	const struct recalled *recalled = recall_callers(&unwinder->recollections, walk->book,
							 walk->space, walk->sample->pid, record,
							 function_start(walk->space, callee));
	return recalled && bridge_to_record(walk, rule, pc, recalled->callers[0]) &&
	       add_recalled(unwinder, recalled);
}

static bool walk_past_large_frame(struct unwinding *walk, const struct rule *rule, uint64_t pc,
				  uint64_t record)
{
	const struct arch_frames *frames = walk->arch->frames;
	struct unwinder *unwinder = walk->unwinder;
	uint64_t top = unwinder->stack_pointers[unwinder->length - 1], base;
	struct large_frame frame = {
		.space = walk->space,
		.tid = walk->sample->tid,
		.is_first_thread = walk->sample->tid == walk->sample->pid,
		.rule = rule,
		.registers.pc = pc,
		.code_address_mask = walk->code_address_mask,
	};

	registers_set(&frame.registers, frames->stack_pointer, top);
	registers_set(&frame.registers, frames->frame_pointer, record);
	if (!unwinder->is_live || rule->kind != RULE_OFFSETS || rule_lacks_cfi(rule) ||
	    !registers_get(&frame.registers, rule->cfa_register, &base) ||
	    (frame.cfa = base + rule->cfa_offset) < top + LARGE_FRAME)
		return false;
	const struct recalled *recalled = recall_outermost(&unwinder->recollections, walk->book,
							   &frame);
	return recalled && add_recalled(unwinder, recalled);
}

/**
 * Go on where the copy ends, from the frame at @pc and the frame pointer @record. The kernel's
 * records count only for as long as the rules say that each frame made one.
 */
static bool walk_by_records(struct unwinding *walk, const struct rule *rule, uint64_t pc,
			    uint64_t record)
{
	struct kernel_records records;

	if (!kernel_records_from(&records, walk->sample, walk->stack, walk->first_record, record) &&
	    !(rule->kind == RULE_STACK_SWITCH && kernel_records_after(&records, walk->sample, pc)))
		return walk_by_recollection(walk, rule, pc, record);
	for (; rule->kind != RULE_ROOT; records.next++) {
		if (records.next == records.end || !bridge_to_record(walk, rule, pc, *records.next))
			return false;
		pc = *records.next & walk->code_address_mask;
		rule = rule_book_find(walk->book, walk->space, pc, true);
		if (!rule || !add_entry(walk->unwinder, pc))
			return false;
	}
	return true;
}

bool walk_beyond_copy(struct unwinding *walk, const struct rule *rule, uint64_t pc, uint64_t record)
{
	uint32_t length = walk->unwinder->length;

	if (!walk->stack.was_too_short && rule->kind != RULE_STACK_SWITCH)
		return false;
	if (!walk->unwinder->reader && walk_by_records(walk, rule, pc, record))
		return true;
	return length == walk->unwinder->length && walk_past_large_frame(walk, rule, pc, record);
}
