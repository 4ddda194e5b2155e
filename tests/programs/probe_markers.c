// SDT arguments in the forms that compilers seldom choose, written out.
#include <sys/sdt.h>

long numbers[4] = { 11, 22, 33, 44 };

#define MARKER(name, arguments, ...) \
	__asm__ volatile(STAP_PROBE_ASM(forms, name, arguments) : : __VA_ARGS__ : "memory")

int main(void)
{
	long local[2] = { -5, 6 };
	// clang-format off
	MARKER(memory, -8@8+numbers(%%rip) -8@numbers+16(%%rip) -8@(%%rax) 8@8(%%rax), "a"(local));
	MARKER(parts, -1@%%al 1@%%ah -2@%%ax 4@%%eax -4@$-3, "a"(0x12347e));
	MARKER(beyond, 8@%%rax 8@(%%rax,%%rbx,8) 8f@%%xmm0 8@$9, "a"(1L));
	MARKER(mixed, 4@%%eax, "a"(0x100000007));
	MARKER(mixed, 8@%%rax 8@$2, "a"(0x100000007));
	// clang-format on
	return 0;
}
