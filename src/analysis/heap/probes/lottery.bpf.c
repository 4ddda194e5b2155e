// Lets a hit through with the chance 1 - exp(-size / distance).

#include "analysis/heap/probes/lottery_abi.h"
#include "system/program.bpf.h"

#define ONE (1ULL << 32)

enum { X86_64_FIRST = 14 }; // In words, within struct pt_regs. The next two lie below it.

struct lottery_settings settings;

static __always_inline __u64 argument(const __u64 *registers, int number)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value),
			      registers + (settings.is_arm64 ? number : X86_64_FIRST - number));
	return value;
}

// A short series gives the chance for a small part of the block, and two halves give the whole's.
static __always_inline int draw(__u64 size)
{
	if (size >= SURE_DISTANCES * settings.distance)
		return 1;

	__u64 x = size * ONE / settings.distance, halvings = x < ONE / 16 ? 0 : 8;
	x >>= halvings;

	__u64 square = x * x / ONE, chance = x - square / 2 + square * x / ONE / 6;
	for (__u64 i = 0; i < halvings; i++)
		chance = 2 * chance - chance * chance / ONE;
	return bpf_get_prandom_u32() < chance;
}

SEC("kprobe")
int by_first(const __u64 *registers)
{
	return draw(argument(registers, 0));
}

SEC("kprobe")
int by_second(const __u64 *registers)
{
	return draw(argument(registers, 1));
}

SEC("kprobe")
int by_third(const __u64 *registers)
{
	return draw(argument(registers, 2));
}

SEC("kprobe")
int by_product(const __u64 *registers)
{
	return draw(argument(registers, 0) * argument(registers, 1));
}
