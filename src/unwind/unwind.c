// A sample's user stack comes in one of three forms: addresses that the kernel found by frame
// pointers, the CPU's own record of calls, or registers and a copy of the stack's bytes.
//
// The last is unwound here, a frame at a time: find the rule for the frame's pc, and apply it. A
// frame is added only if its pc lies in code, and the stack counts as complete only where a rule
// says that there is no caller. Any other end gets the mark, so that no view takes the last frame
// that could be found for a root.
#include "unwind/unwind.h"

#include <inttypes.h>

#include "process/ranges.h"
#include "unwind/calls.h"
#include "unwind/kernel/reports.h"
#include "unwind/unwinding.h"

#define DEFAULT_KERNEL_DEPTH 127 // kernel.perf_event_max_stack, which an attr need not state.
#define MAX_PUSHED 7

#define CACHE_LINE 64
#define PREFETCHED (16 << 10)
#define USUAL_BRANCH_DEPTH 32 // Where a recording does not say.

struct error *unwinder_create(const struct arch *arch, const struct runtime *const *runtimes,
			      struct unwinder **ret)
{
	if (!(*ret = calloc(1, sizeof(**ret))))
		return error_no_memory();
	(*ret)->arch = (*ret)->book.arch = arch;
	(*ret)->narrow_book.arch = arch->narrow_machine ?
					   arch_by_elf_machine(arch->narrow_machine) :
					   arch;
	(*ret)->book.runtimes = (*ret)->narrow_book.runtimes = runtimes;
	return NULL;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	rule_book_deinit(&unwinder->book);
	rule_book_deinit(&unwinder->narrow_book);
	recollections_deinit(&unwinder->recollections);
	free(unwinder);
}

void unwinder_borrow_rules(struct unwinder *unwinder, struct unwinder *lender)
{
	unwinder->book.shared = lender->book.shared = &lender->book.own;
	unwinder->narrow_book.shared = lender->narrow_book.shared = &lender->narrow_book.own;
}

void unwinder_set_live(struct unwinder *unwinder, bool is_live)
{
	unwinder->is_live = is_live;
}

void unwinder_use_reader(struct unwinder *unwinder, struct frame_reader *reader)
{
	unwinder->reader = reader;
}

void unwinder_forget(struct unwinder *unwinder, const struct binary *binary)
{
	rule_book_forget(&unwinder->book, binary);
	rule_book_forget(&unwinder->narrow_book, binary);
}

void unwinder_explain(const struct unwinder *unwinder, struct notices *notices)
{
	const struct rule_book *book = &unwinder->book;
	if (book->located)
		notice_verbose(notices,
			       "unwinding located %" PRIu64 " addresses and compiled %" PRIu64
			       " of them into %" PRIu64 " rules",
			       book->located, book->compiled, book->distinct);
}

/** A marker says that the address after it is an instruction's own, and no return address. */
static bool add_exact(struct unwinder *unwinder, uint64_t pc)
{
	return add_entry(unwinder, PERF_CONTEXT_USER) && add_entry(unwinder, pc);
}

static uint32_t user_part_of(const struct sample *sample)
{
	uint32_t at = 0;
	while (at < sample->callchain_length && sample->callchain[at] != PERF_CONTEXT_USER)
		at++;
	return at;
}

static void start_with(struct unwinder *unwinder, const struct sample *sample, uint32_t count)
{
	unwinder->length = min(count, (uint32_t)CHAIN_MAX_LENGTH - 1);
	if (count)
		memcpy(unwinder->entries, sample->callchain, unwinder->length * sizeof(uint64_t));
}

static void start_with_kernel_part(struct unwinder *unwinder, const struct sample *sample)
{
	start_with(unwinder, sample, user_part_of(sample));
	if (!unwinder->length && sample->cpumode == PERF_RECORD_MISC_KERNEL) {
		add_entry(unwinder, PERF_CONTEXT_KERNEL);
		add_entry(unwinder, sample->ip);
	}
}

