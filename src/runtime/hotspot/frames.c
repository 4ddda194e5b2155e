// Compiled methods have frames of a fixed size, and use the frame pointer for data. The interpreter
// and most stubs keep frame records. A sample can also come while a frame is half built, and then
// the instruction at hand, or the registers of the call, tell how far it has got.
#include "runtime/hotspot/frames.h"

#include "runtime/x86_frames.h"

// Under an interpreted frame's record:
#define CALLERS_TOP (1 * WORD)
#define METHOD (3 * WORD)
#define BYTECODE (8 * WORD)
#define FIXED_PART (9 * WORD)

#define MOST_PUSHED 6
#define NEAR 4096 // No more lies between a half-built frame or a stub's and its caller's.

/** Whether Java's code could be returned to at @pc. */
static bool is_return(struct jvm *jvm, uint64_t pc)
{
	if (!pc_range_has(jvm->code, pc) || pc_range_has(jvm->interpreter, pc))
		return pc_range_has(jvm->code, pc);
	const struct jvm_site *site = jvm_site_at(jvm, pc, true);
	return site && (site->is_deoptimized || site->code[JVM_CODE_BEFORE - 5] == 0xe8 ||
			site->code[JVM_CODE_BEFORE - 2] == 0xff);
}

/** Until the interpreter has a frame, %rbx is the method and %r13 the caller's stack pointer. */
static enum managed_step leave_entry(struct jvm *jvm, struct managed_frame *frame)
{
	uint64_t top = register_of(frame, R13), record = register_of(frame, RBP);
	struct caller_frame caller = without_record(frame, WORD);

	managed_frame_add(frame,
			  jvm_method_frame(jvm, jvm_method_at(jvm, register_of(frame, RBX)), -1));
	if (record >= register_of(frame, RSP) && record < top)
		caller = by_record(frame, record);
	else if (word_at(frame, caller.top - WORD) == record)
		caller = without_record(frame, 2 * WORD);
	else if (!is_return(jvm, caller.pc))
		caller.pc = register_of(frame,
					RAX); // It is out of the way while locals are pushed.
	caller.top = top;
	return is_return(jvm, caller.pc) ? go_to(frame, caller) : MANAGED_LOST;
}

static enum managed_step leave_interpreted(struct jvm *jvm, struct managed_frame *frame)
{
	uint64_t top = register_of(frame, RSP), record = register_of(frame, RBP);
	uint64_t in_register = frame->follows_managed ? 0 : register_of(frame, R13);
	bool is_built = record >= top + FIXED_PART;

	if (!frame->is_return_address && in_register - top < NEAR)
		return leave_entry(jvm, frame);
	if (record - top > frame->stack->size || (frame->is_return_address && !is_built)) {
		managed_frame_add(frame, jvm->process->unknown_frame);
		return MANAGED_LOST;
	}
	const struct jvm_method *method =
		jvm_method_at(jvm, record >= top + METHOD ? word_at(frame, record - METHOD) :
							    register_of(frame, RBX));
	uint64_t bytecode = is_built ? word_at(frame, record - BYTECODE) : 0;
	if (method && pc_range_has(method->bytecodes, in_register))
		bytecode = in_register;
	managed_frame_add(frame,
			  jvm_method_frame(jvm, method,
					   method && pc_range_has(method->bytecodes, bytecode) ?
						   (int64_t)(bytecode - method->bytecodes.start) :
						   -1));

	struct caller_frame caller = by_record(frame, record);
	caller.top = word_at(frame, record - CALLERS_TOP);
	return go_to(frame, caller);
}

#define STARTS(code, bytes) (!memcmp(code, bytes, sizeof(bytes) - 1))

static bool has_no_frame(const uint8_t *code)
{
	bool follows_pop = code[-1] == 0x5d || code[-1] == 0xc9;
	return *code == 0x55 || // push %rbp
	       (STARTS(code, "\x89\x84\x24") &&
		code[6] == 0xff) || // The touch of the stack to come.
	       *code == 0xc3 ||	    // ret
	       STARTS(code,
		      "\x41\x85\x02\xc3") || // The poll before it, and that of later versions.
	       (*code == 0x0f && (code[1] == 0x87 || code[1] == 0x85) && code[6] == 0xc3) ||
	       (follows_pop && (STARTS(code, "\x49\x3b") || STARTS(code, "\x4d\x8b") ||
				STARTS(code, "\x49\x81") || STARTS(code, "\x49\x83")));
}

