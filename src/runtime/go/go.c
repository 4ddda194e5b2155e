// Go's own table gives the depth of each frame, in stripped binaries too.
//
// The runtime does its work, and calls C, on a thread's system stack. What lies above such a call
// there is left over from the thread's start: the true callers are on the goroutine's stack, and
// only the frame pointer leads to them.
#include "base/file.h"
#include "binary/go/pclntab.h"
#include "binary/handles.h"
#include "process/space.h"
#include "runtime/go/rivals.h"
#include "runtime/runtimes.h"
#include "unwind/calls.h"

#define PROLOGUE_SIZE 16 // No function has switched stacks this early, or made its record before.
#define MAX_FUNCTION_SIZE (1 << 20)

/** They have left the goroutine, which may go on elsewhere, or are not back from a signal stack. */
static const char *const abandoners[] = { "runtime.mcall",
					  "runtime.morestack",
					  "gogo",
					  "runtime.sigreturn",
					  "runtime.sigreturn__sigaction",
					  NULL };
static const char *const injected[] = { "runtime.asyncPreempt", "runtime.sigpanic",
					"runtime.sigpanic0", NULL };

static bool is_among(const char *const *names, const char *name)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

/** At "ret", or at the "add $N,%rsp" before it, the frame pointer is the caller's again. */
static bool is_leaving(struct binary *binary, uint64_t offset)
{
	uint8_t code[5];
	return read_code(binary, offset, sizeof(code), code) &&
	       (code[0] == 0xc3 || (!memcmp(code, "\x48\x83\xc4", 3) && code[4] == 0xc3));
}

/** Whether @address is well clear of the instructions that make and unmake its frame. */
static bool is_in_body(const struct pclntab *table, const struct go_function *function,
		       uint64_t address, int32_t depth)
{
	return address - function->start > PROLOGUE_SIZE &&
	       pclntab_stack_depth(table, function, address - PROLOGUE_SIZE - 1) == depth &&
	       pclntab_stack_depth(table, function, address + sizeof(uint64_t)) == depth;
}

static bool rule_for_go(const struct arch_frames *frames, struct binary *binary, uint64_t offset,
			bool is_return_address, struct rule *rule)
{
	const struct pclntab *table = binary_go_table(binary);
	uint64_t address = binary_address(binary, offset);
	struct go_function function;

	if (!table || !pclntab_function_at(table, address, &function))
		return false;
	if (function.flags & GO_TOP_FRAME || starts_with(function.name, "_rt0_") ||
	    is_among(abandoners, function.name)) {
		*rule = (struct rule){ RULE_ROOT };
		return true;
	}
	int32_t depth = pclntab_stack_depth(table, &function, address);
	bool keeps_record = depth > 0 && frames->word_size == 8;
	if (function.flags & GO_WRITES_STACK_POINTER &&
	    (is_return_address ||
	     (address - function.start >= PROLOGUE_SIZE && !is_leaving(binary, offset)))) {
		// Only on x86-64 does the frame pointer outlast a switch in every release.
		bool leads_back = !frames->has_link_register && frames->word_size == 8;
		*rule = (struct rule){ leads_back ? RULE_STACK_SWITCH : RULE_UNKNOWABLE,
				       .flags = keeps_record ? RULE_KEEPS_RECORD : 0 };
		return true;
	}
	// Around vfork() the return address is taken off the stack.
	if (depth == -frames->word_size) {
		*rule = (struct rule){ RULE_STACK_SWITCH };
		return true;
	}
	if (frames->has_link_register || depth < 0)
		return false;
	*rule = rule_for_fixed_frame(frames, depth);
	rule->kind = RULE_OFFSETS;
	rule->flags = is_among(injected, function.name) ? RULE_WAS_INJECTED : 0;
	if (keeps_record && rule_add_slot(rule, frames->frame_pointer, -2L * frames->word_size) &&
	    (is_return_address || is_in_body(table, &function, address, depth)))
		rule->flags |= RULE_KEEPS_RECORD;
	return true;
}

/** The return address of @caller's call of @target. If it has several, only its start is certain.
 */
static uint64_t find_call(const struct arch_frames *frames, struct binary *binary,
			  const struct go_function *caller, uint64_t target)
{
	uint64_t start = binary_offset(binary, caller->start), size = caller->end - caller->start,
		 found = 0;
	SCOPED(free) uint8_t *code = size <= MAX_FUNCTION_SIZE ? malloc(size) : NULL;
	int64_t displacement;

	if (!code || !read_code(binary, start, size, code))
		return 0;
	for (uint64_t end = ARCH_MAX_CALL_SIZE; end <= size; end++)
		if (frames->ends_in_call(code + end - ARCH_MAX_CALL_SIZE, &displacement) &&
		    displacement && caller->start + end + displacement == target)
			found = start + (found ? 1 : end);
	return found;
}

