// HotSpot. Its frames are in the copy of the stack, and what they point to is read from the
// process.
#include <elf.h>

#include "binary/binary.h"
#include "runtime/hotspot/frames.h"
#include "runtime/runtimes.h"

static struct error *recognise(struct interpreter *interpreter, struct binary *binary)
{
	enum { STRUCTS, TYPES, STUB_LIST, CREATE };
	struct wanted_symbol symbols[] = {
		{ "gHotSpotVMStructs" },
		{ "gHotSpotVMTypes" },
		{ "_ZN12StubCodeDesc5_listE" },
		{ "JNI_CreateJavaVM" },
	};
	struct peek_settings *settings = &interpreter->settings;

	TRY(find_symbols(binary, symbols, ARRAY_SIZE(symbols)));
	if (!symbols[STRUCTS].address || !symbols[TYPES].address || !symbols[CREATE].address)
		return error_new(ERROR_UNSUPPORTED, "sonde knows no JVM but HotSpot");
	if (binary_machine(binary) != EM_X86_64)
		return error_new(ERROR_UNSUPPORTED, "sonde knows HotSpot's frames on x86-64 only");
	settings->root = symbols[STRUCTS].address;
	settings->at[JVM_AT_TYPES] = symbols[TYPES].address - settings->root;
	if (symbols[STUB_LIST].address)
		settings->at[JVM_AT_STUB_LIST] = symbols[STUB_LIST].address - settings->root;
	interpreter->loop[0].start = interpreter->loop[0].end = symbols[CREATE].address;
	return NULL;
}

/** They are set up one after the other, as the JVM starts. */
static void find_code(struct jvm *jvm)
{
	uint64_t queue = jvm_word(jvm, JVM_AT(INTERPRETER)), list = jvm_word(jvm, JVM_AT(HEAPS));
	uint64_t start = jvm_word(jvm, queue + JVM_AT(QUEUE_START));
	uint64_t heaps = jvm_word(jvm, list + JVM_AT(ARRAY_DATA));
	uint32_t count = jvm_int(jvm, list + JVM_AT(ARRAY_LENGTH));

	jvm->code = (struct pc_range){ jvm_word(jvm, JVM_AT(CODE_LOW)),
				       jvm_word(jvm, JVM_AT(CODE_HIGH)) };
	jvm->interpreter = (struct pc_range){ start,
					      start + jvm_int(jvm, queue + JVM_AT(QUEUE_SIZE)) };
	for (uint32_t i = 0; i < min(count, (uint32_t)JVM_MOST_HEAPS); i++) {
		uint64_t heap = jvm_word(jvm, heaps + i * sizeof(uint64_t));
		jvm->heaps[i] = (struct jvm_heap){
			jvm_word(jvm, heap + JVM_AT(HEAP_MEMORY) + JVM_AT(SPACE_LOW)),
			jvm_word(jvm, heap + JVM_AT(HEAP_MEMORY) + JVM_AT(SPACE_LIMIT)),
			jvm_word(jvm, heap + JVM_AT(HEAP_SEGMENTS) + JVM_AT(SPACE_LOW)),
			jvm_int(jvm, heap + JVM_AT(HEAP_SEGMENT_BITS)) % 32,
		};
	}
}

static void get_to_know(struct jvm *jvm)
{
	struct error *err = jvm->layout.version ? NULL :
						  jvm_layout_read(&jvm->layout, jvm->process);
	jvm->is_unreadable = err;
	notice_error(jvm->process->notices, NOTICE_WARNING,
		     error_wrap(err, "process %d has native stacks only", jvm->process->pid));
	if (jvm->layout.version)
		find_code(jvm);
}

static enum managed_step read_frame(struct interpreter *process, struct managed_frame *frame)
{
	struct jvm *jvm = process->state = process->state ?: calloc(1, sizeof(*jvm));
	uint64_t pc = frame->registers->pc;

	if (!jvm || jvm->is_unreadable)
		return MANAGED_AS_NATIVE;
	jvm->process = process;
	jvm->found = &process->findings;
	if (unlikely(!jvm->interpreter.start) && is_generated_code(frame->space, pc)) {
		get_to_know(jvm);
		if (!jvm->is_unreadable && !pc_range_has(jvm->code, pc))
			managed_frame_add(frame, process->unknown_frame);
	}
	if (!pc_range_has(jvm->code, pc))
		return MANAGED_AS_NATIVE;

	return jvm_step(jvm, frame);
}

const struct runtime hotspot_runtime = {
	.language = LANGUAGE_JAVA,
	.files = (const char *const[]){ "libjvm.so", NULL },
	.recognise = recognise,
	.read_frame = read_frame,

	.launcher = "java",
	// It only keeps more of what its compilers know. JAVA_TOOL_OPTIONS would be echoed.
	.launch_options = (const char *const[]){ "-XX:+UnlockDiagnosticVMOptions",
						 "-XX:+DebugNonSafepoints", NULL },
};