/** False if the instruction at hand is of no prologue or epilogue. */
static bool leave_half_built(const struct jvm_site *site, struct managed_frame *frame,
			     struct caller_frame *caller)
{
	const uint8_t *code = site->code + JVM_CODE_BEFORE;
	bool makes_room = STARTS(code, "\x48\x83\xec") || STARTS(code, "\x48\x81\xec");
	bool saves_record = STARTS(code, "\x48\x89\x6c\x24") || STARTS(code, "\x48\x89\xac\x24");

	if (*code == 0x5d || (code[-1] == 0x55 && (makes_room || STARTS(code, "\x48\x8b\xec"))) ||
	    (makes_room && STARTS(code - 4, "\x55\x48\x8b\xec")))
		*caller = by_record(frame, register_of(frame, RSP));
	else if (site->is_before_entry || has_no_frame(code) ||
		 (makes_room && site->kind == JVM_BLOB_METHOD))
		*caller = without_record(frame, WORD);
	else if (saves_record && STARTS(code - 7, "\x48\x81\xec"))
		*caller = without_record(frame, site->frame_size);
	else
		return false;
	return true;
}

static struct caller_frame by_size(const struct jvm_site *site, struct managed_frame *frame)
{
	return by_record(frame, site->frame_size ?
					register_of(frame, RSP) + site->frame_size - 2 * WORD :
					register_of(frame, RBP));
}

static enum managed_step leave_caller(struct jvm *jvm, const struct jvm_site *site,
				      struct managed_frame *frame)
{
	struct caller_frame caller = by_size(site, frame);
	uint64_t entered_at = register_of(frame, R13);

	if (site->kind == JVM_BLOB_ADAPTER) {
		caller = (struct caller_frame){ word_at(frame, entered_at), entered_at + WORD,
						caller.top - 2 * WORD };
		return is_return(jvm, caller.pc) ? go_to(frame, caller) : MANAGED_LOST;
	}
	// The barrier at a method's entry keeps a word between its record and its return address.
	if (caller.pc == UINT64_MAX)
		caller = (struct caller_frame){ word_at(frame, caller.top), caller.top + WORD,
						caller.record };
	return go_to(frame, caller);
}

/** A stub without a record may have pushed a few registers. */
static struct caller_frame by_search(struct jvm *jvm, struct managed_frame *frame, uint64_t limit)
{
	uint64_t size = WORD;
	while (size < limit && !is_return(jvm, without_record(frame, size).pc))
		size += WORD;
	return without_record(frame, size);
}

static enum managed_step leave_interrupted(struct jvm *jvm, const struct jvm_site *site,
					   struct managed_frame *frame)
{
	struct caller_frame caller = without_record(frame, WORD);
	uint64_t top = register_of(frame, RSP), record = register_of(frame, RBP);

	if (site->kind == JVM_BLOB_ADAPTER) {
		// It moves the return address through %rax, and %r13 keeps the caller's stack
		// pointer.
		uint64_t kept = register_of(frame, R13);
		caller.pc = is_return(jvm, caller.pc) ? caller.pc : register_of(frame, RAX);
		if (kept - top < NEAR)
			caller.top = kept;
	} else if (site->kind == JVM_BLOB_DISPATCH ||
		   (leave_half_built(site, frame, &caller) && is_return(jvm, caller.pc))) {
		return is_return(jvm, caller.pc) ? go_to(frame, caller) : MANAGED_LOST;
	} else if (site->frame_size) {
		caller = by_size(site, frame);
		caller = is_return(jvm, caller.pc) ? caller : without_record(frame, WORD);
	} else {
		// If the record is not the stub's own, the return address lies under it.
		caller = by_search(jvm, frame, min(record - top, MOST_PUSHED * WORD));
		if (!is_return(jvm, caller.pc) && record - top < NEAR)
			return leave_caller(jvm, site, frame);
	}
	return is_return(jvm, caller.pc) ? go_to(frame, caller) : MANAGED_LOST;
}

enum managed_step jvm_step(struct jvm *jvm, struct managed_frame *frame)
{
	uint64_t pc = frame->registers->pc;
	if (pc_range_has(jvm->interpreter, pc))
		return leave_interpreted(jvm, frame);

	const struct jvm_site *site = jvm_site_at(jvm, pc, frame->is_return_address);
	if (site && site->is_deoptimized)
		site = jvm_site_at(jvm, word_at(frame, register_of(frame, RSP) + site->original_pc),
				   true);
	if (!site) {
		managed_frame_add(frame, jvm->process->unknown_frame);
		return MANAGED_LOST;
	}
	for (uint32_t i = 0; i < site->count; i++)
		managed_frame_add(frame, site->functions[i]);
	return frame->is_return_address ? leave_caller(jvm, site, frame) :
					  leave_interrupted(jvm, site, frame);
}