static bool find_called(const struct arch_frames *frames, struct binary *binary,
			uint64_t return_offset, struct go_function *called)
{
	uint8_t code[ARCH_MAX_CALL_SIZE];
	int64_t displacement;

	return read_code(binary, return_offset - sizeof(code), sizeof(code), code) &&
	       frames->ends_in_call(code, &displacement) && displacement &&
	       pclntab_function_at(binary_go_table(binary),
				   binary_address(binary, return_offset) + displacement, called);
}

/** A closure is called PARENT.funcN. */
static bool find_parent(const struct pclntab *table, uint64_t address, struct go_function *parent)
{
	struct go_function closure;

	if (!pclntab_function_at(table, address, &closure) || !strrchr(closure.name, '.'))
		return false;
	size_t length = strrchr(closure.name, '.') - closure.name;
	for (uint32_t i = 0; i < table->function_count; i++)
		if (pclntab_function(table, i, parent) &&
		    !strncmp(parent->name, closure.name, length) && !parent->name[length])
			return true;
	return false;
}

/**
 * The records skip the caller of a function without a frame, such as systemstack before Go 1.21.
 * That is whatever the next frame called, or, if it called through a pointer, the closure's parent.
 */
static uint64_t find_hidden_caller(const struct arch_frames *frames, struct binary *binary,
				   uint64_t callee, uint64_t offset, uint64_t outer)
{
	const struct pclntab *table = binary_go_table(binary);
	struct go_function frameless, caller;

	if (!table || !pclntab_function_at(table, binary_address(binary, offset), &frameless) ||
	    pclntab_stack_depth(table, &frameless, binary_address(binary, offset)) > 0)
		return 0;
	if ((outer && find_called(frames, binary, outer, &caller)) ||
	    (callee && find_parent(table, binary_address(binary, callee), &caller)))
		return find_call(frames, binary, &caller, frameless.start);
	return 0;
}

/** Whether the stub in @late that Go made for a C function is for the one that the sample was in.
 */
static bool is_stub_of_callee(struct late_frames *late, const char *stub_name)
{
	struct location at = space_locate(late->space, PERF_RECORD_MISC_USER, late->callee);
	const struct symbol *callee = at.binary ? binary_symbol(at.binary, at.offset) : NULL;
	const char *name = strrchr(stub_name, '.') ?: "";
	struct stack_copy *stack = &late->arguments;
	uint64_t word;

	if (!callee || (!starts_with(name, "._Cfunc_") && !starts_with(name, "._C2func_")))
		return false;
	// The wrapper on the C side may have jumped to the function itself.
	if (!strcmp(callee->raw_name, strchr(name + 2, '_') + 1))
		return true;
	for (uint64_t address = stack->start; stack_read(stack, address, &word);
	     address += stack->word_size)
		if (word == late->callee - (at.offset - callee->start))
			return true;
	return false;
}

/**
 * The sample fixes the C function and how deep the goroutine was. Up to the stub, that is proof.
 * Beyond, a caller stands unless others could take its place and leave the depth as it is.
 */
static size_t vouch_for_callers(const struct arch_frames *frames, struct late_frames *late)
{
	struct location first = space_locate(late->space, PERF_RECORD_MISC_USER, late->callers[0]);
	const struct pclntab *table = first.binary ? binary_go_table(first.binary) : NULL;
	SCOPED(go_calls) struct go_calls calls = {};
	struct go_function callee, caller, called;

	if (!table)
		return 0;
	uint64_t bias = late->callers[0] - binary_address(first.binary, first.offset);
	size_t count = 0;
	do {
		if (count == late->count ||
		    !pclntab_function_at(table, late->callers[count++] - bias - 1, &callee))
			return 0;
	} while (starts_with(callee.name, "runtime."));
	if (!is_stub_of_callee(late, callee.name) || !go_calls_read(&calls, first.binary))
		return 0;
	for (; count < late->count; count++, callee = caller) {
		uint64_t site = late->callers[count] - bias;
		if (!pclntab_function_at(table, site - 1, &caller) ||
		    (find_called(frames, first.binary, binary_offset(first.binary, site),
				 &called) &&
		     called.start != callee.start))
			break;
		enum rivalry rivalry = find_rival(&calls, callee.start,
						  (struct go_path){ late->callers + count,
								    late->count - count, bias });
		if (rivalry == RIVAL_ELSEWHERE)
			break;
		if (rivalry == RIVAL_IN_CALLER)
			late->callers[count] = bias + caller.start + 1;
	}
	return count;
}

const struct runtime go_runtime = { .vouch_for_callers = vouch_for_callers,
				    .rule_for_compiled = rule_for_go,
				    .find_hidden_caller = find_hidden_caller };
