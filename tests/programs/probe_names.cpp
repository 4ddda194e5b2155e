// C++ names and variables that are awkward to write. Each function has its own number of calls.
#include <string>

#define FUNCTION __attribute__((noinline))

volatile int sink;

namespace zoo
{
int visitors = 12;

struct Animal {
	int legs = 4;
};

struct Dog : Animal {
	int tricks = 2;
	FUNCTION int bark(int times) const
	{
		return sink = times + tricks;
	}
	FUNCTION int operator+(int more)
	{
		return sink = legs + more;
	}
};

FUNCTION void feed(const char *food, unsigned long grams)
{
	sink = food[0] + grams;
}

FUNCTION std::string name(const std::string &given, const Dog &dog)
{
	return given + char('a' + dog.legs);
}

namespace
{
FUNCTION void hidden(int value)
{
	sink = value;
}
} // namespace

static inline __attribute__((always_inline)) void everywhere(int value)
{
	sink = value;
}
} // namespace zoo

int main(int argc, char **argv)
{
	zoo::Dog dog;
	dog.bark(argc);
	for (int i = 0; i < 2; i++)
		sink = dog + i;
	for (int i = 0; i < 3; i++)
		zoo::feed(argv[0], i);
	for (int i = 0; i < 4; i++)
		zoo::name(argv[0], dog);
	for (int i = 0; i < 5; i++)
		zoo::hidden(i);
	for (int i = 0; i < 6 * argc; i++)
		zoo::everywhere(i);
	return 0;
}