static void load_registers(const struct arch *arch, const struct sample_regs *sampled,
			   struct registers *registers)
{
	const unaligned_u64 *value = sampled->values;

	registers->known = 0;
	registers->values[arch->frames->frame_pointer] = 0;
	for (uint64_t mask = sampled->mask; mask; mask &= mask - 1, value++) {
		int bit = __builtin_ctzll(mask);
		if (bit < arch->register_count && bit != arch->ip_bit &&
		    arch->registers[bit].dwarf >= 0)
			registers_set(registers, arch->registers[bit].dwarf,
				      arch->word_size == 4 ? (uint32_t)*value : *value);
	}
}

/** A signature starts where the kernel's addresses end, which is just above the highest mapping. */
static uint64_t code_address_mask(const struct arch *arch, const struct space *space)
{
	const struct mapped_range *highest = space->user;
	if (arch->code_address_mask == UINT64_MAX || !highest)
		return arch->code_address_mask;
	while (highest->above)
		highest = highest->above;
	return UINT64_MAX >> __builtin_clzll((highest->end - 1) | 1);
}

/** Move to the frame above by @rule, provided that it is higher on the stack and in code. */
static inline enum step step_by(struct unwinding *walk, const struct rule *rule)
{
	const struct arch *arch = walk->arch;
	struct registers *registers = &walk->registers;
	const uint64_t *top = &registers->values[arch->frames->stack_pointer];
	uint64_t old_top = *top, old_pc = registers->pc;
	enum step step = rule_apply(rule, arch->frames, &walk->stack, registers);

	if (step > STEP_TO_INTERRUPTED)
		return step;
	registers->pc &= walk->code_address_mask;
	if (step == STEP_TO_CALLER &&
	    (*top < old_top || (*top == old_top && registers->pc == old_pc)))
		return STEP_FAILED;
	walk->rule = rule_book_find(walk->book, walk->space, registers->pc, step == STEP_TO_CALLER);
	return walk->rule ? step : STEP_FAILED;
}

/** Try @rule, and leave the frame as it was if it leads to no caller. */
static bool try_step(struct unwinding *walk, const struct rule *rule)
{
	struct registers before = walk->registers;
	const struct rule *rule_before = walk->rule;

	if (step_by(walk, rule) == STEP_TO_CALLER &&
	    !(rule->flags & RULE_IS_INFERRED && walk->rule->flags & RULE_AFTER_NO_CALL))
		return true;
	walk->registers = before;
	walk->rule = rule_before;
	return false;
}

/** The word that lies @pushed words above the stack pointer, if it is an address in code. */
static bool code_address_at(struct unwinding *walk, unsigned pushed, uint64_t *address)
{
	uint64_t top;
	return registers_get(&walk->registers, walk->arch->frames->stack_pointer, &top) &&
	       stack_read(&walk->stack, top + (uint64_t)pushed * walk->stack.word_size, address) &&
	       rule_book_find(walk->book, walk->space, *address, true);
}

/** Whether the return address is still where the call of this very function put it. */
static bool has_no_frame(struct unwinding *walk)
{
	const struct arch_frames *frames = walk->arch->frames;
	const struct registers *registers = &walk->registers;
	uint64_t address, record, saved;

	if (!frames->has_link_register)
		return code_address_at(walk, 0, &address) &&
		       follows_call_of(frames, walk->space, address, registers->pc);
	if (!registers_get(registers, frames->return_address, &address) ||
	    !registers_get(registers, frames->frame_pointer, &record))
		return false;
	address &= walk->code_address_mask;
	bool is_saved = stack_read(&walk->stack, record + sizeof(record), &saved) &&
			(saved & walk->code_address_mask) == address;
	// The function's own calls would have left the link register pointing into it.
	return !is_saved && follows_call(frames, walk->space, address) &&
	       is_outside_function(walk->space, address - 1, registers->pc);
}

