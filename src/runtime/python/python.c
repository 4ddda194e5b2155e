// CPython. walk.h lists a thread's frames, and this names them.
#include "base/file.h"
#include "runtime/interpreter.h"
#include "runtime/python/lines.h"
#include "runtime/python/scopes.h"
#include "runtime/python/walk.h"
#include "runtime/runtimes.h"

#define TRAMPOLINE_PREFIX "py::"
#define LONGEST_LINE_TABLE (16 << 20)
#define DEBUG_OFFSETS_SIZE 768
enum { DEBUG_FREE_THREADED = 2 }; // In words, after the cookie and the version.

static struct error *take_told_offsets(struct peek_settings *settings,
				       const struct python_version *version, struct binary *binary)
{
	uint64_t told[DEBUG_OFFSETS_SIZE / sizeof(uint64_t)];

	if (!read_initial_data(binary, settings->root, told, sizeof(told)) ||
	    memcmp(told, "xdebugpy", sizeof(*told)) != 0)
		return error_new(ERROR_BAD_DATA, "Python 3.%u lacks its table of offsets",
				 version->minor);
	if (told[DEBUG_FREE_THREADED])
		return error_new(ERROR_UNSUPPORTED, "sonde does not know free-threaded Python 3.%u",
				 version->minor);
	for (int member = 0; member < PY_MEMBERS; member++)
		if (version->told_at[member])
			settings->at[member] = told[version->told_at[member] / sizeof(*told)];
	return NULL;
}

static struct error *recognise(struct interpreter *interpreter, struct binary *binary)
{
	enum { RUNTIME, LOOP, COLD_LOOP, VERSION, SINCE_3_10, SINCE_3_9, ALWAYS };
	struct wanted_symbol symbols[] = {
		{ "_PyRuntime" },
		{ "_PyEval_EvalFrameDefault" },
		{ "_PyEval_EvalFrameDefault.cold" },
		{ "Py_Version" },
		{ "PyGC_Enable" },
		{ "PyFrame_GetCode" },
		{ "PyEval_EvalFrameEx" },
	};
	struct peek_settings *settings = &interpreter->settings;
	uint64_t hex = 0;

	TRY(find_symbols(binary, symbols, ARRAY_SIZE(symbols)));
	if (!symbols[ALWAYS].address)
		return NULL;
	if (!symbols[SINCE_3_9].address || !symbols[RUNTIME].address || !symbols[LOOP].address)
		return error_new(ERROR_UNSUPPORTED, "sonde does not know Python 3.8 or older");
	read_initial_data(binary, symbols[VERSION].address, &hex, sizeof(hex));
	settings->version = hex ? hex >> 16 & 0xff : symbols[SINCE_3_10].address ? 10 : 9;

	const struct python_version *version = python_versions;
	while (version->minor && version->minor != settings->version)
		version++;
	if (!version->minor || (hex && hex >> 24 != 3))
		return error_new(ERROR_UNSUPPORTED, "sonde does not know Python %u.%u",
				 (unsigned)(hex >> 24), settings->version);
	memcpy(settings->at, version->at, sizeof(version->at));
	settings->root = symbols[RUNTIME].address;
	for (int i = 0; i < 2; i++)
		interpreter->loop[i] =
			(struct pc_range){ symbols[LOOP + i].address,
					   symbols[LOOP + i].address + symbols[LOOP + i].size };
	return settings->version >= 13 ? take_told_offsets(settings, version, binary) : NULL;
}

static bool read_string(struct peek *peek, uint64_t address, struct text *out)
{
	struct python_string string = python_string_at(peek, address);
	uint8_t bytes[PY_LONGEST_STRING];

	if (__builtin_popcount(string.width) != 1 ||
	    (string.size && !peek_read(peek, bytes, string.size, address + string.head)))
		return false;
	add_characters(out, bytes, string.size, string.width);
	return true;
}

enum { PY_CODES = OWN_FINDINGS };

struct named_code {
	bool is_internal;
	uint32_t function;
	struct python_lines lines;
};

static struct named_code *read_code(struct interpreter *interpreter, struct peek *peek,
				    const struct peek_entry *frame)
{
	SCOPED(text) struct text name = {}, file = {};
	struct python_code code;

	if (!python_read_code(peek, frame->address, &code) ||
	    (code.key != frame->key && code.partial_key != frame->key) ||
	    !read_string(peek, code.name, &name) || !read_string(peek, code.file, &file))
		return NULL;
	uint64_t size = min(peek_word(peek, code.lines + PY_LENGTH), (__u64)LONGEST_LINE_TABLE);
	struct named_code *named = findings_alloc(&interpreter->findings, sizeof(*named) + size);
	if (!named)
		return NULL;
	named->lines = (struct python_lines){ PY_MINOR, code.first_line,
					      (const uint8_t *)(named + 1) };
	// Too long to have been kept whole, and gone since: the function is known all the same.
	named->lines.size = size && peek_read(peek, named + 1, size, code.lines + PY_BYTES) ? size :
											      0;
	// What 3.13 puts under __init__, to check its result.
	named->is_internal = !strcmp(text_string(&name), "__init__") &&
			     !strcmp(text_string(&file), "__init__");
	if (PY_MINOR < 11)
		python_qualify(&name, interpreter->pid, text_string(&file), code.first_line);
	named->function = interpreter_add_function(interpreter, text_string(&name),
						   text_string(&file), code.first_line);
	return findings_add(&interpreter->findings, PY_CODES, frame->key, named);
}

static uint64_t name_frame(struct interpreter *interpreter, struct peek *peek,
			   const struct peek_entry *frame)
{
	const struct named_code *code =
		findings_get(&interpreter->findings, PY_CODES, frame->key) ?:
			read_code(interpreter, peek, frame);

	if (!code)
		return interpreter->unknown_frame;
	return code->is_internal ?
		       0 :
		       language_address(code->function,
					python_line_at(&code->lines, (int32_t)frame->position));
}

/**
 * CPython's trampoline only makes room for a word, calls, gives the word back and returns. Where
 * there is a link register it keeps a frame record, like any function.
 */
static bool rule_for_trampoline(const struct arch_frames *frames,
				const struct jit_function *function, uint64_t within,
				bool is_return_address, struct rule *rule)
{
	bool is_at_edge = !is_return_address && (!within || within == function->size - 1);

	if (!starts_with(function->name, TRAMPOLINE_PREFIX) ||
	    (frames->has_link_register && !is_at_edge))
		return false;
	*rule = rule_for_fixed_frame(frames, is_at_edge ? 0 : sizeof(uint64_t));
	rule->kind = is_at_edge ? RULE_GUESS : RULE_TRAMPOLINE;
	return true;
}

const struct runtime python_runtime = {
	.language = LANGUAGE_PYTHON,
	.files = (const char *const[]){ "python*", "libpython*", "platform-python*", NULL },
	.exported = "_PyRuntime",
	.recognise = recognise,
	.name_frame = name_frame,
	.lock_frame = "[waiting for the GIL]",
	.mirror_prefix = TRAMPOLINE_PREFIX,
	.rule_for_generated = rule_for_trampoline,
};
