// A BPF program that spends its time in a subprogram.
static __attribute__((noinline)) unsigned churn(unsigned seed)
{
#pragma nounroll
	for (int i = 0; i < 200; i++)
		seed = seed * seed + 12345;
	return seed;
}

__attribute__((section("socket"))) int busy_filter(unsigned *length)
{
	return churn(*length) & 1;
}

__attribute__((section("license"))) char LICENSE[] = "MIT";
