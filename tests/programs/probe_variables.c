// Variables of every kind, with values that are known by construction.
#include <stdio.h>

struct inner {
	int c;
	unsigned low : 3, high : 5;
	char name[8];
};

struct outer {
	long id;
	struct inner b, *p;
	const char *label;
	int arr[4];
	short grid[2][3];
	union {
		int either;
		float other;
	};
};

struct pair {
	long first, second;
};

int counter = -7;
static volatile long table[4] = { 10, 20, 30, 40 };
volatile int sink;

#define KEEP(value) asm volatile("" : : "g"(value) : "memory")

static inline __attribute__((always_inline)) void note(int amount)
{
	sink = amount; // note's line
}

__attribute__((noinline)) int work(struct outer *a, int n, const char *text)
{
	note(n);
	int total = sink * 3;
	KEEP(total);
	puts(text); // total is set
	KEEP(total);
	sink = total;
	note(a->b.c);
	KEEP(a);
	puts("done"); // total is dead
	return -n;
}

__attribute__((noinline)) long by_value(struct pair pair)
{
	return pair.first - pair.second;
}

__attribute__((noinline)) int address_taken(int given)
{
	KEEP(&given);
	return given;
}

int main(int argc, char **argv)
{
	struct outer object = { 5, { 3, 2, 19, "inner" }, &object.b, "outer", { 1, 2, 33, 4 } };
	object.grid[1][2] = 12;
	object.either = 77;
	table[0]++;
	for (int i = 0; i < 3; i++)
		sink = work(&object, argc + 10 + i, "hello");
	sink = by_value((struct pair){ argc + 100, argc + 200 });
	sink = address_taken(argc + 41);
	return 0;
}
