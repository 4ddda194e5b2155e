// Ruby. walk.h lists a thread's frames, and this names them.
#include "base/file.h"
#include "binary/elf/image.h"
#include "binary/handles.h"
#include "runtime/ruby/objects.h"
#include "runtime/ruby/stripped.h"
#include "runtime/ruby/walk.h"
#include "runtime/runtimes.h"
#include "runtime/x86_frames.h"
#include "unwind/calls.h"

#define LARGEST_DATA (1 << 20)
#define MOST_SAVED 24

enum { BODY_PATH = 64, BODY_METHOD_LABEL = 72, BODY_LABEL = 80, BODY_FIRST_LINE = 88 };
enum { DEFINITION_NAME = 32, LINE_ENTRY_SIZE = 12 };

// Ruby has no table of offsets, and from 3.3 on installs no header that has them.
static const uint32_t layouts[][RUBY_MEMBERS] = {
	[1] = { 40, 0, 80, 64, 120, 0, 0, 1 << 12 },
	[2] = { 48, 40, 8, 64, 112, 0, 0, 1 << 12 },
	[3] = { 48, 40, 16, 56, 112, 152, 128, 1 << 12 },
	[4] = { 48, 40, 16, 56, 112, 152, 128, 1 << 13 },
};

static struct wanted_symbol data_section(struct binary *binary)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	GElf_Shdr header = {};
	section_contents(binary_elf(binary), ".data", &header);
	return (struct wanted_symbol){ .address = header.sh_addr,
				       min(header.sh_size, (uint64_t)LARGEST_DATA) };
}

static struct error *recognise(struct interpreter *interpreter, struct binary *binary)
{
	enum { VM, LOOP, COLD_LOOP, VERSION, SYMBOLS };
	struct wanted_symbol symbols[] = {
		{ "ruby_current_vm_ptr" }, { "rb_vm_exec" },	      { "rb_vm_exec.cold" },
		{ "ruby_api_version" },	   { "ruby_global_symbols" },
	};
	struct peek_settings *settings = &interpreter->settings;
	uint32_t version[2];

	TRY(find_symbols(binary, symbols, ARRAY_SIZE(symbols)));
	if (!read_initial_data(binary, symbols[VERSION].address, version, sizeof(version)))
		return NULL; // Only the program that loads the library.
	if (version[0] != 3 || !version[1] || version[1] >= ARRAY_SIZE(layouts))
		return error_new(ERROR_UNSUPPORTED, "sonde does not know Ruby %u.%u", version[0],
				 version[1]);
	if (!symbols[VM].address || !symbols[LOOP].address)
		TRY(ruby_find_hidden(binary, &symbols[VM], &symbols[LOOP]));
	if (!symbols[VM].address || !symbols[LOOP].address)
		return error_hint(
			error_new(ERROR_NOT_FOUND,
				  "Ruby 3.%u exports too little, and this one is stripped",
				  version[1]),
			"install its debug package");
	if (!symbols[SYMBOLS].address)
		symbols[SYMBOLS] = data_section(binary);
	memcpy(settings->at, layouts[version[1]], sizeof(*layouts));
	settings->version = version[1];
	settings->root = symbols[VM].address;
	settings->at[RUBY_SYMBOLS] = symbols[SYMBOLS].address - settings->root;
	settings->at[RUBY_SYMBOLS_RANGE] = min(symbols[SYMBOLS].size, (uint64_t)LARGEST_DATA);
	for (int i = 0; i < 2; i++)
		interpreter->loop[i] =
			(struct pc_range){ symbols[LOOP + i].address,
					   symbols[LOOP + i].address + symbols[LOOP + i].size };
	return NULL;
}

/**
 * How many entries of a table of lines start at or before @position. The first 54 counts are there
 * as they are. After those, each block has a bit for each of 512 positions, and running sums.
 */
static uint32_t entries_up_to(struct peek *peek, uint64_t index, uint32_t position)
{
	struct {
		uint32_t before;
		uint64_t sums, bits[8];
	} block;

	if (position < 54)
		return peek_word(peek, index + position / 9 * sizeof(uint64_t)) >>
			       position % 9 * 7 &
		       0x7f;
	position -= 54;
	if (!peek_read(peek, &block, sizeof(block), index + 48 + position / 512 * sizeof(block)))
		return 0;
	uint32_t word = position % 512 / 64;
	return block.before + (word ? block.sums >> (word - 1) * 9 & 0x1ff : 0) +
	       __builtin_popcountll(block.bits[word] << (63 - position % 64));
}

