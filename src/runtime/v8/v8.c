// V8, as Node has it. Its frames keep records, and are in the copy of the stack. What they point
// to is read from the process a moment later, and its type is checked, since the collector moves
// it.
#include <elf.h>
#include <sys/mman.h>

#include "binary/binary.h"
#include "runtime/runtimes.h"
#include "runtime/v8/code.h"
#include "runtime/x86_frames.h"

#define OLDEST 10 // In Node 18.
#define NEWEST 14 // In Node 26.
#define MOST_PUSHED 24

// Under the record of a function that is not optimised. Other frames have an integer for a context.
#define CONTEXT (1 * WORD)
#define CLOSURE (2 * WORD)
#define BYTECODE (4 * WORD)
#define OFFSET (5 * WORD)

static struct error *recognise(struct interpreter *interpreter, struct binary *binary)
{
	enum { MAJOR = V8_SIZES, INTEGER_SHIFT, ANY_FUNCTION, SIZES };
	struct wanted_symbol symbols[] = {
		[V8_TYPE_BYTECODE] = { "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE" },
		[V8_TYPE_CODE] = { "v8dbg_type_Code__CODE_TYPE" },
		[V8_TYPE_INSTRUCTIONS] = { "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE" },
		[V8_TYPE_SCOPE] = { "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE" },
		[V8_TYPE_SCRIPT] = { "v8dbg_type_Script__SCRIPT_TYPE" },
		[V8_TYPE_SHARED] = { "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" },
		[V8_FUNCTION_SHARED] = { "v8dbg_class_JSFunction__shared__SharedFunctionInfo" },
		[V8_BYTECODE_HEAD] = { "v8dbg_class_BytecodeArray__data__uintptr_t" },
		[V8_SCOPE_FIRST_NAME] = { "v8dbg_scopeinfo_idx_first_vars" },
		[MAJOR] = { "_ZN2v88internal7Version6major_E" },
		[INTEGER_SHIFT] = { "v8dbg_SmiShiftSize" },
		[ANY_FUNCTION] = { "_ZN2v82V810GetVersionEv" },
		[SIZES] = { "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE" },
	};
	struct peek_settings *settings = &interpreter->settings;

	TRY(find_symbols(binary, symbols, ARRAY_SIZE(symbols)));
	if (!symbols[ANY_FUNCTION].address)
		return NULL; // Only the program that loads the library.
	for (int i = 0; i < ANY_FUNCTION; i++)
		read_initial_data(binary, symbols[i].address, &settings->at[i],
				  sizeof(*settings->at));
	settings->version = settings->at[MAJOR];
	if (settings->version < OLDEST || settings->version > NEWEST)
		return error_new(ERROR_UNSUPPORTED,
				 "sonde knows V8 %d to %d, of Node 18 to 26, and not V8 %u", OLDEST,
				 NEWEST, settings->version);
	if (settings->at[INTEGER_SHIFT] != 31 || binary_machine(binary) != EM_X86_64)
		return error_new(
			ERROR_UNSUPPORTED,
			"sonde knows V8's frames only on x86-64, and without compressed pointers");
	settings->at[V8_TYPE_INSTRUCTIONS] = settings->at[V8_TYPE_INSTRUCTIONS] ?:
						     settings->at[V8_TYPE_CODE];
	settings->root = interpreter->loop[0].start = interpreter->loop[0].end =
		symbols[ANY_FUNCTION].address;
	settings->at[V8_SIZES] = symbols[SIZES].address - settings->root;
	settings->at[V8_OPCODES] = symbols[SIZES].size / 3;
	return NULL;
}

/** The mapping of @pc, if that is generated code or the runtime's own. */
static const struct mapping *code_at(const struct v8_heap *v8, const struct managed_frame *frame,
				     uint64_t pc)
{
	const struct mapping *mapping =
		space_locate(frame->space, PERF_RECORD_MISC_USER, pc).mapping;
	return mapping && mapping->prot & PROT_EXEC &&
			       (mapping->jit || (mapping->binary &&
						 mapping->binary->id == v8->process->binary_id)) ?
		       mapping :
		       NULL;
}

static const struct v8_bytecode *bytecode_of(struct v8_heap *v8, struct managed_frame *frame)
{
	uint64_t record = register_of(frame, RBP), array = word_at(frame, record - BYTECODE);
	return record - OFFSET >= register_of(frame, RSP) &&
			       word_at(frame, record - CONTEXT) & array & 1 ?
		       v8_bytecode_at(v8, array, word_at(frame, record - CLOSURE)) :
		       NULL;
}

/** The interpreter keeps its place in %r9 and %r12, and saves it in the frame only for a call. */
static void add_interpreted(struct v8_heap *v8, const struct v8_bytecode *bytecode,
			    struct managed_frame *frame)
{
	uint64_t record = register_of(frame, RBP), saved = word_at(frame, record - OFFSET);
	uint64_t offset = saved & 1 ? 0 : v8_integer(saved);

	if (offset && register_of(frame, R12) == word_at(frame, record - BYTECODE))
		offset = register_of(frame, R9) ?: offset;
	managed_frame_add(frame, v8_bytecode_frame(v8, bytecode, offset));
}

