// Code without CFI still has to return. So its instructions are followed from where it stopped to
// a return, with each register held as a formula over the registers and the stack of that moment.
// Whatever the epilogue loads the return address and the saved registers from is where they are.
// That needs no symbols, and copes with prologues half run and with realigned stacks.
//
// A function that never returns, or only through a jump table, is followed the other way: from its
// symbol to where it stopped.
//
// Calls are taken to return and to leave the stack as it was. The unwinder checks every result.
#include "unwind/infer.h"

#include <dwarf.h>

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "binary/disassemble/disassemble.h"

#define MAX_INSTRUCTIONS 16384
#define MAX_FORKS 512
#define MAX_STORES 24
#define MAX_LOADS 2 // A saved register, by way of a saved stack pointer.
#define GENERAL_REGISTERS 16
#define LONGEST_INSTRUCTION 15
#define WINDOW 256
#define MAX_NESTING 2

// Origins other than a register.
#define UNKNOWN (-1)
#define MOVED_STACK (-2) // The stack pointer, after it was aligned or moved by a variable amount.

/** origin + offsets[0], and then, for each load, the word at that address + the next offset. */
struct derivation {
	int16_t origin;
	uint8_t loads;
	int32_t offsets[MAX_LOADS + 1];
};

static const struct derivation unknown = { UNKNOWN };

struct code_path {
	uint64_t pc;
	struct derivation registers[GENERAL_REGISTERS];
	struct {
		struct derivation address, value;
	} stores[MAX_STORES];
	unsigned store_count;
	struct derivation top_at_call; // The highest stack pointer at any call, if there was one.
	uint64_t called;	       // By that call; 0 if it was indirect.
	bool has_popped;	       // The stack pointer last moved up.
	bool is_straight;	       // It has met no call and no branch.
};

struct exploration {
	const struct inference *inference;
	bool seeks_pc; // And not a return.
	struct code_path path;
	VEC(struct code_path) forks; // Branches not taken yet.
	struct map visited;
	bool is_partial; // Some path could not be followed to its end.
	bool halts;
	unsigned nesting; // Within explorations of callers.

	uint64_t window_start;
	size_t window_size;
	uint8_t window[WINDOW];
};

static void exploration_deinit(struct exploration *run)
{
	vec_deinit(&run->forks);
	map_deinit(&run->visited);
}
DEFINE_SCOPED_VALUE(exploration);

static struct derivation plus(struct derivation derivation, int32_t amount)
{
	int32_t *offset = &derivation.offsets[derivation.loads];
	return __builtin_add_overflow(*offset, amount, offset) ? unknown : derivation;
}

/** False unless @a and @b differ by a constant. */
static bool subtract(struct derivation a, struct derivation b, int64_t *difference)
{
	*difference = (int64_t)a.offsets[a.loads] - b.offsets[b.loads];
	return a.origin != UNKNOWN && a.origin == b.origin && a.loads == b.loads &&
	       !memcmp(a.offsets, b.offsets, a.loads * sizeof(*a.offsets));
}

static bool is_same(struct derivation a, struct derivation b)
{
	int64_t difference;
	return subtract(a, b, &difference) && !difference;
}

/** Where @value was loaded from, if it is a word of memory as it stood at the start. */
static struct derivation address_of(struct derivation value)
{
	if (!value.loads || value.offsets[value.loads])
		return unknown;
	value.loads--;
	return value;
}

static struct derivation value_in(const struct code_path *path, int number)
{
	return number == NO_REGISTER ? unknown : path->registers[number];
}

static void assign(struct code_path *path, int number, struct derivation value)
{
	if (number != NO_REGISTER)
		path->registers[number] = value;
}

static struct derivation load(const struct code_path *path, struct derivation address)
{
	for (unsigned i = 0; i < path->store_count; i++)
		if (is_same(path->stores[i].address, address))
			return path->stores[i].value;
	if (address.origin < 0 || address.loads == MAX_LOADS)
		return unknown;
	address.offsets[++address.loads] = 0;
	return address;
}

/** What matters is stored first, by the prologue. */
static void store(struct code_path *path, struct derivation address, struct derivation value)
{
	unsigned at = 0;

	while (at < path->store_count && !is_same(path->stores[at].address, address))
		at++;
	if (at == path->store_count) {
		if (at == MAX_STORES || address.origin == UNKNOWN || value.origin == UNKNOWN)
			return;
		path->stores[path->store_count++].address = address;
	}
	path->stores[at].value = value;
}

