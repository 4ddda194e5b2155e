#include "runtime/ruby/stripped.h"

#include <elf.h>

#include "base/containers/vec.h"
#include "binary/binary.h"
#include "binary/disassemble/disassemble.h"

#define LONGEST_FUNCTION 4096

DEFINE_VEC(instruction_vec, struct instruction);

static struct error *decode(struct binary *binary, const struct wanted_symbol *function,
			    struct instruction_vec *instructions)
{
	SCOPED(disassembler) struct disassembler *disassembler = NULL;
	SCOPED(text) struct text code = {};

	if (!function->size || function->size > LONGEST_FUNCTION)
		return NULL;
	TRY(disassembler_create(EM_X86_64, &disassembler));
	TRY(binary_code(binary, binary_offset(binary, function->address), function->size, &code));
	for (size_t at = 0; at < code.length; at += vec_last(instructions)->length)
		TRY(vec_push(instructions,
			     disassembler_decode(disassembler, (const uint8_t *)code.data + at,
						 code.length - at, function->address + at)));
	return NULL;
}

/** 0 unless it uses exactly one. */
static uint64_t only_variable(const struct instruction_vec *function)
{
	uint64_t found = 0;

	vec_for_each(instruction, function) {
		if (instruction->kind != INSTRUCTION_OTHER || !instruction->reference)
			continue;
		if (found && found != instruction->reference)
			return 0;
		found = instruction->reference;
	}
	return found;
}

/** Where it jumps in order to leave; or 0. */
static uint64_t tail_call(const struct instruction_vec *function)
{
	vec_for_each(instruction, function)
		if (instruction->kind == INSTRUCTION_JUMP && instruction->is_direct &&
		    (instruction->target < function->items->address ||
		     instruction->target > vec_last(function)->address))
			return instruction->target;
	return 0;
}

struct error *ruby_find_hidden(struct binary *binary, struct wanted_symbol *vm,
			       struct wanted_symbol *loop)
{
	struct wanted_symbol exported[] = { { "ruby_vm_at_exit" },
					    { "rb_iseq_eval" },
					    { "rb_iseq_eval_main" } };
	SCOPED(vec) struct instruction_vec at_exit = {}, eval = {}, eval_main = {};

	if (binary_machine(binary) != EM_X86_64)
		return NULL;
	TRY(find_symbols(binary, exported, ARRAY_SIZE(exported)));
	TRY(decode(binary, &exported[0], &at_exit));
	TRY(decode(binary, &exported[1], &eval));
	TRY(decode(binary, &exported[2], &eval_main));
	vm->address = vm->address ?: only_variable(&at_exit);

	// Both end by running what they have pushed. The unwind tables tell how long the loop is.
	uint64_t start = tail_call(&eval), offset = binary_offset(binary, start);
	const struct symbol *function = start && start == tail_call(&eval_main) ?
						binary_symbol(binary, offset) :
						NULL;
	if (!loop->address && function && function->start == offset)
		*loop = (struct wanted_symbol){ loop->name, start, function->size };
	return NULL;
}
