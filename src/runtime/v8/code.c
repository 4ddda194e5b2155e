#include "runtime/v8/code.h"

#include "runtime/v8/owners.h"

#define CODE_ALIGNMENT 16
#define LARGEST_CODE (4 << 20)
#define PAGE 4096
#define LONGEST_PROLOGUE 256
#define LONGEST_EPILOGUE 28
#define INLINING_SHIFT 31 // A position's bits from here on: which inlined call it is in, plus 1.

struct v8_code {
	struct witness witness;
	uint64_t start;
	uint64_t data;		 // For deoptimization, or the bytecode.
	struct cursor positions; // For baseline code, the length of its prologue and of each
				 // bytecode's code.
	struct cursor inlinings, bytecodes;
};

struct v8_inlining {
	uint64_t position; // Of the call.
	int32_t literal;   // -1 for the function itself.
};

static int64_t unfold(uint64_t folded)
{
	return (int64_t)(folded >> 1 ^ -(folded & 1));
}

/** That of the last entry at or before @offset, or 0. */
static uint64_t position_at(const struct v8_heap *v8, struct cursor table, uint64_t offset)
{
	uint64_t at = 0, position = 0;

	while (cursor_left(&table)) {
		// The lowest bits only tell statements from expressions.
		at += cursor_uleb128(&table) >> (V8_MAJOR >= 14 ? 2 : 1);
		int64_t step = unfold(cursor_uleb128(&table));
		if (at > offset || table.failed)
			break;
		position += step;
	}
	return position;
}

const struct v8_bytecode *v8_bytecode_at(struct v8_heap *v8, uint64_t array, uint64_t closure)
{
	struct v8_bytecode *bytecode = findings_get(v8->found, V8_BYTECODES, array);

	if (!bytecode || !witness_holds(v8->process, &bytecode->witness)) {
		if (v8_type(v8, array) != V8_AT(TYPE_BYTECODE) ||
		    !(bytecode = findings_alloc(v8->found, sizeof(*bytecode))))
			return NULL;
		// Its length and what it is first to point to, in one word, cannot both stay the
		// same.
		bytecode->witness = witness_take(v8->process, array - 1 + 12, sizeof(uint64_t));
		bytecode->length = (uint32_t)bytecode->witness.value;
		bytecode->positions = v8_bytes(v8, v8_member(v8, array, V8_MAJOR >= 12 ? 24 : 32),
					       V8_ARRAY_HEAD);
		findings_add(v8->found, V8_BYTECODES, array, bytecode);
	}
	if (unlikely(!bytecode->function))
		bytecode->function = v8_function_at(v8, v8_owner_of(v8, array, closure));
	return bytecode;
}

uint64_t v8_bytecode_frame(const struct v8_heap *v8, const struct v8_bytecode *bytecode,
			   uint64_t offset)
{
	// A frame counts from the array's pointer, and a table from one before the first bytecode.
	uint64_t at = offset + 2 - V8_AT(BYTECODE_HEAD);
	// A handler may have put the register of the offset to other use.
	uint64_t position = at <= bytecode->length ? position_at(v8, bytecode->positions, at) : 0;

	return v8_function_frame(v8, bytecode->function, position);
}

static bool heads_instructions(struct v8_heap *v8, uint64_t address, uint64_t map)
{
	if (!v8->instructions_map && map & 1 && !(map >> 47) &&
	    v8_type(v8, address + 1) == V8_AT(TYPE_INSTRUCTIONS))
		v8->instructions_map = map;
	return map && map == v8->instructions_map;
}