/** Code that uses the frame pointer for data has often just pushed the registers it must keep. */
static bool step_by_search(struct unwinding *walk)
{
	const struct arch_frames *frames = walk->arch->frames;
	uint64_t address;

	for (unsigned pushed = 0; !frames->has_link_register && pushed <= MAX_PUSHED; pushed++) {
		if (code_address_at(walk, pushed, &address) &&
		    follows_call(frames, walk->space, address)) {
			struct rule rule = rule_for_fixed_frame(frames, pushed * frames->word_size);
			walk->searched_from = walk->searched_from ?: walk->unwinder->length;
			return try_step(walk, &rule);
		}
	}
	return false;
}

/**
 * Leave a function without CFI that was stopped at any instruction, so perhaps with no frame. The
 * frame pointer would then skip its caller, so what is certain comes before it, and a search after.
 */
static bool step_without_cfi(struct unwinding *walk)
{
	const struct arch_frames *frames = walk->arch->frames;

	if (walk->rule->kind == RULE_GUESS && try_step(walk, walk->rule))
		return true;
	if (has_no_frame(walk)) {
		struct rule rule = rule_for_fixed_frame(frames, 0);
		bool has_stepped = try_step(walk, &rule);
		if (frames->has_link_register) // It may still have made room on the stack.
			walk->registers.known &= ~(1u << frames->stack_pointer);
		return has_stepped;
	}
	return try_step(walk, &(struct rule){ RULE_FRAME_POINTER }) || step_by_search(walk);
}

/**
 * Whoever reads a sleeping thread gets no frame pointer, and its callees may not have saved that.
 * The prologue tells where it is.
 */
static bool recover_frame_pointer(struct unwinding *walk, bool is_return_address)
{
	const struct arch_frames *frames = walk->arch->frames;
	struct registers *registers = &walk->registers;
	uint64_t top;
	int64_t distance;

	if (!registers_get(registers, frames->stack_pointer, &top) ||
	    !rule_book_place_frame_pointer(walk->book, walk->space, registers->pc,
					   is_return_address, &distance))
		return false;
	registers_set(registers, frames->frame_pointer, top + distance);
	return true;
}

/** Leave a frame whose rule was read off its instructions, or else as if there were no rule. */
static enum step step_by_inference(struct unwinding *walk, bool is_return_address)
{
	const struct arch_frames *frames = walk->arch->frames;
	const struct rule *rule = walk->rule;
	bool never_returns = rule->flags & RULE_NEVER_RETURNS;

	// Assembly may count on its helpers to keep any register.
	uint32_t volatiles = walk->registers.known &
			     ~(frames->callee_saved | 1u << frames->return_address);
	if (rule->flags & RULE_IS_INFERRED && try_step(walk, rule)) {
		walk->registers.known |= volatiles;
		return STEP_TO_CALLER;
	}
	// The frame pointer may be that of a frame further up.
	if (rule->flags & RULE_IS_INFERRED && walk->stack.was_too_short && !never_returns)
		return STEP_FAILED;
	// A function with no frame that nothing called, and that stays for good, began its stack.
	if (is_return_address && never_returns && rule->kind == RULE_OFFSETS &&
	    rule->cfa_offset == walk->stack.word_size)
		return STEP_AT_ROOT;
	if (!is_return_address)
		return step_without_cfi(walk) ? STEP_TO_CALLER : STEP_FAILED;
	return try_step(walk, &(struct rule){ RULE_FRAME_POINTER }) ||
			       (never_returns && step_by_search(walk)) ?
		       STEP_TO_CALLER :
		       STEP_FAILED;
}

