#include "arch/arch.h"

#include <elf.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#define BIT(n) (UINT64_C(1) << (n))
#define BITS(first, last) (BIT((last) + 1) - BIT(first))
#define REGISTERS(table, count) .registers = (table), .register_count = (count)

// The order is that of the kernel's asm/perf_regs.h; the numbers are those of each psABI.
static const struct arch_register x86_registers[] = {
	{ "AX", 0 },   { "BX", 3 },   { "CX", 2 },   { "DX", 1 },     { "SI", 4 },   { "DI", 5 },
	{ "BP", 6 },   { "SP", 7 },   { "IP", 16 },  { "FLAGS", -1 }, { "CS", -1 },  { "SS", -1 },
	{ "DS", -1 },  { "ES", -1 },  { "FS", -1 },  { "GS", -1 },    { "R8", 8 },   { "R9", 9 },
	{ "R10", 10 }, { "R11", 11 }, { "R12", 12 }, { "R13", 13 },   { "R14", 14 }, { "R15", 15 },
};

static const struct arch_register i386_registers[] = {
	{ "AX", 0 },  { "BX", 3 },  { "CX", 1 },  { "DX", 2 },	   { "SI", 6 },	 { "DI", 7 },
	{ "BP", 5 },  { "SP", 4 },  { "IP", 8 },  { "FLAGS", -1 }, { "CS", -1 }, { "SS", -1 },
	{ "DS", -1 }, { "ES", -1 }, { "FS", -1 }, { "GS", -1 },
};

#define NUMBERED(prefix, n)  \
	{                    \
		prefix #n, n \
	}
