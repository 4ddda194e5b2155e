// Spends its time in two nested inline functions within a method, at the line marked below.
#include <cstdio>
#include <cstdlib>

namespace shop
{

static inline __attribute__((always_inline)) unsigned long innermost(unsigned long x, long turns)
{
	// clang-format off
	for (long i = 0; i < turns; i++) { x = x * x + 1; asm volatile("" : "+r"(x)); } // HOT LINE
	// clang-format on
	return x;
}

static inline __attribute__((always_inline)) unsigned long middle(unsigned long x, long turns)
{
	return innermost(x, turns) + 3;
}

struct Cart {
	unsigned long seed;
	unsigned long weigh(long turns) const;
};

__attribute__((noinline)) unsigned long Cart::weigh(long turns) const
{
	return middle(seed, turns) ^ 5;
}

} // namespace shop

int main(int argc, char **argv)
{
	shop::Cart cart = { 2 };
	return puts(cart.weigh(argc > 1 ? strtol(argv[1], nullptr, 0) : 100000000) ? "" : "0") < 0;
}
