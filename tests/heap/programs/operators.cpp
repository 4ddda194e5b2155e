// Each form of new, as a program or as a library. With -DREPLACE it has a new of its own.
#include <cstdio>
#include <cstdlib>
#include <new>

#define SITE extern "C" __attribute__((noipa))

struct alignas(64) Wide {
	char bytes[512];
};

template <typename T> static T *keep(T *block)
{
	asm volatile("" : : "r"(block) : "memory");
	return block;
}

static int handled, replaced;

#ifdef REPLACE
__attribute__((noipa)) void *operator new(size_t size)
{
	replaced++;
	return malloc(size) ?: throw std::bad_alloc();
}
#endif

// clang-format off
SITE void by_new() { keep(new long); }
SITE void by_array() { keep(new char[1001]); }
SITE void by_nothrow() { keep(new (std::nothrow) char[1002]); }
SITE void by_aligned() { if ((size_t)keep(new Wide) % 64) abort(); }
// clang-format on

SITE void all_deleted()
{
	delete keep(new long);
	delete[] keep(new char[100]);
	delete keep(new Wide);
	delete[] keep(new Wide[2]);
}

SITE void use_operators()
{
	volatile size_t too_much = (size_t)1 << 60;

	by_new();
	by_array();
	by_nothrow();
	by_aligned();
	all_deleted();
	if (getenv("OTHER_ALLOCATOR"))
		return;
	std::set_new_handler([] {
		handled++;
		std::set_new_handler(nullptr);
	});
	try {
		keep(new char[too_much]);
	} catch (const std::bad_alloc &) {
		printf("thrown, %d handled, %d replaced\n", handled, replaced);
	}
}

int main()
{
	use_operators();
}