static void forget(struct code_path *path, uint32_t registers)
{
	for (int number = 0; number < GENERAL_REGISTERS; number++)
		if (registers >> number & 1)
			path->registers[number] = unknown;
}

static void perform(const struct arch_frames *frames, struct code_path *path, struct effect effect)
{
	struct derivation *top = &path->registers[frames->stack_pointer], old_top = *top;
	struct derivation value = unknown, base = unknown;
	int64_t rise;

	if (effect.kind == EFFECT_LEAVE) {
		*top = path->registers[frames->frame_pointer];
		effect.kind = EFFECT_POP;
		effect.value = frames->frame_pointer;
	}
	if (effect.kind != EFFECT_NONE) {
		value = value_in(path, effect.value);
		base = plus(value_in(path, effect.base), effect.amount);
	}
	struct derivation slot = *top;
	forget(path, effect.written);
	if (effect.kind == EFFECT_SUM) {
		assign(path, effect.value, base);
	} else if (effect.kind == EFFECT_LOAD) {
		assign(path, effect.value, load(path, base));
	} else if (effect.kind == EFFECT_STORE) {
		store(path, base, value);
	} else if (effect.kind == EFFECT_PUSH) {
		*top = plus(slot, -frames->word_size);
		store(path, *top, value);
	} else if (effect.kind == EFFECT_POP) {
		*top = plus(slot, frames->word_size);
		assign(path, effect.value, load(path, slot));
	}
	if (top->origin == UNKNOWN)
		*top = (struct derivation){ MOVED_STACK };
	if (!is_same(*top, old_top))
		path->has_popped = subtract(*top, old_top, &rise) && rise > 0;
}

static struct instruction fetch(struct exploration *run, struct effect *effect)
{
	const struct inference *inference = run->inference;
	uint64_t pc = run->path.pc, at = pc - run->window_start;

	if (at >= run->window_size || run->window_size - at < LONGEST_INSTRUCTION) {
		run->window_start = pc;
		run->window_size = inference->read(inference, pc, run->window, WINDOW);
		at = 0;
	}
	if (!run->window_size)
		return (struct instruction){ .kind = INSTRUCTION_INVALID };
	return disassembler_analyze(inference->disassembler, run->window + at,
				    run->window_size - at, pc, effect);
}

enum progress { PATH_GOES_ON, PATH_ENDS, PATH_IS_LOST, PATH_RETURNS };

static enum progress branch(struct exploration *run, const struct instruction *instruction)
{
	struct code_path *path = &run->path;
	uint64_t next = path->pc;

	path->is_straight = false;
	// A jump through the GOT, or right after an epilogue, calls a function that returns for us.
	// That is no proof that it returns, which a nested exploration is after.
	if (!instruction->is_direct)
		return !run->seeks_pc && !run->nesting &&
				       (instruction->reference || path->has_popped) ?
			       PATH_RETURNS :
			       PATH_IS_LOST;
	path->pc = instruction->target;
	if (instruction->kind == INSTRUCTION_JUMP)
		return PATH_GOES_ON;
	if (!map_find(&run->visited, path->pc)) {
		SCOPED(error)
		struct error *err = run->forks.count < MAX_FORKS ? vec_push(&run->forks, *path) :
								   NULL;
		run->is_partial |= err || run->forks.count == MAX_FORKS;
	}
	path->pc = next;
	return PATH_GOES_ON;
}

/** No register is forgotten: code that uses one after a call knows that it was kept. */
static void note_call(const struct arch_frames *frames, struct code_path *path, uint64_t target)
{
	struct derivation top = path->registers[frames->stack_pointer];
	int64_t rise;

	if (!subtract(top, path->top_at_call, &rise) || rise >= 0) {
		path->top_at_call = top;
		path->called = target;
	}
	path->is_straight = path->has_popped = false;
}

static enum progress advance(struct exploration *run)
{
	const struct arch_frames *frames = run->inference->frames;
	struct code_path *path = &run->path;
	struct map_entry *visit = map_ensure(&run->visited, path->pc);
	struct effect effect;