static inline enum step step_up(struct unwinding *walk, bool is_return_address)
{
	const struct arch_frames *frames = walk->arch->frames;
	const struct rule *rule = walk->rule;
	bool has_no_cfi = rule->kind == RULE_GUESS || rule->kind == RULE_FRAME_POINTER;

	if (unlikely(rule->cfa_register == frames->frame_pointer &&
		     walk->registers.values[frames->frame_pointer] == UNREAD_REGISTER) &&
	    !recover_frame_pointer(walk, is_return_address))
		return STEP_FAILED;
	if (unlikely(rule->flags & (RULE_IS_INFERRED | RULE_NEVER_RETURNS) ||
		     (has_no_cfi && !is_return_address)))
		return step_by_inference(walk, is_return_address);
	enum step step = step_by(walk, rule);
	bool is_planted = step == STEP_TO_CALLER && walk->rule->flags & RULE_IS_PLANTED;
	return is_planted && !has_no_cfi ? STEP_AT_ROOT : step;
}

/** As step_up(), but the runtime sees the frame first, and may put its functions in its place. */
static enum step step_up_managed(struct unwinding *walk, bool is_return_address)
{
	struct unwinder *unwinder = walk->unwinder;
	struct managed_frame *frame = &unwinder->managed;
	const uint64_t *top = &walk->registers.values[walk->arch->frames->stack_pointer];
	uint64_t old_top = *top;

	frame->registers = &walk->registers;
	frame->stack = &walk->stack;
	frame->space = walk->space;
	frame->is_return_address = is_return_address;
	frame->follows_managed = is_return_address && frame->count;
	frame->lacks_cfi = rule_lacks_cfi(walk->rule);
	frame->count = 0;
	enum managed_step step = unwinder->reader->read(unwinder->reader, frame);
	unwinder->length -= !!frame->count;
	for (uint32_t i = 0; i < frame->count; i++)
		if (!add_entry(unwinder, frame->functions[i]))
			return STEP_FAILED;
	if (step == MANAGED_AS_NATIVE)
		return step_up(walk, is_return_address);
	if (step == MANAGED_LOST || *top < old_top + is_return_address)
		return STEP_FAILED;
	walk->rule = rule_book_find(walk->book, walk->space, walk->registers.pc, true);
	return walk->rule ? STEP_TO_CALLER : STEP_FAILED;
}

/** A thread's first frame clears the frame pointer, and its callee saves that in its record. */
static bool ends_frame_records(const struct unwinding *walk, const struct rule *previous)
{
	uint64_t record;
	return previous->kind == RULE_FRAME_POINTER && walk->rule->kind == RULE_FRAME_POINTER &&
	       registers_get(&walk->registers, walk->arch->frames->frame_pointer, &record) &&
	       !record;
}

/**
 * Whether the frame at @pc, whose return address is 0, is a thread's first. Precise events have
 * older registers than their stack, where 0 is the commonest word. But whoever starts a stack
 * clears the frame pointer, or plants a return address that no call has left.
 */
static bool is_first_frame(const struct unwinding *walk, uint64_t pc, bool is_return_address)
{
	const struct arch_frames *frames = walk->arch->frames;
	uint64_t record;
	return !walk->has_older_registers ||
	       (registers_get(&walk->registers, frames->frame_pointer, &record) && !record) ||
	       (is_return_address && !follows_call(frames, walk->space, pc));
}

/** The stack that was left may lie in the copy too. */
static enum step step_across_switch(struct unwinding *walk)
{
	const struct arch_frames *frames = walk->arch->frames;
	struct stack_copy stack = walk->stack;
	uint64_t record, outer;

	if (!registers_get(&walk->registers, frames->frame_pointer, &record) ||
	    !stack_read(&stack, record + frames->word_size, &outer) ||
	    !bridge_to_record(walk, walk->rule, walk->registers.pc, outer))
		return STEP_FAILED;
	return step_by(walk, &(struct rule){ RULE_FRAME_POINTER });
}

const uint64_t *unwinder_stack_pointers(const struct unwinder *unwinder)
{
	return unwinder->stack_pointers;
}

/**
 * Do what walk_to_root() would, for as long as one plain frame leads to another well within the
 * copy, which is nearly always. Returns whether it has moved.
 */
