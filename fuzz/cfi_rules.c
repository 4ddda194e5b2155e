// The input is the CFI program of one function, and also the stack that its rules are applied to.
#include "process/jit/image.h"
#include "unwind/rule.h"

#define CODE_SIZE 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_u32(struct text *out, uint32_t value)
{
	text_bytes(out, &value, sizeof(value));
}

static void wrap_in_eh_frame(struct text *out, const struct arch *arch, bool is_signal_frame,
			     const uint8_t *program, size_t size)
{
	add_u32(out, 16);
	add_u32(out, 0);
	text_char(out, 1);
	text_bytes(out, is_signal_frame ? "zRS" : "zR", 3 + is_signal_frame);
	text_bytes(out, (uint8_t[]){ 1, 0x78, arch->frames->return_address, 1, 0x1b, 0, 0, 0 },
		   8 - is_signal_frame);
	add_u32(out, 13 + size);
	add_u32(out, out->length);
	add_u32(out, -(CODE_SIZE + out->length));
	add_u32(out, CODE_SIZE);
	text_char(out, 0);
	text_bytes(out, program, size);
	add_u32(out, 0);
}

/** libdw allocates in proportion to the highest register number, and is not under test here. */
static bool has_long_number(const uint8_t *data, size_t size)
{
	for (size_t i = 1; i < size; i++)
		if (data[i] & data[i - 1] & 0x80)
			return true;
	return false;
}

static void apply_rules(const struct arch *arch, Dwarf_CFI *cfi, struct stack_copy stack)
{
	SCOPED(arena) struct arena arena = {};
	struct rule rule;

	for (uint64_t at = 0; at < CODE_SIZE; at += 5) {
		struct registers registers = {};
		for (unsigned number = 0; number < ARCH_DWARF_REGISTERS; number++)
			registers_set(&registers, number, stack.start + number);
		if (rule_from_cfi(arch->frames, cfi, JIT_IMAGE_CODE_OFFSET + at, &arena, &rule))
			rule_apply(&rule, arch->frames, &stack, &registers);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(text) struct text eh_frame = {};
	SCOPED(text) struct text image = {};

	if (!size || has_long_number(data, size))
		return 0;
	const struct arch *arch = arch_by_name(data[0] & 1 ? "aarch64" : "x86_64");
	wrap_in_eh_frame(&eh_frame, arch, data[0] & 2, data + 1, size - 1);
	struct jit_details details = {
		.code = (uint8_t[CODE_SIZE]){},
		.eh_frame = (const uint8_t *)eh_frame.data,
		.eh_frame_size = eh_frame.length,
	};
	struct jit_function function = { "f", .size = CODE_SIZE, .details = &details };
	SCOPED(error)
	struct error *err = jit_image_build(&function, arch->elf_machine, &image, NULL);

	elf_version(EV_CURRENT);
	Elf *elf = err ? NULL : elf_memory(image.data, image.length);
	Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
	apply_rules(arch, cfi, (struct stack_copy){ data, 0x1000, size });
	dwarf_cfi_end(cfi);
	elf_end(elf);
	return 0;
}