	if (!visit || run->visited.count > MAX_INSTRUCTIONS)
		return PATH_IS_LOST;
	if (visit->value++)
		return PATH_ENDS;
	struct instruction instruction = fetch(run, &effect);
	path->pc += instruction.length;
	switch (instruction.kind) {
	case INSTRUCTION_INVALID:
		return PATH_IS_LOST;
	case INSTRUCTION_RETURN:
		return run->seeks_pc ? PATH_ENDS : PATH_RETURNS;
	case INSTRUCTION_JUMP:
	case INSTRUCTION_CONDITIONAL_JUMP:
		return branch(run, &instruction);
	case INSTRUCTION_CALL:
		if (instruction.is_direct && instruction.target == path->pc) { // To learn its pc.
			perform(frames, path, (struct effect){ EFFECT_PUSH, NO_REGISTER });
			return PATH_GOES_ON;
		}

		note_call(frames, path, instruction.is_direct ? instruction.target : 0);
		return PATH_GOES_ON;
	default:
		run->halts |= effect.kind == EFFECT_HALT && path->is_straight;
		if (effect.kind == EFFECT_HALT || effect.kind == EFFECT_TRAP)
			return PATH_ENDS;
		perform(frames, path, effect);
		return PATH_GOES_ON;
	}
}

/** The CFA by a path that is about to return. */
static struct derivation cfa_at_return(const struct arch_frames *frames,
				       const struct code_path *path)
{
	struct derivation slot = address_of(load(path, path->registers[frames->stack_pointer]));
	bool is_below_top = slot.origin == frames->stack_pointer && !slot.loads &&
			    slot.offsets[0] < 0;

	return is_below_top ? unknown : plus(slot, frames->word_size);
}

static bool explore(struct exploration *run, uint64_t pc);

/**
 * Compiled code that calls has made room on the stack, if only to align it. With none, the path has
 * run off the end of a call that never returns, into the next function; unless the call does
 * return.
 */
static bool has_overrun(const struct exploration *run)
{
	const struct code_path *path = &run->path;
	struct inference callee = *run->inference;
	SCOPED(exploration) struct exploration inner = { &callee, .nesting = run->nesting + 1 };

	if (!is_same(path->top_at_call, path->registers[callee.frames->stack_pointer]))
		return false;
	callee.is_return_address = false;
	return !path->called || inner.nesting > MAX_NESTING || !explore(&inner, path->called);
}

/** Where the direct call that returns to the frame went, or 0. */
static uint64_t last_called(const struct inference *inference)
{
	uint8_t code[ARCH_MAX_CALL_SIZE];
	int64_t displacement = 0;

	if (inference->read(inference, inference->pc - sizeof(code), code, sizeof(code)) ==
	    sizeof(code))
		inference->frames->ends_in_call(code, &displacement);
	return displacement ? inference->pc + displacement : 0;
}

/** Follow every path from @pc until one arrives, and leave that in run->path. */
static bool explore(struct exploration *run, uint64_t pc)
{
	const struct inference *inference = run->inference;
	const struct arch_frames *frames = inference->frames;
	struct code_path *path = &run->path;

	*path = (struct code_path){ pc, .top_at_call = unknown, .is_straight = true };
	for (int16_t number = 0; number < GENERAL_REGISTERS; number++)
		path->registers[number] = (struct derivation){ number };
	if (!run->seeks_pc && inference->is_return_address) {
		path->top_at_call = path->registers[frames->stack_pointer];
		path->called = last_called(inference);
	}
	while (!run->seeks_pc || path->pc != inference->pc) {
		enum progress progress = advance(run);
		if (progress == PATH_GOES_ON)
			continue;
		if (progress == PATH_RETURNS && !has_overrun(run)) {
			if (cfa_at_return(frames, path).origin >= 0)
				return true;
			progress = PATH_IS_LOST;
		}
		run->is_partial |= progress == PATH_IS_LOST;
		if (!run->forks.count)
			return false;
		*path = run->forks.items[--run->forks.count];
	}
	return true;
}