static bool pass_plain_frames(struct unwinding *walk)
{
	const struct arch_frames *frames = walk->arch->frames;
	struct unwinder *unwinder = walk->unwinder;
	struct registers *registers = &walk->registers;
	const struct stack_copy stack = walk->stack;
	const struct rule *rule = walk->rule;
	const uint32_t first = unwinder->length;
	uint32_t length = first, known = registers->known;
	uint64_t top = registers->values[frames->stack_pointer];

	while (rule->flags & RULE_IS_PLAIN && known >> rule->cfa_register & 1 &&
	       length < CHAIN_MAX_LENGTH - 1) {
		uint64_t cfa = registers->values[rule->cfa_register] + rule->cfa_offset, pc = 0;
		if (cfa <= top || cfa - stack.start < PLAIN_REACH || cfa - stack.start > stack.size)
			break;
		const char *frame = (const char *)stack.bytes + (cfa - stack.start);
		const struct rule_slot *end = rule->slots + rule->slot_count;

		memcpy(&pc, frame + end[-1].offset, sizeof(pc));
		pc &= walk->code_address_mask;
		const struct rule *next = pc ? rule_book_find(walk->book, walk->space, pc, true) :
					       NULL;
		if (!next || !(next->flags & RULE_IS_PLAIN))
			break;
		for (const struct rule_slot *slot = rule->slots; slot < end; slot++) {
			memcpy(&registers->values[slot->number], frame + slot->offset, sizeof(pc));
			known |= 1u << slot->number;
		}
		known = (known & frames->callee_saved) | 1u << frames->stack_pointer;
		unwinder->stack_pointers[length - 1] = top;
		registers->values[frames->stack_pointer] = top = cfa;
		unwinder->entries[length++] = registers->pc = pc;
		rule = next;
	}
	registers->known = known;
	walk->rule = rule;
	unwinder->length = length;
	return length > first;
}

static bool walk_to_root(struct unwinding *walk)
{
	struct unwinder *unwinder = walk->unwinder;

	for (enum step step = STEP_TO_INTERRUPTED;;) {
		if (likely(!unwinder->reader) && pass_plain_frames(walk))
			step = STEP_TO_CALLER;

		const struct rule *rule = walk->rule;
		uint64_t pc = walk->registers.pc;
		bool is_return_address = step == STEP_TO_CALLER;
		unwinder->stack_pointers[unwinder->length - 1] =
			walk->registers.values[walk->arch->frames->stack_pointer];
		uint64_t record = 0;
		registers_get(&walk->registers, walk->arch->frames->frame_pointer, &record);
		uint32_t length = walk->unwinder->length;
		step = unlikely(rule->kind == RULE_STACK_SWITCH) ? step_across_switch(walk) :
		       unlikely(unwinder->reader) ? step_up_managed(walk, is_return_address) :

						    step_up(walk, is_return_address);
		if (unlikely(step == STEP_FAILED))
			return length == walk->unwinder->length &&
			       walk_beyond_copy(walk, rule, pc, record);
		if (step > STEP_TO_INTERRUPTED)
			return step == STEP_AT_ROOT ||
			       (step == STEP_TO_ZERO &&
				is_first_frame(walk, pc, is_return_address));
		if (!(step == STEP_TO_CALLER ? add_entry : add_exact)(walk->unwinder,
								      walk->registers.pc))
			return false;
		// Compiled Java keeps data in the frame pointer.
		if (ends_frame_records(walk, rule) && !unwinder->reader)
			return true;
	}
}