/**
 * Whether @pc could be a return to the code whose record the frame has. Stale ones lie in the slots
 * that a frame has yet to use.
 */
static bool could_own_record(struct v8_heap *v8, struct managed_frame *frame, uint64_t pc)
{
	const struct mapping *mapping = code_at(v8, frame, pc);
	const struct v8_site *site = mapping && mapping->jit ?
					     v8_site_at(v8, pc - 1, mapping->start) :
					     NULL;
	uint64_t record = register_of(frame, RBP);

	if (!site || site->is_stub)
		return mapping;
	if (!(word_at(frame, record - CONTEXT) & 1))
		return false;
	// In place of bytecode, a builtin has an integer.
	uint64_t shared = v8_member(v8, word_at(frame, record - CLOSURE), V8_AT(FUNCTION_SHARED));
	return v8_member(v8, shared, V8_SHARED_DATA) & 1 ||
	       v8_type(v8, shared) != V8_AT(TYPE_SHARED);
}

/** How many bytes the sampled code has on the stack, if it has no record of its own; else 0. */
static uint64_t size_without_record(struct v8_heap *v8, struct managed_frame *frame,
				    bool is_builtin)
{
	uint64_t top = register_of(frame, RSP), record = register_of(frame, RBP);

	if (record == top)
		return 0;
	if (word_at(frame, top) == record && code_at(v8, frame, word_at(frame, top + WORD)))
		return 2 * WORD;
	// A builtin that is called from JavaScript may push registers before it makes a frame.
	uint64_t limit = is_builtin && word_at(frame, record - CONTEXT) & 1 ? MOST_PUSHED * WORD :
									      WORD;
	for (uint64_t size = WORD; size <= min(limit, record - top); size += WORD)
		if (could_own_record(v8, frame, word_at(frame, top + size - WORD)))
			return size;
	return 0;
}

/** Until its frame is made, the closure is in %rdi. */
static void add_baseline(struct v8_heap *v8, const struct v8_site *site,
			 struct managed_frame *frame, bool is_unmade)
{
	uint64_t closure = is_unmade ? register_of(frame, RDI) :
				       word_at(frame, register_of(frame, RBP) - CLOSURE);
	const struct v8_bytecode *bytecode = v8_bytecode_at(v8, site->bytecode, closure);

	managed_frame_add(frame, bytecode ? v8_bytecode_frame(v8, bytecode, site->offset) :
					    v8->process->unknown_frame);
}

static void add_compiled(struct v8_heap *v8, const struct v8_site *site,
			 struct managed_frame *frame, bool is_unmade)
{
	for (uint32_t i = 0; i < site->count; i++)
		managed_frame_add(frame, site->functions[i]);
	if (site->bytecode)
		add_baseline(v8, site, frame, is_unmade);
}

/** Whether the frame's closure cannot be read at all, so that it may be any function's. */
static bool has_gone(const struct v8_heap *v8, struct managed_frame *frame)
{
	uint64_t closure = word_at(frame, register_of(frame, RBP) - CLOSURE);
	return closure & 1 && !v8_member(v8, closure, 0);
}

static enum managed_step read_frame(struct interpreter *process, struct managed_frame *frame)
{
	struct v8_heap *v8 = process->state = process->state ?: calloc(1, sizeof(*v8));
	if (!v8)
		return MANAGED_AS_NATIVE;
	v8->process = process;
	v8->found = &process->findings;

	const struct mapping *mapping = code_at(v8, frame, frame->registers->pc);
	// A jitdump gives generated code rules too.
	if (!mapping || !(mapping->jit || frame->lacks_cfi))
		return MANAGED_AS_NATIVE;
	const struct v8_site *site =
		mapping->jit ? v8_site_at(v8, frame->registers->pc - frame->is_return_address,
					  mapping->start) :
			       NULL;
	uint64_t size = frame->is_return_address || (site && site->has_record) ?
				0 :
				size_without_record(v8, frame, !mapping->jit);
	uint64_t record = register_of(frame, RBP);
	uint32_t known = frame->registers->known;
	v8->roots = register_of(frame, R13);
	if (site) {
		add_compiled(v8, site, frame, size);
	} else if (!size) {
		const struct v8_bytecode *bytecode = bytecode_of(v8, frame);
		if (bytecode)
			add_interpreted(v8, bytecode, frame);
		else if (word_at(frame, record - CONTEXT) & 1 &&
			 (mapping->jit || has_gone(v8, frame)))
			managed_frame_add(frame, process->unknown_frame);
	}
	enum managed_step step = go_to(frame, size ? without_record(frame, size) :
						     by_record(frame, record));
	// What is taken from these is checked.
	frame->registers->known |= known & (1 << R13 | (size ? 1 << RDI | 1 << R9 | 1 << R12 : 0));
	return step;
}

const struct runtime v8_runtime = {
	.language = LANGUAGE_JAVASCRIPT,
	.files = (const char *const[]){ "node", "nodejs", "libnode.so*", NULL },
	.exported = "v8dbg_SmiShiftSize",
	.recognise = recognise,
	.read_frame = read_frame,

};