/** Restate @rule, which has its slots, for a CFA that lies behind a saved stack pointer. */
static bool load_cfa(struct derivation cfa, struct arena *arena, struct rule *rule)
{
	struct rule_expressions *all = arena_new(arena, struct rule_expressions);
	struct cfi_operation *next = arena_array(arena, 3 + 2 * rule->slot_count, sizeof(*next));

	if (!all || !next)
		return false;
	all->cfa = (struct cfi_expression){ next, 3 };
	*next++ = (struct cfi_operation){ cfa.origin, cfa.offsets[0], DW_OP_bregx };
	*next++ = (struct cfi_operation){ .code = DW_OP_deref };
	*next++ = (struct cfi_operation){ cfa.offsets[1], .code = DW_OP_plus_uconst };
	for (unsigned i = 0; i < rule->slot_count; i++) {
		all->registers[rule->slots[i].number] = (struct cfi_expression){ next, 2 };
		*next++ = (struct cfi_operation){ .code = DW_OP_call_frame_cfa };
		*next++ = (struct cfi_operation){ rule->slots[i].offset,
						  .code = DW_OP_plus_uconst };
	}
	*rule = (struct rule){ RULE_EXPRESSIONS, .flags = RULE_IS_INFERRED, .expressions = all };
	return true;
}

static struct rule rule_with_cfa(const struct arch_frames *frames, int number, int32_t offset)
{
	struct rule rule = { RULE_OFFSETS, number, .flags = RULE_IS_INFERRED,
			     .cfa_offset = offset };

	rule_add_slot(&rule, frames->return_address, -frames->word_size);
	return rule;
}

static bool rule_from_epilogue(const struct arch_frames *frames, const struct code_path *path,
			       struct arena *arena, struct rule *rule)
{
	struct derivation cfa = cfa_at_return(frames, path);
	int64_t offset;

	*rule = rule_with_cfa(frames, cfa.origin, cfa.offsets[0]);
	for (int number = 0; number < GENERAL_REGISTERS; number++)
		if (frames->callee_saved >> number & 1 &&
		    subtract(address_of(path->registers[number]), cfa, &offset))
			rule_add_slot(rule, number, offset);
	return !cfa.loads || load_cfa(cfa, arena, rule);
}

static bool rule_from_prologue(const struct arch_frames *frames, const struct code_path *path,
			       struct rule *rule)
{
	struct derivation cfa = { frames->stack_pointer, .offsets = { frames->word_size } };
	int64_t offset;

	// The frame pointer holds even where a callee has popped its arguments.
	int base = frames->frame_pointer;
	if (!subtract(cfa, path->registers[base], &offset) &&
	    !subtract(cfa, path->registers[base = frames->stack_pointer], &offset))
		return false;
	*rule = rule_with_cfa(frames, base, (int32_t)offset);
	uint32_t unsaved = frames->callee_saved;
	for (unsigned i = 0; i < path->store_count; i++) {
		struct derivation value = path->stores[i].value;
		if (value.origin >= 0 && unsaved >> value.origin & 1 &&
		    is_same(value, (struct derivation){ value.origin }) &&
		    subtract(path->stores[i].address, cfa, &offset) &&
		    rule_add_slot(rule, value.origin, offset))
			unsaved &= ~(1u << value.origin);
	}
	return true;
}

struct rule infer_rule(const struct inference *inference, struct arena *arena)
{
	const struct arch_frames *frames = inference->frames;
	SCOPED(exploration) struct exploration onward = { inference };
	SCOPED(exploration) struct exploration hither = { inference, .seeks_pc = true };
	struct rule rule;

	if (explore(&onward, inference->pc) &&
	    rule_from_epilogue(frames, &onward.path, arena, &rule))
		return rule;
	if (onward.halts)
		return (struct rule){ RULE_ROOT };
	uint8_t flags = onward.is_partial ? 0 : RULE_NEVER_RETURNS;
	if (!inference->has_start || !explore(&hither, inference->start) ||
	    !rule_from_prologue(frames, &hither.path, &rule))
		return (struct rule){ RULE_FRAME_POINTER, .flags = flags };
	rule.flags |= flags;
	return rule;
}

bool infer_frame_pointer(const struct inference *inference, int64_t *distance)
{
	const struct arch_frames *frames = inference->frames;
	SCOPED(exploration) struct exploration hither = { inference, .seeks_pc = true };

	return inference->has_start && explore(&hither, inference->start) &&
	       subtract(hither.path.registers[frames->frame_pointer],
			hither.path.registers[frames->stack_pointer], distance);
}