static enum stack_end unwind_copy(struct unwinder *unwinder, const struct sample *sample,
				  const struct space *space, uint64_t pc)
{
	bool is_narrow = sample->user_regs.abi == PERF_SAMPLE_REGS_ABI_32;
	struct rule_book *book = is_narrow ? &unwinder->narrow_book : &unwinder->book;
	const struct arch *arch = book->arch;
	struct unwinding walk;

	walk.arch = arch;
	walk.book = book;
	walk.unwinder = unwinder;
	walk.code_address_mask = code_address_mask(arch, space);
	walk.has_older_registers = sample->event->attr.precise_ip;
	walk.searched_from = 0;
	walk.space = space;
	walk.stack = (struct stack_copy){ sample->user_stack, .size = sample->user_stack_size,
					  .word_size = arch->word_size };
	// In execve() and exit() the registers outlive the program: there is no stack any more.
	if (!sample->user_stack_size && sample->cpumode == PERF_RECORD_MISC_KERNEL &&
	    arch->frames &&
	    (!space_locate(space, PERF_RECORD_MISC_USER, pc).mapping ||
	     follows_system_call(arch->frames, space, pc)))
		return STACK_ABSENT;
	if (!add_exact(unwinder, pc) || !arch->frames || is_narrow != (arch->word_size == 4) ||
	    !sample_regs_get(&sample->user_regs, arch->sp_bit, &walk.stack.start) ||
	    !(walk.rule = rule_book_find(book, space, pc, false)))
		return STACK_CUT;
	// Each frame's place depends on the last, so the misses would come one after the other.
	for (uint64_t at = 0; at < min(walk.stack.size, (uint64_t)PREFETCHED); at += CACHE_LINE)
		__builtin_prefetch((const char *)sample->user_stack + at);
	load_registers(arch, &sample->user_regs, &walk.registers);
	walk.registers.pc = pc;
	walk.sample = sample;
	walk.first_record = walk.registers.values[arch->frames->frame_pointer];
	if (walk_to_root(&walk))
		return STACK_COMPLETE;
	unwinder->length = walk.searched_from ?: unwinder->length;
	bool was_full = sample->user_stack_size &&
			sample->user_stack_size == sample->user_stack_capacity;
	return was_full && walk.stack.was_too_short ? STACK_BEYOND_COPY : STACK_CUT;
}

static enum stack_end take_walk(struct unwinder *unwinder, const struct sample *sample,
				const struct space *space)
{
	struct walked_frames frames = { unwinder->entries, unwinder->stack_pointers,
					unwinder->length, CHAIN_MAX_LENGTH - 1 };
	bool is_proved = report_add_frames(sample->walk, space, &frames);

	unwinder->length = frames.length;
	return is_proved ? STACK_COMPLETE : STACK_CUT;
}

static enum stack_end follow_branches(struct unwinder *unwinder, const struct sample *sample)
{
	uint32_t user_part = user_part_of(sample);

	if (user_part + 1 < sample->callchain_length)
		add_exact(unwinder, sample->callchain[user_part + 1]);
	else if (sample->cpumode == PERF_RECORD_MISC_USER)
		add_exact(unwinder, sample->ip);
	for (uint32_t i = 0; i < sample->branch_count; i++)
		if (!add_exact(unwinder, sample->branches[i].from))
			return STACK_CUT;
	// A call stack in the CPU loses its oldest calls when it is full.
	uint32_t depth = sample->event->branch_depth ?: USUAL_BRANCH_DEPTH;
	return sample->branch_count >= depth ? STACK_CUT : STACK_AS_RECORDED;
}

bool stacks_are_unwound(const struct header *header)
{
	vec_for_each(event, &header->events)
		if ((*event)->attr.sample_type & PERF_SAMPLE_STACK_USER ||
		    (*event)->attr.sample_max_stack == UNWOUND_MAX_STACK)
			return true;
	return false;
}

static bool met_kernel_limit(const struct sample *sample)
{
	uint32_t limit = sample->event->attr.sample_max_stack ?: DEFAULT_KERNEL_DEPTH, depth = 0;

	if (likely(sample->callchain_length < limit))
		return false;
	for (uint32_t i = 0; i < sample->callchain_length; i++)
		depth += sample->callchain[i] < PERF_CONTEXT_MAX;
	return depth == limit;
}

