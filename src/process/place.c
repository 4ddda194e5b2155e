#include "process/place.h"

#include "process/jit/jit.h"

#define LABEL(address) [(address)-LABEL_ADDRESS(0)]
static const char *const labels[] = {
	LABEL(TRUNCATED_ADDRESS) = TRUNCATED_NAME,
	LABEL(KERNEL_ADDRESS) = "[kernel]",
	LABEL(NOT_SAMPLED_ADDRESS) = "[not sampled]",
	LABEL(NEW_THREAD_ADDRESS) = "[new thread]",
	LABEL(WAITING_ADDRESS) = "[waiting]",
	LABEL(PREEMPTED_ADDRESS) = "[preempted]",
	LABEL(EXIT_ADDRESS) = "[exit]",
	LABEL(LOST_ADDRESS) = "[lost]",
	LABEL(PERHAPS_FREED_ADDRESS) = "[perhaps freed]",
};

const char *label_name(uint64_t address)
{
	uint64_t number = address - LABEL_ADDRESS(0);
	return number < ARRAY_SIZE(labels) ? labels[number] : NULL;
}

static struct location locate_return(const struct space *space, unsigned cpumode, uint64_t address)
{
	const struct mapping *mapping = space_mapping(space, cpumode, address);

	// A call may be the last thing in its mapping, or in a generated function, whose offsets
	// are not next to its neighbour's.
	if (!mapping || mapping->jit) {
		struct location call = space_locate(space, cpumode, address - 1);
		if (call.binary && ((call.mapping->jit && jit_offset_is_named(call.offset)) ||
				    binary_symbol(call.binary, call.offset)))
			return (struct location){ call.mapping, call.binary, call.offset + 1 };
	}
	return space_locate_in(space, mapping, address);
}

struct place place_at(const struct space *space, unsigned cpumode, uint64_t address,
		      bool is_return_address, const struct mapping **mapping)
{
	struct location at = { .offset = address };
	enum code_level level = code_level_of(cpumode);

	if (is_label(address)) {
		is_return_address = false;
	} else if (cpumode == ANY_CPUMODE) {
		at = space_locate_any(space, address);
		if (at.mapping ? at.mapping->is_kernel : (int64_t)address < 0)
			level = LEVEL_KERNEL;
		else if (at.mapping || address)
			level = LEVEL_USER;
	} else {
		at = (is_return_address ? locate_return : space_locate)(space, cpumode, address);
	}
	if (mapping)
		*mapping = at.mapping;
	return (struct place){ at.binary, at.offset, address, level, is_return_address };
}

struct error *chain_places(struct place_vec *places, const struct space *space, struct chain chain,
			   unsigned cpumode, bool user_only)
{
	places->count = 0;
	for (struct chain_frame frame = chain_start(chain, cpumode); chain_next(&frame);)
		if (!user_only || frame.cpumode != PERF_RECORD_MISC_KERNEL)
			TRY(vec_push(places, place_at(space, frame.cpumode, frame.address,
						      frame.is_return_address, NULL)));
	return NULL;
}

/** The symbol that is running at @place, or NULL, and the offset of its @instruction. */
static const struct symbol *find_symbol(const struct place *place, uint64_t *instruction)
{
	const struct symbol *at = binary_shown_symbol(place->binary, place->offset);

	*instruction = place->offset;
	if (!place->is_return_address || !place->offset)
		return at;
	if (at && at->start < place->offset) {
		--*instruction;
		return at;
	}
	// The kernel makes up return addresses that are a function's first byte, for new tasks,
	// and glibc's loader has a label right behind its first call.
	if (at && (binary_is_kernel(place->binary) || !strcmp(at->raw_name, "_dl_start_user")))
		return at;
	// Otherwise a call that never returns was the last thing in the function before. If there
	// is none, a signal handler returns to its trampoline, which no call precedes.
	const struct symbol *before = binary_shown_symbol(place->binary, place->offset - 1);
	if (before && before->is_nameless && before->size == 1) // Its unwind entry starts early.
		before = NULL;
	*instruction -= before || !at;
	return before ?: at;
}

size_t place_frames(const struct place *place, unsigned details, struct place_frame *frames)
{
	struct binary *binary = place->binary;
	struct source_frame sources[PLACE_FRAMES_MAX], own = {};
	size_t inlined = 0, count = 0;
	uint64_t instruction;

	if (!binary) {
		*frames = (struct place_frame){ .function = label_name(place->address) };
		return 1;
	}
	const struct symbol *symbol = find_symbol(place, &instruction);
	struct place_frame frame = { .symbol = symbol,
				     .distance = symbol ? place->offset - symbol->start : 0 };
	// What is inlined in folded code is known for only one of its functions.
	if (symbol && symbol->folded && binary_is_ambiguous(binary, symbol))
		details &= ~WITH_INLINES;
	if (details == (WITH_INLINES | WITH_LINES) &&
	    (inlined = binary_source_frames(binary, instruction, sources)))
		own = sources[--inlined];
	else if (details & WITH_INLINES) // A recording may hold the names without the lines.
		inlined = binary_inlines(binary, instruction, sources);
	else if (details & WITH_LINES)
		binary_line(binary, instruction, &own.file, &own.line);

	own.function = symbol ? binary_symbol_name(binary, symbol) : NULL;
	sources[inlined] = own;
	for (size_t i = 0; i <= inlined; i++) {
		frame.function = sources[i].function;
		frame.file = sources[i].file;
		frame.line = sources[i].line;
		frame.start_line = sources[i].start_line;
		frame.is_inlined = i < inlined;
		if (frame.function || !frame.is_inlined)
			frames[count++] = frame;
	}
	return count;
}

const char *place_called_from(const struct place *place, const struct place *caller)
{
	uint64_t instruction;
	const struct symbol *symbol = place->binary ? find_symbol(place, &instruction) : NULL;
	if (!symbol || !binary_is_ambiguous(place->binary, symbol) || !caller->binary ||
	    !caller->is_return_address)
		return NULL;
	const char *callee = binary_callee(caller->binary, caller->offset);
	return callee ? binary_folded_name(place->binary, symbol, callee) : NULL;
}