#define TEN(prefix, tens)                                                                        \
	NUMBERED(prefix, tens##0), NUMBERED(prefix, tens##1), NUMBERED(prefix, tens##2),         \
		NUMBERED(prefix, tens##3), NUMBERED(prefix, tens##4), NUMBERED(prefix, tens##5), \
		NUMBERED(prefix, tens##6), NUMBERED(prefix, tens##7), NUMBERED(prefix, tens##8), \
		NUMBERED(prefix, tens##9)

static const struct arch_register arm64_registers[] = {
	TEN("x", ), TEN("x", 1), TEN("x", 2), { "lr", 30 }, { "sp", 31 }, { "pc", -1 },
};

static const struct arch_register arm_registers[] = {
	TEN("r", ),   { "r10", 10 }, { "fp", 11 }, { "ip", 12 },
	{ "sp", 13 }, { "lr", 14 },  { "pc", 15 },
};

static const struct arch_register powerpc_registers[] = {
	TEN("r", ),	 TEN("r", 1),	 TEN("r", 2),	    { "r30", 30 },  { "r31", 31 },
	{ "nip", -1 },	 { "msr", -1 },	 { "orig_r3", -1 }, { "ctr", -1 },  { "link", -1 },
	{ "xer", -1 },	 { "ccr", -1 },	 { "softe", -1 },   { "trap", -1 }, { "dar", -1 },
	{ "dsisr", -1 }, { "sier", -1 }, { "mmcra", -1 },
};

static const struct arch_instruction x86_64_telltales[] = {
	{ 0xffffffff, 0xfa1e0ff3, FRAME_UNTOUCHED },	  // endbr64
	{ 0xffffffff, 0xe5894855, FRAME_UNTOUCHED },	  // push %rbp; mov %rsp,%rbp
	{ 0xffffffff, 0x08ec8348, FRAME_UNTOUCHED },	  // sub $8,%rsp, as in _init and _fini
	{ 0x0000ffff, 0x000025ff, FRAME_UNTOUCHED },	  // jmp *disp(%rip)
	{ 0x00ffffff, 0x0025fff2, FRAME_UNTOUCHED },	  // bnd jmp *disp(%rip)
	{ 0x0000ffff, 0x0000bb41, FRAME_UNTOUCHED },	  // mov $index,%r11d, as in mold's PLT
	{ 0x000000fe, 0x000000c2, FRAME_UNTOUCHED },	  // ret
	{ 0x00ffffff, 0x00e58948, FRAME_POINTER_PUSHED }, // mov %rsp,%rbp
	{ 0x0000ffff, 0x0000ed31, FRAME_OUTERMOST },	  // xor %ebp,%ebp
	{ 0x00ffffff, 0x00ed3148, FRAME_OUTERMOST },	  // xor %rbp,%rbp
	{},
};

static const struct arch_instruction i386_telltales[] = {
	{ 0xffffffff, 0xfb1e0ff3, FRAME_UNTOUCHED },	  // endbr32
	{ 0x00ffffff, 0x00e58955, FRAME_UNTOUCHED },	  // push %ebp; mov %esp,%ebp
	{ 0x0000ffff, 0x0000a3ff, FRAME_UNTOUCHED },	  // jmp *disp(%ebx)
	{ 0x000000fe, 0x000000c2, FRAME_UNTOUCHED },	  // ret
	{ 0x0000ffff, 0x0000e589, FRAME_POINTER_PUSHED }, // mov %esp,%ebp
	{ 0x0000ffff, 0x0000ed31, FRAME_OUTERMOST },	  // xor %ebp,%ebp
	{},
};

static const struct arch_instruction arm64_telltales[] = {
	{ 0xffffffff, 0xd503245f, FRAME_UNTOUCHED }, // bti c
	{ 0xffffffff, 0xd503233f, FRAME_UNTOUCHED }, // paciasp
	{ 0xffc07fff, 0xa9807bfd, FRAME_UNTOUCHED }, // stp x29, x30, [sp, #n]!
	{ 0x9f00001f, 0x90000010, FRAME_UNTOUCHED }, // adrp x16, and the rest of a PLT entry:
	{ 0xffc003ff, 0xf9400211, FRAME_UNTOUCHED }, // ldr x17, [x16, #n]
	{ 0xffc003ff, 0x91000210, FRAME_UNTOUCHED }, // add x16, x16, #n
	{ 0xffffffff, 0xd61f0220, FRAME_UNTOUCHED }, // br x17
	{ 0xffffffff, 0xd65f03c0, FRAME_UNTOUCHED }, // ret
	{ 0xffffffff, 0xd280001d, FRAME_OUTERMOST }, // mov x29, #0
	{},
};

/** The size of "call *OPERAND", which starts with 0xff and @modrm; 0 for another instruction. */
static int x86_indirect_call_size(uint8_t modrm)
{
	static const int displacement_sizes[] = { 0, 1, 4 };
	int mode = modrm >> 6, operation = modrm >> 3 & 7, base = modrm & 7;

	if (operation != 2)
		return 0;
	if (mode == 3)
		return 2;
	return !mode && base == 5 ? 6 : 2 + (base == 4) + displacement_sizes[mode];
}

static bool x86_ends_in_call(const uint8_t code[ARCH_MAX_CALL_SIZE], int64_t *displacement)
{
	const uint8_t *end = code + ARCH_MAX_CALL_SIZE;
	int32_t relative = 0;

	if (end[-5] == 0xe8)
		memcpy(&relative, end - sizeof(relative), sizeof(relative));
	*displacement = relative;
	for (int size = 2; size <= ARCH_MAX_CALL_SIZE; size++)
		if (end[-size] == 0xff && x86_indirect_call_size(end[1 - size]) == size)
			return true;
	return relative;
}

static bool arm64_ends_in_call(const uint8_t code[ARCH_MAX_CALL_SIZE], int64_t *displacement)
{
	uint32_t last;

	memcpy(&last, code + ARCH_MAX_CALL_SIZE - sizeof(last), sizeof(last));
	bool is_direct = (last & 0xfc000000) == 0x94000000; // bl, with 26 signed bits of words.
	*displacement = is_direct ? ((int32_t)(last << 6) >> 4) - (int64_t)sizeof(last) : 0;
	return is_direct || (last & 0xfefff000) == 0xd63f0000; // blr, or one that authenticates
}

#define CODE(bytes)                      \
	{                                \
		bytes, sizeof(bytes) - 1 \
	}

static const struct arch_frames x86_64_frames = {
	.word_size = 8,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.return_address = 16,
	.callee_saved = BIT(3) | BIT(6) | BITS(12, 15),
	.telltales = x86_64_telltales,
	.ends_in_call = x86_ends_in_call,
	.system_call = CODE("\x0f\x05"),
	.signal_return = CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), // mov $15,%rax; syscall
	.signal_context = 40,
	.signal_registers = (const int8_t[]){ 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7,
					      -1 },
};

static const struct arch_frames i386_frames = {
	.word_size = 4,
	.stack_pointer = 4,
	.frame_pointer = 5,
	.return_address = 8,
	.callee_saved = BIT(3) | BITS(5, 7),
	.telltales = i386_telltales,
	.ends_in_call = x86_ends_in_call,
	.system_call = CODE("\xcd\x80"),
};

static const struct arch_frames arm64_frames = {
	.word_size = 8,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.return_address = 30,
	.has_link_register = true,
	.callee_saved = BITS(19, 29),
	.telltales = arm64_telltales,
	.lazy_binding = CODE("\xf0\x7b\xbf\xa9"), // stp x16, x30, [sp, #-16]!
	.ends_in_call = arm64_ends_in_call,
	.system_call = CODE("\x01\x00\x00\xd4"),
	.signal_return = CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4"), // mov x8, #139; svc #0
	.signal_context = 312,
	.signal_registers = (const int8_t[]){ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					      11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					      22, 23, 24, 25, 26, 27, 28, 29, 30, 31, -1 },
};

static const struct known_arch {
	const char *patterns[2]; // For the names that uname and perf give it.
	struct arch arch;
} known[] = {
	{ { "x86_64", "x86" },
	  { "x86_64", EM_X86_64, 8, REGISTERS(x86_registers, ARRAY_SIZE(x86_registers)),
	    .ip_bit = 8, .sp_bit = 7, .sample_mask = BITS(0, 11) | BITS(16, 23),
	    .frames = &x86_64_frames, .unwind_mask = BITS(0, 8) | BITS(16, 23),
	    .code_address_mask = UINT64_MAX, .narrow_machine = EM_386 } },
	{ { "aarch64*", "arm64" },
	  { "aarch64", EM_AARCH64, 8, REGISTERS(arm64_registers, ARRAY_SIZE(arm64_registers)),
	    .ip_bit = 32, .sp_bit = 31, .sample_mask = BITS(0, 32), .frames = &arm64_frames,
	    .unwind_mask = BITS(0, 32), .code_address_mask = BITS(0, 47) } },
	{ { "i[3-6]86" },
	  { "i686", EM_386, 4, REGISTERS(i386_registers, ARRAY_SIZE(i386_registers)), .ip_bit = 8,
	    .sp_bit = 7, .sample_mask = BITS(0, 15), .frames = &i386_frames,
	    .unwind_mask = BITS(0, 8), .code_address_mask = UINT32_MAX } },
	{ { "arm*" },
	  { "arm", EM_ARM, 4, REGISTERS(arm_registers, ARRAY_SIZE(arm_registers)), .ip_bit = 15,
	    .sp_bit = 13, .sample_mask = BITS(0, 15) } },
	{ { "ppc*", "powerpc*" },
	  { "ppc64", EM_PPC64, 8, REGISTERS(powerpc_registers, ARRAY_SIZE(powerpc_registers)),
	    .ip_bit = 32, .sp_bit = 1, .sample_mask = BITS(0, 44) } },
};

static const struct arch unknown = { "unknown", EM_NONE, 8 };

const struct arch *arch_by_elf_machine(uint16_t machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (known[i].arch.elf_machine == machine)
			return &known[i].arch;
	return &unknown;
}

const struct arch *arch_host(void)
{
#if defined(__x86_64__)
	return arch_by_elf_machine(EM_X86_64);
#elif defined(__aarch64__)
	return arch_by_elf_machine(EM_AARCH64);
#else
	return &unknown;
#endif
}

const struct arch *arch_by_name(const char *name)
{
	if (!name)
		return arch_host();
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		for (size_t j = 0; j < ARRAY_SIZE(known[i].patterns); j++)
			if (known[i].patterns[j] && !fnmatch(known[i].patterns[j], name, 0))
				return &known[i].arch;
	return &unknown;
}

const char *arch_register_name(const struct arch *arch, unsigned bit)
{
	return bit < arch->register_count ? arch->registers[bit].name : NULL;
}

int arch_register_bit(const struct arch *arch, const char *name)
{
	for (int bit = 0; bit < arch->register_count; bit++)
		if (arch->sample_mask & BIT(bit) && !strcasecmp(arch->registers[bit].name, name))
			return bit;
	return -1;
}