/** The object whose instructions hold @pc is the nearest before it. 0 if there is none. */
static uint64_t find_instructions(struct v8_heap *v8, uint64_t pc, uint64_t lowest)
{
	uint64_t words[PAGE / sizeof(uint64_t)];

	lowest = max(lowest, pc - LARGEST_CODE);
	for (uint64_t page = pc - pc % PAGE;
	     page >= lowest && interpreter_read(v8->process, words, PAGE, page); page -= PAGE)
		for (uint64_t at = PAGE; at;)
			if (page + (at -= CODE_ALIGNMENT) < pc &&
			    heads_instructions(v8, page + at, words[at / sizeof(*words)]))
				return page + at + 1;
	return 0;
}

static struct v8_code *read_code(struct v8_heap *v8, uint64_t instructions)
{
	// From 11 on, all but the instructions are in an object of their own.
	struct witness witness = witness_take(
		v8->process, instructions - 1 + (V8_MAJOR > 10 ? 8 : 32), sizeof(uint64_t));
	uint64_t object = V8_MAJOR > 10 ? witness.value : instructions;
	struct v8_code *code;

	if ((V8_MAJOR > 10 && v8_member(v8, object, 32) != instructions) ||
	    !(code = findings_alloc(v8->found, sizeof(*code))))
		return NULL;
	*code = (struct v8_code){ witness,
				  V8_MAJOR > 10 ? v8_member(v8, object, 40) :
						  instructions - 1 + 128,
				  v8_member(v8, object, v8_code_data_offset(v8)) };
	code->positions =
		v8_bytes(v8, v8_member(v8, object, v8_code_data_offset(v8) + sizeof(uint64_t)),
			 V8_ARRAY_HEAD);
	if (v8_type(v8, code->data) == V8_AT(TYPE_BYTECODE))
		code->bytecodes = v8_bytes(v8, code->data, V8_AT(BYTECODE_HEAD));
	else
		code->inlinings = v8_bytes(v8, v8_element(v8, code->data, V8_MAJOR >= 13 ? 8 : 7),
					   V8_ARRAY_HEAD);
	return findings_add(v8->found, V8_CODES, instructions, code);
}

/** Nothing for code that no function was compiled to, such as a regular expression's. */
static void add_functions(struct v8_heap *v8, const struct v8_code *code, uint64_t pc,
			  struct managed_frame *frame)
{
	uint64_t literals = v8_element(v8, code->data, V8_MAJOR >= 13 ? 3 : 2);
	uint64_t own = v8_element(v8, code->data, V8_MAJOR >= 13 ? 7 : 6);
	uint64_t position = position_at(v8, code->positions, pc - code->start + 1);
	struct v8_inlining inlining;

	if (v8_integer(v8_member(v8, code->data, sizeof(uint64_t))) < 8)
		return;
	if (v8_type(v8, own) != V8_AT(TYPE_SHARED))
		own = v8_member(v8, own, sizeof(uint64_t)); // It is wrapped.
	for (uint16_t call; (call = position >> INLINING_SHIFT) && frame->count < MOST_INLINED;
	     position = inlining.position) {
		if (call > cursor_left(&code->inlinings) / sizeof(inlining)) {
			managed_frame_add(frame, v8->process->unknown_frame);
			position = 0;
			break;
		}
		memcpy(&inlining, code->inlinings.at + (call - 1) * sizeof(inlining),
		       sizeof(inlining));
		uint64_t shared = inlining.literal < 0 ? own :
							 v8_element(v8, literals, inlining.literal);
		managed_frame_add(frame,
				  v8_function_frame(v8, v8_function_at(v8, shared), position));
	}
	managed_frame_add(frame, v8_function_frame(v8, v8_function_at(v8, own), position));
}