static bool saves_return_address(const struct arch_frames *frames, const struct rule *rule)
{
	for (unsigned i = 0; i < rule->slot_count; i++)
		if (rule->slots[i].number == frames->return_address)
			return true;
	return rule->kind != RULE_OFFSETS && rule->kind != RULE_GUESS;
}

/** Frame pointers skip the caller of a function that keeps it in the link register. */
static bool add_leafs_caller(struct unwinder *unwinder, const struct sample *sample,
			     const struct space *space)
{
	const struct arch *arch = unwinder->arch;
	uint32_t leaf = user_part_of(sample) + 1;
	uint64_t caller;
	if (!arch->frames || !arch->frames->has_link_register || leaf >= sample->callchain_length ||
	    sample->callchain_length >= CHAIN_MAX_LENGTH - 1 ||
	    sample->event->attr.sample_max_stack == UNWOUND_MAX_STACK ||
	    !sample_regs_get(&sample->user_regs, arch->frames->return_address, &caller))
		return false;

	const struct rule *rule = rule_book_find(&unwinder->book, space, sample->callchain[leaf],
						 false);
	caller &= code_address_mask(arch, space);
	if (!rule || saves_return_address(arch->frames, rule) ||
	    !rule_book_find(&unwinder->book, space, caller, true))
		return false;
	start_with(unwinder, sample, leaf + 1);
	add_entry(unwinder, caller);
	for (uint32_t at = leaf + 1; at < sample->callchain_length; at++)
		add_entry(unwinder, sample->callchain[at]);
	return true;
}

static enum stack_end finish(struct unwinder *unwinder, enum stack_end end, struct chain *chain)
{
	if (end >= STACK_CUT)
		unwinder->entries[unwinder->length++] = TRUNCATED_ADDRESS;
	*chain = (struct chain){ unwinder->entries, unwinder->length };
	return end;
}

enum stack_end unwind_sample(struct unwinder *unwinder, const struct sample *sample,
			     const struct space *space, struct chain *chain)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	uint64_t pc;

	if (sample->walk) {
		start_with_kernel_part(unwinder, sample);
		return finish(unwinder, take_walk(unwinder, sample, space), chain);
	}
	// Some tools unwind while recording, leave the attr as it was, and store no registers.
	if (attr->sample_type & PERF_SAMPLE_STACK_USER &&
	    (sample->user_stack_size || sample->user_stack_capacity ||
	     user_part_of(sample) == sample->callchain_length) &&
	    sample_regs_get(&sample->user_regs, unwinder->arch->ip_bit, &pc) && pc) {
		start_with_kernel_part(unwinder, sample);
		return finish(unwinder, unwind_copy(unwinder, sample, space, pc), chain);
	}
	if (sample->branch_count && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
		start_with_kernel_part(unwinder, sample);
		return finish(unwinder, follow_branches(unwinder, sample), chain);
	}

	if (unlikely(sample->raw_chain_length)) {
		unwinder->length = 0;
		for (uint32_t at = 0; at < sample->raw_chain_length; at++)
			if (!add_entry(unwinder, sample->raw_chain[at]))
				return finish(unwinder, STACK_CUT, chain);
		return finish(unwinder, STACK_AS_RECORDED, chain);
	}
	if (unlikely(sample->user_regs.mask) && add_leafs_caller(unwinder, sample, space))
		return finish(unwinder, met_kernel_limit(sample) ? STACK_CUT : STACK_AS_RECORDED,
			      chain);

	*chain = (struct chain){ sample->callchain, sample->callchain_length };
	if (chain_is_truncated(*chain))
		return STACK_CUT;
	if (met_kernel_limit(sample)) {
		start_with(unwinder, sample, sample->callchain_length);
		return finish(unwinder, STACK_CUT, chain);
	}
	return user_part_of(sample) < chain->length ? STACK_AS_RECORDED : STACK_ABSENT;
}