/** A frame's @position is that of its next instruction. */
static uint32_t line_at(struct peek *peek, uint64_t body, uint32_t position)
{
	struct {
		uint64_t entries, unused;
		uint32_t count;
		uint64_t index;
	} lines;

	if (!peek_read(peek, &lines, sizeof(lines), body + RUBY_AT(BODY_LINES)))
		return 0;
	uint32_t entry = lines.count == 1 ?
				 0 :
				 entries_up_to(peek, lines.index, position - !!position) - 1;
	return entry < lines.count ?
		       peek_word(peek, lines.entries + (uint64_t)entry * LINE_ENTRY_SIZE) :
		       0;
}

static uint64_t name_c_method(struct interpreter *interpreter, struct peek *peek,
			      const struct peek_entry *frame)
{
	SCOPED(text) struct text name = {};
	struct ruby_method method, afterwards;

	if (!peek_read(peek, &method, sizeof(method), frame->address))
		return interpreter->unknown_frame;
	ruby_read_owner(interpreter, peek, method.owner, &name);
	if (!ruby_read_symbol(interpreter, peek,
			      peek_word(peek, method.definition + DEFINITION_NAME), &name) ||
	    !peek_read(peek, &afterwards, sizeof(afterwards), frame->address) ||
	    ruby_method_hash(frame->address, &afterwards) != frame->key)
		return interpreter->unknown_frame;
	return interpreter_plain_frame(interpreter, text_string(&name));
}

/** "block in grind" becomes "block in Mill#grind". */
static bool read_label(struct interpreter *interpreter, struct peek *peek, uint64_t body,
		       uint64_t method, struct text *out)
{
	SCOPED(text) struct text label = {}, own = {};

	if (!ruby_read_string(peek, peek_word(peek, body + BODY_LABEL), &label) ||
	    !ruby_read_string(peek, peek_word(peek, body + BODY_METHOD_LABEL), &own))
		return false;
	if (!method || !ends_with(text_string(&label), text_string(&own))) {
		text_add(out, text_string(&label));
		return true;
	}
	text_bytes(out, label.data, label.length - own.length);
	ruby_read_owner(interpreter, peek,
			peek_word(peek, method + offsetof(struct ruby_method, owner)), out);
	text_add(out, text_string(&own));
	return true;
}

static uint64_t name_frame(struct interpreter *interpreter, struct peek *peek,
			   const struct peek_entry *frame)
{
	if (frame->position == RUBY_IN_C)
		return name_c_method(interpreter, peek, frame);

	uint64_t body = peek_word(peek, frame->address + RUBY_ISEQ_BODY);
	uint64_t method = frame->key ^ ruby_iseq_hash(frame->address, body,
						      peek_word(peek, body + RUBY_BODY_CODE));
	uint64_t path = peek_word(peek, body + BODY_PATH);
	SCOPED(text) struct text name = {}, file = {};

	if (!ruby_is(peek, frame->address, RUBY_TYPE_ISEQ) ||
	    (method && !ruby_is(peek, method, RUBY_TYPE_METHOD)) ||
	    !read_label(interpreter, peek, body, method, &name))
		return interpreter->unknown_frame;
	// Where the path as it was given is not the real one, there is a pair.
	if (!ruby_read_string(peek, path, &file) &&
	    !ruby_read_string(peek, ruby_element(peek, path, 1), &file))
		ruby_read_string(peek, ruby_element(peek, path, 0), &file);
	uint32_t first_line = (uint32_t)peek_word(peek, body + BODY_FIRST_LINE) >>
			      (RUBY_MINOR == 1);
	uint32_t function = interpreter_add_function(interpreter, text_string(&name),
						     text_string(&file), first_line);
	return language_address(function, line_at(peek, body, frame->position));
}

/** YJIT's code keeps no record. It has saved three registers on its entry, and more around a call.
 */
static enum managed_step leave_compiled(struct interpreter *interpreter,
					struct managed_frame *frame)
{
	if (!frame->lacks_cfi || arch_host()->elf_machine != EM_X86_64 ||
	    !is_generated_code(frame->space, frame->registers->pc))
		return MANAGED_AS_NATIVE;
	for (uint64_t size = 4 * WORD; size <= MOST_SAVED * WORD; size += WORD) {
		struct caller_frame caller = without_record(frame, size);
		const struct binary *binary =
			space_locate(frame->space, PERF_RECORD_MISC_USER, caller.pc).binary;
		if (!binary || binary->id != interpreter->binary_id ||
		    !follows_call(arch_host()->frames, frame->space, caller.pc))
			continue;
		// With --yjit-perf it does keep one.
		return go_to(frame, caller.record == caller.top - 2 * WORD ?
					    by_record(frame, caller.record) :
					    caller);
	}
	return MANAGED_LOST;
}

const struct runtime ruby_runtime = {
	.language = LANGUAGE_RUBY,
	.files = (const char *const[]){ "ruby*", "libruby*", NULL },
	.exported = "ruby_api_version",
	.recognise = recognise,
	.name_frame = name_frame,
	.read_frame = leave_compiled,
	.loop_only_dispatches = true,
};