/** That of the bytecode that the baseline code at @pc was made from, as a frame keeps it; or 0. */
static uint32_t baseline_offset(struct v8_heap *v8, const struct v8_code *code, uint64_t pc)
{
	const uint64_t opcodes = V8_AT(OPCODES),
		       table = v8->process->settings.root + (int32_t)V8_AT(SIZES);
	struct cursor lengths = code->positions, bytecodes = code->bytecodes;
	uint64_t end = code->start + cursor_uleb128(&lengths);
	uint8_t sizes[3 * UINT8_MAX];

	if (pc < end || !opcodes || opcodes > UINT8_MAX ||
	    !interpreter_read(v8->process, sizes, 3 * opcodes, table))
		return 0;
	while ((end += cursor_uleb128(&lengths)) <= pc && !lengths.failed) {
		// The first two opcodes only widen the operands of the next.
		uint8_t opcode = cursor_u8(&bytecodes), width = opcode < 2 ? opcode + 1 : 0;
		opcode = width ? cursor_u8(&bytecodes) : opcode;
		if (opcode >= opcodes)
			return 0;
		cursor_slice(&bytecodes, sizes[width * opcodes + opcode] - 1);
	}
	return lengths.failed || bytecodes.failed ?
		       0 :
		       V8_AT(BYTECODE_HEAD) - 1 + (bytecodes.at - code->bytecodes.at);
}

/** V8 has used both encodings of a move between registers. */
static const uint8_t *find_code(const uint8_t *code, size_t size, const char *one,
				const char *other)
{
	return memmem(code, size, one, strlen(one)) ?: memmem(code, size, other, strlen(other));
}

static bool has_record_at(const struct v8_heap *v8, const struct v8_code *code, uint64_t pc)
{
	uint8_t bytes[LONGEST_PROLOGUE];
	size_t size = remote_read_some(v8->process->pid, bytes, sizeof(bytes), code->start);
	// push %rbp; mov %rsp,%rbp. Code that takes over a running loop has its record already.
	const uint8_t *push = find_code(bytes, size, "\x55\x48\x89\xe5", "\x55\x48\x8b\xec");

	if (push && pc - code->start <= (size_t)(push + 1 - bytes))
		return false;
	// mov %rbp,%rsp; pop %rbp
	return interpreter_read(v8->process, bytes, LONGEST_EPILOGUE, pc - LONGEST_EPILOGUE) &&
	       !find_code(bytes, LONGEST_EPILOGUE, "\x48\x8b\xe5\x5d", "\x48\x89\xec\x5d");
}

const struct v8_site *v8_site_at(struct v8_heap *v8, uint64_t pc, uint64_t start)
{
	struct v8_site *site = findings_get(v8->found, V8_SITES, pc);
	if (likely(site && witness_holds(v8->process, &site->code->witness)))
		return site;

	uint64_t instructions = find_instructions(v8, pc, start),
		 unknown = v8->process->unknown_frame;
	struct v8_code *code = findings_get(v8->found, V8_CODES, instructions);
	struct managed_frame named = {};
	if (!instructions || (!(code && witness_holds(v8->process, &code->witness)) &&
			      !(code = read_code(v8, instructions))))
		return NULL;
	bool is_baseline = v8_type(v8, code->data) == V8_AT(TYPE_BYTECODE), is_whole = true;
	if (!is_baseline)
		add_functions(v8, code, pc, &named);
	bool is_stub = !is_baseline && !named.count;
	if (is_stub)
		managed_frame_add(&named, interpreter_plain_frame(v8->process,
								  "[regular expression or stub]"));
	if (!(site = findings_alloc(v8->found,
				    sizeof(*site) + named.count * sizeof(*named.functions))))
		return NULL;
	*site = (struct v8_site){ code, .is_stub = is_stub, .count = named.count };
	if (is_baseline) {
		site->bytecode = code->data;
		site->has_record = (site->offset = baseline_offset(v8, code, pc));
	} else if (!is_stub) {
		site->has_record = has_record_at(v8, code, pc);
	}
	for (uint32_t i = 0; i < named.count; i++)
		is_whole &= (site->functions[i] = named.functions[i]) != unknown;
	// The collector may have moved what the code points to.
	if (is_whole)
		findings_add(v8->found, V8_SITES, pc, site);
	else
		code->witness.checked_at = 0;
	return site;
}
